// One picture's labels, changed by keyboard or by pointer.

import { button, fill, make, quiet, select } from "../dom.js";
import { COLOURS, words } from "../format.js";
import { box, place } from "./boxes.js";

// By their keys: 1 to 9, then 0.
export const QUICK = ["other", "plastic", "paper", "cardboard", "glass", "metal", "organic", "textile", "e_waste", "battery"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [STEP, LEAST_SIDE] = [0.01, 0.01];

const within = (value, low, high) => Math.min(Math.max(value, low), high);
const kindOf = ({ category, grade }) => (grade ? `${category}/${grade}` : category);

function moved({ left, top, right, bottom }, across, down) {
  const [x, y] = [within(across, -left, 1 - right), within(down, -top, 1 - bottom)];
  return { left: left + x, top: top + y, right: Math.min(1, right + x), bottom: Math.min(1, bottom + y) };
}

function resized(edges, across, down) {
  const right = within(edges.right + across, edges.left + LEAST_SIDE, 1);
  return { ...edges, right, bottom: within(edges.bottom + down, edges.top + LEAST_SIDE, 1) };
}

export class Editor {
  constructor(review) {
    this.review = review;
    this.labels = structuredClone(review.labels);
    this.selected = 0;
    this.image = make("img", { src: `v1/pictures/${review.picture_id}`, alt: "The picture to review", draggable: false });
    this.boxes = make("div.boxes.editable", { onpointerdown: (event) => this.drag(event) });
    this.frame = make("div.frame.enlarged", this.image, this.boxes);
    this.image.onload = () => this.frame.style.setProperty("--ratio", this.image.naturalWidth / this.image.naturalHeight);
    this.list = make("div", { id: "labels" });
    this.draw();
  }

  get hasRoom() {
    return !(this.review.one_item && this.labels.length);
  }

  add(edges = { left: 0.35, top: 0.35, right: 0.65, bottom: 0.65 }) {
    if (this.hasRoom) this.selected = this.labels.push({ category: "other", grade: "", box: edges }) - 1;
  }

  remove(index) {
    this.labels.splice(index, 1);
    this.selected = Math.max(0, Math.min(index, this.labels.length - 1));
  }

  rename(label, kind) {
    const [category, grade = ""] = kind.split("/");
    Object.assign(label, { category, grade, unsure: false });
  }

  // Says whether the key meant something.
  press({ key, code, shiftKey }) {
    const [label, total] = [this.labels[this.selected], this.labels.length];
    const digit = /^(?:Digit|Numpad)(\d)$/.exec(code)?.[1];
    const letter = key.toLowerCase();
    if (letter === "a") this.add();
    else if (!label) return false;
    else if (key in ARROWS) label.box = (shiftKey ? resized : moved)(label.box, ...ARROWS[key].map((sign) => sign * STEP));
    else if (digit) this.rename(label, QUICK[digit] === label.category ? kindOf(label) : QUICK[digit]);
    else if (letter === "j" || letter === "k") this.selected = (this.selected + (letter === "j" ? 1 : total - 1)) % total;
    else if (letter === "x" || key === "Delete") this.remove(this.selected);
    else return false;
    this.draw();
    return true;
  }

  drag(start) {
    const area = this.boxes.getBoundingClientRect();
    const at = ({ clientX, clientY }) => [within((clientX - area.left) / area.width, 0, 1), within((clientY - area.top) / area.height, 0, 1)];
    const [x, y] = at(start);
    const grip = start.target.closest(".box > *");
    const index = [...this.boxes.children].indexOf(grip?.parentNode);
    if (!grip && !this.hasRoom) return;
    const outline = grip?.parentNode ?? this.boxes.appendChild(make("div.box.dashed", { style: { "--colour": COLOURS[3] } }));
    let edges = this.labels[index]?.box;
    this.boxes.setPointerCapture(start.pointerId);
    this.boxes.onpointermove = (event) => {
      const [toX, toY] = at(event);
      const drawn = { left: Math.min(x, toX), top: Math.min(y, toY), right: Math.max(x, toX), bottom: Math.max(y, toY) };
      edges = grip ? (grip.tagName === "I" ? resized : moved)(this.labels[index].box, toX - x, toY - y) : drawn;
      place(outline, edges);
    };
    this.boxes.onlostpointercapture = () => {
      this.boxes.onpointermove = null;
      if (grip) this.labels[(this.selected = index)].box = edges;
      else if (edges && Math.min(edges.right - edges.left, edges.bottom - edges.top) > LEAST_SIDE) this.add(edges);
      this.draw();
    };
  }

  draw() {
    const colour = (index) => COLOURS[index === this.selected ? 3 : 0];
    const boxOf = (label, index) => {
      const node = box(label.box, `${index + 1} ${words(label.category)}`, colour(index), label.unsure);
      node.append(make("i"));
      node.classList.toggle("selected", index === this.selected);
      return node;
    };
    const choices = this.review.choices.map((kind) => [kind, words(kind)]);
    const rowOf = (label, index) => {
      const kind = select(choices, kindOf(label), (next) => {
        this.rename(label, next);
        this.selected = index;
        this.draw();
      });
      kind.ariaLabel = `Item ${index + 1}`;
      const remove = button("Remove", () => (this.remove(index), this.draw()));
      return make("div.controls", make("span.number", { style: { "--colour": colour(index) } }, index + 1), kind, remove, label.unsure && make("em", "a guess"));
    };
    fill(this.boxes, this.labels.map(boxOf));
    const add = this.hasRoom && button("Add an item", () => (this.add(), this.draw()));
    fill(this.list, this.labels.length ? this.labels.map(rowOf) : quiet("No waste in this picture."), add);
  }
}
