// A citation's source, with the quoted words marked.

import { json } from "./api.js";
import { byId, element } from "./dom.js";

// Characters shown on each side of the quote. A whole book would stall the page.
const AROUND = 30_000;

const panel = byId("source");
const wide = matchMedia("(min-width: 1000px)");
let showing, opener;

addEventListener("keydown", (event) => event.key === "Escape" && panel.close());
wide.addEventListener("change", () => panel.close());
panel.addEventListener("close", () => panel.open || opener.focus());

// A tool's name, arguments and raw result are for the trace. A query over a table is about a document.
const isRecord = (citation) => citation.kind === "tool" && !citation.location;

export const nameOf = (citation) => (isRecord(citation) ? "Our records" : citation.title || citation.doc_id);
export const closeSource = () => panel.close();

export async function openSource(citation, from) {
  [showing, opener] = [citation, from];
  byId("source-title").textContent = nameOf(citation);
  byId("source-place").replaceChildren(placeOf(citation), ...linkTo(citation.uri));
  show(["", isRecord(citation) ? "" : citation.quote, ""]);
  if (!panel.open) wide.matches ? panel.show() : panel.showModal();
  if (citation.kind !== "document") return;
  const [parts, note] = await json(`documents/${encodeURIComponent(citation.doc_id)}`).then(
    ({ text }) => located(citation, text),
    (problem) => [null, problem.status === 404 ? "The whole document is not available." : problem.message],
  );
  if (showing === citation) show(parts ?? ["", citation.quote, ""], note);
}

function located({ start, quote }, text) {
  const cited = unitsIn(text, start);
  const at = text.startsWith(quote, cited) ? cited : text.indexOf(quote);
  if (at < 0) return [null, "The document has changed, and no longer says this."];
  const [from, end] = [Math.max(at - AROUND, 0), at + quote.length];
  const before = (from ? "… " : "") + text.slice(from, at);
  const after = text.slice(end, end + AROUND) + (text.length > end + AROUND ? " …" : "");
  return [[before, quote, after], at === cited ? "" : "The document has changed since this answer."];
}

// The server counts code points, and JavaScript counts an emoji as two.
function unitsIn(text, codePoints) {
  let units = 0;
  while (codePoints-- > 0 && units < text.length) units += text.codePointAt(units) > 0xffff ? 2 : 1;
  return units;
}

function show([before, quote, after], note = "") {
  const mark = element("mark", {}, ...readable(quote));
  byId("source-note").textContent = note;
  byId("source-text").replaceChildren(...readable(before), mark, ...readable(after));
  mark.scrollIntoView({ block: "center" });
}

// Headings in bold, and sentences that were wrapped for an editor joined again.
function readable(text) {
  const parts = text.replace(/(?<=[\p{L},])(?<=.{60})\r?\n(?=\p{Ll})/gu, " ").split(/(?<=^|\n\n)#{1,6} (.+)/);
  return parts.map((part, n) => (n % 2 ? element("strong", {}, part) : part));
}

function placeOf({ kind, title, headings, page, location }) {
  const under = headings.filter((heading) => heading !== title).join(" › ");
  const kinds = { tool: "A tool's result", web: "A web page" };
  return [kinds[kind], under, page && `page ${page}`, location].filter(Boolean).join(" · ");
}

function linkTo(uri) {
  if (!/^https?:\/\//i.test(uri ?? "")) return [];
  return [" ", element("a", { href: uri, target: "_blank", rel: "noreferrer" }, "Open the original")];
}
