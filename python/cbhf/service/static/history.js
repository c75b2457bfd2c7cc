// The owner's search of past decisions. The filters are kept in the address, so a search is a link.

import { answerInWords, changeAnswer, eraseDecision, isAnswered, retractAnswer } from "./corrections.js";
import { decisionRow, openDecision } from "./decision.js";
import { button, confirmChange } from "./dialog.js";
import { $, counted, dateAndTime, element, percent, whole } from "./dom.js";
import { explanation } from "./explanation.js";
import { PagedList } from "./paging.js";
import { report, request, session, signedIn, slowRequest } from "./session.js";
import { loadVersionsAndChanges } from "./versions.js";

let choices;
const withoutEmpty = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value));

/** How a decision stands: its answer, or why it has none. */
function status(decision) {
  const { advice, expert, question, retracted_at: retracted } = decision;
  if (advice) return `${expert}: ${answerInWords(decision, choices)}${retracted === null ? "" : " (taken back)"}`;
  return { open: "waiting for an expert", expired: "asked, but not answered", dropped: "question withdrawn" }[question] ?? "automated";
}

function open(decision) {
  const { own_action: own, confidence, version, ask, audit, played, reward, correct, ranking, rewards } = decision;
  const earned = rewards ? Object.entries(rewards).map(([item, value]) => `${value} for ${item}`).join(", ") : `${reward} for ${played ?? own}`;
  openDecision(decision, {
    facts: {
      Made: `${dateAndTime(decision.time)}${version === null ? "" : `, by version ${version}`}`,
      "The model chose": `${own}${confidence === null ? "" : `, ${percent(confidence)} sure`}`,
      Candidates: decision.candidates && whole(decision.candidates.length),
      Ranking: ranking && ranking.join(", "),
      "Expert asked": audit ? "Yes, as a random audit" : ask ? "Yes" : "No",
      "Meant for": decision.addressee,
      Answer: (ask || decision.advice !== null) && status(decision),
      Reward: reward !== null && `${earned}${decision.outcome === "defaulted" ? ", by default" : ""}`,
      "Reported as right": correct,
    },
    aside: explanation(decision.id),
    buttons: [
      button("Erase", () => eraseDecision(decision), { class: "bad" }),
      isAnswered(decision) && button("Retract", () => retractAnswer(decision)),
      button("Correct it", () => changeAnswer(decision), { class: "primary" }),
    ],
  });
}

const decisions = new PagedList($("decisions"), "decisions", {
  row: (decision) => decisionRow(decision, { time: decision.time, label: decision.action, detail: status(decision), open: () => open(decision) }),
  empty: "No decision matches.",
});

/** The start of a date, or of one some days later, in the browser's time zone. */
function midnight(date, daysLater) {
  const moment = new Date(`${date}T00:00`);
  moment.setDate(moment.getDate() + daysLater);
  return moment.toISOString();
}

function find() {
  const typed = [...new FormData($("filters"))].map(([name, value]) => [name, value.trim()]);
  const filters = withoutEmpty(Object.fromEntries(typed));
  const query = String(new URLSearchParams(filters));
  history.replaceState(null, "", query ? `?${query}` : location.pathname);
  const { from, to, ...others } = filters;
  report();
  decisions.load(withoutEmpty({ ...others, since: from && midnight(from, 0), until: to && midnight(to, 1) }));
}

function retractMany() {
  const field = (words, attributes) => element("label", {}, words, element("input", attributes));
  confirmChange({
    title: "Retract many answers",
    words: "The model unlearns every answer that meets all the conditions that you fill in. This cannot be undone.",
    fields: [
      field("By this expert", { name: "expert", list: "expert-names", value: $("filters").elements.expert.value }),
      field("Given from", { name: "since", type: "datetime-local" }),
      field("Given before", { name: "until", type: "datetime-local" }),
    ],
    verb: "Retract",
    async job({ expert, since, until }) {
      const moment = (local) => local && new Date(local).toISOString();
      const conditions = withoutEmpty({ expert: expert.trim(), since: moment(since), until: moment(until) });
      const { retracted } = await slowRequest("POST", "retractions", conditions);
      return `Retracted ${counted(retracted, "answer")}.`;
    },
  });
}

async function start() {
  // This comes first because only an owner may do it, so any other token is turned away here.
  await loadVersionsAndChanges();
  choices = await session();
  for (const [name, value] of new URLSearchParams(location.search)) {
    const field = $("filters").elements.namedItem(name);
    if (field) field.value = value;
  }
  find();
  const suggest = (id, names) => $(id).replaceChildren(...names.map((value) => element("option", { value })));
  suggest("action-names", choices.actions);
  suggest("expert-names", Object.keys((await request("stats")).experts));
}

$("filters").onsubmit = (event) => {
  event.preventDefault();
  find();
};
$("retract-many").onclick = retractMany;
addEventListener("changed", () => Promise.all([decisions.load(), loadVersionsAndChanges()]).catch(report));
if (signedIn) start().catch(report);
