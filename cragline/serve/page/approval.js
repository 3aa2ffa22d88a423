// One approval, as both its asker and its approver meet it.

import { Problem, json, path } from "./api.js";
import { element, when } from "./dom.js";
import { me } from "./session.js";

/** Sends a decision, and returns the run's answer and the ruling that stands, which may be someone else's. */
export async function decide(pending, approve, reason) {
  const answer = await json(path`runs/${pending.run_id}/approvals/${pending.id}`, { approve, reason });
  const ruling = answer.rulings?.find(({ approval_id }) => approval_id === pending.id);
  if (!ruling) throw new Problem({ message: `${answer.text} The request is still waiting.` });
  return { answer, ruling };
}

/** Who decided and when, in a sentence. */
export function told({ state, by, at }, asker) {
  const who = by === me.principal.id ? "you" : by;
  if (state === "approved") return `Approved by ${who}, ${when(at)}.`;
  if (state === "refused") return `${by === asker.id ? "Withdrawn" : "Refused"} by ${who}, ${when(at)}.`;
  return `${state === "expired" ? "Expired" : "Replaced by a later request"}, ${when(at)}.`;
}

/** The arguments of a call, exactly as they will be sent. */
export function argumentList(values) {
  const rows = Object.entries(values).flatMap(([name, value]) => [
    element("dt", {}, visible(name)),
    element("dd", { dir: "auto" }, shown(value)),
  ]);
  return element("dl", {}, ...rows);
}

export function inOneLine(values) {
  return Object.entries(values)
    .map(([name, value]) => `${visible(name)}: ${shown(value)}`)
    .join(", ");
}

function shown(value) {
  return visible(typeof value === "string" ? value : JSON.stringify(value));
}

// Whoever approves must see what will be sent, so characters that hide or reorder text are spelt out.
function visible(text) {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);
}
