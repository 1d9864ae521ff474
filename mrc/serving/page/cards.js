// Draws replies. Whatever comes from the user or the server enters the page as a text node.
"use strict";

const LISTED = 3;
const RIVAL_SHARE = 0.1; // of the best answer's score
const AROUND = 160; // characters shown on each side of an answer
const LONGEST_WORD = 30;
const MOST_FILES = 200; // listed for each cause
const FEW_FILES = 10; // with more, the lists begin folded
const capitalised = (words) => words.replace(/^./, (first) => first.toUpperCase());
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function percent(score) {
  if (!Number.isFinite(score)) throw new TypeError(`${score} is not a score`);
  return `${(100 * score).toFixed(1)}%`;
}

function element(name, className, ...children) {
  const made = Object.assign(document.createElement(name), { className, dir: "auto" });
  made.append(...children);
  return made;
}

const collapsible = (summary, ...content) => element("details", "", element("summary", "", summary), ...content);

function finding(title, score) {
  const share = element("i", "");
  share.style.width = percent(score);
  const bar = element("span", "bar", element("span", "", share), element("output", "", percent(score)));
  return Object.assign(element("div", "finding", element("b", "", title), bar), { dir: "ltr" });
}

const card = (title, score, ...more) => element("div", "card", finding(title, score), ...more);

// Moves a cut outwards to a space, as "never" must not become "ever". Chinese has none, and is cut anywhere.
function betweenWords(characters, cut, step) {
  for (let at = cut; Math.abs(at - cut) < LONGEST_WORD; at += step) {
    if (at <= 0 || at >= characters.length || /\s/.test(characters[step < 0 ? at - 1 : at])) return at;
  }
  return cut;
}

// The server counts code points, where a string's own indices count UTF-16 units.
function marked(text, spans, around = Infinity) {
  const characters = Array.from(text);
  const slice = (start, end) => characters.slice(start, end).join("");
  const inOrder = [...spans].sort((a, b) => a.start - b.start);
  let at = spans.length ? betweenWords(characters, Math.max(0, inOrder[0].start - around), -1) : 0;
  const parts = [at > 0 ? "…" : ""];
  for (const { start, end, note } of inOrder) {
    if (end <= at) continue; // it lies inside the mark before it
    const mark = element("mark", "", slice(Math.max(start, at), end));
    mark.removeAttribute("dir");
    if (note) mark.dataset.note = note;
    parts.push(slice(at, start), mark);
    at = end;
  }
  const last = betweenWords(characters, Math.min(at + around, characters.length), 1);
  parts.push(slice(at, last), last < characters.length ? "…" : "");
  return element("p", "text", ...parts);
}

function placeOf({ file, record, page, heading, start, end }) {
  const within = [page && `page ${page}`, heading && `under “${heading}”`].filter(Boolean);
  const parts = [file, record, ...(within.length ? within : [`characters ${start} to ${end}`])].filter(Boolean);
  const isolated = parts.flatMap((part) => [", ", element("bdi", "", part)]).slice(1);
  return element("p", "remark place", ...isolated);
}

function answerCard(found, passage) {
  const { answer, score, start, end, file, context, context_start } = found;
  if (start === end) return card(answer || "No answer", score);
  // In a file, `end` may also count markup or a hyphen that the context lacks.
  const from = start - (context_start ?? 0);
  const text = marked(context ?? passage, [{ start: from, end: from + Array.from(answer).length }], AROUND);
  return card(answer, score, text, file ? placeOf(found) : "");
}

// Guesses that are far behind, or that lost to "no answer", are folded away, so that none is taken
// for the answer.
function answerCards(answers, passage) {
  const [best, ...others] = answers;
  const cards = (some) => some.map((each) => answerCard(each, passage));
  const folded = (summary, some) => (some.length ? [collapsible(summary, ...cards(some))] : []);
  if (best && best.answer !== "") {
    const rivals = others.filter(({ score }) => score >= RIVAL_SHARE * best.score);
    const rest = others.filter((each) => !rivals.includes(each));
    return [...cards([best, ...rivals]), ...folded("Less likely answers", rest)];
  }
  // With no guess to weigh it against, the score of "no answer" is always 100%, and says nothing.
  const title = others.length ? finding("No answer", best.score) : element("b", "", "No answer");
  const verdict = element("p", "verdict", `The model found no answer in the ${passage ? "passage" : "documents"}.`);
  return [element("div", "card", title, verdict), ...folded("Guesses that the model rejected", others)];
}

function spanCards(spans, passage) {
  if (spans.length === 0) return answerCards([], passage);
  const findings = spans.map(({ answer, score }) => finding(answer, score));
  return [element("div", "card", ...findings, marked(passage, spans))];
}

function entityCards(entities, text) {
  const spans = entities.map((each) => ({ ...each, note: `${each.entity_group} ${percent(each.score)}` }));
  const count = element("p", "remark", `Entities found: ${entities.length}`);
  return [element("div", "card", marked(text, spans), count)];
}

// For each contract's name: the parameters to send, the cards for a reply and the text that it is
// about, and how to send two texts if not as a list. Any other contract's reply is shown as JSON.
const VIEWS = {
  "question-answering": { parameters: { top_k: LISTED, overlap: false }, cards: answerCards },
  "multi-span-question-answering": { cards: spanCards },
  "multiple-choice": { cards: (options) => options.map(({ option, score }) => card(option, score)) },
  "text-classification": {
    parameters: { top_k: LISTED },
    cards: ([labels]) => labels.map(({ label, score }) => card(label, score)),
    pair: (text, text_pair) => ({ text, text_pair }),
  },
  "token-classification": { cards: entityCards },
  "fill-mask": {
    parameters: { top_k: LISTED },
    cards: (guesses) => guesses.flat().map((each) => card(each.token_str, each.score, marked(each.sequence, []))),
  },
};
const AS_JSON = { cards: (reply) => [element("div", "card", element("p", "text", JSON.stringify(reply, null, 2)))] };

function skippedCards(skipped) {
  const byCause = new Map();
  for (const { file, cause } of skipped) {
    if (!byCause.has(cause)) byCause.set(cause, []);
    byCause.get(cause).push(file);
  }
  const lists = [...byCause].map(([cause, files]) => {
    const rest = files.length > MOST_FILES ? [`and ${counted(files.length - MOST_FILES, "other file")}`] : [];
    const items = [...files.slice(0, MOST_FILES), ...rest].map((file) => element("li", "", file));
    const list = collapsible(`${capitalised(cause)} (${counted(files.length, "file")})`, element("ul", "", ...items));
    return Object.assign(list, { open: skipped.length <= FEW_FILES });
  });
  const count = new Set(skipped.map(({ file }) => file)).size;
  const title = element("h3", "", `Not searched, in whole or in part: ${counted(count, "file")}`);
  return lists.length ? [element("div", "card", title, ...lists)] : [];
}
