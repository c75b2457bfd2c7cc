// An expert's recent answers, which they can change or take back.

import { answerInWords, changeAnswer, isAnswered, retractAnswer } from "./corrections.js";
import { decisionRow, openDecision } from "./decision.js";
import { button } from "./dialog.js";
import { $, dateAndTime } from "./dom.js";
import { PagedList } from "./paging.js";
import { report, session, signedIn } from "./session.js";

function answerRow(decision, choices) {
  const label = answerInWords(decision, choices);
  const takenBack = decision.retracted_at !== null && dateAndTime(decision.retracted_at);
  const open = () =>
    openDecision(decision, {
      facts: { "Your answer": label, Given: dateAndTime(decision.answered_at), "Taken back": takenBack },
      buttons: [
        isAnswered(decision) && button("Take back", () => retractAnswer(decision)),
        button("Change answer", () => changeAnswer(decision), { class: "primary" }),
      ],
    });
  return decisionRow(decision, { time: decision.answered_at, label, detail: takenBack && "taken back", open });
}

async function start() {
  const now = await session();
  const row = (decision) => answerRow(decision, now);
  const answers = new PagedList($("decisions"), "decisions", { row, empty: "You have no recent answers." });
  answers.load({ expert: now.name });
  addEventListener("changed", () => answers.load());
}
if (signedIn) start().catch(report);
