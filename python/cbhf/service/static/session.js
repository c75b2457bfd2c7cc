// The token, the requests that carry it, and the header that says whose it is.

import { $, element } from "./dom.js";

const page = location.pathname.split("/").at(-1);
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

function header({ name, role, store }) {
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
    element("strong", {}, store),
    element("nav", { "aria-label": "Pages" }, ...links),
    element("span", { id: "waiting", class: "pill" }),
    element("span", { class: "who" }, name),
    leave,
  );
}

/** Fetches the session, and shows the page. `settled` questions are not counted as waiting. */
export async function session(settled = 0) {
  const now = await request("session");
  if (!$("waiting")) header(now);
  $("waiting").textContent = `${Math.max(0, now.waiting - settled).toLocaleString()} waiting`;
  $("main").hidden = !signedIn;
  return now;
}
