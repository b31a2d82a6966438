// One row of a report: its headline figures, and what it is made of.

import { make, table } from "../dom.js";
import { COLOURS, GREY, best, count, mass, percent, range, words } from "../format.js";

// The largest slices get a colour each, by name, so that it seldom changes with a filter.
export function coloursOf({ slices }) {
  const names = slices.filter((slice) => !slice.unsure).slice(0, COLOURS.length).map((slice) => slice.name);
  return new Map(names.sort().map((name, index) => [name, COLOURS[index]]));
}

function tile(title, value, detail) {
  return make("div.card.tile", make("h2", title), make("strong", value), make("span.quiet.small", detail));
}

function shareTile(title, share, detail) {
  if (!share) return tile(title, "–", "Needs each bin's intended stream, from Set-up");
  const likely = share.corrected === null ? "" : `; likely ${range(share)}`;
  return tile(title, percent(best(share)), detail + likely);
}

export function tiles(row) {
  const reporting = row.reporting_share === null ? "–" : percent(row.reporting_share);
  return make(
    "div.tiles",
    tile("Items", count(row.item_count), `in ${count(row.picture_count)} pictures`),
    tile("Estimated mass", mass(row.estimated_grams), "from each kind's usual weight"),
    shareTile("Contamination", row.contamination, "was in the wrong bin"),
    shareTile("Recyclables lost", row.recyclables_lost, "went to residual waste"),
    tile("Devices reporting", reporting, "on an average day"),
  );
}

function bar(share, largest, colour) {
  const across = (value) => `${(100 * value) / largest}%`;
  const whisker = share.corrected !== null && { left: across(share.low), width: across(share.high - share.low) };
  return make(
    "div.bar",
    { ariaHidden: "true" },
    make("div", { style: { width: across(best(share)), background: colour } }),
    whisker && make("div.whisker", { style: whisker }),
  );
}

export function compositionTable(row, colours) {
  const isCorrected = row.audit_count > 0;
  const largest = Math.max(...row.slices.map(({ share }) => Math.max(share.high ?? 0, best(share))));
  const cellsOf = ({ name, unsure, share, item_count: items, estimated_grams: grams }) => [
    unsure ? make("em", "not sure") : words(name),
    bar(share, largest, colours.get(name) ?? GREY),
    ...(isCorrected ? [unsure ? "–" : [make("strong", percent(best(share))), " ", make("span.quiet.small", range(share))]] : []),
    percent(share.counted),
    count(items),
    mass(grams),
  ];
  const shares = isCorrected ? ["Corrected", "As counted"] : ["Share"];
  const node = table(["Kind", "", ...shares, "Items", "Est. mass"], row.slices.map(cellsOf));
  node.classList.add("composition");
  return node;
}
