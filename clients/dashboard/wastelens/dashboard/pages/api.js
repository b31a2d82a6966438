// The gateway's routes.

const given = (options) => Object.entries(options).filter(([, value]) => value);
export const address = (path, options = {}) => `${path}?${new URLSearchParams(given(options))}`;

async function ask(url, request) {
  let response;
  try {
    response = await fetch(url, request);
  } catch {
    throw new Error("The server cannot be reached.");
  }
  if (response.status === 401) location.reload();
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, options) => ask(address(`v1/${path}`, options));

export function post(path, body = {}, options = {}) {
  const content = body instanceof Blob ? body : JSON.stringify(body);
  return ask(address(`v1/${path}`, options), { method: "POST", body: content });
}

export async function getAll(path, field, options = {}) {
  const all = [];
  for (let page = {}; page.next_page_token !== ""; all.push(...page[field])) {
    page = await get(path, { page_size: 10_000, ...options, page_token: page.next_page_token });
  }
  return all;
}

// Every site by its id, with what is known of its place.
export async function getSites() {
  // Places come from analytics, and a model must be able to roll back while that is down.
  const [listed, places] = await Promise.all([getAll("sites", "sites"), getAll("places", "places").catch(() => [])]);
  const sites = new Map([...listed, ...places].map((site) => [site.site_id, site]));
  // Storage lists this one only once it has been changed.
  if (!sites.has("default") && !(await get("session")).sites.length) sites.set("default", { site_id: "default" });
  return new Map([...sites].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })));
}
