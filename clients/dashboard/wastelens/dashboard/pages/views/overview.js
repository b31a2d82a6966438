// The city at a glance.

import { address, get, getSites } from "../api.js";
import { button, card, fill, labelled, load, make, quiet } from "../dom.js";
import { choose, filter, follow, placeFilters } from "../filters.js";
import { count } from "../format.js";
import { coloursOf, compositionTable, tiles } from "./composition.js";
import { ranking } from "./ranking.js";
import { trend } from "./trend.js";

const DAY_MS = 86_400_000;
const RANGES = [
  ["1", "Last 24 hours"], ["7", "Last 7 days"], ["", "Last 30 days"], ["91", "Last 3 months"],
  ["365", "Last 12 months"], ["all", "All time"], ["dates", "Between two dates"],
];
const BREAKDOWNS = [["", "Material"], ["grade", "Material and grade"], ["stream", "Where it belongs"]];
const MEASURES = [["", "Count"], ["mass", "Estimated mass"]];

const daysAgo = (days) => new Date(Date.now() - days * DAY_MS).toLocaleDateString("sv");

function spanOf({ days = "30", from, to }) {
  if (days === "1") return [{ from: new Date(Date.now() - DAY_MS).toISOString() }, "hour"];
  const span = days === "dates" ? { from, to } : days === "all" ? {} : { from: daysAgo(days - 1) };
  const length = (new Date(span.to ?? daysAgo(0)) - new Date(span.from)) / DAY_MS;
  return [span, length < 1 ? "hour" : length < 62 ? "day" : length < 190 ? "week" : "month"];
}

function controls(sites, choices) {
  const day = (title, name) => {
    const input = make("input", { type: "date", name, value: choices[name] ?? "" });
    // A year that is still being typed is no choice yet.
    input.onchange = () => !input.value.startsWith("0") && choose({ [name]: input.value });
    return labelled(title, input);
  };
  return [
    filter("When", "days", RANGES, { from: "", to: "" }),
    choices.days === "dates" && [day("From", "from"), day("To", "to")],
    placeFilters(sites),
    choices.device_id && button(`Only ${choices.device_id} ✕`, () => choose({ device_id: "" })),
    filter("Divide by", "breakdown", BREAKDOWNS),
    filter("Shares of", "measure", MEASURES),
  ];
}

function trust({ rows: [row], notes }, isAdmin) {
  const review = isAdmin && make("a", { href: "review" }, "Review pictures");
  const summary = row.audit_count
    ? [make("strong", "Corrected."), ` The shares allow for the model's mistakes, as found in ${count(row.audit_count)} pictures that were drawn at random and checked. Ranges are 95% intervals. `]
    : [make("strong", "Uncorrected."), " The shares include the model's mistakes, until a random sample of pictures has been checked. ", review];
  const more = notes.map((note) => make("li", note));
  return make(row.audit_count ? "div.notice" : "div.notice.warning", make("p", summary), make("ul.small", more));
}

function downloads(question, period) {
  const link = (title, options) => make("a", { href: address("v1/report", { ...question, ...options }), download: "" }, title);
  const links = [
    link("this table (CSV)", { format: "csv" }),
    link(`by ${period} (CSV)`, { format: "csv", period }),
    link("by site (CSV)", { format: "csv", group: "site" }),
    link("map (GeoJSON)", { format: "geojson" }),
    link("bins (FIWARE)", { format: "fiware" }),
  ];
  return make("p.legend.small", "Download:", links);
}

async function report(choices, sites, isAdmin) {
  const { site_id, district, device_id, breakdown, measure } = choices;
  const [span, period] = spanOf(choices);
  const question = { ...span, site_id, district, device_id, breakdown, measure };
  const whole = await get("report", question);
  const [row] = whole.rows;
  if (!row.item_count) {
    return card("No items here", quiet("Nothing was recorded for these places and times. Try a longer time, or all sites."));
  }
  const [colours, overTime, places] = [coloursOf(row), make("div.stack"), make("div")];
  load(overTime, async () => trend(await get("report", { ...question, period }), period, colours));
  if (!device_id) load(places, () => ranking(question, sites));
  const title = `What it was made of, by ${measure === "mass" ? "estimated mass" : "count"}`;
  const composition = card(title, compositionTable(row, colours), downloads(question, period));
  return [tiles(row), trust(whole, isAdmin), composition, overTime, places];
}

async function welcome() {
  const text = quiet("The city's waste will show here once devices send pictures to ", make("code", "/v1/detect"), ". Until then, try a photo.");
  return make("div.stack", card("Nothing is recorded yet", text), (await import("./try.js")).show());
}

export async function show({ isAdmin }) {
  const [sites, everything] = await Promise.all([getSites(), get("composition")]);
  if (!everything.picture_count) return welcome();
  const [bar, content] = [make("div.controls"), make("div.stack")];
  let shown;
  follow((choices) => {
    // A date that is being typed must keep its field.
    const layout = JSON.stringify({ ...choices, from: 0, to: 0 });
    if (layout !== shown || document.activeElement?.type !== "date") fill(bar, controls(sites, choices));
    shown = layout;
    load(content, () => report(choices, sites, isAdmin));
  });
  return [bar, content];
}
