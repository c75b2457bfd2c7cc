// The token, the requests that carry it, and the header that says whose it is and which bandit is shown.

import { $, element, whole } from "./dom.js";

const page = location.pathname.split("/").at(-1);
/** The bandit in the page's address, if there is one. */
const named = location.pathname.match(/\/bandits\/([^/]+)\/[^/]*$/)?.[1];
const root = named ? "../../" : "./";
/** The address of a route or a page of some bandit. */
export const pathTo = (bandit, path) => `${root}bandits/${bandit}/${path}`;

// The owner's pages and the experts' keep a token each, so an owner can try the experts' link.
const keys = ["cbhf-token-review", "cbhf-token-dashboard"];
if (["dashboard", "history"].includes(page)) keys.reverse();

const TIMEOUT_MS = 15_000;
// A browser refuses more than 64 KiB of requests that outlive their page, and 10 answers may wait.
const MOST_KEEPALIVE_BYTES = 6000;

function adoptToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return false;
  localStorage.setItem(keys[0], given);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}
adoptToken();
addEventListener("hashchange", () => adoptToken() && location.reload());
const token = keys.map((key) => localStorage.getItem(key)).find(Boolean);

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function send(method, path, body, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body, cache: "no-store", ...options });
  const reply = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.detail);
  return reply;
}

/** GETs, or POSTs a body. A small POST goes through even if the page closes. */
export function request(path, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  if (!body) return send("GET", path, null, { signal });
  const bytes = new TextEncoder().encode(JSON.stringify(body));
  return send("POST", path, bytes, { signal, keepalive: bytes.length <= MOST_KEEPALIVE_BYTES });
}

/** Sends a request that may rebuild the model, and so has no time limit. */
export const slowRequest = (method, path, body) => send(method, path, JSON.stringify(body));

export let signedIn = Boolean(token);

function askForToken(why) {
  signedIn = false;
  const field = element("input", { type: "password", "aria-label": "Token", placeholder: "Token", required: "", pattern: "[ -~]+" });
  const form = element(
    "form",
    { class: "card sign-in" },
    element("img", { src: "static/icon.svg", alt: "" }),
    element("h1", {}, "Sign in"),
    element("p", { role: "alert" }, why),
    field,
    element("button", { class: "primary" }, "Continue"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem(keys[0], field.value.trim().split("#token=").at(-1));
    location.reload();
  };
  for (const part of document.body.children) part.hidden = true;
  document.body.append(element("main", {}, form));
  field.focus();
}
if (!token) askForToken("Open the link that you were given, or paste your token here.");

/** Says what went wrong, or with no argument that all is well again. */
export function report(error) {
  if (!signedIn) return;
  if (error?.status === 401) return askForToken("This token is not in force. Ask the owner for a new link.");
  if (error?.status === 403) return askForToken("This token is not for this page.");
  const words = !error ? "" : error instanceof Refusal ? error.message : "The server cannot be reached.";
  if ($("trouble").textContent !== words) $("trouble").textContent = words;
  $("trouble").hidden = !error;
}

/** Every bandit that the token may see, as of the last `pageBandits`. */
let visible = [];

/** Fetches the bandits that this page is about. Only the review page at the root has several. */
export async function pageBandits() {
  ({ bandits: visible } = await request(`${root}bandits`));
  if (!visible.length) throw new Refusal(404, "There is nothing yet that this token may see.");
  return !named && !page ? visible : [visible.find(({ name }) => name === (named ?? "default")) ?? { name: named, waiting: 0 }];
}

function switcher(bandit) {
  const option = (path, words, isShown) => element("option", { value: path, selected: isShown && "" }, words);
  const showsAll = !named && !page;
  const options = visible.map(({ name }) => option(pathTo(name, page), name, !showsAll && name === bandit));
  const select = element("select", { "aria-label": "Show" }, !page && option(root, "All", showsAll), ...options);
  select.onchange = () => location.assign(select.value);
  return select;
}

function header({ name, role, store, bandit }) {
  const link = (path, words, wideOnly = false) =>
    element("a", { href: `./${path}`, "aria-current": path === page && "page", class: wideOnly && "wide" }, words);
  const links = [link("", "Review"), link("answers", "Your answers", role === "owner")];
  if (role === "owner") links.push(link("dashboard", "Dashboard"), link("history", "History"), link("docs", "API", true));
  const leave = element("button", {}, "Sign out");
  leave.onclick = () => {
    keys.forEach((key) => localStorage.removeItem(key));
    location.reload();
  };
  $("top").append(
    element("img", { src: "static/icon.svg", alt: "" }),
    visible.length > 1 ? switcher(bandit) : element("strong", {}, bandit === "default" ? store : bandit),
    element("nav", { "aria-label": "Pages" }, ...links),
    element("span", { id: "waiting", class: "pill" }),
    element("span", { class: "who" }, name),
    leave,
  );
}

/** Fetches a bandit's session, and shows the page. By default these are the page's own bandit and its count. */
export async function session(bandit = named ?? "default", waiting = null) {
  const now = await request(pathTo(bandit, "session"));
  if (!$("waiting")) header(now);
  $("waiting").textContent = `${whole(Math.max(0, waiting ?? now.waiting))} waiting`;
  $("main").hidden = !signedIn;
  return now;
}

// A token that may not see the default bandit is taken to the same page of one that it may see.
if (signedIn && page) await pageBandits().catch(report);
if (page && !named && visible.length && !visible.some(({ name }) => name === "default")) {
  location.replace(pathTo(visible[0].name, page) + location.search);
  await new Promise(() => {});
}
