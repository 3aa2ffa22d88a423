// A plain link cannot carry the API key, so this page fetches the trace that its address names.

import { button, byId, trouble } from "./dom.js";
import { signIn } from "./session.js";
import { fetchTrace, traceFromAnotherTab } from "./traces.js";

const runId = location.hash.slice(1);

function show(trace) {
  document.querySelector("dialog")?.close();
  byId("notice").replaceChildren();
  document.querySelector("iframe").src = URL.createObjectURL(trace);
}

async function open() {
  try {
    show(await fetchTrace(runId));
  } catch (problem) {
    const note = trouble(problem, problem.status === 401 ? null : open);
    byId("notice").replaceChildren(note);
    if (problem.status !== 401) return;
    note.append(button("Sign in", () => signIn(open)));
    show(await traceFromAnotherTab(runId));
  }
}

addEventListener("hashchange", () => location.reload());
open();
