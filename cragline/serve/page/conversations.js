// The list of one's conversations.

import { json, path, remove } from "./api.js";
import { button, byId, confirmed, element, keepingFocus, trouble, when } from "./dom.js";

const PAGE = 50;

const [list, older, note] = ["conversations", "older", "list-note"].map(byId);
let pages = 1;
let listings = 0;
let shown;

const addressOf = ({ thread_id }) => path`#${thread_id}`;

/** Marks the link to what is open. */
export function markCurrent() {
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash && link.hash === location.hash ? "page" : null;
}

export async function listConversations() {
  const listing = ++listings;
  try {
    const [found, hasMore] = await latest();
    if (listing !== listings) return;
    note.replaceChildren();
    older.hidden = !hasMore;
    if (shown !== JSON.stringify(found)) show(found);
    shown = JSON.stringify(found);
  } catch (problem) {
    note.replaceChildren(trouble(problem, listConversations));
  }
}

async function latest() {
  const found = [];
  for (let page = 1; ; page++) {
    const query = new URLSearchParams({ limit: PAGE + 1, ...(found.length && { before: found.at(-1).updated_at }) });
    const { conversations } = await json(`conversations?${query}`);
    found.push(...conversations.slice(0, PAGE));
    if (page === pages || conversations.length <= PAGE) return [found, conversations.length > PAGE];
  }
}

function show(conversations) {
  keepingFocus(list, () => list.replaceChildren(...conversations.map(item)));
  const waiting = conversations.filter(({ waiting }) => waiting);
  const links = waiting.map((conversation) => element("a", { href: addressOf(conversation), dir: "auto" }, conversation.title));
  byId("still-waiting").replaceChildren(...links.map((link) => element("p", { className: "note" }, "A request waits for approval in", link)));
  markCurrent();
}

function item(conversation) {
  const { title, waiting, updated_at } = conversation;
  const about = element("small", { className: waiting ? "waits" : "" }, waiting ? "Waiting for approval" : when(updated_at));
  return element(
    "li",
    {},
    element("a", { href: addressOf(conversation) }, element("span", { dir: "auto" }, title), about),
    button("×", () => deleteConversation(conversation), { className: "quiet", ariaLabel: `Delete “${title}”`, title: "Delete" }),
  );
}

async function deleteConversation(conversation) {
  const withdrawn = conversation.waiting ? " The request that waits in it will be withdrawn." : "";
  const wasInMenu = byId("side").matches(":popover-open");
  const isAgreed = await confirmed("Delete this conversation?", `“${conversation.title}” will be removed, which cannot be undone.${withdrawn}`);
  byId("side").togglePopover(wasInMenu); // A dialog closes the menu.
  if (!isAgreed) return;
  try {
    await remove(path`conversations/${conversation.thread_id}`);
  } catch (problem) {
    if (problem.status !== 404) return note.replaceChildren(trouble(problem));
  }
  if (location.hash === addressOf(conversation)) location.replace("#");
  await listConversations();
}

older.onclick = () => {
  pages++;
  listConversations();
};
