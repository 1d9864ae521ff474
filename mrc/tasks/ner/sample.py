"""The NER sample: made-up news, in which only the context tells a person from a place or a firm."""

from __future__ import annotations

import random
from pathlib import Path

from mrc.tasks.sample_model import write_small_model
from mrc_base.files import write_text

SENTENCES = {"train": 2400, "dev": 200}

_NAMES = "Alden Barlow Carver Dalton Ellery Fenwick Garland Hadley Linton Marlow Norwood Preston"
_FORMS = {
    "PER": ("{}", "Mary {}", "John {}", "Ada Jane {}"),
    "LOC": ("{}", "Port {}", "{} Bay", "North {} Valley"),
    "ORG": ("{}", "{} Mills", "{} Bank", "{} Iron Works"),
}
_CLAUSES = (
    "the mayor thanked PER",
    "a letter from PER arrived",
    "we met PER in LOC",
    "the road to LOC is closed",
    "snow fell near LOC",
    "shares of ORG rose",
    "the town sued ORG",
    "doctor PER has joined ORG",
    "nothing else happened",
)


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write train.conll, dev.conll, vocab.txt and config.json: the same bytes on every machine."""
    chance = random.Random(0)
    seen: dict[str, None] = {}  # no sentence comes twice, so those of dev are held out
    for split, count in SENTENCES.items():
        before = len(seen)
        while len(seen) < before + count:
            seen.setdefault(_sentence(chance))
        write_text(folder / f"{split}.conll", "\n".join(list(seen)[before:]))
    write_small_model(folder, (line.split()[0] for each in seen for line in each.splitlines()))
    return folder / "train.conll", folder / "dev.conll"


def _sentence(chance: random.Random) -> str:
    lines = []
    for slot in f"{' and '.join(chance.sample(_CLAUSES, 2))} .".split():
        if slot in _FORMS:
            words = chance.choice(_FORMS[slot]).format(chance.choice(_NAMES.split())).split()
            lines += [f"{word}\t{'I' if n else 'B'}-{slot}\n" for n, word in enumerate(words)]
        else:
            lines.append(f"{slot}\tO\n")
    return "".join(lines)
