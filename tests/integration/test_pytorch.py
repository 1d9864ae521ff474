"""Dumps feed transformers' models, and their logits decode as our own do."""

import json
import re
import runpy
import sys

import pytest
import torch
import transformers

import mrc
from mrc.registry import load_task
from mrc_base.files import read_json
from tests.cli import ROOT
from tests.integration.releases.jobs import WINDOW, data_flags, write_data
from tests.toy import run_here


def test_the_example_learns_and_answers_as_predict_does(tmp_path, capsys, monkeypatch):
    model, features, answers = tmp_path / "model", tmp_path / "features", tmp_path / "answers.json"
    model.mkdir()
    train, dev = load_task("squad").write_sample(model)
    config = transformers.BertConfig.from_json_file(model / "config.json")
    torch.manual_seed(0)
    transformers.BertForQuestionAnswering(config).save_pretrained(model)
    files = ("--train_file", train, "--dev_file", dev, "--output_dir", features)
    run_here(capsys, "preprocess", "--task", "squad", "--model", model, *files)

    def example(*flags):
        paths = ("--model", model, "--features", features, "--dev_file", dev)
        words = map(str, ("", *paths, "--predictions", answers, *flags))
        monkeypatch.setattr(sys, "argv", list(words))
        runpy.run_path(str(ROOT / "examples/train_pytorch.py"), run_name="__main__")
        capsys.readouterr()
        scoring = ("--task", "squad", "--dev_file", dev, "--predictions", answers)
        return json.loads(run_here(capsys, "evaluate", *scoring).out)["f1"]

    untrained = example("--epochs", 0)
    flags = ("--task", "squad", "--precision", "float32", "--output_dir", tmp_path / "ours")
    run_here(capsys, "predict", "--model", model, "--input", dev, *flags)
    assert read_json(answers) == read_json(tmp_path / "ours/predictions.json")
    assert untrained < 30 and example("--epochs", 2, "--lr", 2e-3) > 80


@pytest.mark.parametrize(
    ("job", "head"),
    [
        ("classify", "SequenceClassification"),
        ("ner", "TokenClassification"),
        ("pretrain", "PreTraining"),
    ],
)
def test_the_other_tasks_dumps_give_transformers_a_loss(job, head, tmp_path, capsys):
    data, batches = write_data(tmp_path), []
    flags = [*data_flags(job, data), *WINDOW, "--vocab_file", data / "vocab.txt"]
    for suffix in ("npy", "jsonl", "tfrecord"):
        folder = tmp_path / suffix
        run_here(capsys, "preprocess", *flags, "--dump_format", suffix, "--output_dir", folder)
        dump = mrc.Dump(folder / f"train.{suffix}")
        batches.append({name: x.tolist() for name, x in dump.collate(list(dump)).items()})
    assert batches[0] == batches[1] == batches[2]

    record, labels = dump.record(0), dump[0]["labels"]
    stored = record["masked_lm_ids" if job == "pretrain" else "label_ids"]
    real = record["masked_lm_positions"] > 0 if job == "pretrain" else stored >= 0
    assert labels[labels != -100].tolist() == stored[real].tolist() != []
    config = transformers.BertConfig(**read_json(data / "config.json"), num_labels=9)
    model = getattr(transformers, f"BertFor{head}")(config)
    assert 0 < model(**{name: torch.tensor(x) for name, x in batches[0].items()}).loss < 20
    with pytest.raises(mrc.UserError, match="is not a reader's dump"):
        mrc.decode_answers(dump, *[batches[0]["input_ids"]] * 2, data / "dev_english.json")


def sample_dump(task, folder, capsys):
    train, _ = load_task(task).write_sample(folder)
    flags = ("--train_file", train, "--max_train_examples", 6, "--vocab_file", folder / "vocab.txt")
    run_here(capsys, "preprocess", "--task", task, *flags, "--output_dir", folder / "features")
    config = transformers.BertConfig(**read_json(folder / "config.json"), num_labels=3)
    return mrc.Dump(folder / "features/train.npy"), config


def test_a_dump_of_several_spans_gives_transformers_a_loss(tmp_path, capsys):
    dump, config = sample_dump("spans", tmp_path, capsys)
    batch = {name: torch.as_tensor(x) for name, x in dump.collate(list(dump)).items()}
    assert {-100, 0, 1} <= set(batch["labels"].flatten().tolist()) <= {-100, 0, 1, 2}
    assert 0 < transformers.BertForTokenClassification(config)(**batch).loss < 20


def test_the_manuals_code_gives_transformers_a_multiple_choice_question(tmp_path, capsys):
    dump, config = sample_dump("choice", tmp_path, capsys)
    manual = (ROOT / "docs/data.md").read_text("utf-8")
    (code,) = re.findall(r"(?s)ForMultipleChoice.*?```python\n(.*?)```", manual)
    names = {"dump": dump, "model": transformers.BertForMultipleChoice(config), "torch": torch}
    exec(code, names)
    rows = map(json.loads, (tmp_path / "train.jsonl").read_text("utf-8").splitlines())
    (last,) = [row for row in rows if row["id"] == dump.record(-1)["id"]]
    assert last["options"][names["right"]] == last["answer"]
    assert names["outputs"].logits.shape == (1, len(last["options"])) and names["outputs"].loss > 0
