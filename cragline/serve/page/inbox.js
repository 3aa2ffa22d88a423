// An approver's inbox: a card for each request that waits, and the record of their decisions.

import { json, path } from "./api.js";
import { argumentList, decide, inOneLine, told } from "./approval.js";
import { button, byId, counted, element, fromTemplate, keepingFocus, muted, trouble, when } from "./dom.js";
import { traceLink } from "./feedback.js";
import { render } from "./markdown.js";
import { sourceButton } from "./source.js";

const MOST_CARDS = 50;
const [RECORD_PAGE, LONGEST_RECORD] = [50, 1000];
const OUTCOMES = {
  succeeded: "It was carried out.",
  failed: "It could not be carried out.",
  unknown: "Nobody knows yet whether it went through.",
};
const LIKE_STATES = { succeeded: "carried out", unknown: "outcome unknown" };

/** By approval. A card that is settled stays until the inbox is opened again, so that its outcome can be read. */
const cards = new Map();
let recordLength, recordShown;

export function openInbox() {
  for (const [id, card] of cards) {
    if (!card.isSettled) continue;
    card.root.remove();
    cards.delete(id);
  }
  recordLength = RECORD_PAGE;
}

export async function refreshInbox(waiting) {
  const ids = new Set(waiting.map(({ id }) => id));
  for (const [id, card] of cards) if (!ids.has(id) || card.isInView) await card.refresh();
  for (const { id } of waiting.slice(0, MOST_CARDS).filter(({ id }) => !cards.has(id))) {
    const review = await reviewOf(id);
    if (!review || cards.has(id)) continue;
    cards.set(id, new Card(review));
    byId("cards").append(cards.get(id).root);
  }
  const others = waiting.length > MOST_CARDS ? ` The ${MOST_CARDS} that expire first are shown.` : "";
  const count = waiting.length ? `${counted(waiting.length, "request")} waiting.${others}` : "Nothing is waiting. New requests appear here.";
  if (byId("inbox-count").textContent !== count) byId("inbox-count").textContent = count;
  await showRecord();
}

/** Null once its conversation has been deleted. */
function reviewOf(id) {
  return json(path`approvals/${id}`).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));
}

class Card {
  isSettled = false;
  #isDeciding = false;

  constructor(review) {
    Object.assign(this, { review, root: fromTemplate("card") });
    const part = (selector) => this.root.querySelector(selector);
    [this.actions, this.status] = [part(".actions"), part("[role=status]")];
    part("h3").append(`${review.asker.id} asks for `, element("code", {}, review.tool));
    part(".times").append(`Asked ${when(review.asked_at)} · expires ${when(review.expires_at)} `, traceLink(review.run_id) || "");
    part(".times").after(argumentList(review.arguments));
    part(".context").append(...likeCalls(review), ...policy(review), ...conversation(review));
    part(".context").append((this.since = element("div", {}, ...saidSince(review))));

    const [choices, form, reason] = [part(".choices"), part("form"), part("input")];
    const askReason = (isAsking) => {
      [choices.hidden, form.hidden] = [isAsking, !isAsking];
      (isAsking ? reason : part(".refuse")).focus();
    };
    // The second half of a double click may land on a card that has moved up.
    part(".approve").onclick = ({ detail }) => detail > 1 || this.#decide(true);
    part(".refuse").onclick = () => askReason(true);
    part(".cancel").onclick = () => askReason(false);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#decide(false, reason.value);
    };
  }

  get isInView() {
    const { top, bottom } = this.root.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  }

  /** Learns what became of the request, or what its asker has written since. */
  async refresh() {
    if (this.isSettled || this.#isDeciding) return;
    const review = await reviewOf(this.review.id);
    if (!review) this.#settle("Withdrawn: its conversation was deleted.");
    else if (review.ruling) this.#settle(result(review));
    else if (String(review.said_since) !== String(this.review.said_since)) {
      this.review = review;
      this.since.replaceChildren(...saidSince(review));
    }
  }

  async #decide(approve, reason) {
    this.#isDeciding = true;
    this.root.focus({ preventScroll: true });
    this.actions.inert = true;
    this.status.replaceChildren(element("span", { className: "progress" }, "Working on it"));
    try {
      const { answer, ruling } = await decide(this.review, approve, reason);
      const review = await reviewOf(this.review.id).catch(() => null);
      const outcome = review ? review.outcome : answer.effects.at(-1)?.outcome;
      this.#settle(result({ ...this.review, ruling, outcome }));
      this.root.querySelector(".context").hidden = true;
      this.root.scrollIntoView({ block: "nearest" });
    } catch (problem) {
      this.status.replaceChildren(trouble(problem));
    } finally {
      this.#isDeciding = this.actions.inert = false;
    }
  }

  #settle(said) {
    this.isSettled = true;
    this.root.classList.remove("waiting");
    keepingFocus(this.root, () => this.actions.remove());
    this.status.replaceChildren(said);
  }
}

