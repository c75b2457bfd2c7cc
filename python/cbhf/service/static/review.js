// One question at a time. An answer is kept here for a few seconds, in which it can be undone.

import { pastCases, readable } from "./context.js";
import { $, duration, wrappable } from "./dom.js";
import { Picker } from "./picker.js";
import { Refusal, pageBandits, pathTo, report, request, session, signedIn } from "./session.js";

const UNDO_MS = 4000;
const POLL_MS = 1500;
const AWAY_MS = 10 * 60_000;
const MOST_UNSENT = 10;

const seat = (sessionStorage.seat ??= crypto.getRandomValues(new Uint32Array(2)).join(""));
const picker = new Picker((advice, words) => settle(`Answered ${words}`, advice));
/** Answers and skips that the server has not taken yet, oldest first. */
let unsent = [];
let current = null;
let latestBandit = null;
let lastTouched = Date.now();
let renewAt = 0;
let troubledUntil = 0;

// Requests go one after another, so that a list of questions is never older than an answer.
let turn = Promise.resolve();
const inTurn = (job) => (turn = turn.then(() => signedIn && job()).catch(report));

const say = (words) => ($("spoken").textContent = words);

function show(question) {
  current = question;
  $("work").hidden = !question;
  $("work").inert = false;
  $("idle").hidden = Boolean(question);
  document.title = `${question ? "● " : ""}Review · cbhf`;
  if (!question) return $("idle").focus();
  const { choices, candidates } = question;
  latestBandit = question.bandit;
  $("id").textContent = question.id;
  $("topic").textContent = question.isOneOfSeveral ? question.bandit : "";
  $("answer-title").textContent = candidates ? "Mark the good ones" : "Which one is right?";
  $("digits").textContent = candidates ? "mark" : "answer";
  $("age").textContent = question.age < 5 ? "just now" : `${duration(question.age)} ago`;
  $("context").replaceChildren(readable(question.context));
  $("aside").hidden = question.display === null;
  $("display").replaceChildren(readable(question.display));
  $("similar").replaceChildren(...pastCases(question.similar));
  $("precedents").hidden = !$("similar").hasChildNodes();
  // The list has today's beliefs, and the model may have learned or explored since it decided.
  const isLikeliest = question.likeliest[0]?.action === question.action;
  $("verdict-title").textContent = question.audit ? "Spot check" : isLikeliest ? "Suggested" : "Chosen when it arrived";
  $("own").replaceChildren(...(question.audit ? ["This one has no hints"] : wrappable(question.action)));
  picker.show(question, choices);
  for (const button of [$("approve"), $("reject")]) {
    button.hidden = question.audit;
    button.disabled = !picker.all.includes(question.action);
  }
  $("question").scrollTop = 0;
  scrollTo(0, 0);
  $("question").focus({ preventScroll: true });
}

/** Keeps hold of a bandit's unsent questions and of one more, and gives those that are not settled. */
async function hold(bandit) {
  const settled = () => unsent.filter(({ question }) => question.bandit === bandit).map(({ question }) => question.id);
  const held = await request(pathTo(bandit, `questions?seat=${seat}&limit=${settled().length + 1}`));
  return held.filter(({ id }) => !settled().includes(id)).map((question) => ({ ...question, bandit }));
}

/** The questions of the first bandit that has any. They take turns, so that none is left waiting. */
async function nextQuestions(bandits) {
  const start = bandits.findIndex(({ name }) => name === latestBandit) + (current ? 0 : 1);
  let trouble = null;
  for (const { name, waiting } of [...bandits.slice(start), ...bandits.slice(0, start)]) {
    // A bandit that is out of order must not keep the others' questions from being answered.
    const free = waiting ? await hold(name).catch((error) => ((trouble = error), [])) : [];
    if (free.length || (trouble && name === current?.bandit)) return { free, trouble };
  }
  return { free: [], trouble };
}

async function refresh() {
  const bandits = await pageBandits();
  const { free, trouble } = await nextQuestions(bandits);
  if (trouble && !free.length) throw trouble;
  const waiting = bandits.reduce((sum, one) => sum + one.waiting, 0) - unsent.filter(({ advice }) => advice).length;
  const { actions, fallback, lease } = await session(free[0]?.bandit ?? bandits[0].name, waiting);
  renewAt = Date.now() + Math.min(20_000, lease * 250);
  if (Date.now() > troubledUntil) report();
  // The expert may have settled or taken back a question while these requests were under way.
  const isSame = (a, b) => a.id === b?.id && a.bandit === b.bandit;
  const open = free.filter((one) => !unsent.some(({ question }) => isSame(one, question)));
  const kept = open.find((one) => isSame(one, current));
  if (current && !kept) say("That question is no longer yours.");
  const next = kept ?? open[0];
  const choices = { actions, fallback };
  if (kept ? JSON.stringify(choices) !== JSON.stringify(current.choices) : next || $("idle").hidden) {
    show(next ? { ...next, choices, isOneOfSeveral: bandits.length > 1 } : null);
  }
}

