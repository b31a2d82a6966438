// Choices that live in the page's address, so that a link shows what its sender saw.

import { labelled, select } from "./dom.js";

export const chosen = () => Object.fromEntries(new URLSearchParams(location.search));

export function choose(changes) {
  const given = Object.entries({ ...chosen(), ...changes }).filter(([, value]) => value);
  history.pushState(null, "", `?${new URLSearchParams(given)}`);
  dispatchEvent(new PopStateEvent("popstate"));
}

// Runs now and at each change, and gives the focus back to the control that made it.
export function follow(show) {
  addEventListener("popstate", () => {
    const name = document.activeElement?.name;
    show(chosen());
    if (name) document.getElementsByName(name)[0]?.focus();
  });
  show(chosen());
}

// `cleared` are the choices that depend on this one.
export function filter(title, name, choices, cleared = {}) {
  const value = chosen()[name] ?? "";
  const all = choices.some(([one]) => one === value) || !value ? choices : [...choices, [value, value]];
  const control = select(all, value, (next) => choose({ ...cleared, [name]: next }));
  return labelled(title, Object.assign(control, { name }));
}

export const siteName = (sites, id) => sites.get(id)?.name || id;

// With no `everyTitle`, one site must be chosen.
export function siteFilter(sites, everyTitle = "All sites") {
  const { district } = chosen();
  const listed = [...sites.values()].filter((site) => !district || site.district === district);
  const choices = listed.map(({ site_id }) => [site_id, siteName(sites, site_id)]);
  return filter("Site", "site_id", everyTitle ? [["", everyTitle], ...choices] : choices, { device_id: "" });
}

export function placeFilters(sites) {
  const districts = [...new Set([...sites.values()].map((site) => site.district))].filter(Boolean).sort();
  const choices = [["", "All districts"], ...districts.map((name) => [name, name])];
  const cleared = { site_id: "", device_id: "" };
  return [districts.length > 0 && filter("District", "district", choices, cleared), siteFilter(sites)];
}
