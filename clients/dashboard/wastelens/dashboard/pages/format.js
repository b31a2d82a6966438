// Numbers, times and names as people read them.

// Okabe and Ito's colours, which do not depend on telling red from green.
export const COLOURS = ["#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00"];
export const GREY = "#9aa5a3";

export const words = (name) => name.replace(/\/(.*)/, " ($1)").replaceAll("_", " ");
export const count = (number) => number.toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(share < 0.0995 && share > 0 ? 1 : 0)}%`;
export const best = (share) => share.corrected ?? share.counted;
export const range = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
export const deviceName = (id) => id || "(no name)";

export function mass(grams) {
  const [size, unit] = grams >= 1e6 ? [1e6, "t"] : grams >= 1e3 ? [1e3, "kg"] : [1, "g"];
  return `${(grams / size).toLocaleString("en", { maximumSignificantDigits: 2 })} ${unit}`;
}

export const time = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function ago(text) {
  const minutes = (Date.now() - new Date(text)) / 60_000;
  if (minutes < 1) return "just now";
  const [size, unit] = minutes < 90 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
  return new Intl.RelativeTimeFormat("en").format(-Math.round(minutes / size), unit);
}
