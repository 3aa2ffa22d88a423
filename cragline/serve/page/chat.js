// The open conversation: asking, reading earlier turns, and joining a run again after a reload.

import { Problem, events, json, newId, path } from "./api.js";
import { listConversations } from "./conversations.js";
import { byId, counted, trouble } from "./dom.js";
import { me, signIn } from "./session.js";
import { Turn } from "./turn.js";

const PAGE = 100;
const DOING = {
  route: "Reading your question",
  retrieve: "Searching the documents",
  grade: "Weighing what was found",
  rewrite: "Trying another search",
  generate: "Writing",
  verify_citations: "Checking against the sources",
};

const [log, box, scroller, earlier] = ["turns", "question", "scroller", "earlier"].map(byId);
/** By thread, the question under way. It goes on while another conversation is open. */
const asking = new Map();
let current = { thread: "", turns: [] };

/** The question under way in a thread, kept over a reload. One that was stopped is only carried on by a click. */
const unanswered = {
  name: (thread) => JSON.stringify(["cragline asking", me.principal.tenant, me.principal.id, thread]),
  get: (thread) => JSON.parse(sessionStorage.getItem(unanswered.name(thread))),
  set: (thread, { question, requestId }) => sessionStorage.setItem(unanswered.name(thread), JSON.stringify({ question, requestId })),
  clear: (thread) => sessionStorage.removeItem(unanswered.name(thread)),
};

export const refreshChat = () => Promise.all(current.turns.map((turn) => turn.refresh()));

export function openChat(thread) {
  current = { thread, turns: [] };
  log.replaceChildren();
  earlier.hidden = true;
  byId("welcome").hidden = Boolean(thread);
  showButtons();
  if (thread) current.loading = load(current);
}

async function load(chat) {
  try {
    await loadEarlier(chat);
  } catch (problem) {
    if (chat === current) log.replaceChildren(trouble(problem, () => openChat(chat.thread)));
    return;
  }
  if (chat !== current) return;
  const { thread, turns } = chat;
  const left = unanswered.get(thread);
  if (left) {
    const turn = asking.get(thread)?.turn ?? turnOf(thread, left.question, left.requestId);
    const stored = turns.findIndex(({ requestId }) => requestId === left.requestId);
    if (stored < 0) append(turn);
    else turns.splice(stored, 1, turn)[0].root.replaceWith(turn.root);
    ask(thread, turn);
  }
  byId("welcome").hidden = turns.length > 0;
}

async function loadEarlier(chat) {
  const query = new URLSearchParams({ limit: PAGE + 1, ...(chat.first && { before: chat.first }) });
  const { turns } = await json(`${path`conversations/${chat.thread}`}?${query}`).catch((problem) => {
    if (problem.status === 404) return { turns: [] };
    throw problem;
  });
  if (chat !== current) return;
  const page = turns.slice(-PAGE).filter(({ turn }) => !(turn >= chat.first));
  const made = page.map((stored) => {
    const turn = turnOf(chat.thread, stored.question, stored.request_id);
    turn.show(stored);
    return turn;
  });
  chat.first = page[0]?.turn ?? chat.first;
  chat.turns.unshift(...made);
  log.prepend(...made.map((turn) => turn.root));
  earlier.hidden = turns.length <= PAGE;
}

function turnOf(thread, question, requestId) {
  return new Turn(question, requestId, (turn) => ask(thread, turn));
}

function append(turn) {
  current.turns.push(turn);
  log.append(turn.root);
  byId("welcome").hidden = true;
  scroller.scrollTop = 0; // which is its end, since it is laid out in reverse
}

function showButtons() {
  const isAsking = asking.has(current.thread);
  [byId("send").hidden, byId("stop").hidden] = [isAsking, !isAsking];
}

/** Every try of one question has the same id, so that trying again never acts or pays twice. */
async function ask(thread, turn) {
  if (asking.has(thread)) return;
  const stopper = new AbortController();
  turn.requestId ??= newId();
  asking.set(thread, { turn, stopper });
  unanswered.set(thread, turn);
  showButtons();
  turn.working("Sending");
  try {
    await follow(thread, turn, stopper.signal);
    unanswered.clear(thread);
  } catch (problem) {
    const isStopped = stopper.signal.aborted;
    // A reload looks like a lost connection.
    if (isStopped || problem.code !== "lost") unanswered.clear(thread);
    turn.fail(isStopped ? new Problem({ message: "Stopped." }) : problem);
    if (problem.status === 401) signIn(() => ask(thread, turn));
    if ([413, 422].includes(problem.status)) box.value ||= turn.question;
  } finally {
    asking.delete(thread);
    showButtons();
    listConversations();
  }
}

async function follow(thread, turn, signal) {
  const options = { signal, headers: { "Idempotency-Key": turn.requestId } };
  let text = "";
  for await (const event of events({ question: turn.question, thread_id: thread }, options)) {
    if (event.type === "progress") {
      if (!turn.runId) listConversations();
      turn.runId = event.run_id;
      turn.working(DOING[event.node] ?? "Working on it");
    }
    if (event.type === "sentence") turn.write((text += event.text), event.citations);
    if (event.type === "answer") turn.finish(event.answer);
  }
}

/** Says so while the question is too long, and returns whether it fits. */
function checkLength() {
  const limit = me?.max_question_characters ?? Infinity;
  const over = [...box.value.trim()].length - limit;
  const said = `This question is too long to send. Please shorten it by ${counted(over, "character")}.`;
  byId("too-long").textContent = over > 0 ? said : "";
  box.ariaInvalid = over > 0;
  return over <= 0;
}

byId("ask").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!me) return;
  await current.loading;
  const question = box.value.trim();
  if (!question || !checkLength() || asking.has(current.thread)) return;
  if (!current.thread) history.replaceState(null, "", `#${(current.thread = newId())}`);
  box.value = "";
  box.focus();
  const turn = turnOf(current.thread, question, newId());
  append(turn);
  ask(current.thread, turn);
});

box.oninput = checkLength;
box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  box.form.requestSubmit();
};

byId("stop").onclick = () => {
  asking.get(current.thread).stopper.abort();
  box.focus();
};

earlier.onclick = async () => {
  const [first] = current.turns;
  try {
    await loadEarlier(current);
  } catch (problem) {
    earlier.textContent = `${problem.message} Try again`;
    return;
  }
  earlier.textContent = "Show earlier messages";
  first.reply.focus({ preventScroll: true });
};
