// What the experts have cost, and how much less that is than asking at every decision.

import { $, bar, element, percent, update, updateRows, whole } from "./dom.js";

/** Prices have no currency, and a call of a language model costs a small part of a cent. */
const money = (amount) =>
  amount.toLocaleString(undefined, amount && amount < 1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 });

const expertRow = ([name, { questions, cost, accuracy }]) =>
  element(
    "tr",
    {},
    element("td", {}, name),
    ...[whole(questions), accuracy === null ? "–" : percent(accuracy), money(cost)].map((figure) => element("td", { class: "figure" }, figure)),
  );

function saving({ total, always_asking: always }) {
  if (!always) return [element("strong", {}, "–"), "nothing to compare with yet"];
  return [element("strong", {}, percent(Math.abs(1 - total / always))), `${total > always ? "more" : "less"} than asking every time`];
}

export function drawSpending({ spending }) {
  for (const card of document.querySelectorAll(".priced")) card.hidden = !spending;
  if (!spending) return;
  const { total, left, always_asking: always, experts } = spending;
  update($("saving"), ...saving(spending));
  update($("left"), left !== null && `${money(left)} left to spend`);
  const row = (words, amount) =>
    element("div", {}, element("dt", {}, words), element("dd", {}, bar(amount / (Math.max(total, always) || 1)), money(amount)));
  update($("costs"), row("Spent", total), row("Asking the most used expert every time", always));
  updateRows($("prices"), Object.entries(experts).sort(([, a], [, b]) => b.cost - a.cost).map(expertRow), "No expert is listed");
}
