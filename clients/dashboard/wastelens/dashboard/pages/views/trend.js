// A report's periods, as charts and as a table.

import { card, make, quiet, table } from "../dom.js";
import { COLOURS, GREY, best, count, mass, percent, range, words } from "../format.js";
import { chart } from "./charts.js";

const FADED = "66";

// A period is already in the site's time, so the browser's zone must not shift it.
function titleOf({ period }, length) {
  if (length === "hour") return period.slice(11, 16);
  const parts = length === "month" ? { year: "numeric" } : { day: "numeric" };
  return new Date(period).toLocaleDateString("en-GB", { timeZone: "UTC", month: "short", ...parts });
}

const unsureShare = (row) => (row.item_count ? (row.slices.find((s) => s.unsure)?.share.counted ?? 0) : null);
const optional = (share) => (share === null ? "–" : percent(share));

function options(rows, y, tooltip) {
  const indices = rows.flatMap((row, index) => (row.new_model_versions.length ? [index] : []));
  return {
    layout: { padding: { top: 18 } },
    scales: {
      x: { stacked: true, offset: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 16 } },
      y: { min: 0, ticks: { callback: percent }, ...y },
    },
    plugins: { newModels: { indices }, tooltip: { callbacks: tooltip } },
  };
}

function stacked(rows, labels, colours, isMixed) {
  const sum = (row, belongs) =>
    row.slices.filter(belongs).reduce((total, { share }) => total + best(share), 0);
  const layer = (label, colour, belongs) => ({
    label,
    data: rows.map((row) => sum(row, (slice) => belongs(slice, row))),
    backgroundColor: ({ dataIndex }) => colour + (isMixed && rows[dataIndex]?.audit_count === 0 ? FADED : ""),
    categoryPercentage: 1,
  });
  const datasets = [
    ...[...colours].map(([name, colour]) => layer(words(name), colour, (slice) => slice.name === name)),
    layer("the rest", GREY, (slice) => !slice.unsure && !colours.has(slice.name)),
    layer("not sure", "#444444", (slice, row) => slice.unsure && !row.audit_count),
  ].filter(({ data }) => data.some(Boolean));
  const tooltip = {
    label: ({ dataset, raw }) => `${dataset.label}: ${percent(raw)}`,
    footer: ([{ dataIndex }]) => `${count(rows[dataIndex].item_count)} items`,
  };
  const settings = options(rows, { stacked: true, max: 1 }, tooltip);
  return chart("Each kind's share over time", { type: "bar", data: { labels, datasets }, options: settings });
}

function lines(rows, labels) {
  const line = (label, colour, borderDash, read) => ({
    label,
    data: rows.map(read),
    borderColor: colour,
    backgroundColor: colour,
    borderDash,
    borderWidth: 2,
    pointRadius: rows.length > 1 ? 1.5 : 4,
  });
  const datasets = [
    line("contamination", COLOURS[6], [], (row) => row.contamination && best(row.contamination)),
    line("devices reporting", COLOURS[5], [8, 4], (row) => row.reporting_share),
    line("not sure", GREY, [2, 3], unsureShare),
  ].filter(({ data }) => data.some((value) => value !== null));
  const settings = options(rows, { suggestedMax: 1 }, { label: ({ dataset, raw }) => `${dataset.label}: ${optional(raw)}` });
  settings.plugins.legend = { labels: { usePointStyle: true, pointStyle: "line", pointStyleWidth: 28 } };
  const description = "Contamination, devices reporting and unsure items over time";
  return chart(description, { type: "line", data: { labels, datasets }, options: settings });
}

function asTable(rows, colours) {
  const shareText = (share) => (share ? percent(best(share)) + (share.corrected === null ? "" : ` (${range(share)})`) : "–");
  const cells = (row) => [
    row.period,
    count(row.item_count),
    mass(row.estimated_grams),
    ...[...colours.keys()].map((name) => shareText(row.slices.find((slice) => slice.name === name)?.share)),
    optional(unsureShare(row)),
    shareText(row.contamination),
    optional(row.reporting_share),
    row.new_model_versions.join(", "),
  ];
  const titles = ["From", "Items", "Est. mass", ...[...colours.keys()].map(words)];
  titles.push("Not sure", "Contamination", "Devices reporting", "New model");
  return make("details.card", make("summary", "These charts as a table"), table(titles, rows.map(cells)));
}

export function trend({ rows, time_zones: zones }, length, colours) {
  const labels = rows.map((row) => titleOf(row, length));
  const counted = rows.filter((row) => row.item_count);
  const isMixed = new Set(counted.map((row) => row.audit_count > 0)).size > 1;
  const zone = length === "hour" && zones.length > 1 ? "UTC" : zones.join(", ");
  return [
    make(
      "div.columns",
      card(
        `Composition by ${length}`,
        stacked(rows, labels, colours, isMixed),
        quiet(`Times are in ${zone}.`, isMixed && " Pale bars are uncorrected, and do not compare with the others."),
      ),
      card(
        `Contamination and coverage by ${length}`,
        lines(rows, labels),
        quiet("When fewer devices report, a change may come from the bins that are missing."),
      ),
    ),
    asTable(rows, colours),
  ];
}
