"""Train on 100 questions with no flag but the files, and score 200 from other articles."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import Iterator

from mrc_base.files import JsonObject, read_json, write_json

_FILES = {"covid": "layouts/covid_qa.json", "squad2": "squad2/train_part.json"}
_SIZES = {"train": 100, "dev": 200}
_CHARACTERS = 1000


def rows_of(article: JsonObject, chance: random.Random) -> Iterator[JsonObject]:
    """Yield its questions. A long passage is cut so that the answer lies anywhere in it."""
    for paragraph in article["paragraphs"]:
        for asked in paragraph["qas"]:
            context, answers = paragraph["context"], asked["answers"]
            if answers and len(context) > 3 * _CHARACTERS:
                start, text = answers[0]["answer_start"], answers[0]["text"]
                before = chance.randint(0, max(_CHARACTERS - len(text), 0))
                first = context.rfind(" ", 0, max(start - before - 3, 0)) + 1
                last = context.find(" ", max(first + _CHARACTERS, start + len(text) + 3))
                context = context[first : last if last > 0 else None]
                answers = [{"text": text, "answer_start": start - first}]
            question = {"id": str(asked["id"]), "question": asked["question"]}
            yield {**question, "context": context, "answers": answers, "is_impossible": not answers}


def write_splits(source: Path, half: int, folder: Path) -> list[str]:
    """Write both files from one half of the articles, and return the flags that name them."""
    chance, articles = random.Random(0), read_json(source)["data"]
    chance.shuffle(articles)
    flags = []
    for number, (split, size) in enumerate(_SIZES.items()):
        rows = [row for each in articles[half::2][number::2] for row in rows_of(each, chance)]
        write_json(folder / f"{split}.json", chance.sample(rows, size))
        flags += [f"--{split}_file", str(folder / f"{split}.json")]
    return flags


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.own_data", description=__doc__)
    parser.add_argument("set", choices=_FILES)
    parser.add_argument("--data", default=os.environ.get("MRC_TEST_DATA"), help="or MRC_TEST_DATA")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/own_data"))
    parser.add_argument("--tuning", action="store_true", help="use the other half of the articles")
    arguments, more_flags = parser.parse_known_args()
    if not arguments.data:
        parser.error("give --data or MRC_TEST_DATA: the folder described in docs/contributing.md")

    folder, started = arguments.output_dir / arguments.set, time.monotonic()
    files = write_splits(Path(arguments.data, _FILES[arguments.set]), arguments.tuning, folder)
    command = [sys.executable, "run_mrc.py", *files, "--output_dir", str(folder / "run")]
    subprocess.run([*command, *more_flags], check=True, stdout=sys.stderr)
    (result,) = read_json(folder / "run" / "results.json")["seeds"]
    print(json.dumps({"seconds": round(time.monotonic() - started), **result}, indent=1))


if __name__ == "__main__":
    main()
