// Shows one answer: the decision, a row for each item, and its box over the picture.

import { element, make } from "../dom.js";
import { COLOURS, words } from "../format.js";
import { box } from "./boxes.js";

const HAZARD = "#ff7043";
const UNSURE = "#cccccc";
// Those that black text can be read on.
const LIGHT = COLOURS.slice(0, 5);
const streamsSeen = [];

export function colourOf(item) {
  if (item.hazard) return HAZARD;
  if (item.unsure) return UNSURE;
  if (!streamsSeen.includes(item.stream)) streamsSeen.push(item.stream);
  return LIGHT[streamsSeen.indexOf(item.stream) % LIGHT.length];
}

function row(item, number) {
  const cells = [
    make("span.number", number),
    words(item.category) + (item.grade ? ` (${words(item.grade)})` : ""),
    `${Math.round(100 * item.confidence)}%`,
    words(item.stream) + (item.unsure ? " (not sure)" : ""),
  ];
  const style = { "--colour": colourOf(item) };
  return make("tr", { style }, cells.map((cell) => make("td", cell)));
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
  const boxOf = (item, i) =>
    box(item.box, `${i + 1} ${words(item.category)}`, colourOf(item), item.unsure, answer);
  element("boxes").replaceChildren(...items.map(boxOf).reverse());
  element("versions").textContent =
    (answer.degraded ? "The classifier did not answer, so this is the detector alone. " : "") +
    `Rules ${answer.rule_set_version}, model ${answer.model_version}`;
}
