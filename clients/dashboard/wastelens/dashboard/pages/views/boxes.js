// Boxes over a picture.

import { make } from "../dom.js";

export function place(node, { left, top, right, bottom }, { width = 1, height = 1 } = {}) {
  Object.assign(node.style, {
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  return node;
}

// With no `size`, the box is in shares of the picture.
export function box(edges, title, colour, isDashed, size) {
  const name = isDashed ? "div.box.dashed" : "div.box";
  return place(make(name, { style: { "--colour": colour } }, make("span", title)), edges, size);
}
