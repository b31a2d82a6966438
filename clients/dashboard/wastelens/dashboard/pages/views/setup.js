// What reports need to be told: where things are, what belongs in them, and what items weigh.

import { get, getAll, getSites, post } from "../api.js";
import { button, card, fill, load, make, quiet, table } from "../dom.js";
import { follow, siteFilter } from "../filters.js";
import { count, words } from "../format.js";

const status = () => make("p", { role: "status" });

function upload(title, send) {
  const input = make("input", { type: "file", accept: ".csv,.txt,.tsv", hidden: true, ariaLabel: title });
  const outcome = status();
  input.onchange = async () => {
    fill(outcome, "Working…");
    fill(outcome, await send(input.files[0]).catch((error) => make("span.failed", error.message)));
    input.value = "";
  };
  return [make("button", { onclick: () => input.click() }, title), input, outcome];
}

// It saves as soon as it is left, and says so.
function field(value, ariaLabel, properties, save) {
  const input = make("input", { value: value ?? "", ariaLabel, size: 14, ...properties });
  const outcome = make("span.small", { role: "status" });
  input.onchange = () =>
    save(input.type === "checkbox" ? input.checked : input.value.trim()).then(
      () => fill(outcome, " Saved"),
      (error) => fill(outcome, make("span.failed", error.message)),
    );
  return [input, outcome];
}

async function placeTable(site_id) {
  const [places, devices] = await Promise.all([
    getAll("places", "places", { site_id, with_devices: true }),
    getAll("devices", "devices", { site_id, page_size: 1000 }),
  ]);
  const known = new Map([{ device_id: "" }, ...devices].map((one) => [one.device_id, {}]));
  for (const place of places) known.set(place.device_id, place);
  const cells = ([device_id, place]) => {
    const save = (changes) => post("places", { site_id, device_id, ...changes });
    const text = (name, placeholder = "") =>
      field(place[name], `${words(name)} of ${device_id || site_id}`, { placeholder }, (value) => save({ [name]: value }));
    const locate = async (value) => {
      const [, latitude, longitude] = /^(-?[\d.]+)\s*[, ]\s*(-?[\d.]+)$/.exec(value) ?? [];
      if (!latitude) throw new Error("Write it like 52.52, 13.405");
      await save({ latitude, longitude });
    };
    const location = typeof place.latitude === "number" ? `${place.latitude}, ${place.longitude}` : "";
    return [
      device_id || make("strong", "The site"),
      text("name"),
      text("intended_stream", device_id && "as the site"),
      field(location, `location of ${device_id || site_id}`, { placeholder: "latitude, longitude" }, locate),
      device_id ? "" : text("district"),
      device_id ? "" : text("time_zone", "UTC"),
      device_id && field("", `${device_id} is retired`, { type: "checkbox", checked: place.retired }, (retired) => save({ retired })),
    ];
  };
  return table(["", "Name", "Meant for", "Location", "District", "Time zone", "Retired"], [...known].map(cells));
}

function massCard(site_id) {
  const [list, fitted] = [make("div"), status()];
  const cells = ({ category, grade, grams, source }) => {
    const kind = words(grade ? `${category}/${grade}` : category);
    const save = (value) => post("masses", { site_id, mass: { category, grade, grams: Number(value) } });
    return [kind, field(Number(grams.toPrecision(3)), `grams of ${kind}`, { type: "number", min: 0, step: "any" }, save), source];
  };
  const show = () => load(list, async () => table(["One item of", "Grams", "Source"], (await get("masses", { site_id })).masses.map(cells)));
  const samples = upload("Import weighed samples", (file) => post("masses/samples", file, { site_id }).then(show).then(() => "Imported."));
  const scales = site_id && button("Fit to the bins' scales", async () => {
    fill(fitted, (await post("masses", { site_id, scale_days: 30 })).notes);
    await show();
  });
  show();
  return card(
    site_id ? "What items weigh at this site" : "What items weigh",
    quiet("Every mass in the reports is an estimate from this table. A change also applies to the past, and an empty field takes yours back. A file of samples has the titles category, count and kg."),
    make("div.controls", scales, samples, fitted),
    list,
  );
}

export async function show() {
  let sites = await getSites();
  const [bar, content] = [make("div.controls"), make("div.stack")];
  const importing = upload("Import a CSV file", async (file) => {
    const { places } = await post("places/import", file);
    const devices = places.filter((place) => place.device_id).length;
    sites = await getSites();
    dispatchEvent(new PopStateEvent("popstate"));
    return `Imported ${count(places.length - devices)} sites and ${count(devices)} devices.`;
  });
  follow(({ site_id }) => {
    const places = make("div", site_id ? [] : quiet("Choose a site above to change it by hand."));
    if (site_id) load(places, () => placeTable(site_id));
    const titles = quiet("Save a sheet as CSV, with the titles site, device, name, district, time_zone, latitude, longitude and stream. Only site is required, and a row with no device is about the site.");
    fill(bar, siteFilter(sites));
    fill(content, card("Sites and devices", titles, make("div.controls", importing), places), massCard(site_id));
  });
  return [bar, content];
}
