// Why the model favours an action for a context: the alternatives, the words and the past cases.

import { pastCases } from "./context.js";
import { bar, element, percent, wrappable } from "./dom.js";
import { Refusal, slowRequest } from "./session.js";

const part = (title, kind, items) =>
  items.length > 0 && element("div", {}, element("h4", {}, title), element("ul", { class: kind }, ...items));

const chance = ({ action, confidence }) =>
  element("li", {}, element("span", { class: "name" }, ...wrappable(action)), bar(confidence), element("span", { class: "share" }, percent(confidence)));

const feature = ({ name, weight }) =>
  element("li", { class: weight < 0 ? "pill name against" : "pill name" }, `${name} ${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(1)}`);

function parts({ action, familiarity, alternatives, features, examples }) {
  return [
    element("p", { class: "note" }, `As today's model sees it, with all that it has learned since. The context is ${percent(familiarity)} familiar.`),
    part("Chance of being right", "chances", alternatives.map(chance)),
    part(`What counts for and against ${action}`, "features", features.map(feature)),
    part("Similar past cases", "cases", pastCases(examples)),
  ];
}

/** A section that fills itself with the explanation of a decision. */
export function explanation(id) {
  const waiting = element("p", { class: "note" }, "Loading…");
  slowRequest("GET", `explanations/${encodeURIComponent(id)}`).then(
    (found) => waiting.replaceWith(...parts(found).filter(Boolean)),
    (error) => (waiting.textContent = error instanceof Refusal ? error.message : "The server cannot be reached."),
  );
  return element("section", { class: "why", "aria-label": "Why" }, element("h3", {}, "Why"), waiting);
}
