// Checking kept pictures, one after the other.

import { address, get, getSites, post } from "../api.js";
import { button, card, fill, load, make, quiet } from "../dom.js";
import { chosen, filter, follow, siteFilter, siteName } from "../filters.js";
import { count, deviceName, time, words } from "../format.js";
import { Editor, QUICK } from "./editor.js";

const REASONS = {
  audit: ["Random sample", "Drawn by chance, so these tell how often the model is wrong, and correct the city's figures. Skipping the hard ones would flatter it."],
  unsure: ["Not sure", "The model could not tell. These teach it best, and do not enter the correction."],
  all: ["All others", "This server keeps every picture. These do not enter the correction."],
};
const KEYS = [
  ["Enter", "save, and next"], ["S", "skip"], ["B", "back"], ["J K", "next item, previous item"],
  ["← ↑ → ↓", "move the box; with Shift, resize it"], ["A", "add an item"], ["X", "remove it"],
  ...[1, 2, 3, 4, 5, 6, 7, 8, 9, 0].map((digit) => [String(digit), words(QUICK[digit])]),
];

class Session {
  constructor(sites, { site_id, reason = "audit" }) {
    Object.assign(this, { sites, question: { site_id, reason }, reviews: [], position: 0, token: undefined });
    this.node = make("div");
    this.actions = {
      Enter: button("Save and next", () => this.save(), "button.primary"),
      s: button("Skip", () => this.go(1)),
      b: button("Back", () => this.go(-1)),
    };
    load(this.node, () => this.content());
  }

  async go(step) {
    this.position = Math.max(0, Math.min(this.position + step, this.reviews.length));
    await load(this.node, () => this.content());
  }

  async save() {
    const { review, labels, image } = this.editor ?? {};
    if (!image?.naturalWidth) throw new Error("The picture has not loaded, so nothing was saved.");
    const plain = labels.map(({ category, grade, box }) => ({ category, grade, box }));
    this.reviews[this.position] = await post("reviews", { observation_key: review.observation_key, labels: plain });
    if (!review.reviewed) [this.waiting, this.done] = [this.waiting - 1, this.done + 1];
    this.lastSite = review.site_id;
    await this.go(1);
  }

  press(event) {
    const isChoosing = event.target.matches("select") && event.key.startsWith("Arrow");
    const isPressing = event.target.matches("button, a, summary") && event.key === "Enter";
    if (isChoosing || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = this.actions[event.key] ?? this.actions[event.key.toLowerCase()];
    // A key that is held down must not confirm pictures unseen.
    if (action?.isConnected && !event.repeat) action.click();
    if (action || this.editor?.press(event)) event.preventDefault();
  }

  async content() {
    const { reason } = this.question;
    this.editor = null;
    if (this.position + 1 >= this.reviews.length && this.token !== "") {
      const page = await get("reviews", { ...this.question, page_token: this.token });
      this.reviews.push(...page.reviews);
      this.token = page.next_page_token;
      [this.waiting, this.done] = [page.waiting_counts[reason] ?? 0, page.reviewed_counts[reason] ?? 0];
    }
    const [review, next] = this.reviews.slice(this.position);
    const progress = make("p", { id: "progress", role: "status" }, `${count(this.done)} reviewed, ${count(this.waiting)} waiting. `, make("span.quiet", REASONS[reason][1]));
    const site_id = this.question.site_id ?? review?.site_id ?? this.lastSite;
    const learn = make("a", { href: address("models", { site_id }) }, "Make a better model from the reviews");
    if (!review) {
      return [progress, card("Nothing more to review here", quiet("New pictures come as devices send them."), make("div.controls", this.position > 0 && this.actions.b, learn))];
    }
    this.editor = new Editor(review);
    if (next) new Editor(next).image.decode().catch(() => {});
    const task = review.one_item ? "What is the item in the middle?" : "Is every item boxed, and named rightly?";
    const origin = quiet(`${deviceName(review.device_id)} at ${siteName(this.sites, review.site_id)}, ${time(review.captured_at)}`);
    const keys = make("dl.keys.small", KEYS.map(([key, meaning]) => make("div", make("dt", make("kbd", key)), make("dd", meaning))));
    const hint = quiet("Drag on the picture to add a box, its name to move it, and its corner to resize it.");
    const side = card(task, origin, this.editor.list, make("div.controls.actions", Object.values(this.actions)), keys, learn);
    return [progress, make("div.columns.wide-left", make("section", make("div.stage", this.editor.frame), hint), side)];
  }
}

export async function show() {
  const sites = await getSites();
  const [bar, content] = [make("div.controls"), make("div")];
  const reasons = Object.entries(REASONS).map(([name, [title]]) => [name === "audit" ? "" : name, title]);
  let session;
  follow(() => {
    fill(bar, filter("Pictures", "reason", reasons), siteFilter(sites));
    fill(content, (session = new Session(sites, chosen())).node);
  });
  addEventListener("keydown", (event) => !bar.contains(event.target) && session.press(event));
  // Or the keys would go on changing the filter.
  bar.addEventListener("change", () => setTimeout(() => document.activeElement.blur()));
  return [bar, content];
}
