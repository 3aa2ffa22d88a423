// Showing Markdown. The server parses it into a tree, and only these elements are ever built from that.

import { view } from "./api.js";

const TAGS = new Set("p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s mark table thead tbody tr th td".split(" "));
const BATCH_CHARACTERS = 100_000;
const BATCH_TEXTS = 500;

const waiting = new Map();
let isParsing = false;

/** The DOM nodes of a tree. `expand` turns each piece of text outside code into nodes. */
export function built(nodes, expand = plain) {
  return nodes.flatMap((node) => {
    if (typeof node === "string") return [...expand(node)];
    const made = document.createElement(TAGS.has(node.tag) ? node.tag : "span");
    if (node.start !== undefined) made.start = node.start;
    if (node.align) made.align = node.align;
    for (const child of built(node.children, node.tag === "code" ? plain : expand)) made.append(child);
    return [made];
  });
}

/** Fills `target` with `text` once it is parsed. Of the texts that wait for one target, only the latest is parsed. */
export function render(target, text, { expand = plain, isLiteral = false } = {}) {
  waiting.set(target, { target, text: isLiteral ? escaped(text) : text, written: text, expand });
  if (!isParsing) queueMicrotask(parseWaiting);
  isParsing = true;
}

async function parseWaiting() {
  while (waiting.size) {
    const batch = nextBatch();
    const trees = await view("markdown", { texts: batch.map(({ text }) => text) }).catch(() => []);
    batch.forEach(({ target, written, expand }, n) => {
      target.classList.toggle("unparsed", !trees[n]);
      target.replaceChildren(...built(trees[n] ?? [written], expand));
    });
  }
  isParsing = false;
}

function nextBatch() {
  const batch = [];
  let size = 0;
  for (const job of waiting.values()) {
    size += job.text.length;
    if (batch.length && (size > BATCH_CHARACTERS || batch.length === BATCH_TEXTS)) break;
    batch.push(job);
    waiting.delete(job.target);
  }
  return batch;
}

function escaped(text) {
  return text.replace(/[!-/:-@[-`{-~]/g, "\\$&");
}

function plain(text) {
  return [text];
}
