// The row under an answer: thumbs, a comment, and the link to the trace.

import { path, request } from "./api.js";
import { element, fromTemplate } from "./dom.js";
import { may } from "./session.js";

export function traceLink(runId) {
  // A tab that has an opener starts with a copy of this one's key.
  const link = { href: `page/trace.html#${runId}`, target: "_blank", rel: "opener" };
  return may("traces") && element("a", link, "Trace");
}

/** A click on the chosen thumb takes the feedback back, with its comment. */
export function rating(answer, { helpful = null, comment = "" } = {}) {
  const root = fromTemplate("rating");
  const [facts, form, input, status] = [".facts", "form", "input", "[role=status]"].map((part) => root.querySelector(part));
  const [up, down] = root.querySelectorAll(".thumb");
  const change = root.querySelector(".comment");
  let given = { helpful, comment: comment ?? "" };

  function show(isEditing) {
    [up.ariaPressed, down.ariaPressed] = [given.helpful === true, given.helpful === false];
    form.hidden = !isEditing;
    change.hidden = isEditing || (given.helpful === null && !given.comment);
    change.textContent = given.comment ? "Change my comment" : "Add a comment";
    input.value = given.comment;
  }

  async function send(feedback, said) {
    try {
      await request(path`runs/${answer.run_id}/feedback`, feedback);
    } catch (problem) {
      status.textContent = `That was not saved. ${problem.message}`;
      return false;
    }
    [given, status.textContent] = [feedback, said];
    return true;
  }

  async function choose(helpful) {
    if (helpful === given.helpful) {
      if (await send({ helpful: null, comment: "" }, "Your feedback was removed.")) show(false);
    } else if (await send({ ...given, helpful }, "")) {
      show(!given.comment);
    }
  }

  up.onclick = () => choose(true);
  down.onclick = () => choose(false);
  change.onclick = () => {
    show(true);
    input.focus();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!(await send({ ...given, comment: input.value.trim() }, "Thank you."))) return;
    show(false);
    (change.hidden ? up : change).focus();
  };
  facts.textContent = answer.cached ? "answered before" : `${Math.max(answer.usage.seconds, 0.1).toFixed(1)} s`;
  facts.before(traceLink(answer.run_id) || "");
  show(false);
  return root;
}
