// Keeps the last day's counts and the devices' state up to date.

import { element, make, words } from "./answer.js";

const PAUSE_MS = 2000;
const DAY_MS = 86_400_000;

async function get(path) {
  const answer = await (await fetch(path)).json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

const row = (...cells) => make("tr", "", ...cells.map((cell) => make("td", "", cell)));
const bar = (value, max) => Object.assign(make("progress", ""), { max, value });

function showCounts({ item_count: total, unsure_count: unsure, categories }) {
  const counts = [...Object.entries(categories), ...(unsure ? [["not sure", unsure]] : [])];
  const largest = Math.max(...counts.map(([, count]) => count));
  element("total").textContent = total ? `${total.toLocaleString()} items` : "No items yet";
  element("categories").tBodies[0].replaceChildren(
    ...counts.map(([name, count]) =>
      row(words(name), bar(count, largest), count.toLocaleString(), `${Math.round((100 * count) / total)}%`),
    ),
  );
}

function showDevices({ devices, next_page_token: more }) {
  element("devices").tBodies[0].replaceChildren(
    ...devices.map((device) =>
      row(
        device.device_id + (device.clock_wrong ? " (its clock is wrong)" : ""),
        device.site_id,
        new Date(device.last_seen_at).toLocaleString(),
        device.fill_percent === null ? "" : `${Math.round(device.fill_percent)}%`,
      ),
    ),
  );
  element("versions").textContent = more ? `The first ${devices.length} are shown.` : "";
}

while (true) {
  let problem = "";
  try {
    if (!document.hidden) {
      showCounts(await get(`v1/composition?from=${new Date(Date.now() - DAY_MS).toISOString()}`));
      showDevices(await get("v1/devices"));
    }
  } catch (error) {
    problem = `Not up to date: ${error.message}`;
  }
  Object.assign(element("error"), { textContent: problem, hidden: !problem });
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
}
