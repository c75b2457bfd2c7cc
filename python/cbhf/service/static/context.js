// Any JSON value, laid out for reading.

import { element, wrappable } from "./dom.js";

const MOST = 200;
const EXCERPT_LENGTH = 400;
const isPlain = (value) => value === null || typeof value !== "object";
const isLong = (value) => (isPlain(value) ? /\s\S+\s\S+\s|.{40}/.test(String(value)) : true);
const spelled = (value) => (value === null || value === "" ? "–" : String(value));

export function readable(value) {
  if (isPlain(value)) {
    const text = spelled(value);
    return element("p", { class: text.length > 280 ? "prose essay" : "prose" }, text);
  }
  const entries = Object.entries(value);
  const more = entries.length > MOST && `… and ${(entries.length - MOST).toLocaleString()} more`;
  if (Array.isArray(value) && value.every(isPlain)) {
    return element("p", {}, value.slice(0, MOST).map(spelled).join(", "), more);
  }
  const fields = entries.slice(0, MOST).map(([name, inner]) =>
    element("div", { class: isLong(inner) && "long" }, element("dt", {}, name), element("dd", {}, readable(inner))),
  );
  return element("dl", {}, ...fields, more && element("div", {}, element("dt", {}, more), element("dd")));
}

/** The start of a value, on two lines at most. An object's longest fields come first. */
export function excerpt(value) {
  const field = ([name, inner]) => (isPlain(inner) && isLong(inner) ? inner : `${name}: ${isPlain(inner) ? spelled(inner) : JSON.stringify(inner)}`);
  let text = spelled(value);
  if (Array.isArray(value)) text = JSON.stringify(value);
  else if (!isPlain(value)) text = Object.entries(value).map(field).sort((a, b) => b.length - a.length).join(" · ");
  return element("span", { class: "excerpt" }, text.slice(0, EXCERPT_LENGTH));
}

/** Examples that the model learned from, each with what was right. Some have no context to show. */
export const pastCases = (examples) =>
  examples
    .filter(({ context }) => context !== null)
    .map(({ context, actions }) => element("li", {}, excerpt(context), element("span", { class: "pill name" }, ...wrappable(actions.join(", ")))));
