// The list of actions or candidates: its order, its search, and the marks for an answer of several.

import { excerpt } from "./context.js";
import { $, bar, element, percent, wrappable } from "./dom.js";

const MOST_ROWS = 150;
const folded = (text) => String(text).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ");

export class Picker {
  /** `onAnswer` is called with the body of the answer's request, and with the answer in words. */
  constructor(onAnswer) {
    this.onAnswer = onAnswer;
    $("search").oninput = () => this.draw();
    $("send").onclick = () => this.send();
    $("none").onclick = (event) => event.detail < 2 && this.answerNone();
  }

  /** Starts on a question or a past decision, with the session's actions and fallback. */
  show({ likeliest = [], allowed, candidates }, { actions, fallback }) {
    this.fallback = fallback;
    this.features = candidates && new Map(candidates.map(({ id, features }) => [id, features]));
    this.beliefs = new Map(likeliest.map(({ action, belief }) => [action, belief]));
    const rest = [...(this.features?.keys() ?? allowed ?? actions)].filter((action) => !this.beliefs.has(action));
    rest.sort((a, b) => String(a).localeCompare(String(b), undefined, { numeric: true }));
    this.all = [...this.beliefs.keys(), ...rest];
    this.marked = new Set();
    $("search").value = "";
    this.draw();
  }

  draw() {
    const query = folded($("search").value).trim();
    const matches = (action) => {
      const text = folded(this.features ? `${action} ${JSON.stringify(this.features.get(action) ?? "")}` : action);
      return query.split(" ").every((word) => text.includes(word));
    };
    const found = query ? this.all.filter(matches) : [...this.all];
    // A name typed in full comes first, however likely the others that contain it.
    found.sort((a, b) => (folded(b) === query) - (folded(a) === query));
    this.shown = found.slice(0, MOST_ROWS);
    const rows = this.shown.map((action, place) => this.row(action, !query && place < 9 && place + 1));
    const hidden = found.length - rows.length;
    const note = hidden ? `Search to see ${hidden.toLocaleString()} more` : !found.length && "Nothing matches";
    $("actions").replaceChildren(...rows, ...(note ? [element("li", { class: "more" }, note)] : []));
    $("actions").scrollTop = 0;
    $("count").textContent = query ? `${found.length} of ${this.all.length}` : `${this.all.length} choices`;
    this.drawMarks();
  }

  row(action, key) {
    const belief = this.beliefs.get(action);
    const features = this.features?.get(action) ?? null;
    const about = features !== null && features !== action && excerpt(features);
    const label = [String(action), about.textContent, belief && percent(belief)].filter(Boolean).join(", ");
    const button = element(
      "button",
      { "aria-keyshortcuts": key, "aria-label": label },
      element("kbd", { "aria-hidden": true }, key),
      element("span", { class: "name" }, ...wrappable(action), about),
      ...(belief ? [bar(belief), element("span", { class: "share" }, percent(belief))] : []),
    );
    // Several candidates are often good, so choosing one only marks it.
    const choose = () => (this.marked.size || this.features ? this.mark(action) : this.answer([action]));
    // The second click of a double click would land on the next question.
    button.onclick = (event) => event.detail < 2 && choose();
    const box = element("input", { type: "checkbox", "aria-label": `Mark ${action} as one of several` });
    box.onchange = () => this.mark(action);
    return element("li", {}, button, element("label", {}, box));
  }

  drawMarks() {
    $("actions").querySelectorAll("input").forEach((box, place) => (box.checked = this.marked.has(this.shown[place])));
    $("send").hidden = !this.marked.size;
    $("send").textContent = `Send ${[...this.marked].join(", ")}`;
  }

  mark(action) {
    if (action === undefined) return;
    if (!this.marked.delete(action)) this.marked.add(action);
    this.drawMarks();
  }

  answer(actions) {
    this.onAnswer({ actions }, actions.join(", "));
  }

  /** "None of these" is the fallback where that may be chosen, and otherwise rejects every choice. */
  answerNone() {
    this.onAnswer(this.all.includes(this.fallback) ? { actions: [this.fallback] } : { rejected: this.all }, "none of these");
  }

  /** Sends the marked actions, and `also` this one. */
  send(also) {
    const actions = [...new Set([...this.marked, ...(also === undefined ? [] : [also])])];
    if (actions.length) this.answer(actions);
  }

  /** The place of the row that has the focus, or −1. */
  get place() {
    return [...$("actions").children].indexOf(document.activeElement.closest("#actions li"));
  }

  move(step) {
    const place = Math.min(this.place + step, this.shown.length - 1);
    (place < 0 ? $("search") : $("actions").children[place].firstChild).focus();
  }
}
