"""Classification's sample: made-up messages to a made-up town hall, sorted by who handles them."""

from __future__ import annotations

import json
import random
from itertools import product
from pathlib import Path

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_text

EXAMPLES = {"train": 1600, "dev": 200}

_THINGS = {
    "roads": "bridge pavement crossing lamp signpost junction",
    "water": "drain pump fountain sewer well gutter",
    "parks": "hedge lawn playground bench orchard pond",
    "market": "stall scales awning barrow auction warehouse",
}
_PLACES = ("in Ashford", "near Elmwick", "behind the school", "by the old mill", "at Fernholt")
_TROUBLES = ("is damaged", "needs cleaning", "looks unsafe", "has been neglected")
_OPENINGS = ("", "Good morning. ", "I am writing again. ", "Sorry to trouble you. ")
_ENDINGS = ("", " Please send someone.", " Thank you.", " Who can help?")


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write train.jsonl, dev.jsonl, vocab.txt and config.json: the same bytes on every machine."""
    rows = [
        {"sentence": f"{opening}The {thing} {place} {trouble}.{ending}", "label": label}
        for label, things in _THINGS.items()
        for opening, thing, place, trouble, ending in product(
            _OPENINGS, things.split(), _PLACES, _TROUBLES, _ENDINGS
        )
    ]
    random.Random(0).shuffle(rows)
    for split, count in EXAMPLES.items():  # no message comes twice, so those of dev are held out
        lines = [json.dumps({"id": f"{split}-{n}", **rows.pop()}) + "\n" for n in range(count)]
        write_text(folder / f"{split}.jsonl", "".join(lines))
    write_small_model(folder, (row["sentence"] for row in rows))
    return folder / "train.jsonl", folder / "dev.jsonl"
