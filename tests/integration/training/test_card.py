"""Every task's model and every export has a card, and can be published as it is."""

import ast
import json
import re
import shlex
import shutil
import sys

import pytest
from huggingface_hub import ModelCard

from mrc.plugins import loading
from mrc.registry import TASKS
from mrc.training.card import _hub_datasets
from mrc_base.files import read_json
from tests.cli import ROOT
from tests.end_to_end.inference.export.exports import export
from tests.integration.releases.jobs import JOBS, training_flags, write_data
from tests.toy import results, run_here

TAGS = {
    "squad2": "question-answering",
    "classify": "text-classification",
    "ner": "token-classification",
    "pretrain": "fill-mask",
}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "alice").mkdir()
    return write_data(tmp_path / "alice")


def train(capsys, job, data, folder, *more, expect=0):
    flags = [*training_flags(job, data), "--max_steps", 2, "--output_dir", folder, *more]
    return run_here(capsys, *flags, expect=expect)


def assert_no_path_in(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        for private in ("alice", "pytest-of", f"{ROOT}/", "site-packages"):
            assert private.encode() not in path.read_bytes(), path


def run_examples(capsys, folder, *flags, expect=0):
    """Run each block of code in the folder's card, and return what each printed."""
    card, printed = (folder / "README.md").read_text("utf-8"), []
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", card):
        block = block.replace("MODEL", str(folder))
        if language == "python":
            exec(block, {})
            printed.append(capsys.readouterr().out)
        else:
            printed.append(run_here(capsys, *shlex.split(block)[1:], *flags, expect=expect).out)
    return printed


@pytest.mark.parametrize("job", TAGS)
def test_a_trained_models_card_is_true_and_its_examples_run(job, data, capsys):
    train(capsys, job, data, data / "run")
    best, result = data / "run/seed_1/best", results(data / "run")["seeds"][0]
    card = ModelCard.load(best / "README.md")
    assert card.data.pipeline_tag == TAGS[job] and card.data.eval_results
    for score in card.data.eval_results:
        assert score.metric_value == round(result[score.metric_type], 2)
    assert f"from random weights with seed 1. This is step {result['step']} of 2." in card.text
    assert f"Train data: `train_{JOBS[job][1]}`" in card.text and "| `lr` | 0.003 |" in card.text
    assert not re.search(r"\b(ada|paris|river)\b", card.content, re.IGNORECASE)
    assert_no_path_in(best)
    command, *python = run_examples(capsys, best)
    assert json.loads(command) and len(python) == (job != "pretrain")
    assert ("text_pair" in card.text) == (job == "classify")
    if job == "classify":
        assert ast.literal_eval(python[0])["label"] == json.loads(command)["label"]


@pytest.mark.parametrize(("task", "tag"), [("choice", "multiple-choice"), ("spans", None)])
def test_the_cards_of_tasks_without_a_pipeline_have_a_command(task, tag, tmp_path, capsys):
    flags = ("--max_steps", 1, "--seed", 1, "--max_train_examples", 16, "--max_dev_examples", 8)
    run_here(capsys, "--task", task, *flags, "--output_dir", tmp_path)
    card = ModelCard.load(tmp_path / "seed_1/best/README.md")
    assert card.data.pipeline_tag == tag and "--context" in card.text
    assert "`max_steps` | 1 |" in card.text and "train_epochs" not in card.text
    assert {x.metric_type for x in card.data.eval_results} == set(TASKS[task].task_class.metrics)
    (printed,) = run_examples(capsys, tmp_path / "seed_1/best")
    assert json.loads(printed)


def test_a_users_own_task_runs_with_the_flag_that_its_card_names(data, capsys, monkeypatch):
    plugin, built_in = data / "cards_plugin.py", dict(TASKS.registered)
    plugin.write_text("import mrc\nmrc.register('mine', mrc.registry.TASKS['squad'])\n")

    def as_a_new_process():
        monkeypatch.setattr(TASKS, "registered", dict(built_in))
        monkeypatch.setattr(loading, "_loaded", {})
        monkeypatch.setattr(sys, "path", sys.path[:])
        sys.modules.pop(plugin.stem, None)

    as_a_new_process()
    train(capsys, "squad", data, data / "run", "--plugins", plugin, "--task", "mine")
    best = data / "run/seed_1/best"
    assert "Add `--plugins FILE.py`" in (best / "README.md").read_text("utf-8")
    assert_no_path_in(best)
    as_a_new_process()
    run_examples(capsys, best, expect=2)
    assert "text" in json.loads(*run_examples(capsys, best, "--plugins", plugin))


def test_a_card_is_the_same_wherever_it_is_made_and_is_kept_once_edited(data, tmp_path, capsys):
    train(capsys, "classify", data, data / "run")
    moved = shutil.copytree(data, tmp_path / "moved")
    train(capsys, "classify", moved, moved / "run", "--overwrite", "--log_interval", 2)
    card, other = (each / "run/seed_1/best/README.md" for each in (data, moved))
    assert card.read_bytes() == other.read_bytes()

    card.write_text("Mine.")
    said = train(capsys, "classify", data, data / "run", "--overwrite", expect=2).err
    assert "README.md, which has changed" in said and card.read_text() == "Mine."


def test_only_a_published_file_is_named_as_the_hubs_data_set(public_data, tmp_path):
    (tmp_path / "train-v1.1.json").write_text("{}")
    files = [public_data / "cmrc2018/cmrc2018_train.json", tmp_path / "train-v1.1.json"]
    assert _hub_datasets(files) == ["hfl/cmrc2018"]


def test_an_export_has_its_sources_history_and_no_path(data, capsys):
    train(capsys, "squad2", data, data / "run")
    for kind in ("saved_model", "tf1_checkpoint", "onnx"):
        more = ["--quantize", "int8"] if kind == "onnx" else []
        folder = export(data / "run", kind, data / kind, *more)
        card = ModelCard.load(folder / "README.md")
        assert re.findall("### (.*)", card.text) == ["Training", "Export"]
        assert bool(card.data.eval_results) == (not more)
        assert "README.md" in read_json(folder / "mrc_export.json")["files"]
        assert_no_path_in(folder)
        capsys.readouterr()
        assert len(run_examples(capsys, folder)) == (1 if kind == "saved_model" else 2)
    (folder / "README.md").write_text("Mine.")
    export(data / "run", "onnx", folder, expect=2)
    assert (folder / "README.md").read_text() == "Mine."
