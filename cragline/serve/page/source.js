// Citations: their markers and buttons, and the panel that shows a source with the quoted words marked.

import { view } from "./api.js";
import { byId, element } from "./dom.js";
import { built } from "./markdown.js";
import { me } from "./session.js";

const MARKERS = /\[(\d+(?:, ?\d+)*)\]/g;

const panel = byId("source");
const wide = matchMedia("(min-width: 1200px)");
let showing, opener;

addEventListener("keydown", (event) => event.key === "Escape" && panel.close());
wide.addEventListener("change", () => panel.close());
panel.addEventListener("close", () => panel.open || opener.focus());

// A tool's name, arguments and raw result are not for a customer. A query over a table is about a document.
const isRecord = (citation) => citation.kind === "tool" && !citation.location && !me.quotes_tools;
const nameOf = (citation) => (isRecord(citation) ? me.record : citation.title || citation.doc_id);

export const closeSource = () => panel.close();
export const sourceButton = (citation) => opening(citation, "source", labelOf(citation));

/** A section that is offered with a refusal. No marker points to it, so it has a name and no number. */
export function sectionButton(section) {
  const button = element("button", { className: "source" }, labelOf(section));
  button.onclick = () => openSource(section, button);
  return button;
}

/** The pieces of `text`, with a button in place of each marker that names one of `citations`. */
export function* withMarkers(text, citations) {
  let end = 0;
  for (const found of text.matchAll(MARKERS)) {
    const cited = found[1].split(",").map((n) => citations.find((citation) => citation.n === Number(n)));
    if (cited.includes(undefined)) continue;
    yield text.slice(end, found.index);
    yield* cited.map((citation) => opening(citation, "marker"));
    end = found.index + found[0].length;
  }
  yield text.slice(end);
}

function labelOf(citation) {
  const parts = new Set([citation.headings.at(-1), nameOf(citation), citation.page && `page ${citation.page}`]);
  return element("span", { dir: "auto" }, [...parts].filter(Boolean).join(" · "));
}

function opening(citation, className, label) {
  const named = { className, ariaLabel: `Source ${citation.n}: ${nameOf(citation)}` };
  const button = element("button", named, element("b", {}, String(citation.n)), label);
  button.onclick = () => openSource(citation, button);
  return button;
}

async function openSource(citation, from) {
  [showing, opener] = [citation, from];
  byId("source-title").textContent = nameOf(citation);
  byId("source-place").replaceChildren(placeOf(citation), ...linkTo(citation.uri));
  show([]);
  if (!panel.open) wide.matches ? panel.show() : panel.showModal();
  const shown = await contentOf(citation);
  if (showing === citation) show(...shown);
}

/** The tree to show, and a note on it. */
async function contentOf(citation) {
  const { kind, doc_id, quote, start } = citation;
  if (isRecord(citation)) return [["This was looked up for you, and comes from no document."]];
  if (kind !== "document") return [await alone(quote)];
  try {
    const { nodes, has_moved, is_cut } = await view("source", { doc_id, quote, start });
    if (!nodes) return [await alone(quote), "The document has changed, and no longer says this."];
    const notes = [has_moved && "The document has changed since this answer.", is_cut && "This is the part around the quote."];
    return [nodes, notes.filter(Boolean).join(" ")];
  } catch (problem) {
    return [await alone(quote), problem.status === 404 ? "The whole document is not available." : problem.message];
  }
}

async function alone(quote) {
  const [nodes] = await view("markdown", { texts: [quote] }).catch(() => [[quote]]);
  return nodes;
}

function show(nodes, note = "") {
  byId("source-note").textContent = note;
  byId("source-text").replaceChildren(...built(nodes));
  panel.querySelector("mark")?.scrollIntoView({ block: "center" });
}

function placeOf(citation) {
  if (isRecord(citation)) return "";
  const { kind, title, headings, page, location } = citation;
  const under = headings.filter((heading) => heading !== title).join(" › ");
  const kinds = { tool: "A tool's result", web: "A web page" };
  return [kinds[kind], under, page && `page ${page}`, location].filter(Boolean).join(" · ");
}

function linkTo(uri) {
  if (!/^https?:\/\//i.test(uri ?? "")) return [];
  return [" ", element("a", { href: uri, target: "_blank", rel: "noreferrer" }, "Open the original")];
}
