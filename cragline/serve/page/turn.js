// One question and its answer, on the page.

import { json, path } from "./api.js";
import { argumentList, decide, told } from "./approval.js";
import { button, element, fromTemplate, keepingFocus, muted, trouble, when } from "./dom.js";
import { rating } from "./feedback.js";
import { render } from "./markdown.js";
import { hasRole, may, me } from "./session.js";
import { sectionButton, sourceButton, withMarkers } from "./source.js";

export class Turn {
  runId;
  /** `sending` while this page has a request out for it; then `under way`, `waiting`, `stopped`, `failed` or `ended`. */
  #state;
  #pendingId;
  /** Counts changes, so that a slow reply from the server cannot undo a later one. */
  #changes = 0;
  #retry;

  /** `retry` carries an unfinished run on. Its `requestId` is null if another client asked without one. */
  constructor(question, requestId, retry) {
    Object.assign(this, { question, requestId, root: fromTemplate("turn") });
    for (const part of ["reply", "text", "progress", "after"]) this[part] = this.root.querySelector(`.${part}`);
    this.root.querySelector(".question").textContent = question;
    this.#retry = () => retry(this);
  }

  working(on) {
    this.#enter("sending", [], on);
  }

  write(text, citations, isLiteral) {
    render(this.text, text, { expand: (piece) => withMarkers(piece, citations), isLiteral });
  }

  /** A run may go on after its request has failed, so the server is asked how it stands. */
  fail(problem, retry = this.#retry) {
    this.#enter("failed", [trouble(problem, retry)]);
  }

  finish(answer, feedback) {
    this.runId = answer.run_id;
    this.root.dataset.status = answer.status;
    // A refusal quotes the approver's own words.
    this.write(answer.text, answer.citations, answer.reason === "approval_refused");
    const sources = element("div", { className: "sources" }, ...answer.citations.map(sourceButton));
    const sections = element("div", { className: "sources related" }, ...answer.related.map(sectionButton));
    const related = answer.related.length ? [muted(me.related), sections] : [];
    // With no answer, the text has told a customer why, and the cuts are about the run's workings.
    const cuts = answer.status === "answered" || may("traces") ? answer.cuts : [];
    const notes = [...(answer.rulings ?? []).map((ruling) => told(ruling, me.principal)), ...cuts];
    const last = answer.pending ? this.#card(answer) : rating(answer, feedback);
    this.#pendingId = answer.pending?.id;
    this.#enter(answer.pending ? "waiting" : "ended", [sources, ...related, ...notes.map((note) => muted(note)), last]);
  }

  /** Shows the turn as the server has it. */
  show({ run_id, answer, under_way, helpful, comment }) {
    this.runId = run_id;
    if (answer) {
      const isShown = this.#state === "waiting" && answer.pending?.id === this.#pendingId;
      if (!isShown) this.finish(answer, { helpful, comment });
    } else if (this.#state === "failed") {
      if (!under_way) this.#state = "stopped";
    } else if (under_way) {
      if (this.#state !== "under way") this.#enter("under way", [], "Working on it");
    } else {
      const again = button(this.requestId ? "Finish it" : "Ask again", this.#retry);
      const said = element("span", {}, "This answer was stopped before it was finished.");
      this.#enter("stopped", [element("div", { className: "note" }, said, again)]);
    }
  }

  /** Asks the server about a turn that may change without this page. */
  async refresh() {
    if (!this.runId || !["under way", "waiting", "failed"].includes(this.#state)) return;
    const changes = this.#changes;
    try {
      const stored = await json(path`runs/${this.runId}`);
      if (changes === this.#changes) this.show(stored);
    } catch (problem) {
      if (problem.status !== 404) throw problem;
      this.#enter("ended", [muted("This question has been deleted.")]);
    }
  }

  #enter(state, after, progress = "") {
    this.#state = state;
    this.#changes++;
    this.progress.textContent = progress;
    this.root.ariaBusy = Boolean(progress);
    keepingFocus(this.reply, () => this.after.replaceChildren(...after));
  }

  /** The answer's text says what waits. The call itself is shown only to an asker who is to confirm it. */
  #card(answer) {
    const { pending } = answer;
    const mayApprove = !pending.roles.length || hasRole(pending.roles);
    const deciding = (approve) => async () => {
      this.working("Working on it");
      try {
        this.finish((await decide(pending, approve)).answer);
      } catch (problem) {
        this.finish(answer);
        this.after.append(trouble(problem));
      }
    };
    const showsCall = mayApprove || me.quotes_tools;
    const heading = mayApprove ? "Please confirm" : `Waiting for approval (${pending.roles.join(" or ")})`;
    return element(
      "section",
      { className: "card waiting" },
      element("h2", {}, heading, showsCall && ": ", showsCall && element("code", {}, pending.tool)),
      showsCall && argumentList(pending.arguments),
      muted(!mayApprove && "You can close this page and come back. ", `The request stands until ${when(pending.expires_at)}.`),
      element(
        "div",
        { className: "row" },
        mayApprove && button("Confirm", deciding(true), { className: "primary" }),
        button("Withdraw", deciding(false)),
      ),
    );
  }
}
