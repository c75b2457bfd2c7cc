// What can be done about one past decision: changing its answer, retracting that, and erasing it.

import { excerpt } from "./context.js";
import { applyChange, confirmChange, openDialog } from "./dialog.js";
import { $, element } from "./dom.js";
import { Picker } from "./picker.js";
import { report, session, slowRequest } from "./session.js";

const MOST_NAMED = 3;
const pathOf = ({ id }) => `decisions/${encodeURIComponent(id)}`;

/** Whether a decision has an answer that still counts. */
export const isAnswered = (decision) => decision.advice !== null && decision.retracted_at === null;

export function answerInWords({ advice, rejected, allowed, candidates }, { actions }) {
  if (advice.length) return advice.join(", ");
  if (!rejected.length) return "no opinion";
  if ((candidates?.map(({ id }) => id) ?? allowed ?? actions).every((action) => rejected.includes(action))) return "none of these";
  const more = rejected.length > MOST_NAMED ? ` and ${rejected.length - MOST_NAMED} more` : "";
  return `not ${rejected.slice(0, MOST_NAMED).join(", ")}${more}`;
}

export async function changeAnswer(decision) {
  const choices = await session().catch(report);
  if (!choices || $("actions")) return;
  const search = element("input", { id: "search", type: "search", "aria-label": "Search the choices", placeholder: "Type to search", autocomplete: "off" });
  const dialog = openDialog(
    "Which one is right?",
    "small picker",
    element("p", {}, excerpt(decision.context)),
    element("div", { class: "search" }, search, element("button", { id: "none" }, "None of these")),
    element("span", { id: "count", class: "unseen", role: "status" }),
    element("ul", { id: "actions", class: "actions", "aria-label": "Choices" }),
    element("button", { id: "send", class: "primary" }),
  );
  const picker = new Picker((answer, words) =>
    applyChange(dialog, async () => {
      await slowRequest("PUT", `${pathOf(decision)}/advice`, answer);
      return `The answer to ${decision.id} is now: ${words}.`;
    }),
  );
  picker.show({ candidates: decision.candidates, allowed: decision.allowed?.filter((action) => choices.actions.includes(action)) }, choices);
  search.onkeydown = ({ key, isComposing }) => key === "Enter" && !isComposing && search.value && picker.send(picker.shown[0]);
  search.focus();
}

export const retractAnswer = ({ id }) =>
  confirmChange({
    title: "Take this answer back?",
    words: "Nothing more will be learned from it, and what was learned is undone. It stays on record as taken back.",
    verb: "Take it back",
    async job() {
      await slowRequest("POST", "retractions", { id });
      return `The answer to ${id} was taken back.`;
    },
  });

export const eraseDecision = (decision) =>
  confirmChange({
    title: "Erase this decision for good?",
    words: "Its context leaves the store, the model and every kept version. This cannot be undone. Earlier backups and exports still hold it.",
    verb: "Erase for good",
    async job() {
      await slowRequest("DELETE", pathOf(decision));
      return `${decision.id} was erased.`;
    },
  });
