// The conversation: signing in, asking, and coming back to it. Its thread id is in the address.

import { Problem, events, json, key, newId } from "./api.js";
import { byId, trouble } from "./dom.js";
import { closeSource } from "./source.js";
import { Turn } from "./turn.js";

const DOING = {
  route: "Reading your question",
  retrieve: "Searching the documents",
  grade: "Weighing what was found",
  rewrite: "Trying another search",
  generate: "Writing",
  verify_citations: "Checking against the sources",
};

const [turns, box, signing] = ["turns", "question", "signing"].map(byId);
const scroller = document.querySelector("main");
let me, asking, opening, afterSigning;

const thread = () => location.hash.slice(1);

function add(question) {
  const turn = new Turn(question, me);
  turns.append(turn.root);
  scroller.scrollTop = scroller.scrollHeight;
  return turn;
}

/** Keeps the end in view, unless the reader has scrolled away from it. */
function following(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

function setAsking(controller) {
  asking = controller;
  [byId("send").hidden, byId("stop").hidden] = [Boolean(asking), !asking];
}

/** Every try of one question has the same id, so that trying again never acts or pays twice. */
async function ask(question, turn = add(question), id = newId()) {
  if (asking) return;
  if (!thread()) history.replaceState(null, "", `#${newId()}`);
  setAsking(new AbortController());
  const options = { signal: asking.signal, headers: { "Idempotency-Key": id } };
  let text = "";
  following(() => turn.working("Sending"));
  try {
    for await (const event of events({ question, thread_id: thread() }, options)) {
      following(() => {
        if (event.type === "progress") turn.working(DOING[event.node] ?? "Working on it");
        if (event.type === "sentence") turn.write((text += event.text), event.citations);
        if (event.type === "answer") turn.finish(event.answer);
      });
    }
  } catch (problem) {
    const again = () => ask(question, turn, id);
    following(() => turn.fail(options.signal.aborted ? new Problem({ message: "Stopped." }) : problem, again));
    if (problem.status === 401) signIn(again);
  } finally {
    setAsking(null);
  }
}

function signIn(then) {
  afterSigning = then;
  byId("forget").hidden = !key.get();
  byId("signing-note").textContent = "";
  signing.showModal();
}

async function identify() {
  me = await json("me");
  Object.assign(byId("who"), { textContent: me.principal.id, hidden: !key.get() });
}

/** The thread's earlier turns, then other people's requests that this person may decide. */
async function open() {
  asking?.abort();
  closeSource();
  turns.replaceChildren();
  const opened = thread();
  try {
    await identify();
    const [earlier, { approvals }] = await Promise.all([earlierTurns(), json("approvals")]);
    if (opened !== thread()) return; // a slow reply must not fill the conversation that was opened after it
    turns.replaceChildren();
    for (const { question, answer, ...feedback } of earlier) {
      const turn = add(question);
      answer ? turn.finish(answer, { feedback }) : turn.fail(new Problem({ message: "This answer has not been finished." }));
    }
    for (const pending of approvals.filter(({ asker }) => asker.id !== me.principal.id)) {
      add(`A request from ${pending.asker.id}`).awaitApproval(pending);
    }
    scroller.scrollTop = scroller.scrollHeight;
  } catch (problem) {
    problem.status === 401 ? signIn(reopen) : turns.replaceChildren(trouble(problem, reopen));
  }
}

const reopen = () => (opening = open());

async function earlierTurns() {
  try {
    return thread() ? (await json(`conversations/${encodeURIComponent(thread())}`)).turns : [];
  } catch (problem) {
    if (problem.status === 404) return [];
    throw problem;
  }
}

byId("ask").onsubmit = async (event) => {
  event.preventDefault();
  await opening;
  if (!me) return reopen();
  const question = box.value.trim();
  if (!question || asking) return;
  box.value = "";
  box.focus();
  ask(question);
};

box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form.requestSubmit();
};

signing.firstElementChild.onsubmit = async (event) => {
  event.preventDefault();
  const [before, was] = [key.get(), JSON.stringify(me?.principal)];
  // Whatever is not printable ASCII came along with the copying, and cannot go in a header.
  key.set(byId("key").value.replace(/[^!-~]/g, ""));
  try {
    await identify();
  } catch (problem) {
    key.set(before);
    byId("signing-note").textContent = problem.status === 401 ? "That key was not accepted." : problem.message;
    return;
  }
  byId("key").value = "";
  signing.close();
  box.focus();
  was === JSON.stringify(me.principal) ? afterSigning() : reopen();
};

byId("forget").onclick = () => {
  key.set(null);
  location.replace(location.pathname);
};
byId("who").onclick = () => signIn(reopen);
byId("stop").onclick = () => {
  asking.abort();
  box.focus();
};
byId("new").onclick = () => {
  location.hash = newId();
  box.focus();
};
addEventListener("hashchange", reopen);
reopen();
