// The page as a whole: its screens, which the address names, and keeping them up to date.

import { json, key } from "./api.js";
import { openChat, refreshChat } from "./chat.js";
import { listConversations, markCurrent } from "./conversations.js";
import { listDocuments } from "./documents.js";
import { byId, trouble } from "./dom.js";
import { openInbox, refreshInbox } from "./inbox.js";
import { hasRole, identify, may, me, signIn, signOut } from "./session.js";
import { closeSource } from "./source.js";
import { offerTraces } from "./traces.js";

// The store is shared by all workers and tells none of them of a change, so the page asks.
const [REFRESH_MS, HIDDEN_REFRESH_MS] = [3000, 30_000];

const [side, notice] = ["side", "notice"].map(byId);
let screen, timer, ownApprovals;

const managesDocuments = () => may("documents") && me.has_documents;

async function start() {
  try {
    await identify();
  } catch (problem) {
    if (problem.status !== 401) return notice.replaceChildren(trouble(problem, start));
    byId("sign-in").hidden = false;
    signIn(start);
    return;
  }
  const { id, tenant } = me.principal;
  byId("who").textContent = `${id} · ${tenant}`;
  byId("who").title = `${id}, of the tenant ${tenant}`;
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !key.get();
  byId("new").hidden = byId("history").hidden = !may("ask");
  byId("to-inbox").hidden = !(may("ask") && me.is_approver);
  byId("to-documents").hidden = !managesDocuments();
  notice.replaceChildren();
  open();
}

/** `#/approvals` and `#/documents` name screens, and any other address a conversation. */
function open() {
  if (!me) return;
  const named = location.hash.slice(1);
  if (managesDocuments() && (named === "/documents" || !may("ask"))) screen = "documents";
  else if (may("ask")) screen = named === "/approvals" ? "inbox" : "chat";
  else return notice.replaceChildren(trouble({ message: "Your key may neither ask questions nor manage documents." }));
  for (const name of ["chat", "inbox", "documents"]) byId(name).hidden = name !== screen;
  closeSource();
  markCurrent();
  if (screen === "chat") openChat(threadIn(named));
  if (screen === "inbox") openInbox();
  if (screen === "documents") listDocuments();
  // On a phone, the box's keyboard would cover the conversation.
  byId(screen === "chat" && matchMedia("(pointer: fine)").matches ? "question" : screen).focus({ preventScroll: true });
  refresh();
}

function threadIn(address) {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

async function refresh() {
  if (!may("ask")) return;
  clearTimeout(timer);
  try {
    await refreshApprovals();
    if (screen === "chat") await refreshChat();
    notice.replaceChildren();
    byId("sign-in").hidden = true;
  } catch (problem) {
    if (notice.textContent !== problem.message) notice.replaceChildren(trouble(problem));
    byId("sign-in").hidden = problem.status !== 401;
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
}

async function refreshApprovals() {
  const { approvals } = await json("approvals");
  const toDecide = approvals.filter(({ roles }) => hasRole(roles));
  byId("to-inbox").hidden &&= !toDecide.length;
  for (const badge of document.querySelectorAll(".badge")) badge.textContent = toDecide.length || "";
  document.title = toDecide.length ? `(${toDecide.length}) cragline` : "cragline";

  const own = JSON.stringify(approvals.filter(({ asker }) => asker.id === me.principal.id).map(({ id }) => id));
  if (own !== ownApprovals) listConversations();
  ownApprovals = own;
  if (screen === "inbox") await refreshInbox(toDecide);
}

byId("sign-in").onclick = () => signIn(me ? refresh : start);
byId("sign-out").onclick = signOut;
byId("ask").addEventListener("submit", () => me || signIn(start));
side.addEventListener("click", ({ target }) => target.closest("a") && side.togglePopover(false));
document.onvisibilitychange = () => {
  if (document.hidden || !may("ask")) return;
  listConversations();
  refresh();
};
addEventListener("hashchange", open);
offerTraces();
start();
