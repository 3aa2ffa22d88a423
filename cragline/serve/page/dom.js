// Building the page. A string only ever becomes a text node, and the page's policy forbids any other way.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** What went wrong, and a button that tries again once the server's wait is over. */
export function trouble(problem, retry) {
  const className = problem.retryAfter ? "note" : "note bad";
  const note = element("div", { className, role: "alert" }, element("span", {}, problem.message));
  if (!retry || [403, 404, 413, 422].includes(problem.status)) return note;
  const button = element("button", { onclick: () => retry() });
  const until = Date.now() + 1000 * (problem.retryAfter ?? 0);
  (function tick() {
    const left = Math.ceil((until - Date.now()) / 1000);
    button.disabled = left > 0;
    button.textContent = left > 0 ? `Try again in ${span(left)}` : "Try again";
    if (left > 0) setTimeout(() => note.isConnected && tick(), 1000);
  })();
  button.ariaLive = "off";
  note.append(button);
  return note;
}

function span(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.ceil(seconds / 60)} min` : `${Math.ceil(seconds / 3600)} h`;
}
