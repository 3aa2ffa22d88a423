// A plain link cannot carry the API key, so this page fetches the trace that its address names.

import { request } from "./api.js";

addEventListener("hashchange", () => location.reload());
try {
  const reply = await request(`runs/${encodeURIComponent(location.hash.slice(1))}/trace.html`);
  document.querySelector("iframe").src = URL.createObjectURL(await reply.blob());
} catch (problem) {
  document.querySelector(".note").textContent =
    problem.status === 401 ? "This tab has no API key. Open the trace by a click on its link in the chat." : problem.message;
}