function result({ ruling, asker, outcome }) {
  return [told(ruling, asker), ruling.reason && `Reason: “${ruling.reason}”`, OUTCOMES[outcome]].filter(Boolean).join(" ");
}

function likeCalls({ like_calls, asker }) {
  if (!like_calls.length) return [muted(`${asker.id} has made no similar request in the last 30 days.`)];
  const items = like_calls.map(({ arguments: values, is_same, state, at }) => {
    const call = is_same ? element("strong", { className: "waits" }, "The very same request") : inOneLine(values);
    return element("li", {}, call, ` · ${LIKE_STATES[state] ?? state} · ${when(at)}`);
  });
  return [element("h4", {}, "Similar requests in the last 30 days"), element("ul", {}, ...items)];
}

function policy({ policy: rules = [] }) {
  const quoted = (rule) => element("blockquote", {}, markdown(rule.quote), sourceButton(rule));
  return rules.length ? [element("h4", {}, "Policy"), ...rules.map(quoted)] : [];
}

function conversation({ conversation: messages, asker }) {
  const said = messages.map(({ role, content }) => {
    const who = element("b", {}, role === "user" ? asker.id : "Assistant");
    if (content === null) return element("div", {}, who, muted("This answer rests on something that you may not read."));
    return element("div", {}, who, role === "user" ? element("p", { className: "words", dir: "auto" }, content) : markdown(content));
  });
  const earlier = said.slice(0, -3);
  const folded = earlier.length && element("details", {}, element("summary", {}, counted(earlier.length, "earlier message")), ...earlier);
  return [element("h4", {}, "Conversation"), element("div", { className: "said" }, folded, ...said.slice(-3))];
}

function saidSince({ said_since: messages = [] }) {
  const said = messages.map((content) => element("p", { className: "words", dir: "auto" }, content));
  return said.length ? [element("h4", {}, "Written since"), element("div", { className: "said" }, ...said)] : [];
}

function markdown(text) {
  const target = element("div", { className: "markdown", dir: "auto" });
  render(target, text);
  return target;
}

async function showRecord() {
  const { decisions } = await json(`decisions?limit=${recordLength}`);
  const state = JSON.stringify([recordLength, decisions]);
  if (state === recordShown) return;
  recordShown = state;
  const rows = decisions.map((decision) => {
    const call = element("p", {}, `${decision.asker.id} · `, element("code", {}, decision.tool), ` · ${inOneLine(decision.arguments)}`);
    return element("li", {}, call, muted(result(decision), " ", traceLink(decision.run_id)));
  });
  const lengthen = () => {
    recordLength = Math.min(recordLength + RECORD_PAGE, LONGEST_RECORD);
    showRecord().catch((problem) => record.append(trouble(problem)));
  };
  const more = rows.length === recordLength && recordLength < LONGEST_RECORD ? button("Show earlier decisions", lengthen) : "";
  const record = byId("record");
  const list = rows.length ? element("ul", { className: "rows" }, ...rows) : muted("You have made none yet.");
  keepingFocus(record, () => record.replaceChildren(list, more));
}
