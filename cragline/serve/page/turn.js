// One question and its answer, on the page.

import { json, request } from "./api.js";
import { element, fromTemplate, trouble } from "./dom.js";
import { nameOf, openSource } from "./source.js";

// Code, bold and citation markers. Nothing else is formatted, so an answer can hold no link and no image.
const FORMATTED = /^(`{3,}).*\n([^]*?)\n\1$|`([^`\n]+)`|\*\*([^*\n[]+)\*\*|\[(\d+(?:, ?\d+)*)\]/gm;

export class Turn {
  #me;

  constructor(question, me) {
    this.#me = me;
    this.root = fromTemplate("turn");
    for (const part of ["question", "text", "progress", "after"]) this[part] = this.root.querySelector(`.${part}`);
    this.question.textContent = question;
  }

  /** Says what is going on, or with nothing that the work is over. */
  working(on = "") {
    this.progress.textContent = on;
    this.root.ariaBusy = Boolean(on);
    if (on) this.after.replaceChildren();
  }

  write(text, citations) {
    this.text.replaceChildren(...formatted(text, citations));
  }

  fail(problem, retry) {
    this.working();
    this.after.replaceChildren(trouble(problem, retry));
  }

  finish(answer, { own = true, feedback } = {}) {
    this.working();
    this.root.dataset.status = answer.status;
    if (answer.pending) {
      // The card says what the last line does, and more clearly.
      this.write(answer.text.split("\n").slice(0, -1).join("\n").trim(), answer.citations);
      return this.awaitApproval(answer.pending);
    }
    this.write(answer.text, answer.citations);
    const sources = answer.citations.map((citation) => source(citation, element("span", {}, nameOf(citation))));
    const cuts = answer.cuts.map((cut) => element("p", { className: "muted" }, cut));
    this.after.replaceChildren(element("div", { className: "sources" }, ...sources), ...cuts);
    if (own) this.after.append(rating(answer, this.#me, feedback));
  }

  awaitApproval(pending) {
    const { id, roles } = this.#me.principal;
    const mayApprove = !pending.roles.length || pending.roles.some((role) => roles.includes(role));
    const run = `runs/${encodeURIComponent(pending.run_id)}`;
    const act = (doing, getAnswer) => async () => {
      this.working(doing);
      try {
        const answer = await getAnswer();
        answer ? this.finish(answer, { own: pending.asker.id === id }) : this.awaitApproval(pending);
      } catch (problem) {
        this.awaitApproval(pending);
        this.after.append(trouble(problem));
      }
    };
    const decide = (approve) =>
      act("Working on it", () => json(`${run}/approvals/${encodeURIComponent(pending.id)}`, { approve }));
    const check = act("Checking", async () => (await json(run)).answer);
    const buttons = [
      element("button", { className: "primary", onclick: mayApprove ? decide(true) : check }, mayApprove ? "Approve" : "Check again"),
      element("button", { onclick: decide(false) }, "Refuse"),
    ];
    this.working();
    this.after.replaceChildren(card(pending, mayApprove, buttons));
  }
}

function* formatted(text, citations) {
  let end = 0;
  for (const found of text.matchAll(FORMATTED)) {
    const [whole, , block, code, bold, markers] = found;
    const cited = markers?.split(",").map((n) => citations.find((citation) => citation.n === Number(n)));
    if (cited?.includes(undefined)) continue;
    yield text.slice(end, found.index);
    if (cited) yield* cited.map((citation) => source(citation));
    else yield element(bold ? "strong" : code ? "code" : "pre", {}, bold ?? code ?? block);
    end = found.index + whole.length;
  }
  yield text.slice(end);
}

function source(citation, label) {
  const named = { ariaLabel: `Source ${citation.n}: ${nameOf(citation)}`, className: label ? "source" : "marker" };
  const button = element("button", named, element("b", {}, String(citation.n)), label);
  button.onclick = () => openSource(citation, button);
  return button;
}

function card(pending, mayApprove, buttons) {
  const rows = Object.entries(pending.arguments).flatMap(([name, value]) => [
    element("dt", {}, visible(name)),
    element("dd", {}, visible(typeof value === "string" ? value : JSON.stringify(value))),
  ]);
  const heading = mayApprove ? "Needs your approval: " : `Waiting for ${pending.roles.join(" or ")} to approve: `;
  return element(
    "section",
    { className: "approval" },
    element("h2", {}, heading, element("code", {}, pending.tool)),
    element("dl", {}, ...rows),
    element("div", { className: "row" }, ...buttons),
  );
}

// Whoever approves must see what will be sent, so characters that hide or reorder text are spelt out.
function visible(text) {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);
}

function rating(answer, me, given) {
  const root = fromTemplate("rating");
  const [link, facts, form, status] = ["a", ".facts", "form", "[role=status]"].map((one) => root.querySelector(one));
  const [up, down] = root.querySelectorAll(".thumb");
  let comment = given?.comment ?? "";
  [up.ariaPressed, down.ariaPressed] = [given?.helpful === true, given?.helpful === false];

  async function send(helpful, said) {
    try {
      await request(`runs/${encodeURIComponent(answer.run_id)}/feedback`, { helpful, comment: said ?? comment });
    } catch (problem) {
      status.textContent = `That was not saved. ${problem.message}`;
      return;
    }
    comment = said ?? comment;
    [up.ariaPressed, down.ariaPressed, form.hidden] = [helpful, !helpful, Boolean(comment)];
    status.textContent = said ? "Thank you." : "";
    root.scrollIntoView({ block: "nearest" });
  }

  up.onclick = () => send(true);
  down.onclick = () => send(false);
  form.onsubmit = (event) => {
    event.preventDefault();
    send(up.ariaPressed === "true", form.elements[0].value);
  };
  link.href = `page/trace.html#${answer.run_id}`;
  link.hidden = !me.scopes.includes("traces");
  facts.textContent = answer.cached ? "answered before" : `${Math.max(answer.usage.seconds, 0.1).toFixed(1)} s`;
  return root;
}
