"""Pre-training's sample: made-up notes on the trade of made-up towns, in English and Chinese."""

from __future__ import annotations

import random
from itertools import product
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_text

DOCUMENTS = {"train": 4000, "dev": 300}

# A document's trade tells its masked words. Its language helps to tell what may follow.
_ENGLISH = (
    "Every {day} the {town} {0} {1} {2}.\nSoon {number} {3} leave the {4} by {way}.\n",
    [
        ("baker", "kneads", "dough", "loaves", "bakery"),
        ("smith", "hammers", "iron", "nails", "forge"),
        ("weaver", "spins", "wool", "blankets", "mill"),
    ],
    {
        "day": ["Monday", "Tuesday", "Thursday", "Friday", "Saturday"],
        "town": ["Ashford", "Elmwick", "Oakmere", "Fernholt", "Ashmere", "Elmholt"],
        "number": ["ten", "twelve", "twenty", "forty", "sixty"],
        "way": ["cart", "barge", "mule", "rail", "ferry"],
    },
)
_CHINESE = (
    "每{day}{town}镇{0}{1}{2}。\n{number}批{3}由{way}运走。\n",
    [("陶工", "揉", "泥", "瓦罐"), ("木匠", "锯", "板", "桌椅"), ("渔夫", "撒", "网", "鲜鱼")],
    {"day": "天晚周月年", "town": "东西南北安宁", "number": "两三四五六", "way": "车船马驴人"},
)


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write train.txt, dev.txt, vocab.txt and config.json: the same bytes on every machine."""
    documents = [*_documents(*_ENGLISH), *_documents(*_CHINESE)]
    random.Random(0).shuffle(documents)
    write_small_model(folder, documents)
    for split, count in DOCUMENTS.items():  # none comes twice, so those of dev are held out
        write_text(folder / f"{split}.txt", "\n".join(documents.pop() for _ in range(count)))
    return folder / "train.txt", folder / "dev.txt"


def _documents(
    form: str, trades: Sequence[Sequence[str]], details: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    for trade, *chosen in product(trades, *details.values()):
        yield form.format(*trade, **dict(zip(details, chosen)))
