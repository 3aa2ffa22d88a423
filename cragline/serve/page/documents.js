// A tenant's documents: uploading, listing and deleting them.

import { Problem, json, path, remove } from "./api.js";
import { button, byId, confirmed, counted, element, keepingFocus, muted, trouble, when } from "./dom.js";
import { me } from "./session.js";

const PAGE = 100;
const MEGABYTE = 2 ** 20;

const [form, report, search, list, more, note] = ["upload", "report", "search", "listed", "more", "listed-note"].map(byId);
let listings = 0;
let isUploading = false;

/** Lists the documents from the start, or adds those after an id. */
export async function listDocuments(after = "") {
  const listing = ++listings;
  try {
    const query = new URLSearchParams({ limit: PAGE + 1, after, containing: search.value.trim() });
    const { documents } = await json(`documents?${query}`);
    if (listing !== listings) return;
    const rows = documents.slice(0, PAGE).map(row);
    after ? list.append(...rows) : list.replaceChildren(...rows);
    note.replaceChildren(list.children.length ? "" : muted(search.value ? "No document has that in its name." : "There are no documents yet."));
    more.hidden = documents.length <= PAGE;
    more.onclick = () => listDocuments(documents[PAGE - 1].id);
  } catch (problem) {
    note.replaceChildren(trouble(problem, () => listDocuments(after)));
  }
}

function row({ id, title, version, updated_at, readers, reasons, omissions }) {
  const about = element(
    "div",
    {},
    element("h3", { dir: "auto" }, title || id),
    muted(`${id} · version ${version} · ${when(updated_at)}`),
    element("p", {}, "Readers: ", element("strong", {}, readers)),
    reasons.length && muted(reasons.join(" ")),
    ...omissions.map((omission) => element("p", { className: "waits" }, omission)),
  );
  const item = element("li", {}, about, button("Delete", () => deleteDocument(id, item), { ariaLabel: `Delete ${id}` }));
  return item;
}

async function deleteDocument(id, item) {
  const consequence = "No answer will use it. If it came from a folder on the server, it returns when that folder is read again.";
  if (!(await confirmed(`Delete ${id}?`, consequence))) return;
  try {
    await remove(path`documents/${id}`);
  } catch (problem) {
    if (problem.status !== 404) return item.firstChild.append(trouble(problem));
  }
  keepingFocus(list, () => item.remove());
}

function told({ added, updated, unchanged, failures, omissions, held }) {
  const counts = Object.entries({ added, replaced: updated, unchanged }).filter(([, count]) => count);
  return [
    element("p", {}, `${counts.map(([what, count]) => `${counted(count, "document")} ${what}`).join(", ") || "Nothing was added"}.`),
    ...failures.map((failure) => element("p", { className: "note bad" }, failure)),
    ...[...omissions, ...held].map((omission) => element("p", { className: "note" }, omission)),
  ];
}

function checkSize(files) {
  if (files.reduce((sum, file) => sum + file.size, 0) <= me.max_upload_bytes) return;
  const limit = (me.max_upload_bytes / MEGABYTE).toLocaleString("en");
  throw new Problem({ message: `These files are too large. You can upload ${limit} MB at a time.` });
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (isUploading) return;
  isUploading = true;
  const body = new FormData(form);
  report.replaceChildren(element("p", { className: "progress" }, `Reading ${counted(body.getAll("files").length, "file")}`));
  try {
    checkSize(body.getAll("files"));
    report.replaceChildren(...told(await json("uploads", body)));
    form.elements.files.value = "";
    await listDocuments();
  } catch (problem) {
    report.replaceChildren(trouble(problem));
  } finally {
    isUploading = false;
  }
};

search.oninput = () => listDocuments();
