// Sites on a plain sheet, to scale, so that no tile server is needed.

import { address } from "../api.js";
import { draw, make, quiet } from "../dom.js";
import { chosen } from "../filters.js";
import { count, percent } from "../format.js";

const [WIDTH, HEIGHT, MARGIN] = [520, 360, 40];
const KM_A_DEGREE = 111.2;
// Darker is worse, whatever colours one can tell apart.
const STEPS = [[0.1, "#fff3c4"], [0.2, "#fdb863"], [0.35, "#d5600f"], [Infinity, "#5e2605"]];
const UNKNOWN = "#9aa5a3";

const extent = (values) => [Math.min(...values), Math.max(...values)];
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

function projected(points) {
  const squeeze = Math.cos((mean(points.map((point) => point.latitude)) * Math.PI) / 180);
  const [[west, east], [south, north]] = [points.map((p) => p.longitude * squeeze), points.map((p) => p.latitude)].map(extent);
  const least = 1 / KM_A_DEGREE;
  const scale = Math.min((WIDTH - 2 * MARGIN) / Math.max(east - west, least), (HEIGHT - 2 * MARGIN) / Math.max(north - south, least));
  const placed = points.map((point) => ({
    ...point,
    x: WIDTH / 2 + scale * (point.longitude * squeeze - (west + east) / 2),
    y: HEIGHT / 2 - scale * (point.latitude - (south + north) / 2),
  }));
  return [placed, scale / KM_A_DEGREE];
}

function scaleBar(pixelsAKm) {
  const km = 10 ** Math.floor(Math.log10(WIDTH / 3 / pixelsAKm));
  return [
    draw("path", { d: `M12 ${HEIGHT - 14}v4h${km * pixelsAKm}v-4`, class: "rule" }),
    draw("text", { x: 12, y: HEIGHT - 18 }, km < 1 ? `${Math.round(1000 * km)} m` : `${km} km`),
    draw("text", { x: WIDTH - 40, y: 20 }, "N ↑"),
  ];
}

function districtNames(points) {
  return [...Map.groupBy(points, (point) => point.district)].map(([name, some]) => {
    const y = Math.max(14, Math.min(...some.map((point) => point.y - point.radius)) - 5);
    return draw("text", { x: mean(some.map((point) => point.x)), y, class: "district" }, name);
  });
}

function dot({ x, y, radius, title, row, choice }) {
  const share = row.contamination?.counted;
  const colour = share === undefined ? UNKNOWN : STEPS.find(([limit]) => share < limit)[1];
  const text = `${title}: ${count(row.item_count)} items${share === undefined ? "" : `, ${percent(share)} in the wrong bin`}`;
  const circle = draw("circle", { cx: x, cy: y, r: radius, fill: colour }, draw("title", {}, text));
  // The list beside it is the keyboard's way, without hundreds of stops.
  return draw("a", { href: address("./", { ...chosen(), ...choice }), tabindex: -1 }, circle);
}

// Each point has a latitude, a longitude, a title, a report's row, and the filters that show it.
export function map(all) {
  const located = all.filter((point) => typeof point.latitude === "number");
  if (!located.length) return quiet("No place here has a location yet. An admin can import them under Set-up.");
  const [points, pixelsAKm] = projected(located);
  const [largest, room] = [Math.max(1, ...points.map(({ row }) => row.item_count)), points.length > 60 ? 5 : 12];
  for (const point of points) point.radius = 3 + room * Math.sqrt(point.row.item_count / largest);
  points.sort((a, b) => b.radius - a.radius);
  const key = (colour, text) => make("span", make("i.swatch", { style: { background: colour } }), text);
  const titles = STEPS.map(([limit], index) => (limit < 1 ? `under ${percent(limit)}` : `${percent(STEPS[index - 1][0])} or more`));
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "map", role: "img", "aria-label": "Map of contamination" };
  return [
    draw("svg", attributes, scaleBar(pixelsAKm), points.map(dot), districtNames(points)),
    make("p.legend.small", STEPS.map(([, colour], index) => key(colour, titles[index])), key(UNKNOWN, "not known")),
    quiet("Colour is contamination, and size the count of items.", all.length > located.length && ` Left out for want of a location: ${all.length - located.length}.`),
  ];
}
