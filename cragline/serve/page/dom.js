// Building the page. A string only ever becomes a text node, and the page's policy forbids any other way.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, properties) => element("button", { type: "button", onclick, ...properties }, label);
export const muted = (...children) => element("p", { className: "muted" }, ...children);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A time in seconds since 1970, in the reader's zone. */
export const when = (seconds) => new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Runs a change that may remove the focused control from `region`, and then keeps the focus on `region`. */
export function keepingFocus(region, change) {
  const hadFocus = region.contains(document.activeElement);
  change();
  if (hadFocus && !region.contains(document.activeElement)) region.focus({ preventScroll: true });
}

/** Asks before something is deleted, and resolves to whether the person agreed. */
export function confirmed(question, consequence) {
  const dialog = byId("confirming");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = consequence;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/** What went wrong, and a button that tries again once the server's wait is over. */
export function trouble(problem, retry) {
  const className = problem.retryAfter ? "note" : "note bad";
  const note = element("div", { className, role: "alert" }, element("span", {}, problem.message));
  if (!retry || [403, 404, 413, 422].includes(problem.status)) return note;
  const again = button("", () => retry());
  const until = Date.now() + 1000 * (problem.retryAfter ?? 0);
  (function tick() {
    const left = Math.ceil((until - Date.now()) / 1000);
    again.disabled = left > 0;
    again.textContent = left > 0 ? `Try again in ${span(left)}` : "Try again";
    if (left > 0) setTimeout(() => note.isConnected && tick(), 1000);
  })();
  again.ariaLive = "off";
  note.append(again);
  return note;
}

function span(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.ceil(seconds / 60)} min` : `${Math.ceil(seconds / 3600)} h`;
}
