// The owner's view of /stats.

import { accuracyAlerts, drawAccuracy } from "./accuracy.js";
import { chart } from "./chart.js";
import { $, bar, duration, element, percent, update, updateRows, whole } from "./dom.js";
import { report, request, session, signedIn } from "./session.js";
import { drawSpending } from "./spending.js";
import { refreshUnfamiliar } from "./unfamiliar.js";

const POLL_MS = 3000;
const figure = (value) => value.toLocaleString(undefined, { maximumSignificantDigits: 3 });
const orDash = (value, spell) => (value == null ? "–" : spell(value));

/** Each span's mean, pooled with earlier spans until it rests on a 25th of all, or `least`. */
function runningMean(timeline, mean, count, least) {
  const spans = timeline.filter((span) => span[count]);
  const enough = Math.max(least, spans.reduce((sum, span) => sum + span[count], 0) / 25);
  return spans.map(({ decisions }, place) => {
    let sum = 0;
    let weight = 0;
    for (let back = place; back >= 0 && weight < enough; back--) {
      sum += spans[back][mean] * spans[back][count];
      weight += spans[back][count];
    }
    return [decisions, sum / weight];
  });
}

const tile = (name, value, detail) =>
  element("div", { class: "card" }, element("dt", { class: "caption" }, name), element("dd", {}, element("strong", {}, value), detail));

function expertRow([name, { trust, checked, answers, wait, followed }]) {
  const reliability = checked ? element("div", { class: "meter" }, bar(trust), percent(trust)) : "Not yet checked";
  return element(
    "tr",
    { class: !followed && "doubted" },
    element("td", {}, name, !followed && element("small", {}, "no longer followed")),
    element("td", {}, reliability),
    element("td", { class: "figure" }, whole(answers)),
    element("td", { class: "figure wide" }, whole(checked)),
    element("td", { class: "figure" }, duration(wait)),
  );
}

/** What the owner should know before anything else, as sentences. */
function alerts(stats) {
  const listed = (counts) => Object.entries(counts).map(([name, times]) => `${name} (${whole(times)})`).join(", ");
  const [missing, unknown] = [stats.missing_columns, stats.unknown_columns].map(listed);
  return [
    ...accuracyAlerts(stats),
    stats.change_suspected && "A change of the world is suspected. A model of the latest answers is on trial, and takes over if it predicts better.",
    !stats.learning && "Learning is switched off. Answers and rewards are recorded, but the model stays as it is.",
    missing && `Contexts lacked columns that the model was trained on: ${missing}`,
    unknown && `Contexts had columns that the model does not know, and ignores: ${unknown}`,
  ].filter(Boolean);
}

function drawChanges({ change_suspected: suspected, changes, false_alarms: falseAlarms }) {
  const counts = { "Suspected now": suspected ? "Yes" : "No", Confirmed: whole(changes), "False alarms": whole(falseAlarms) };
  const entry = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  update($("changes"), ...Object.entries(counts).map(entry));
}

function draw(stats) {
  update($("alerts"), ...alerts(stats).map((words) => element("li", {}, words)));
  drawAccuracy(stats);
  drawSpending(stats);
  drawChanges(stats);

  const { timeline, budget, waiting_time: waits } = stats;
  const withdrawn = stats.expired_questions + stats.dropped_questions;
  const credit = budget?.credit == null ? `${whole(withdrawn)} withdrawn` : `${whole(budget.credit)} left in the budget`;
  update(
    $("tiles"),
    tile("Recent reward", orDash(stats.recent_reward, figure), `${orDash(stats.mean_reward, figure)} since the start`),
    tile("Decisions", whole(stats.decisions), `${whole(stats.rewards)} rewarded`),
    tile("Questions", whole(stats.questions), `${whole(stats.answers)} answered, ${credit}`),
    tile("Median wait", orDash(waits.median, duration), `nine in ten within ${orDash(waits.p90, duration)}`),
  );

  chart($("reward"), { points: runningMean(timeline, "reward", "rewards", 30), read: figure, empty: "No reward yet" });
  const limit = timeline.filter((span) => span.allowance != null).map((span) => [span.decisions, span.allowance]);
  const allowed = new Map(limit);
  $("gate").textContent = limit.length ? `${stats.gate}, dotted` : stats.gate;
  chart($("budget"), {
    points: timeline.map((span) => [span.decisions, span.spent]),
    limit,
    least: 1,
    read: (spent, at) => (allowed.has(at) ? `${whole(spent)} of ${whole(allowed.get(at))}` : whole(spent)),
    empty: "No decision yet",
  });
  const points = runningMean(timeline, "wait", "answers", 5);
  const longest = Math.max(...points.map(([, seconds]) => seconds));
  const [size, unit] = [[3600, "h"], [60, "min"]].find(([size]) => longest > 2 * size) ?? [1, "s"];
  chart($("wait"), {
    points: points.map(([at, seconds]) => [at, seconds / size]),
    read: (value) => duration(value * size),
    tick: (value) => `${figure(value)} ${unit}`,
    empty: "No answer yet",
  });

  const rows = Object.entries(stats.experts).sort(([, a], [, b]) => b.answers - a.answers).map(expertRow);
  updateRows($("experts"), rows, "Nobody has answered yet");
}

let stats = null;
async function poll() {
  try {
    if (!document.hidden || !stats) {
      stats = await request("stats");
      await session();
      draw(stats);
      await refreshUnfamiliar();
      report();
    }
  } catch (error) {
    report(error);
  }
  if (signedIn) setTimeout(poll, POLL_MS);
}
if (signedIn) poll();
addEventListener("resize", () => stats && draw(stats));
