"""The sample of multiple choice: made-up notes on a market, and questions on what it sold."""

from __future__ import annotations

import json
import random
from pathlib import Path

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import JsonObject, write_text

QUESTIONS = {"train": 1200, "dev": 200}

_GOODS = ("ripe red plums", "fresh river trout", "hard goat cheese", "clear heather honey")
_SELLERS = ("Ada", "Mary", "John", "The miller", "A farmer", "An old sailor")
_DEEDS = ("sold", "brought", "offered", "had a stall of")
_PLACES = ("in Ashford", "near Elmwick", "by the old mill", "at Fernholt", "behind the school")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
_ASKED = ("What was for sale?", "What could you buy?")


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write train.jsonl, dev.jsonl, vocab.txt and config.json: the same bytes on every machine."""
    chance = random.Random(0)
    rows: dict[str, JsonObject] = {}  # no passage comes twice, so those of dev are held out
    for split, count in QUESTIONS.items():
        before = len(rows)
        while len(rows) < before + count:
            row = _question(chance)
            rows.setdefault(row["context"], {"id": f"{split}-{len(rows) - before}", **row})
        lines = [json.dumps(row) + "\n" for row in list(rows.values())[before:]]
        write_text(folder / f"{split}.jsonl", "".join(lines))
    write_small_model(folder, [*rows, *_ASKED])
    return folder / "train.jsonl", folder / "dev.jsonl"


def _question(chance: random.Random) -> JsonObject:
    options = chance.sample(_GOODS, chance.randint(2, 4))
    seller, deed, sold, place, day = map(chance.choice, [_SELLERS, _DEEDS, options, _PLACES, _DAYS])
    context = f"{seller} {deed} {sold} {place} on {day}."
    return {
        "context": context,
        "question": chance.choice(_ASKED),
        "options": options,
        "answer": sold,
    }
