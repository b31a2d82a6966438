// Shows who is signed in, where keys are needed.

import { element } from "./answer.js";

const { name } = await (await fetch("v1/session")).json();
element("sign-out").textContent = `Sign out ${name}`;
element("sign-out").hidden = !name;
element("sign-out").addEventListener("click", async () => {
  await fetch("v1/session", { method: "DELETE" });
  location.reload();
});
