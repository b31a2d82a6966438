// The frame around every page: who is signed in, and which pages are theirs.

import { get } from "./api.js";
import { element, fill, load, make, quiet, showProblem } from "./dom.js";

const READERS = ["viewer", "admin"];
const PAGES = [
  { path: "", view: "overview", title: "Overview", roles: READERS },
  { path: "devices", view: "devices", title: "Devices and alerts", roles: READERS },
  { path: "belts", view: "belts", title: "Live belt", roles: READERS },
  { path: "try", view: "try", title: "Try a photo", roles: [...READERS, "device"] },
  { path: "review", view: "review", title: "Review", roles: ["admin"] },
  { path: "models", view: "models", title: "Models", roles: READERS },
  { path: "setup", view: "setup", title: "Set-up", roles: ["admin"] },
];

async function signOut() {
  await fetch("v1/session", { method: "DELETE" });
  location.reload();
}

load(document.querySelector("main"), async () => {
  const { name, role, demo } = await get("session");
  const allowed = PAGES.filter((one) => one.roles.includes(role));
  const path = location.pathname.split("/").at(-1);
  const page = path ? PAGES.find((one) => one.path === path) : allowed[0];
  const link = (one) => make("a", { href: `./${one.path}`, ariaCurrent: one === page ? "page" : null }, one.title);
  fill(document.querySelector("nav"), allowed.map(link));
  element("demo").hidden = !demo;
  Object.assign(element("sign-out"), { textContent: `Sign out ${name}`, hidden: !name, onclick: signOut });
  document.title = `${page.title} · wastelens`;
  const heading = make("h1.unseen", page.title);
  if (!allowed.includes(page)) return [heading, quiet(`A ${role}'s key does not open this page.`)];
  const { show } = await import(`./views/${page.view}.js`);
  return [heading, await show({ isAdmin: role === "admin" })];
});
addEventListener("unhandledrejection", ({ reason }) => showProblem(reason.message));
