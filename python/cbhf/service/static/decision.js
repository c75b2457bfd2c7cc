// A past decision, as a row of a list and in full.

import { excerpt, readable } from "./context.js";
import { button, openDialog } from "./dialog.js";
import { dateAndTime, element, wrappable } from "./dom.js";

/** A row that opens the decision. `label` is its action or answer, and `detail` stands under that. */
export function decisionRow({ id, context }, { time, label, detail, open }) {
  const about = element("span", {}, element("small", { class: "name" }, `${id} · ${dateAndTime(time)}`), excerpt(context));
  const result = element("span", { class: "result" }, element("strong", { class: "name" }, ...wrappable(label)), element("small", { class: "name" }, detail));
  const row = button(about, open);
  row.append(result);
  return element("li", {}, row);
}

/** Opens a decision. `facts` are names and values, of which the empty ones are left out. */
export function openDecision({ id, context, display }, { facts, buttons, aside }) {
  const known = Object.entries(facts).filter(([, value]) => value != null && value !== false);
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", { class: "name" }, value));
  const details =
    display !== null &&
    element("div", { class: "aside" }, element("h3", { class: "caption" }, "More details"), element("div", { class: "context" }, readable(display)));
  const record = element(
    "div",
    {},
    element("div", { id: "context", class: "context large" }, readable(context)),
    details,
    element("dl", { class: "facts" }, ...known.map(fact)),
  );
  const body = element("div", { class: "columns", tabindex: 0 }, record, aside);
  openDialog(id, aside ? "broad" : "small", body, element("div", { class: "buttons" }, ...buttons));
}
