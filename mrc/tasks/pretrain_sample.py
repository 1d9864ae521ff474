"""Pre-training's sample: made-up notes on a day's work in a made-up town."""

from __future__ import annotations

import random
from pathlib import Path
from typing import Sequence

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_text

DOCUMENTS = {"train": 4000, "dev": 300}

# A document keeps to one trade, which tells both its masked words and what may follow.
_TRADES = [
    ("baker", "kneads", "dough", "loaves", "bakery"),
    ("smith", "hammers", "iron", "nails", "forge"),
    ("weaver", "spins", "wool", "blankets", "mill"),
    ("potter", "shapes", "clay", "jugs", "kiln"),
]
_FIRST = (
    "The {0} {1} {2} at the {4}.",
    "Every {day} the {0} {1} {2}.",
    "A {0} from {town} {1} {2}.",
)
_SECOND = (
    "Then the {4} sells {number} {3}.",
    "By {day} the {2} has become {3}.",
    "Soon {number} {3} leave the {4} for {town}.",
)
_DETAILS = {
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday",
    "town": "Ashford Elmwick Oakmere Fernholt Ashmere Elmholt Oakford Fernwick",
    "number": "two three four five six seven eight nine ten twelve twenty forty",
}


def write_sample(folder: Path) -> None:
    """Write train.txt, dev.txt, vocab.txt and config.json: the same bytes on every machine."""
    chance = random.Random(0)
    documents: dict[str, None] = {}  # none comes twice, so those of dev are held out
    while len(documents) < sum(DOCUMENTS.values()):
        trade = chance.choice(_TRADES)
        documents["".join(_line(forms, trade, chance) for forms in (_FIRST, _SECOND))] = None
    texts = chance.sample(list(documents), len(documents))
    for split, count in DOCUMENTS.items():
        write_text(folder / f"{split}.txt", "\n".join(texts.pop() for _ in range(count)))
    write_small_model(folder, documents)


def _line(forms: Sequence[str], trade: Sequence[str], chance: random.Random) -> str:
    details = {name: chance.choice(words.split()) for name, words in _DETAILS.items()}
    return chance.choice(forms).format(*trade, **details) + "\n"
