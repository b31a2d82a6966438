// A job: how far it is, how it learnt, and what came of it.

import { post } from "../api.js";
import { button, make, quiet } from "../dom.js";
import { COLOURS, time, words } from "../format.js";
import { chart } from "./charts.js";

export const isUnfinished = ({ state }) => state === "queued" || state === "running";

function curve(points) {
  const names = [...new Set(points.flatMap((point) => Object.keys(point.values)))];
  const datasets = names.map((name, index) => ({
    label: words(name),
    data: points.map((point) => point.values[name]),
    borderColor: COLOURS[index % COLOURS.length],
    borderDash: [[], [8, 4], [2, 3]][index % 3],
    yAxisID: name.startsWith("valid") ? "score" : "y",
  }));
  const scales = { score: { position: "right", display: "auto", grid: { display: false } } };
  const data = { labels: points.map((point) => point.step), datasets };
  return chart("Losses and score by step", { type: "line", data, options: { scales } });
}

// `offer` gives what can be done with a finished job's model.
export function jobCard(job, isAdmin, offer, refresh) {
  const { progress, result, state } = job;
  const left = progress?.seconds_left ? `, about ${Math.ceil(progress.seconds_left / 60)} min left` : "";
  const bar = make("progress", progress?.share_done ? { value: progress.share_done } : {});
  const cancel = isAdmin && button("Cancel", () => post(`jobs/${job.job_id}/cancel`).then(refresh));
  const scores = Object.entries(result?.scores ?? {}).map(([name, score]) => `${words(name)}: ${score.toFixed(1)}`);
  return make(
    "article.job",
    make("h3", job.title, " ", make("span.tag", state)),
    quiet(`${time(job.create_time)}, ${job.job_id}`),
    isUnfinished(job) && make("div.controls", bar, (progress?.stage || "waiting for a worker") + left, cancel),
    job.error && make("p.failed", job.error),
    result && [make("p", "It made ", make("strong", result.version), ". ", scores.join("; ")), make("ul", result.notes.map((note) => make("li", note)))],
    result && offer(result.version),
    progress?.curve.length > 1 && make("details", make("summary", "Training curve"), curve(progress.curve)),
  );
}
