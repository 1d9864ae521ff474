"""Run folders whose answers the test chooses. test_report.py holds a trained one to the same."""

import json
import re
from dataclasses import asdict
from html import unescape

from mrc.runs.results import summarise
from mrc.settings import Settings
from mrc_base.files import sha256_of, write_json, write_text


def question(key, context, golds, predicted, text="Which?", probability=0.5):
    """A gold answer is a text, or a text and its stated offset."""
    golds = [(gold, context.find(gold)) if isinstance(gold, str) else gold for gold in golds]
    answers = {"text": [gold for gold, _ in golds], "answer_start": [start for _, start in golds]}
    start = context.find(predicted)
    span = {"text": predicted, "start": start, "end": start + len(predicted)}
    row = {"id": key, "question": text, "context": context, "answers": answers}
    return row, {**span, "probability": probability}


def write_run(folder, questions, task="squad2", dev_name="dev.json"):
    dev = folder.parent / dev_name
    write_json(dev, [row for row, _ in questions], indent=None)
    write_answers(folder, dev, {row["id"]: span["text"] for row, span in questions}, task)
    write_json(folder / "seed_1/nbest.json", {row["id"]: [s] for row, s in questions}, indent=None)
    return folder


def write_answers(folder, dev, predictions, task):
    settings = Settings(task=task, seed=(1,), dev_file=(str(dev),), precision="float32")
    hashes = {"dev_file": [sha256_of(dev)]}
    write_json(folder / "settings.json", {"format": 1, **asdict(settings), "inputs": hashes})
    scores = {"step": 2, "em": 10.0, "f1": 20.0}
    result = {"seed": 1, **scores, "tuned": {}, "train_seconds": 1.0, "tokens_per_second": 1.0}
    write_json(folder / "results.json", summarise(settings, ("em", "f1"), [result]))
    write_json(folder / "seed_1/result.json", {"format": 1, **result})
    write_text(folder / "seed_1/metrics.jsonl", json.dumps(scores) + "\n")
    write_json(folder / "seed_1/predictions.json", predictions, indent=None)


def edit(path, **changes):
    write_json(path, {**json.loads(path.read_bytes()), **changes})


def words_of(markup):
    """What a page says, its scripts and styles aside."""
    visible = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", markup)
    return " ".join(unescape(visible).split())


def mistakes_of(path):
    data = re.search(r'id="mistake-data">(.*?)</script>', path.read_text(encoding="utf-8"))
    return json.loads(data[1])["mistakes"]
