// The head of the dashboard: how much is automated and how well, by date and by action.

import { DATES, chart, dayNumber } from "./chart.js";
import { $, counted, element, percent, update, updateRows, whole, wrappable } from "./dom.js";

const MOST_ACTIONS = 200;

// An interval is rounded outwards, so that it never looks narrower than it is.
const interval = ({ low, high }) => `${Math.floor(100 * low)}–${Math.ceil(100 * high)}%`;
/** A share to a tenth of a percent, since 99.5% and 100% are different promises. */
const precise = (share) => `${Number((100 * share).toFixed(1))}%`;

/** What is wrong with the accuracy, as sentences. */
export function accuracyAlerts({ alarm, target }) {
  return [
    alarm && `Accuracy has fallen from ${percent(alarm.before)} to ${percent(alarm.now)}, which is more than chance explains.`,
    target?.missed && `The target of ${precise(target.accuracy)} accuracy is being missed.`,
  ];
}

/** Says what accuracy was measured against, and how far the experts themselves agree. */
function meaning({ accuracy_source: source, agreement }) {
  const measure =
    source === "rewards"
      ? "Accuracy here is the share of automated decisions that earned a reward of 1. Silence does not count."
      : "Accuracy is agreement with the experts, in audits: they answer a random few of the automated decisions without seeing the model's choice.";
  const experts = agreement
    ? `The experts agree with each other ${percent(agreement.value)} of the time (${interval(agreement)}, from ${counted(agreement.checks, "comparison")}).`
    : "How often the experts agree with each other is not known until two of them have answered the same context.";
  return `${measure} Ranges are 95% intervals. ${experts}`;
}

function drawByDate({ days, target }) {
  const known = (figure) => days.filter((day) => day[figure] !== null).map((day) => [dayNumber(day.date), day[figure]]);
  const shares = { axis: DATES, tick: percent, least: 0.01 };
  chart($("automated-by-date"), { ...shares, points: known("automated"), cover: [0, 1], read: percent, empty: "No decision yet" });
  const estimates = new Map(known("accuracy"));
  const dates = [...estimates.keys()];
  chart($("accuracy-by-date"), {
    ...shares,
    points: dates.map((at) => [at, estimates.get(at).value]),
    band: dates.map((at) => [at, estimates.get(at).low, estimates.get(at).high]),
    limit: target ? [DATES.start(dates[0], dates.at(-1)), dates.at(-1)].map((at) => [at, target.accuracy]) : [],
    cover: [1],
    read: (value, at) => `${precise(value)} (${interval(estimates.get(at))})`,
    empty: "No automated decision has been checked yet",
  });
}

function actionRow([name, { decisions, automated, accuracy }]) {
  const checks = accuracy && element("small", {}, `${interval(accuracy)}, ${counted(accuracy.checks, "check")}`);
  return element(
    "tr",
    {},
    element("td", {}, element("a", { href: `history?${new URLSearchParams({ action: name })}` }, ...wrappable(name))),
    element("td", { class: "figure wide" }, whole(decisions)),
    element("td", { class: "figure" }, automated === null ? "–" : percent(automated)),
    element("td", { class: "figure" }, accuracy ? percent(accuracy.value) : "–", checks),
  );
}

export function drawAccuracy(stats) {
  const { automated, accuracy, target } = stats;
  const headline = (id, figure, words) => update($(id), element("strong", {}, figure), words);
  headline("automated", automated === null ? "–" : percent(automated), "of recent decisions needed no expert");
  if (accuracy) headline("accuracy", precise(accuracy.value), `${interval(accuracy)}, from ${counted(accuracy.checks, "check")}`);
  else headline("accuracy", "–", "not known yet");
  $("accuracy").classList.toggle("alarmed", accuracyAlerts(stats).some(Boolean));
  update($("target"), target && `target ${precise(target.accuracy)}, dotted`);
  update($("meaning"), meaning(stats));
  drawByDate(stats);

  // Candidates come and go, so a bandit that chooses among them has no figures by action.
  $("by-action").closest("section").hidden = !Object.keys(stats.by_action).length;
  const used = Object.entries(stats.by_action).filter(([, { decisions }]) => decisions);
  used.sort(([, a], [, b]) => b.decisions - a.decisions);
  const rows = used.slice(0, MOST_ACTIONS).map(actionRow);
  const more = used.length - rows.length;
  if (more) rows.push(element("tr", {}, element("td", { colspan: 4 }, `… and ${whole(more)} more`)));
  updateRows($("by-action"), rows, "No decision yet");
}
