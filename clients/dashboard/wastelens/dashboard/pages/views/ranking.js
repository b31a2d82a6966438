// Where contamination is worst: among sites, or among one site's devices.

import { address, get, getAll } from "../api.js";
import { card, make, quiet, table } from "../dom.js";
import { chosen, siteName } from "../filters.js";
import { count, deviceName, mass, percent } from "../format.js";
import { map } from "./map.js";

const LISTED = 10;
// With fewer, chance alone puts a place at the top.
const ENOUGH_ITEMS = 20;

export async function ranking(question, sites) {
  const { site_id: siteId } = question;
  const [{ rows }, devices] = await Promise.all([
    get("report", { ...question, group: siteId ? "device" : "site", breakdown: "none", uncorrected: true }),
    siteId ? getAll("places", "places", { site_id: siteId, with_devices: true }) : [],
  ]);
  const points = rows.map((row) => {
    const own = siteId ? devices.find((one) => one.device_id === row.device_id) : sites.get(row.site_id);
    const { latitude, longitude } = (own?.latitude ?? null) === null ? (sites.get(row.site_id) ?? {}) : own;
    const title = siteId ? (row.device_id && own?.name) || deviceName(row.device_id) : siteName(sites, row.site_id);
    const choice = { site_id: row.site_id, device_id: row.device_id };
    return { row, title, choice, latitude, longitude, district: siteId ? "" : row.district };
  });
  const standing = ({ row }) => (row.item_count >= ENOUGH_ITEMS) + (row.contamination?.counted ?? -2);
  const worst = points.toSorted((a, b) => standing(b) - standing(a) || b.row.item_count - a.row.item_count);
  const cells = ({ row, title, choice }) => [
    make("a", { href: address("./", { ...chosen(), ...choice }) }, title),
    row.contamination ? make("strong", percent(row.contamination.counted)) : "–",
    count(row.item_count),
    mass(row.estimated_grams),
  ];
  const list = table([siteId ? "Device" : "Site", "Wrong bin", "Items", "Est. mass"], worst.slice(0, LISTED).map(cells));
  const note = quiet(`As counted, without correction. Those with under ${ENOUGH_ITEMS} items come last.`);
  return make("div.columns", card(siteId ? "Worst devices" : "Worst sites", list, note), card("Map", map(points)));
}
