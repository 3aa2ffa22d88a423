// Fetching a trace. A tab that was opened with no key asks the chat's other tabs, which send the trace and never their key.

import { path, request } from "./api.js";

const tabs = new BroadcastChannel(`cragline traces ${import.meta.url}`);

export const fetchTrace = async (runId) => (await request(path`runs/${runId}/trace.html`)).blob();

export function offerTraces() {
  tabs.onmessage = async ({ data: { wanted } }) => {
    const trace = wanted && (await fetchTrace(wanted).catch(() => null));
    if (trace) tabs.postMessage({ runId: wanted, trace });
  };
}

/** Resolves if another tab may read the trace. */
export function traceFromAnotherTab(runId) {
  tabs.postMessage({ wanted: runId });
  return new Promise((resolve) => (tabs.onmessage = ({ data }) => data.runId === runId && resolve(data.trace)));
}
