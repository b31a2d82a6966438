// Shows who is signed in, where keys are needed, and whether this is the demo.

import { element } from "./answer.js";

const { name, demo } = await (await fetch("v1/session")).json();
element("demo").hidden = !demo;
element("sign-out").textContent = `Sign out ${name}`;
element("sign-out").hidden = !name;
element("sign-out").addEventListener("click", async () => {
  await fetch("v1/session", { method: "DELETE" });
  location.reload();
});
