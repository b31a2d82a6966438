// Trades a key for a cookie.

import { element } from "./dom.js";

async function refusalOf(key) {
  if (!/^[!-~]+$/.test(key)) return "That is not a key: copy it again.";
  try {
    const headers = { Authorization: `Bearer ${key}` };
    const response = await fetch("v1/session", { method: "POST", headers });
    if (!response.ok) return `Not signed in: ${(await response.json()).error}.`;
    return (await fetch("v1/session")).ok ? null : "This browser did not keep the cookie: use HTTPS.";
  } catch {
    return "The server cannot be reached.";
  }
}

element("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  const refusal = await refusalOf(element("key").value.trim());
  element("error").textContent = refusal;
  element("error").hidden = !refusal;
  if (!refusal) location.reload();
});
