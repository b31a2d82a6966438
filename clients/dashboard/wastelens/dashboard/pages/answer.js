// Shows one answer: the decision, a row for each item, and its box over the picture.

// Okabe and Ito's colours, which do not depend on telling red from green.
const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7"];
const HAZARD = "#ff7043";
const UNSURE = "#cccccc";
const streamsSeen = [];

export const element = (id) => document.getElementById(id);
export const words = (name) => name.replaceAll("_", " ");

function colourOf(item) {
  if (item.hazard) return HAZARD;
  if (item.unsure) return UNSURE;
  if (!streamsSeen.includes(item.stream)) streamsSeen.push(item.stream);
  return COLOURS[streamsSeen.indexOf(item.stream) % COLOURS.length];
}

export function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function box(item, number, { width, height }) {
  const { left, top, right, bottom } = item.box;
  const label = make("span", "", `${number} ${words(item.category)}`);
  const node = make("div", item.unsure ? "box unsure" : "box", label);
  Object.assign(node.style, {
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  node.style.setProperty("--colour", colourOf(item));
  return node;
}

function row(item, number) {
  const cells = [
    make("span", "number", number),
    words(item.category) + (item.grade ? ` (${words(item.grade)})` : ""),
    `${Math.round(100 * item.confidence)}%`,
    words(item.stream) + (item.unsure ? " (not sure)" : ""),
  ];
  const node = make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  node.style.setProperty("--colour", colourOf(item));
  return node;
}

function explain({ state, stream }) {
  if (state === "empty") return ["Nothing here", "No waste was found in this picture."];
  const bin = words(stream);
  return {
    sorted: [`Bin: ${bin}`, "Everything in the picture goes there."],
    mixed: ["Mixed", `These items belong in different bins. Together they go to: ${bin}.`],
    unsure: ["Not sure", `To be safe, this goes to: ${bin}.`],
  }[state];
}

export function showMessage(verdict, reason = "", error = "") {
  element("verdict").textContent = verdict;
  element("reason").textContent = reason;
  Object.assign(element("error"), { textContent: error, hidden: !error });
  element("versions").textContent = "";
  element("hazard").hidden = element("items").hidden = true;
  element("boxes").replaceChildren();
}

export function showAnswer(answer) {
  const { items, decision } = answer;
  showMessage(...explain(decision));
  element("hazard").hidden = !decision.hazard;
  element("items").hidden = !items.length;
  element("items").tBodies[0].replaceChildren(...items.map((item, i) => row(item, i + 1)));
  element("boxes").replaceChildren(...items.map((item, i) => box(item, i + 1, answer)).reverse());
  element("versions").textContent =
    (answer.degraded ? "The classifier did not answer, so this is the detector alone. " : "") +
    `Rules ${answer.rule_set_version}, model ${answer.model_version}`;
}
