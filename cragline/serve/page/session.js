// Who is signed in, and signing in.

import { key, view } from "./api.js";
import { button, element, muted } from "./dom.js";

/** The caller and what the page may offer them, or undefined while nobody is signed in. */
export let me;

export const may = (scope) => Boolean(me?.scopes.includes(scope));
export const hasRole = (roles) => roles.some((role) => me.principal.roles.includes(role));

export async function identify() {
  me = await view("setup");
}

/** Nothing of one person's may stay on the page for the next, so it is loaded anew. */
function startOver() {
  location.replace(location.pathname);
}

export function signOut() {
  key.set(null);
  startOver();
}

/** Asks for a key, and calls `then` once it is accepted. */
export function signIn(then) {
  const input = element("input", { type: "password", ariaLabel: "API key", autocomplete: "off", required: true, autofocus: true });
  const note = element("p", { className: "note bad", role: "alert" });
  const buttons = [element("button", { className: "primary" }, "Continue"), button("Cancel", () => dialog.close())];
  const form = element(
    "form",
    {},
    element("h2", {}, "Sign in"),
    muted("Enter the API key that you were given. It is kept in this tab only."),
    input,
    note,
    element("div", { className: "row" }, ...buttons),
  );
  const dialog = element("dialog", { className: "small", ariaLabel: "Sign in", onclose: () => dialog.remove() }, form);

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [formerKey, former] = [key.get(), me?.principal];
    // Whatever is not printable ASCII came along with the copying, and cannot go in a header.
    key.set(input.value.replace(/[^!-~]/g, ""));
    try {
      await identify();
    } catch (problem) {
      key.set(formerKey);
      note.textContent = problem.status === 401 ? "That key was not accepted." : problem.message;
      return;
    }
    dialog.close();
    if (former && JSON.stringify(former) !== JSON.stringify(me.principal)) startOver();
    else then();
  };
  document.body.append(dialog);
  dialog.showModal();
}
