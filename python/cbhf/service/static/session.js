// The token, the requests that carry it, and the header that says whose it is.

import { $, element } from "./dom.js";

// Each page keeps its own token, so an owner who tries the experts' link keeps the dashboard.
const page = location.pathname.endsWith("/dashboard") ? "dashboard" : "review";
const keys = [...new Set([page, "dashboard"])].map((name) => `cbhf-token-${name}`);

function adoptToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return false;
  localStorage.setItem(keys[0], given);
  history.replaceState(null, "", location.pathname);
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

/** GETs, or POSTs a body. A POST goes through even if the page closes. */
export async function request(path, body) {
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    signal: AbortSignal.timeout(15_000),
    cache: "no-store",
    ...(body && { method: "POST", body: JSON.stringify(body), keepalive: true }),
  });
  const reply = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.detail);
  return reply;
}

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
  const words = !error ? "" : error instanceof Refusal ? error.message : "The server cannot be reached. Trying again…";
  if ($("trouble").textContent !== words) $("trouble").textContent = words;
  $("trouble").hidden = !error;
}

function header({ name, role, store }) {
  const link = (href, words) =>
    element("a", { href, "aria-current": words.toLowerCase() === page && "page", class: words === "API" && "wide" }, words);
  const links = role === "owner" ? [link("./", "Review"), link("dashboard", "Dashboard"), link("docs", "API")] : [];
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
