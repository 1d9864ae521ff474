// Draws the mistakes that review_sections.py embeds. Their text only ever enters the page as text nodes.
"use strict";
{
  const AT_A_TIME = 20;
  const AROUND = 160; // characters shown on each side of where a mark begins or ends
  const byId = (id) => document.getElementById(id);
  const { language, passages, mistakes } = JSON.parse(byId("mistake-data").textContent);
  const list = byId("mistake-list");
  const number = (value) => value.toLocaleString("en");

  function element(name, className, ...children) {
    const made = document.createElement(name);
    if (className) made.className = className;
    made.append(...children);
    return made;
  }

  function usersText(name, className, ...children) {
    return Object.assign(element(name, className, ...children), { lang: language, dir: "auto" });
  }

  function remembered(compute) {
    const known = new Map();
    return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
  }

  // Offsets count characters as Python does, and a string here counts some of them twice.
  const charactersOf = remembered((index) =>
    /[\ud800-\udfff]/.test(passages[index]) ? Array.from(passages[index]) : passages[index],
  );

  function passageOf({ passage, predicted, golds }) {
    const characters = charactersOf(passage);
    const text = (start, end) => {
      const part = characters.slice(start, end);
      return Array.isArray(part) ? part.join("") : part;
    };
    const marks = [["predicted", predicted.place], ...golds.map((gold) => ["gold", gold.place])]
      .filter(([, place]) => place);
    const edges = new Set([0, characters.length, ...marks.flatMap(([, place]) => place)]);
    const cuts = [...edges].sort((a, b) => a - b);

    const segments = cuts.slice(1).map((end, index) => {
      const start = cuts[index];
      const over = marks.filter(([, place]) => place[0] <= start && end <= place[1]);
      const names = [...new Set(over.map(([name]) => name))].join(" ");
      const from = start + (names || start > 0 || !marks.length ? AROUND : 0);
      const to = end - (names || end < characters.length ? AROUND : 0);
      const content = to - from > AROUND
        ? [text(start, from), fold(to - from, () => text(from, to)), text(to, end)]
        : [text(start, end)];
      return element(names ? "mark" : "span", names, ...content);
    });
    return usersText("p", "passage", ...segments);
  }

  function fold(length, hiddenText) {
    const button = element("button", "fold", `… ${number(length)} characters …`);
    button.addEventListener("click", () => button.replaceWith(hiddenText()));
    return button;
  }

  function answers(name, given) {
    const distinct = new Map(given.filter(({ text }) => text).map((each) => [each.text, each]));
    const shown = [...distinct.values()].flatMap(({ text, place }) => [
      usersText("span", `answer ${name}`, text),
      place ? "" : element("i", "", "not in the passage"),
    ]);
    const content = shown.length ? shown : [element("i", "", "no answer")];
    return element("div", "", element("dt", "", name), element("dd", "", ...content));
  }

  function cardOf(mistake) {
    const { id, question, kind, f1, confidence, predicted, golds } = mistake;
    const sureness = confidence === null ? "" : ` · confidence ${(100 * confidence).toFixed(1)}%`;
    const chance = mistake.label_probability;
    const doubt = chance === undefined ? "" : ` · label ${Number((100 * chance).toPrecision(2))}%`;
    const facts = [element("b", "", kind), `F1 ${f1}${sureness}${doubt}`, element("code", "", id)];
    return element(
      "article",
      "card mistake",
      element("p", "facts", ...facts),
      usersText("h3", "", question),
      passageOf(mistake),
      element("dl", "", answers("predicted", [predicted]), answers("gold", golds)),
    );
  }

  const ORDERS = {
    label: (a, b) => a.label_probability - b.label_probability,
    confidence: (a, b) => b.confidence - a.confidence,
    f1: (a, b) => a.f1 - b.f1,
    file: () => 0,
  };
  const lowerPassage = remembered((index) => passages[index].toLowerCase());
  const lowerWords = remembered(({ id, question, kind, predicted, golds }) =>
    [id, question, kind, ...[predicted, ...golds].map(({ text }) => text)].join("\n").toLowerCase(),
  );
  const controls = ["filter", "kind", "order"].map(byId);
  let matching = [];
  let drawnFor;

  function filter() {
    const chosen = JSON.stringify(controls.map((control) => control.value));
    if (chosen === drawnFor) return; // keep what was unfolded, and what "Show more" added
    drawnFor = chosen;
    const wanted = byId("filter").value.trim().toLowerCase();
    const kind = byId("kind").value;
    const inPassage = remembered((index) => lowerPassage(index).includes(wanted));
    matching = mistakes
      .filter((each) => !kind || each.kind === kind)
      .filter((each) => !wanted || lowerWords(each).includes(wanted) || inPassage(each.passage))
      .sort(ORDERS[byId("order").value]);
    byId("count").textContent = `${number(matching.length)} of ${number(mistakes.length)} mistakes`;
    list.replaceChildren();
    showMore();
  }

  function showMore() {
    const shown = list.childElementCount;
    list.append(...matching.slice(shown, shown + AT_A_TIME).map(cardOf));
    byId("more").hidden = list.childElementCount === matching.length;
  }

  for (const control of controls) control.addEventListener("input", filter);
  // After Back, a browser restores the controls once this script has run, and fires no "input".
  for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(filter));
  byId("more").addEventListener("click", showMore);
  filter();
}
