"""The trivial baselines of the tasks other than reading, on files whose scores are known."""

import json

import numpy as np
import pytest

from mrc.pretrained import open_tokenizer
from mrc.settings import Settings
from mrc.tasks.sample_model import write_small_model
from mrc.tasks.splits import load_splits


def baselines(folder, task, name, text):
    write_small_model(folder, [text])
    (folder / name).write_text(text, encoding="utf-8")
    files = (str(folder / name),)
    settings = Settings(
        task=task,
        train_file=files,
        dev_file=files,
        keep_overlap=True,
        vocab_file=str(folder / "vocab.txt"),
        max_seq_length=128,
    )
    task, splits = load_splits(settings, open_tokenizer(settings, None))
    return task.baselines(splits["dev"]), splits["dev"]


def test_a_classifier_must_beat_either_constant_answer(tmp_path):
    rows = [{"text": f"text {n}", "label": label} for n, label in enumerate("00011")]
    found, _ = baselines(tmp_path, "classify", "data.json", json.dumps(rows))
    assert {name: (x["accuracy"], x["f1"], x["mcc"]) for name, x in found.items()} == {
        "the commonest class ('0')": (60, 0, 0),
        "the second commonest class ('1')": (40, pytest.approx(400 / 7), 0),
    }


def test_a_taggers_baseline_takes_every_word_for_the_commonest_type(tmp_path):
    text = "ada B-PER\nmet O\nbob B-PER\n\nnew B-LOC\nyork I-LOC\n"
    ((name, scores),) = baselines(tmp_path, "ner", "data.conll", text)[0].items()
    assert (name, scores["f1"]) == ("every word as the commonest type ('PER')", 50)  # 2 of 5 and 3


def test_a_masked_language_models_baseline_is_the_commonest_masked_token(tmp_path):
    text = ("the the the ship the the sea the the the.\n" * 20 + "\n") * 4
    found, store = baselines(tmp_path, "pretrain", "data.txt", text)
    fields = store.fields(np.arange(len(store)), 128)
    masked = fields["masked_lm_ids"][fields["masked_lm_positions"] > 0]
    share = np.mean(masked == list(store.vocabulary).index("the"))
    assert found == {"the commonest token": {"mlm_accuracy": pytest.approx(100 * share)}}
    assert 0.5 < share < 1
