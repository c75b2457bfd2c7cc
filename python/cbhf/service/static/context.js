// Any JSON value, laid out for reading.

import { element } from "./dom.js";

const MOST = 200;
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
