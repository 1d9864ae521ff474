// Reads the form, calls the server, and shows how that goes.
"use strict";

const SECONDS_UNTIL_SLOW = 10;
const MINUTES_TO_WAIT = 5; // a long passage can keep a large model busy for minutes
const byId = (id) => document.getElementById(id);
const form = document.querySelector("form");
const results = byId("results");
const view = VIEWS[form.dataset.contract] ?? AS_JSON;

// Half of a surrogate pair is no character. Its replacement counts as one too, so offsets hold.
function textOf(field) {
  return field?.value.trim() ? field.value.replace(/\p{Surrogate}/gu, "\ufffd") : undefined;
}

function inputsOf() {
  const blank = [...form.querySelectorAll("[required]")].find((field) => !textOf(field));
  if (blank) {
    blank.focus();
    throw new Failure(`Fill in “${blank.labels[0].firstChild.textContent}” first.`);
  }
  const named = [...form.querySelectorAll("[data-input]")];
  if (!named.length) {
    const texts = [textOf(byId("text")), textOf(byId("second"))];
    return texts[1] ? view.pair?.(...texts) ?? texts : texts[0];
  }
  const linesOf = (field) => textOf(field)?.split("\n").map((line) => line.trim()).filter(Boolean);
  const valueOf = (field) => ("list" in field.dataset ? linesOf(field) : textOf(field));
  return Object.fromEntries(named.map((field) => [field.dataset.input, valueOf(field)]));
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// Gives the reply's JSON and its warnings, or throws a Failure.
async function call(path, options) {
  const token = byId("token")?.value.trim();
  checkToken(token ?? "");
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const orFail = (message) => () => {
    throw options.signal?.aborted ? options.signal.reason : new Failure(message);
  };
  // If a redirect to a sign-in page were followed, it would look like a server that is down.
  const response = await fetch(path, { ...options, headers, redirect: "manual" }).catch(orFail(UNREACHABLE));
  if (response.type === "opaqueredirect") throw new Failure(`The request was sent elsewhere. ${SIGN_IN}`);
  const reply = parsed(await response.text().catch(orFail(CUT_OFF)));
  if (!response.ok) throw plainRefusal(response.status, reply?.error, token);
  if (reply === undefined) throw new Failure(NOT_AN_ANSWER);
  return [reply, parsed(response.headers.get("X-Warnings")) ?? []];
}

async function ask(signal) {
  const text = textOf(byId("text")); // as it is now: it may be edited while the server works
  const body = JSON.stringify({ inputs: inputsOf(), parameters: view.parameters });
  const [reply, warnings] = await call("predict", { method: "POST", body, signal });
  return [...warnings.map((warning) => noticeOf(plainWarning(warning))), ...view.cards(reply, text)];
}

let pending = null; // the AbortController of the question that awaits its answer

// Unlike `disabled`, aria-disabled leaves the keyboard's focus on the button.
function setPending(controller) {
  pending = controller;
  results.ariaBusy = byId("ask").ariaDisabled = String(Boolean(pending));
  if (document.activeElement === byId("cancel")) byId("ask").focus();
  byId("cancel").hidden = !pending;
  byId("progress").textContent = pending ? "Working…" : "";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (pending) return;
  setPending(new AbortController());
  const timers = [
    setTimeout(() => {
      byId("progress").textContent = "Still waiting for the server. A long text can take minutes.";
    }, SECONDS_UNTIL_SLOW * 1000),
    setTimeout(() => {
      const advice = "Check that it is running, or ask again with a shorter text.";
      pending.abort(new Failure(`The server has not answered in ${MINUTES_TO_WAIT} minutes. ${advice}`));
    }, MINUTES_TO_WAIT * 60_000),
  ];
  try {
    results.replaceChildren(...(await ask(pending.signal)));
    showAbout(); // the server may have been started again since, with other documents
  } catch (error) {
    if (!(error instanceof Failure)) console.error(error); // JSON of another shape could not be drawn
    results.replaceChildren(noticeOf(error instanceof Failure ? error : new Failure(NOT_AN_ANSWER), "failure"));
  }
  timers.forEach(clearTimeout);
  setPending(null);
  results.scrollIntoView({ block: "nearest" }); // on a phone it is below the form
});
byId("cancel").addEventListener("click", () => pending?.abort(new Failure("Cancelled. You can ask again.")));

// Files' names are not in the page, which anyone may fetch: they come with the token.
let aboutShown;
async function showAbout() {
  if (!byId("skipped") || byId("token")?.value === "") return;
  try {
    const [about] = await call("about", {});
    if (JSON.stringify(about) === aboutShown) return; // a list that was opened stays open
    byId("caution").replaceChildren(about.can_abstain === false ? noticeOf({ message: CANNOT_ABSTAIN }) : "");
    byId("skipped").replaceChildren(...skippedCards(about.skipped));
    aboutShown = JSON.stringify(about);
  } catch {
    // Asking a question meets the same failure, and explains it.
  }
}

// The link that the server prints ends in #token=..., which then leaves the address bar.
// The tab's own state keeps the token through a reload.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? history.state?.token;
  if (token && byId("token")) {
    byId("token").value = token;
    history.replaceState({ token }, "", location.pathname + location.search);
  }
  showAbout();
}
takeToken();
addEventListener("hashchange", takeToken); // a new link, opened in the same tab, loads no page
byId("token")?.addEventListener("change", () => {
  history.replaceState(null, ""); // or a reload would bring back the link's token
  showAbout();
});
