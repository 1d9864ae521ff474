"""The sample of several spans: made-up notes on a fair, and questions that ask for lists."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Iterator

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import JsonObject, write_text

PASSAGES = {"train": 600, "dev": 60}

# Each question, with the sentence that answers it and what that may list.
_TOPICS = {
    "Who came to the fair?": ("We met {}.", "Ada,Mary Alden,John Barlow,Carver,Jane Linton"),
    "What was for sale?": ("The stalls had {}.", "plums,smoked trout,cheese,wild honey,wool"),
    "Which towns sent boats?": ("Some sailed from {}.", "Ashford,Port Elmwick,Fernholt,Oak Bay"),
}


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write train.jsonl, dev.jsonl, vocab.txt and config.json: the same bytes on every machine."""
    chance = random.Random(0)
    passages: dict[str, dict[str, list[str]]] = {}  # none comes twice, so dev's are held out
    for split, count in PASSAGES.items():
        before = len(passages)
        while len(passages) < before + count:
            passages.setdefault(*_passage(chance))
        rows = (row for each in list(passages.items())[before:] for row in _questions(*each))
        lines = [json.dumps({"id": f"{split}-{n}", **row}) + "\n" for n, row in enumerate(rows)]
        write_text(folder / f"{split}.jsonl", "".join(lines))
    write_small_model(folder, [*passages, *_TOPICS])
    return folder / "train.jsonl", folder / "dev.jsonl"


def _passage(chance: random.Random) -> tuple[str, dict[str, list[str]]]:
    """Make a passage, and its answers by question. Some questions get none."""
    sentences, answers = [], {}
    for question in chance.sample(list(_TOPICS), chance.randint(2, 3)):
        sentence, things = _TOPICS[question]
        *others, last = answers[question] = chance.sample(things.split(","), chance.randint(1, 3))
        sentences.append(sentence.format(f"{', '.join(others)} and {last}" if others else last))
    return " ".join(sentences), answers


def _questions(context: str, answers: dict[str, list[str]]) -> Iterator[JsonObject]:
    for question in _TOPICS:
        spans = [{"text": x, "answer_start": context.index(x)} for x in answers.get(question, ())]
        yield {"question": question, "context": context, "answers": spans}
