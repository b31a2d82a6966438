// A site's models, the jobs that make them, and putting one into service.

import { address, get, getAll, getSites, post } from "../api.js";
import { button, card, fill, labelled, make, quiet, repeat, select, table, whenChanged } from "../dom.js";
import { chosen, follow, siteFilter } from "../filters.js";
import { time } from "../format.js";
import { isUnfinished, jobCard } from "./jobs.js";

const [PAUSE_MS, IDLE_PAUSE_MS, JOBS_SHOWN] = [2000, 30_000, 12];
const METHODS = [["teach", "Teach: seconds, for items that it names wrongly"], ["fine_tune", "Fine-tune: ten minutes, for items that it misses"], ["dataset", "Only make the data set"]];

// A service that does not run has no jobs to show, which is no reason to show none.
async function getJobs() {
  const asked = await Promise.allSettled(["analytics", "training", "augmentation"].map((service) => getAll("jobs", "jobs", { service })));
  return asked.flatMap(({ value = [] }) => value).sort((a, b) => new Date(b.create_time) - new Date(a.create_time));
}

async function getState(siteId) {
  const [models, jobs, listing, [site = {}]] = await Promise.all([
    getAll("models", "models", { site_id: siteId }),
    getJobs(),
    get("sites", { page_size: 1 }),
    getAll("sites", "sites").then((all) => all.filter((one) => one.site_id === siteId)),
  ]);
  const serving = [site.model, site.detector ?? listing.detector, site.classifier ?? listing.classifier];
  const own = [site.model, site.detector, site.classifier];
  const versions = (some) => some.filter(Boolean).map((model) => model.version);
  const shown = jobs.filter((job) => [siteId, ""].includes(job.site_id)).slice(0, JOBS_SHOWN);
  return { siteId, models: models.reverse(), jobs: shown, serving: versions(serving), own: versions(own) };
}

export async function show({ isAdmin }) {
  const sites = await getSites();
  const siteId = () => chosen().site_id ?? [...sites.keys(), "default"][0];
  const [bar, models, jobs] = [make("div.controls"), make("div", { id: "models" }, quiet("Loading…")), make("div", { id: "jobs" })];
  const outcome = make("p.notice", { role: "status", hidden: true });

  async function change(doing, path, body, done) {
    Object.assign(outcome, { textContent: doing, hidden: false });
    try {
      const site = await post(`models/${path}`, { ...body, site_id: siteId() });
      outcome.textContent = [done, ...site.verdicts].join("\n");
    } catch (error) {
      outcome.textContent = error.message.replace(/\s*--force promotes.*/, "");
    }
    await refresh();
  }

  function actions(state, version) {
    const model = state.models.find((one) => one.version === version);
    if (!model || model.kind === "gan") return null;
    const isServing = state.serving.includes(version);
    const report = address(`v1/models/${encodeURIComponent(version)}/report`, { site_id: state.siteId });
    const promote = () => change(`Checking that ${version} is no worse…`, "promote", { version }, `${version} is in service.`);
    const rollBack = () => change("Rolling back…", "rollback", { kind: model.kind }, `${version} is out of service.`);
    return make(
      "div.controls",
      isServing && make("span.tag.serving", "in service"),
      isAdmin && !isServing && button(`Promote ${version}`, promote, "button.primary"),
      isAdmin && state.own.includes(version) && button("Roll back", rollBack),
      isAdmin && make("a", { href: report, target: "_blank" }, "Full report"),
    );
  }

  const showModels = whenChanged((state) => {
    const cells = (model) => [model.version, model.kind, time(model.create_time), model.dataset_version || (model.photo_count ? `${model.photo_count} photos` : "–"), actions(state, model.version)];
    const list = state.models.length > 0 && table(["Version", "Kind", "Made", "From", ""], state.models.map(cells));
    fill(models, card("Models", !state.serving.length && quiet("The models that came with wastelens are in service here."), list));
  });
  const showJobs = whenChanged((state) => {
    const cards = state.jobs.map((job) => jobCard(job, isAdmin, (version) => actions(state, version), refresh));
    fill(jobs, card("Jobs", cards.length ? cards : quiet("None so far.")));
  });

  let dueAt = 0;
  async function refresh() {
    const state = await getState(siteId());
    dueAt = state.jobs.some(isUnfinished) ? 0 : Date.now() + IDLE_PAUSE_MS;
    if (state.siteId !== siteId()) return;
    showModels({ ...state, jobs: [] });
    showJobs(state);
  }

  const method = select(METHODS, "teach");
  const start = button("Improve the model", () => post("improve", { site_id: siteId(), method: method.value }).then(refresh), "button.primary");
  const explanation = quiet("This makes a data set of the site's reviewed pictures, learns from three quarters of them, and compares the result with the model in service on the rest. Nothing changes until you promote it.");
  const improve = isAdmin && card("Learn from the reviews", explanation, make("div.controls", labelled("How", method), start));
  follow(() => fill(bar, siteFilter(sites, null)));
  addEventListener("popstate", refresh);
  repeat(PAUSE_MS, () => Date.now() >= dueAt && refresh());
  return [bar, make("div.stack", improve, outcome, jobs, models)];
}
