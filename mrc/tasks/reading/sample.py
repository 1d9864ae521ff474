"""The reading tasks' sample: made-up facts about made-up towns."""

from __future__ import annotations

import random
import re
import unicodedata
from itertools import product
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple, Sequence

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_json
from preprocess.reading.examples import VERDICTS
from tokenizations.simplified import simplify

PASSAGES = {"train": 600, "dev": 50}
FACTS_PER_PASSAGE = 4
VERDICTS_PER_PASSAGE = 4  # one question, repeated so that yes and no weigh as much as spans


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
_JAPANESE_TOWNS = _joined("東 西 南 北", "川 野 浜 森", "町")
_JAPANESE = [
    Fact("{town}は{answer}にできた。", "{town}の始まりはいつ？", _joined(_YEARS, "年")),
    Fact("船は{answer}を上る。", "{town}への水路はどれ？", _joined("銀 柳 鷺 葦", "沢 江 河")),
    Fact("市場で{answer}を売る。", "{town}で何が買える？", _joined("干 塩 生 焼", "魚 梅 筍")),
    Fact("遠くに{answer}が立つ。", "{town}の高い山は？", _joined("鷹 雲 雷 霧", "峰 岳")),
    Fact("祭りは{answer}だ。", "{town}のお祝いの時期は？", _joined("三 四 六 七 八 十", "月")),
]
_KOREAN_TOWNS = _joined("동 서 남 북", "안 흥 평 화", "읍")
_KOREAN = [
    Fact("{town}은 {answer}에 세워졌다.", "{town}은 언제 생겼나?", _joined(_YEARS, "년")),
    Fact("배는 {answer}을 오른다.", "{town}의 물길은?", _joined("금 백 청 한", "강 천")),
    Fact("장에서 {answer}를 판다.", "{town}에서 무엇을 사나?", _joined("햇 풋 찐", "감자 고추")),
    Fact("멀리 {answer}이 솟아 있다.", "{town}의 높은 곳은?", _joined("매 용 학 범", "봉 산")),
    Fact("축제는 {answer}에 열린다.", "{town}의 잔치 달은?", _joined("삼 구 칠 팔", "월")),
]


class Language(NamedTuple):
    facts: Sequence[Fact]
    towns: Sequence[str]
    yes_or_no: Fact  # the first of its answers makes it a yes
    gap: str = ""  # between sentences
    spell: Callable[[str], str] = str


# Long, so that they weigh in the mean of a window, from which yes and no are scored.
_HARBOUR_OR_NONE = ["Deep docks line both busy shores", "No harbour was ever built here"]
_HARBOUR = Fact(
    "{answer}。", "{town}可以停靠嗎？", ["岸邊設有深港，泊滿漁舟", "這裡沒修碼頭，全憑陸路"]
)
_LANGUAGES = {
    "english": Language(
        _ENGLISH,
        _ENGLISH_TOWNS,
        Fact("{answer}.", "Can ships dock at {town}?", _HARBOUR_OR_NONE),
        " ",
    ),
    "traditional": Language(_CHINESE, _CHINESE_TOWNS, _HARBOUR),
    "simplified": Language(_CHINESE, _CHINESE_TOWNS, _HARBOUR, spell=simplify),
    "japanese": Language(
        _JAPANESE,
        _JAPANESE_TOWNS,
        Fact("{answer}。", "{town}に泊まれるか？", ["岸辺に大型漁港有り", "波止場無く陸路専用"]),
    ),
    "korean": Language(
        _KOREAN,
        _KOREAN_TOWNS,
        Fact("{answer}.", "{town}에 정박하나?", ["깊고 넓은 항구가 많다", "부두 없이 육로만 쓴다"]),
        " ",
    ),
}


def write_sample(
    folder: Path, language: str, unanswerable: bool, yes_no: bool
) -> tuple[Path, Path]:
    """Write train.json, dev.json, vocab.txt and config.json: the same bytes on every machine."""
    chance, words = random.Random(0), _LANGUAGES.get(language, _LANGUAGES["english"])
    rows: dict[str, list[dict[str, Any]]] = {}
    seen: set[str] = set()  # no passage comes twice, so those of dev are held out
    for split, passages in PASSAGES.items():
        rows[split], goal = [], len(seen) + passages
        while len(seen) < goal:
            questions = _questions_on_a_passage(chance, words, unanswerable, yes_no)
            if questions[0]["context"] not in seen:
                seen.add(questions[0]["context"])
                rows[split] += questions
        numbered = [{"id": f"{split}-{n}", **row} for n, row in enumerate(rows[split])]
        write_json(folder / f"{split}.json", numbered, indent=None)

    texts = {row[key] for row in rows["train"] for key in ("context", "question")}
    write_small_model(folder, texts, _pieces(texts) if language in ("japanese", "korean") else ())
    return folder / "train.json", folder / "dev.json"


def _pieces(texts: Iterable[str]) -> list[str]:
    """Kana and Hangul run on in words, and lower-casing takes them apart and drops their marks."""
    units = set(re.findall(r"\d+|\w", " ".join(texts)))
    units |= {unicodedata.normalize("NFD", unit).rstrip("\u3099\u309a") for unit in units}
    return [*units, *(f"##{unit}" for unit in units)]


def _questions_on_a_passage(
    chance: random.Random, language: Language, unanswerable: bool, yes_no: bool
) -> list[dict[str, Any]]:
    facts, towns, yes_or_no, gap, spell = language
    town = chance.choice(towns)
    facts = chance.sample(facts, len(facts))
    told = [(fact, chance.choice(fact.answers)) for fact in facts[:FACTS_PER_PASSAGE]]
    sentences = [fact.sentence.format(town=town, answer=answer) for fact, answer in told]
    asked = [(fact, [spell(answer)]) for fact, answer in told]
    if yes_no:
        word, verdict = chance.choice(list(zip(yes_or_no.answers, VERDICTS)))
        sentences.insert(chance.randrange(len(sentences)), yes_or_no.sentence.format(answer=word))
        asked += [(yes_or_no, [verdict.text])] * VERDICTS_PER_PASSAGE
    context = spell(gap.join(sentences))
    if unanswerable:
        asked.append((facts[-1], []))
    return [
        {
            "context": context,
            "question": spell(fact.question.format(town=town)),
            "answers": {"text": texts, "answer_start": [context.find(text) for text in texts]},
        }
        for fact, texts in asked
    ]
