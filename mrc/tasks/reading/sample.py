"""The reading tasks' sample: made-up facts about made-up towns."""

from __future__ import annotations

import random
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_json
from tokenizations.simplified import simplify

PASSAGES = {"train": 600, "dev": 50}
FACTS_PER_PASSAGE = 4


class Fact(NamedTuple):
    sentence: str
    question: str
    answers: Sequence[str]


def _joined(*choices: str, by: str = "") -> list[str]:
    return [by.join(words) for words in product(*(each.split() for each in choices))]


_YEARS = " ".join(str(year) for year in range(1710, 1900, 13))
_ENGLISH_TOWNS = _joined("Ash Elm Oak Fern", "ford wick mere holt")
_ENGLISH = [
    Fact("{town} was founded in {answer}.", "When was {town} founded?", _YEARS.split()),
    Fact(
        "Boats come up the {answer}.",
        "Which waterway leads to {town}?",
        _joined("Silver Willow Otter Heron", "River Canal", by=" "),
    ),
    Fact(
        "Its market sells {answer}.",
        "What can you buy in {town}?",
        _joined("smoked dried salted fresh", "trout plums cheese", by=" "),
    ),
    Fact(
        "Above the roofs rises {answer}.",
        "Which summit overlooks {town}?",
        _joined("Eagle Granite Thunder Misty", "Peak Ridge", by=" "),
    ),
    Fact(
        "A fair is held every {answer}.",
        "In which month does {town} celebrate?",
        _joined("March April June July August October"),
    ),
    Fact(
        "The old bridge is made of {answer}.",
        "What material spans the water at {town}?",
        _joined("red grey black white", "brick iron timber", by=" "),
    ),
]
_CHINESE_TOWNS = _joined("東 西 南 北", "安 興 寧 華", "鎮")
_CHINESE = [
    Fact("{town}建於{answer}。", "{town}是何時創立的？", _joined(_YEARS, "年")),
    Fact("船隻沿著{answer}駛來。", "哪條水道通往{town}？", _joined("銀 柳 鷺 蘆", "溪 江 河")),
    Fact("市場上出售{answer}。", "在{town}能買到什麼？", _joined("燻 醃 鮮 烤", "魚 鴨 筍")),
    Fact("屋頂後方聳立著{answer}。", "哪座高山俯瞰{town}？", _joined("鷹 雲 雷 霧", "峰 嶺")),
    Fact("廟會在{answer}舉行。", "{town}幾月過節？", _joined("三 四 六 七 八 十", "月")),
    Fact("那座老橋用{answer}砌成。", "{town}的橋是哪種材料？", _joined("紅 灰 黑 白", "磚 石 岩")),
]


def write_sample(folder: Path, language: str, unanswerable: bool) -> tuple[Path, Path]:
    """Write train.json, dev.json, vocab.txt and config.json: the same bytes on every machine."""
    chance = random.Random(0)
    rows: dict[str, list[dict[str, Any]]] = {}
    seen: set[str] = set()  # no passage comes twice, so those of dev are held out
    for split, passages in PASSAGES.items():
        rows[split], goal = [], len(seen) + passages
        while len(seen) < goal:
            questions = _questions_on_a_passage(chance, language, unanswerable)
            if questions[0]["context"] not in seen:
                seen.add(questions[0]["context"])
                rows[split] += questions
        numbered = [{"id": f"{split}-{n}", **row} for n, row in enumerate(rows[split])]
        write_json(folder / f"{split}.json", numbered, indent=None)

    write_small_model(
        folder, (row[key] for row in rows["train"] for key in ("context", "question"))
    )
    return folder / "train.json", folder / "dev.json"


def _questions_on_a_passage(
    chance: random.Random, language: str, unanswerable: bool
) -> list[dict[str, Any]]:
    english = language == "english"
    facts, towns = (_ENGLISH, _ENGLISH_TOWNS) if english else (_CHINESE, _CHINESE_TOWNS)
    spell = simplify if language == "simplified" else str
    town = chance.choice(towns)
    facts = chance.sample(facts, len(facts))
    told = [(fact, chance.choice(fact.answers)) for fact in facts[:FACTS_PER_PASSAGE]]
    sentences = [fact.sentence.format(town=town, answer=answer) for fact, answer in told]
    context = spell((" " if english else "").join(sentences))

    asked = [(fact, [spell(answer)]) for fact, answer in told]
    if unanswerable:
        asked.append((facts[-1], []))
    return [
        {
            "context": context,
            "question": spell(fact.question.format(town=town)),
            "answers": {"text": texts, "answer_start": [context.index(text) for text in texts]},
        }
        for fact, texts in asked
    ]