function settle(words, advice) {
  if (!current) return;
  const entry = { question: current, words, advice, due: Date.now() + UNDO_MS };
  entry.timer = setTimeout(() => release(entry), UNDO_MS);
  unsent.push(entry);
  if (unsent.length > MOST_UNSENT) release(unsent[0]);
  current = null;
  $("work").inert = true;
  say(`${words}. Left arrow undoes it.`);
  drawToast();
  inTurn(refresh);
}

function post({ question, advice }) {
  const id = encodeURIComponent(question.id);
  if (!advice) return request(pathTo(question.bandit, `questions/${id}/skip?seat=${seat}`), {});
  return request(pathTo(question.bandit, `decisions/${id}/advice`), { ...advice, act: false });
}

/** Ends the time for undoing, and sends until the server has taken or refused the entry. */
function release(entry) {
  clearTimeout(entry.timer);
  entry.released = true;
  drawToast();
  inTurn(async () => {
    try {
      await post(entry);
    } catch (error) {
      if (!(error instanceof Refusal) || error.status >= 500) {
        entry.timer = setTimeout(() => release(entry), POLL_MS);
      } else {
        unsent = unsent.filter((other) => other !== entry);
        const why = error.status === 422 ? error.message : "the question was no longer yours";
        error.message = `${entry.words}, but that was not used: ${why}.`;
      }
      troubledUntil = Date.now() + UNDO_MS;
      renewAt = troubledUntil;
      throw error;
    }
    unsent = unsent.filter((other) => other !== entry);
  });
}

const undoable = () => unsent.findLast((entry) => !entry.released);

function drawToast() {
  const entry = undoable();
  $("toast").hidden = !entry;
  if (!entry) return;
  $("said").textContent = entry.words;
  const left = Math.max(0, entry.due - Date.now());
  $("fuse").animate({ transform: [`scaleX(${left / UNDO_MS})`, "scaleX(0)"] }, { duration: left, fill: "forwards" });
}

function undo() {
  const entry = undoable();
  if (!entry) return;
  clearTimeout(entry.timer);
  unsent = unsent.filter((other) => other !== entry);
  say("Undone.");
  drawToast();
  show(entry.question);
  inTurn(refresh);
}

const once = (act) => (event) => event.detail < 2 && act();
$("approve").onclick = once(() => settle(`Approved ${current.action}`, { actions: [current.action] }));
$("reject").onclick = once(() => settle(`Rejected ${current.action}`, { rejected: [current.action] }));
$("skip").onclick = once(() => settle("Skipped", null));
$("undo").onclick = undo;

/** What a key does, if it is ours. No letter is a command, so typing a name can never answer. */
function command({ key, code, shiftKey, ctrlKey, metaKey, altKey, target }) {
  const inSearch = target === $("search");
  const typing = inSearch && target.value !== "";
  if (ctrlKey || metaKey || altKey) return key === "z" && !altKey && !typing && undo;
  if (key === "ArrowLeft" && !typing) return undo;
  if (!current || target.matches("select")) return null;
  const row = picker.shown[typing ? 0 : picker.place];
  const onControl = picker.place < 0 && target.matches("button, a");
  if (key === "ArrowDown") return () => picker.move(1);
  if (key === "ArrowUp") return () => picker.move(-1);
  if (key === "Escape") return () => show(current);
  if (key === "Enter" && shiftKey) return () => markAndGoOn(row);
  if (key === "Enter" && !onControl) return () => picker.send(typing || !picker.marked.size ? row : undefined);
  if (key === " " && picker.place >= 0) return () => picker.mark(row);
  if (inSearch && (typing || key.length === 1)) return null;
  const button = { 0: "none", "+": "approve", "=": "approve", "-": "reject", ArrowRight: "skip" }[key];
  if (button) return () => $(button).click();
  if (/^[1-9]$/.test(key)) return () => $("actions").querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
  if (shiftKey && /^Digit[1-9]$/.test(code)) return () => picker.mark(picker.shown[code.at(-1) - 1]);
  if (key === "/") return () => $("search").focus();
  if (key.length === 1 && key !== " ") $("search").focus();
  return null;
}

function markAndGoOn(action) {
  picker.mark(action);
  if (document.activeElement !== $("search")) return;
  $("search").value = "";
  picker.draw();
}

addEventListener("keydown", (event) => {
  const act = signedIn && !event.isComposing && command(event);
  if (!act) return;
  event.preventDefault();
  if (!event.repeat || event.key === "ArrowDown" || event.key === "ArrowUp") act();
});
for (const kind of ["keydown", "pointerdown", "pointermove", "focus"]) {
  addEventListener(kind, () => (lastTouched = Date.now()));
}

// A phone may stop a hidden page for good, so whatever is unsent goes at once.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return void (lastTouched = Date.now());
  for (const entry of unsent) {
    post(entry).catch(() => {});
    release(entry);
  }
});

// Someone who has gone away stops renewing, and their question returns to the others.
async function poll() {
  const present = !document.hidden && Date.now() - lastTouched < AWAY_MS;
  if (present && (!current || Date.now() >= renewAt)) await inTurn(refresh);
  setTimeout(poll, POLL_MS);
}
await inTurn(refresh);
setTimeout(poll, POLL_MS);
