// Building pages from nodes, so that no text is ever read as markup.

export const element = (id) => document.getElementById(id);

function filled(node, children) {
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// "p.quiet" is a paragraph of that class. A plain object before the children sets properties.
export function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    const { style = {}, ...properties } = children.shift();
    Object.assign(node, properties);
    for (const [property, value] of Object.entries(style)) node.style.setProperty(property, value);
  }
  return filled(node, children);
}

export function draw(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return filled(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  return filled(node, children);
}

export const card = (title, ...children) => make("section.card", make("h2", title), children);
export const quiet = (...children) => make("p.quiet", children);

export function table(titles, rows) {
  const head = make("tr", titles.map((title) => make("th", { scope: "col" }, title)));
  const body = rows.map((cells) => make("tr", cells.map((cell) => make("td", cell))));
  return make("div.scrolls", { tabIndex: 0 }, make("table", make("thead", head), make("tbody", body)));
}

// Each choice is a value and its title.
export function select(choices, value, onchange) {
  const options = choices.map(([one, title]) => new Option(title, one, false, one === value));
  return make("select", { onchange: ({ target }) => onchange?.(target.value) }, options);
}

export const labelled = (title, control) => make("label", make("span", title), control);

export function showProblem(text) {
  Object.assign(element("problem"), { textContent: text, hidden: !text });
}

// It cannot be pressed again while it works, and a failure shows at the top of the page.
export function button(title, act, name = "button") {
  const node = make(name, { type: "button" }, title);
  node.onclick = async () => {
    if (node.ariaDisabled) return;
    node.ariaDisabled = "true";
    showProblem("");
    try {
      await act();
    } catch (error) {
      showProblem(error.message);
    }
    node.ariaDisabled = null;
  };
  return node;
}

const newest = new WeakMap();

// Dims a part while it loads, and then shows its content or why there is none.
export async function load(node, content) {
  newest.set(node, content);
  node.ariaBusy = "true";
  if (!node.hasChildNodes()) fill(node, quiet("Loading…"));
  let children;
  try {
    children = await content();
  } catch (error) {
    const again = button("Try again", () => load(node, content));
    children = make("p.failed", { role: "alert" }, error.message, " ", again);
  }
  if (newest.get(node) !== content) return;
  fill(node, children);
  node.ariaBusy = null;
}

// While the page is seen. Its failures show at the top until it works again.
export async function repeat(pauseMs, work) {
  for (let failed = false; ; await new Promise((resume) => setTimeout(resume, pauseMs))) {
    try {
      if (!document.hidden) await work();
      if (failed) showProblem("");
      failed = false;
    } catch (error) {
      failed = true;
      showProblem(`Not up to date: ${error.message}`);
    }
  }
}

// Draws again only if the data has changed, which leaves the keyboard's focus alone.
export function whenChanged(show) {
  let last;
  return (data) => {
    if (last !== (last = JSON.stringify(data))) show(data);
  };
}
