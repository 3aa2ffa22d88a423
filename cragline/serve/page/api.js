// Talking to the server. Every failure becomes a Problem, with a sentence fit to show.

const API = new URL("../v1/", import.meta.url);
const KEY = `cragline key ${API.pathname}`;
const KINDLY = {
  rate_limited: "That was a lot of requests at once.",
  tenant_busy: "Many people are asking right now.",
  overloaded: "Many people are asking right now.",
  daily_cap: "Today's spending limit has been reached.",
  unauthenticated: "Please sign in.",
  invalid_key: "Your key is no longer accepted. Please sign in again.",
  invalid_token: "Your sign-in has expired. Please sign in again.",
};

export class Problem extends Error {
  constructor({ code, message }, status = 0, retryAfter = 0) {
    super(KINDLY[code] ?? message);
    Object.assign(this, { code, status, retryAfter });
  }
}

const lost = () => new Problem({ code: "lost", message: "The connection to the server was lost." });

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => (value ? sessionStorage.setItem(KEY, value) : sessionStorage.removeItem(KEY)),
};

// crypto.randomUUID is missing on a page served over plain HTTP.
export const newId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** A path with each value escaped, as in: path`runs/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** `body` is sent as JSON, unless it is a form. */
export async function request(path, body, { method = body ? "POST" : "GET", headers, signal } = {}) {
  const options = { method, body, signal, headers: { ...headers, ...(key.get() && { Authorization: `Bearer ${key.get()}` }) } };
  if (body && !(body instanceof FormData)) {
    options.body = JSON.stringify(body);
    options.headers["Content-Type"] = "application/json";
  }
  const reply = await fetch(new URL(path, API), options).catch(() => Promise.reject(lost()));
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  const said = error ?? { message: `The server could not answer (HTTP ${reply.status}).` };
  throw new Problem(said, reply.status, secondsIn(reply.headers.get("Retry-After")));
}

export async function json(...given) {
  return (await request(...given)).json().catch(() => Promise.reject(lost()));
}

export const remove = (path) => request(path, undefined, { method: "DELETE" });

/** One of the routes that only this page uses. */
export const view = (name, body) => json(`../page/views/${name}`, body);

/** The events of one question, up to its answer. EventSource can neither POST nor send a key. */
export async function* events(body, options) {
  const reply = await request("ask", { ...body, stream: true }, options);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw lost();
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice(5));
      if (event.error) throw new Problem(event.error);
      yield event;
      if (event.type === "answer") return;
    }
  }
}

// A proxy in front of the server may give a date.
function secondsIn(retryAfter) {
  return Number(retryAfter) || Math.max((Date.parse(retryAfter) - Date.now()) / 1000, 0) || 0;
}
