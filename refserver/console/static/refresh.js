// Keeps a page about work under way current. The server marks such a page with #live, until the work ends.

import { patch } from "./patch.js";

const intervalMS = 2_000;
const timeoutMS = 30_000;
// A tab that was left open should not ask for ever.
const idleMS = 30 * 60_000;

const bar = /** @type {HTMLElement} */ (document.getElementById("live"));
const status = /** @type {HTMLElement} */ (bar.querySelector("[role=status]"));
const button = /** @type {HTMLButtonElement} */ (bar.querySelector("button"));

const messages = {
  live: "This page updates itself.",
  kept: "This page has changed, and no longer offers the form that you were filling in.",
  lost: "The server does not answer, so this page may be out of date. Trying again…",
  paused: "Updates are paused.",
  signedOut: "Your sign-in has ended, so this page may be out of date.",
  refused: "This page can no longer be read, so it may be out of date.",
  ended: "This page is up to date.",
};
/** @typedef {keyof typeof messages} State */

/** @type {State} */
let state = "live";
let lastUsed = Date.now();
let timer = 0;
/** @type {XMLHttpRequest | undefined} */
let request;

function running() {
  return state === "live" || state === "lost" || (state === "kept" && !button.hidden);
}

/**
 * @param {State} next
 * @param {boolean} [ended] whether the work has ended
 */
function enter(next, ended = next === "ended") {
  state = next;
  bar.dataset.state = state;
  button.hidden = ended;
  // Writing the same text again would have a screen reader repeat it.
  if (status.textContent !== messages[state]) status.textContent = messages[state];
  const action = running() ? "Pause" : "Resume";
  if (button.textContent !== action) button.textContent = action;
  cancel();
  if (running()) timer = setTimeout(refresh, intervalMS);
}

function cancel() {
  clearTimeout(timer);
  request?.abort();
}

function refresh() {
  cancel();
  if (document.hidden) return;
  if (Date.now() - lastUsed > idleMS) return enter("paused");
  // Unlike fetch, this parses the page itself, so the content policy can forbid every way from a string to markup.
  const sent = new XMLHttpRequest();
  sent.open("GET", location.href);
  sent.responseType = "document";
  sent.timeout = timeoutMS;
  sent.onload = () => receive(sent.status, sent.responseXML);
  sent.onerror = sent.ontimeout = () => enter("lost");
  sent.send();
  request = sent;
}

/**
 * @param {number} code
 * @param {Document | null} page
 */
function receive(code, page) {
  const shown = document.querySelector("main");
  const fresh = page?.querySelector("main");
  if (!page || !shown || !fresh || code >= 500 || code === 429) return enter("lost");
  if (!page.querySelector(".account")) return enter("signedOut");
  if (code !== 200) return enter("refused");
  document.title = page.title;
  const ended = !page.getElementById("live");
  if (patch(shown, fresh)) enter("kept", ended);
  else enter(ended ? "ended" : "live");
}

for (const type of ["keydown", "pointerdown", "pointermove", "wheel", "visibilitychange"]) {
  document.addEventListener(type, () => (lastUsed = Date.now()), { passive: true });
}
document.addEventListener("visibilitychange", () => running() && refresh());
button.addEventListener("click", () => enter(running() ? "paused" : "live"));
enter("live");
