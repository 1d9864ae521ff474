// Words failures and warnings for the person at the page. The server's own messages are for
// programs: they name fields, parameters and flags, none of which the page lets anyone set.
"use strict";

// Its message is fit to be shown. `detail` is the server's own, if the page could not reword that.
class Failure extends Error {
  constructor(message, detail) {
    super(message);
    this.detail = detail;
  }
}

const ITS_OWNER = "whoever runs the server";
const UNREACHABLE = "The server cannot be reached. Check that it is running and that you are connected, then ask again.";
const CUT_OFF = "The connection broke before the whole answer had arrived. Ask again.";
const SIGN_IN = "You may have to sign in again. Copy your text, and reload the page.";
const NOT_AN_ANSWER =
  "The reply was not an answer. It may have come from a proxy or a sign-in page. " +
  `Copy your text, and reload the page. If this goes on, tell ${ITS_OWNER}.`;
const TOO_LONG = "The text is too long for this server. Shorten it, and ask again.";
const TOO_SLOW = "The server took too long to answer. Ask again, perhaps with a shorter text.";
const BUSY = "The server is busy. Wait a moment, and ask again.";
const DOWN = `The server is not answering, and may be stopped or restarting. Ask again in a minute, or tell ${ITS_OWNER}.`;
const FAILED = `The server failed to answer. Ask again, and if it fails again, tell ${ITS_OWNER}.`;
const CANNOT_ABSTAIN =
  "This server cannot tell when the documents hold no answer. It gives its best guess even then, " +
  "so check each answer against the text around it.";
const COPY_TOKEN = "Copy it again, or open the link that the server printed when it started.";

// These mean the same from the server and from a proxy.
const BY_STATUS = {
  408: "Your text took too long to reach the server. Check your connection, and ask again.",
  429: BUSY,
  502: DOWN,
  503: DOWN,
  504: TOO_SLOW,
};

// The server's refusals and warnings, each with its plain words. The first match counts.
const REWORDINGS = [
  [/needs ([\d,]+) windows, .* is ([\d,]+)\./, (needed, limit) => tooLong(wholeNumber(needed) / wholeNumber(limit))],
  [/has ([\d,]+) masks, and the limit is (\d+)/, (masks, limit) =>
    `The text has ${masks} blanks, and the model fills in at most ${limit}. Remove some, and ask again.`],
  [/the body is over|each guess repeats the text/, () => TOO_LONG],
  [/^inputs\.question: .* at most (\d+) characters/, (limit) =>
    `The question is too long. Keep it within ${counted(Number(limit), "character")}.`],
  [/^inputs\.options: .* at (least|most) (\d+) item/, (bound, count) =>
    `Give at ${bound} ${counted(Number(count), "option")}, one on each line.`],
  [/^inputs\.context is needed/, () => "This server has no documents to search. Paste a passage, and ask again."],
  [/^a question must be/, () => "Type a question first."],
  [/must not be empty/, () => "Type some text first."],
  [/has no (\S+) to fill in/, (mask) => `Write ${mask} in the text, where the model should fill in a word.`],
  [/holds single texts|give a text for each of/, () => "This model takes two texts. Fill in the second one too."],
  [/holds pairs/, () => "This model takes one text. Leave the second one empty."],
  [/answers only to localhost/, () =>
    `This server does not answer at this address. Open it as localhost on its own machine, or ask ${ITS_OWNER} to give it a token.`],
  [/Extra inputs|Field required|Input should be/, () =>
    "The server now runs another kind of model. Copy your text, and reload the page."],
  [/are cut, since with an option/, () => "The question and an option are long together, so the model read only part of them."],
  [/question\(s\) are cut/, () => "The question is long, so the model read only its beginning. A shorter one may get a better answer."],
  [/example\(s\) are cut/, () => "The text is long, so the model read only part of it."],
  [/([\d.]+)% of tokens are not in the vocabulary/, (share) =>
    `About ${Math.round(share)}% of this text is unknown to the model, so the result may be wrong. Check that the text is in the model's language.`],
];

// A flag, a field's path, a name with an underscore, or a word of the trade.
const TECHNICAL = /--\w|\w_\w|\b(inputs?|parameters)[.:]|\b(windows?|tokens?|logits|tensors?)\b|\(s\)/i;

const wholeNumber = (digits) => Number(digits.replaceAll(",", ""));

function tooLong(times) {
  if (times < 2) return TOO_LONG;
  return `The text is about ${Math.round(times)} times as long as this server takes. Shorten it, and ask again.`;
}

// A message that the list lacks, as another package's task may give, is shown if it is plain already.
function reworded(message, otherwise) {
  for (const [pattern, words] of REWORDINGS) {
    const found = pattern.exec(message);
    if (found) return new Failure(words(...found.slice(1)));
  }
  if (TECHNICAL.test(message)) return new Failure(otherwise, message);
  return new Failure(capitalised(message).replace(/\w$/, "$&."));
}

const plainWarning = (message) => reworded(message, "The server gave a warning, so check this result with care.");

// `message` is the reply's "error", if it has one. `token` is undefined on a page that asks for none.
function plainRefusal(status, message, token) {
  const said = typeof message === "string" ? message : "";
  if (status === 401 && said.includes("needs its token")) {
    if (token === undefined) return new Failure("The server now needs a token. Copy your text, and reload the page to enter it.");
    return new Failure(`The token is wrong. A server may make a new one each time it starts. ${COPY_TOKEN}`);
  }
  if (status === 401 || status === 407) {
    return new Failure(`Access was refused. ${token === undefined ? "" : "Check that the token is right. "}${SIGN_IN}`);
  }
  if (BY_STATUS[status]) return new Failure(BY_STATUS[status]);
  if (status >= 500) return new Failure(FAILED);
  const general = {
    400: `The server could not use this text. Change it and ask again, or tell ${ITS_OWNER}.`,
    403: `You are not allowed to use this server from here. Reload the page to sign in again, or ask ${ITS_OWNER}.`,
    413: TOO_LONG,
  }[status] ?? `The request did not reach the model (error ${status}). Check the page's address, or tell ${ITS_OWNER}.`;
  const isKnown = REWORDINGS.some(([pattern]) => pattern.test(said));
  return isKnown || (status === 400 && said) ? reworded(said, general) : new Failure(general);
}

// The server's tokens are printable ASCII. A browser throws on much else in a header.
function checkToken(token) {
  const [odd] = /[^ -~]/u.exec(token) ?? [];
  if (!odd) return;
  const named = /[\p{C}\p{Z}\p{M}]/u.test(odd) ? "an invisible character" : `the character ${odd}`;
  throw new Failure(`The token is wrong: it has ${named}, which no token has. ${COPY_TOKEN}`);
}

function noticeOf({ message, detail }, kind = "") {
  const more = detail ? collapsible(`Details for ${ITS_OWNER}`, element("code", "", detail)) : "";
  return element("div", `notice ${kind}`, message, more);
}
