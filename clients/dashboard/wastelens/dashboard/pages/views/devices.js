// What needs somebody's attention, and how each device is doing.

import { address, get, getSites, post } from "../api.js";
import { button, card, fill, make, quiet, repeat, table, whenChanged } from "../dom.js";
import { choose, chosen, filter, follow, placeFilters, siteName } from "../filters.js";
import { ago, count, deviceName, mass, time, words } from "../format.js";

const PAUSE_MS = 5000;
const KINDS = {
  hazard: "⚠ Hazard",
  contamination: "Contamination",
  full: "Full bin",
  silent: "Silent device",
  confidence: "Less confident",
};

const deviceLink = ({ site_id, device_id }) =>
  make("a", { href: address("./", { site_id, device_id }) }, deviceName(device_id));

function pager(name, next) {
  return make(
    "div.controls",
    chosen()[name] && button("Back to the first", () => choose({ [name]: "" })),
    next && button("Next", () => choose({ [name]: next })),
  );
}

function alertList({ alerts, waiting_count: waiting, next_page_token: next }, sites, acknowledge) {
  const state = (alert) => {
    if (alert.end_time) return `ended ${ago(alert.end_time)}`;
    if (alert.acknowledged) return "acknowledged";
    return acknowledge ? button("Acknowledge", () => acknowledge(alert)) : "open";
  };
  const cells = (alert) => [
    make(`span.tag.${alert.kind}`, KINDS[alert.kind]),
    [deviceLink(alert), ` at ${siteName(sites, alert.site_id)}`],
    [alert.message, alert.count > 1 && make("span.quiet", ` (${count(alert.count)} times)`)],
    make("span", { title: time(alert.raise_time) }, ago(alert.raise_time)),
    state(alert),
  ];
  const list = alerts.length ? table(["Alert", "Where", "What", "Since", "State"], alerts.map(cells)) : quiet("Nothing needs attention.");
  return card(waiting ? `Alerts: ${count(waiting)} waiting` : "Alerts", list, pager("alerts_from", next));
}

function lastHeard({ last_seen_at: at, clock_wrong, retired }) {
  if (!at) return make(retired ? "span" : "span.failed", "never");
  return [make("span", { title: time(at) }, ago(at)), clock_wrong && "; its clock is wrong"];
}

function deviceList({ devices, next_page_token: next }, sites) {
  const cells = (device) => [
    [deviceLink(device), device.is_belt && " (belt)", device.retired && " (retired)"],
    siteName(sites, device.site_id),
    words(device.intended_stream) || "–",
    lastHeard(device),
    device.fill_percent === null ? "–" : [make("progress", { max: 100, value: device.fill_percent }), ` ${Math.round(device.fill_percent)}%`],
    device.weight_grams === null ? "–" : mass(device.weight_grams),
  ];
  const titles = ["Device", "Site", "Meant for", "Last heard", "Fill", "Load"];
  const list = devices.length ? table(titles, devices.map(cells)) : quiet("No device has sent anything yet.");
  return card("Devices", list, pager("devices_from", next));
}

export async function show({ isAdmin }) {
  const sites = await getSites();
  const [bar, alerts, devices] = [make("div.controls"), make("div", { id: "alerts" }, quiet("Loading…")), make("div", { id: "devices" })];
  const acknowledge = (alert) => post(`alerts/${alert.alert_id}/acknowledge`).then(refresh);
  const showAlerts = whenChanged(([page]) => fill(alerts, alertList(page, sites, isAdmin && acknowledge)));
  const showDevices = whenChanged(([page]) => fill(devices, deviceList(page, sites)));

  async function refresh() {
    const asked = location.search;
    const { site_id, district, with_ended, alerts_from, devices_from } = chosen();
    const pages = await Promise.all([
      get("alerts", { site_id, district, with_ended, page_size: 15, page_token: alerts_from }),
      get("devices", { site_id, district, page_size: 50, page_token: devices_from }),
    ]);
    if (asked !== location.search) return;
    const minute = Math.floor(Date.now() / 60_000);
    showAlerts([pages[0], asked, minute]);
    showDevices([pages[1], asked, minute]);
  }

  follow(() => fill(bar, placeFilters(sites), filter("Alerts", "with_ended", [["", "Open"], ["true", "Also ended"]])));
  addEventListener("popstate", refresh);
  repeat(PAUSE_MS, refresh);
  return [bar, make("div.stack", alerts, devices)];
}
