// Dialogs, and the changes that are made from them.

import { $, element } from "./dom.js";
import { Refusal, report } from "./session.js";

const DONE_MS = 6000;

export function button(words, onClick, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, words);
  node.onclick = onClick;
  return node;
}

/** Opens a dialog over the page. It is removed when it closes. */
export function openDialog(title, kind, ...children) {
  const close = button("×", () => dialog.close(), { class: "close", "aria-label": "Close" });
  const heading = element("div", { class: "title" }, element("h2", { class: "name", tabindex: -1, autofocus: "" }, title), close);
  const dialog = element("dialog", { class: `card ${kind}`, "aria-label": title }, heading, ...children);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

let doneTimer;
/** Tells the user what has been done, and the page's lists that they are out of date. */
export function announceChange(words) {
  $("done").textContent = words;
  clearTimeout(doneTimer);
  doneTimer = setTimeout(() => $("done").replaceChildren(), DONE_MS);
  dispatchEvent(new Event("changed"));
}

/**
 * Makes a change from a dialog. `job` sends it, and returns what was done in words.
 *
 * The dialog takes no input meanwhile. If the change fails, it stays open and says why.
 */
export async function applyChange(dialog, job) {
  dialog.querySelector(":scope > .outcome")?.remove();
  const controls = [...dialog.children].slice(1);
  const outcome = element("p", { class: "outcome note", role: "alert" }, "Working…");
  controls.forEach((control) => (control.inert = true));
  dialog.append(outcome);
  try {
    const words = await job();
    document.querySelectorAll("dialog").forEach((open) => open.close());
    announceChange(words);
  } catch (error) {
    const unknown = "The server did not reply, so this may or may not have been done.";
    outcome.textContent = error instanceof Refusal ? error.message : unknown;
    outcome.className = "outcome trouble";
    controls.forEach((control) => (control.inert = false));
    if (error.status === 401) dialog.close();
    // Once its dialog has closed, only the page can tell of the failure.
    if (!dialog.open) report(new Refusal(error.status, outcome.textContent));
  }
}

/** Asks before a change. `job` is as for `applyChange`, and gets the values of the `fields`. */
export function confirmChange({ title, words, fields = [], verb, job }) {
  const buttons = [button("Cancel", () => dialog.close()), element("button", { class: "bad" }, verb)];
  const form = element("form", {}, element("p", {}, words), ...fields, element("div", { class: "buttons" }, ...buttons));
  const dialog = openDialog(title, "small", form);
  form.onsubmit = (event) => {
    event.preventDefault();
    applyChange(dialog, () => job(Object.fromEntries(new FormData(form))));
  };
}
