// One belt as it runs: its camera, the items that it follows, and the last hour's count.

import { get, getAll } from "../api.js";
import { card, draw, fill, make, quiet, repeat, table, whenChanged } from "../dom.js";
import { chosen, filter, follow } from "../filters.js";
import { COLOURS, count, percent, words } from "../format.js";
import { colourOf } from "./answer.js";
import { box } from "./boxes.js";
import { coloursOf, compositionTable } from "./composition.js";

const [FRAME_PAUSE_MS, COUNT_PAUSE_MS, PATIENCE_MS, HOUR_MS] = [150, 3000, 5000, 3_600_000];

function picture({ answer, image }) {
  const { width, height, line, tracks } = answer;
  const boxOf = (track) => box(track.box, words(track.category) + (track.counted ? " ✓" : ""), COLOURS[+track.counted], !track.counted, answer);
  const ends = line && { x1: line.start.x, y1: line.start.y, x2: line.end.x, y2: line.end.y };
  return make(
    "div.frame.blank",
    { style: { "aspect-ratio": width / height } },
    image && make("img", { src: `data:image/jpeg;base64,${image}`, alt: "The belt's camera", decoding: "sync" }),
    draw("svg", { viewBox: `0 0 ${width} ${height}`, class: "boxes" }, ends && draw("line", ends)),
    make("div.boxes", tracks.map(boxOf)),
  );
}

function crossingList(crossings) {
  const cells = ({ item, captured_at: at }) => [
    new Date(at).toLocaleTimeString(),
    [words(item.category), item.hazard && " ⚠"],
    percent(item.confidence),
    make("span.number", { style: { "--colour": colourOf(item) } }, item.unsure ? "not sure" : words(item.stream)),
  ];
  return crossings.length ? table(["Time", "Item", "Confidence", "Goes to"], crossings.map(cells)) : quiet("None yet.");
}

export async function show({ isAdmin }) {
  const belts = await getAll("devices", "devices", { only_belts: true, page_size: 1000 });
  if (!belts.length) {
    return card("No belt yet", quiet("A belt shows here once a named device has counted an item with ", make("code", "wastelens watch --server"), "."));
  }
  const nameOf = ({ site_id, device_id }) => `${device_id} at ${site_id}`;
  const current = () => {
    const { site_id, device_id } = belts.find((one) => nameOf(one) === chosen().belt) ?? belts[0];
    return { site_id, device_id };
  };
  const [bar, stage, latest, hour] = [make("div.controls"), make("div.stage"), make("div", { id: "crossings" }), make("div")];
  const showCrossings = whenChanged((crossings) => fill(latest, crossingList(crossings)));
  let seenAt;
  follow(() => {
    fill(bar, filter("Belt", "belt", belts.map((one) => [nameOf(one), nameOf(one)])));
    fill(stage, quiet("Looking for it…"));
    showCrossings([]);
    seenAt = Date.now();
  });
  repeat(FRAME_PAUSE_MS, async () => {
    const view = await get("belt", current());
    if (view?.answer.width) {
      seenAt = Date.now();
      fill(stage, picture(view));
      showCrossings(view.answer.crossings);
    } else if (Date.now() - seenAt > PATIENCE_MS) {
      fill(stage, quiet("This belt is not running."));
    }
  });
  repeat(COUNT_PAUSE_MS, async () => {
    const from = new Date(Date.now() - HOUR_MS).toISOString();
    const [row] = (await get("report", { ...current(), from, uncorrected: true })).rows;
    const purity = row.purity ? `, ${percent(row.purity.counted)} pure` : "";
    fill(hour, card(`The last hour: ${count(row.item_count)} items${purity}`, row.item_count > 0 && compositionTable(row, coloursOf(row)), quiet("As counted, without correction.")));
  });
  const note = quiet("An item is counted once, as it crosses the line.", !isAdmin && " Only admins see the camera's picture.");
  return [bar, make("div.stack", make("div.columns.wide-left", make("section", stage, note), card("Just counted", latest)), hour)];
}
