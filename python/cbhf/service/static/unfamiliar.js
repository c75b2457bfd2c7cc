// Groups of recent contexts that are like each other and unlike anything that the model has learned.

import { excerpt } from "./context.js";
import { $, counted, element, update } from "./dom.js";
import { slowRequest } from "./session.js";

// The server compares many contexts for each request, so it is asked seldom.
const REFRESH_MS = 60_000;
const MOST_SHOWN = 20;

const member = ({ id, context }) =>
  element("li", {}, element("a", { href: `history?${new URLSearchParams({ text: id })}` }, excerpt(context)));

const group = (members) =>
  element(
    "details",
    {},
    element("summary", {}, element("span", { class: "pill" }, counted(members.length, "time")), excerpt(members[0].context)),
    element("ul", {}, ...members.slice(0, MOST_SHOWN).map(member)),
  );

let dueAt = 0;
/** Fetches and draws the groups, unless they are fresh or someone is reading one. */
export async function refreshUnfamiliar() {
  if (Date.now() < dueAt || $("unfamiliar").querySelector("[open]")) return;
  dueAt = Date.now() + REFRESH_MS;
  const { groups } = await slowRequest("GET", "unfamiliar");
  const none = element("p", { class: "note" }, "Nothing unfamiliar has recurred lately.");
  update($("unfamiliar"), ...groups.map(group), !groups.length && none);
}
