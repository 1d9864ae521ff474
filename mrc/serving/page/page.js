// Whatever comes from the user or the server enters the page as a text node, never as markup.
"use strict";

const LISTED = 3;
const AROUND = 160; // characters shown on each side of an answer
const form = document.querySelector("form");
const results = document.getElementById("results");
const valueOf = (id) => document.getElementById(id)?.value;
const percent = (score) => `${(100 * score).toFixed(1)}%`;

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className, dir: "auto" });
  made.append(...children);
  return made;
}

function card(title, score, ...more) {
  const share = element("i", "");
  share.style.width = percent(score);
  const bar = element("span", "bar", element("span", "", share), element("output", "", percent(score)));
  const heading = element("div", "finding", element("b", "", title), bar);
  heading.dir = "ltr";
  return element("div", "card", heading, ...more);
}

// The server counts code points, where a string's own indices count UTF-16 units.
function marked(text, spans, around = Infinity) {
  const characters = Array.from(text);
  const slice = (start, end) => characters.slice(start, end).join("");
  let at = spans.length ? Math.max(0, spans[0].start - around) : 0;
  const parts = [at > 0 ? "…" : ""];
  for (const { start, end, note } of spans) {
    const mark = element("mark", "", slice(start, end));
    mark.removeAttribute("dir");
    if (note) mark.dataset.note = note;
    parts.push(slice(at, start), mark);
    at = end;
  }
  parts.push(slice(at, at + around), at + around < characters.length ? "…" : "");
  return element("p", "text", ...parts);
}

function answerCard({ answer, score, start, end, file, record, context, context_start }, passage) {
  if (start === end) return card(answer || "No answer", score);
  const shift = context_start ?? 0;
  const text = marked(context ?? passage, [{ start: start - shift, end: end - shift }], AROUND);
  const place = `${[file, record].filter(Boolean).join(", ")}, characters ${start} to ${end}`;
  return card(answer, score, text, file ? element("p", "remark", place) : "");
}

function entityCard(entities, text) {
  const spans = entities.map((each) => ({ ...each, note: `${each.entity_group} ${percent(each.score)}` }));
  const count = element("p", "remark", `Entities found: ${entities.length}`);
  return element("div", "card", marked(text, spans), count);
}

// For each contract: the request for a text, and the cards for its reply.
const [requestFor, cardsFor] = {
  "question-answering": [
    (text) => ({
      inputs: { question: valueOf("question"), context: text.trim() ? text : null },
      parameters: { top_k: LISTED },
    }),
    (answers, text) => answers.map((answer) => answerCard(answer, text)),
  ],
  "text-classification": [
    (text) => ({ inputs: text, parameters: { top_k: LISTED } }),
    ([labels]) => labels.map(({ label, score }) => card(label, score)),
  ],
  "token-classification": [(text) => ({ inputs: text }), (entities, text) => [entityCard(entities, text)]],
  "fill-mask": [
    (text) => ({ inputs: text, parameters: { top_k: LISTED } }),
    (guesses) => guesses.flat().map((each) => card(each.token_str, each.score, marked(each.sequence, []))),
  ],
  prediction: [
    (text) => ({ inputs: valueOf("second") ? [text, valueOf("second")] : text }),
    (reply) => [element("div", "card", element("p", "text", JSON.stringify(reply, null, 2)))],
  ],
}[form.dataset.contract];

// The link that the server prints ends in #token=..., which then leaves the address bar.
// The tab's own state keeps the token through a reload.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? history.state?.token;
  const field = document.getElementById("token");
  if (!token || !field) return;
  field.value = token;
  history.replaceState({ token }, "", location.pathname + location.search);
}
takeToken();
addEventListener("hashchange", takeToken); // a new link, opened in the same tab, loads no page

async function ask(text) {
  const headers = { "Content-Type": "application/json" };
  if (valueOf("token")) headers.Authorization = `Bearer ${valueOf("token")}`;
  const response = await fetch("predict", { method: "POST", headers, body: JSON.stringify(requestFor(text)) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  const warnings = JSON.parse(response.headers.get("X-Warnings") ?? "[]");
  return [...warnings.map((warning) => element("p", "notice", warning)), ...cardsFor(reply, text)];
}

let latest = 0;
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const turn = ++latest;
  results.ariaBusy = "true";
  const shown = await ask(valueOf("text")).catch((error) => [element("p", "notice", error.message)]);
  if (turn !== latest) return; // a later question has overtaken this one
  results.replaceChildren(...shown);
  results.ariaBusy = "false";
});
