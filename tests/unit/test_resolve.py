"""Settings for another package's task, and how often a command parses and warns of a file."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pytest

from models.config import BertConfig, Head
from mrc import pretrained, resolve
from mrc.registry import CALLBACKS, TASKS, Preset, task_for
from mrc.runs.resume import differences
from mrc.settings import Settings
from mrc.tasks.base import Task
from mrc.tasks.sample_model import write_small_model
from mrc.tasks.splits import load_folds, load_splits
from mrc_base.errors import UserError
from mrc_base.files import read_json, write_json
from mrc_base.model_files import find_model
from preprocess.files import examples
from preprocess.files.read_once import reading_once
from tests.toy import run_here

ROWS = {
    "qa": lambda n: {"question": "who is it", "context": f"it is the {n}", "answers": [str(n)]},
    "classify": lambda n: {"text": f"it is the {n}", "label": n % 2 if n % 10 else None},
    "ner": lambda n: {"tokens": ["it", "is", str(n)], "tags": ["O", "O", "B-N"]},
}


class Pair(NamedTuple):
    id: str
    source: str
    group: str
    label: float


@dataclass(frozen=True)
class Similarity(Task):
    architecture, metrics = "ForSimilarity", ("pearson",)
    featurize = signature = network = decode = score = None

    def read(self, files, settings):
        return [Pair(str(n), files[0], x, 0.5) for n, x in enumerate(read_json(files[0]))]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(TASKS.registered, "sts", Preset(Similarity))
    write_small_model(tmp_path / "model", ["who is it the", *map(str, range(100))])
    return tmp_path / "model"


def write_rows(name, task, numbers):
    """The first two have the same id, which gives a warning that names the file."""
    write_json(name, [{"id": f"x{max(n, numbers[1])}", **ROWS[task](n)} for n in numbers])


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *x, **y: calls.append(x[0]) or function(*x, **y))
    return calls


@pytest.mark.parametrize("task", ROWS)
@pytest.mark.parametrize("dev", [("--dev_file", "b.json"), ("--dev_share", 0.3)])
def test_a_file_is_parsed_and_warned_of_once_with_a_cold_or_warm_cache(
    task, dev, capsys, monkeypatch
):
    write_rows("a.json", task, range(1, 41))
    write_rows("b.json", task, range(51, 59))
    files = ["a.json", "b.json"] if "b.json" in dev else ["a.json"]
    flags = ["--task", task, "--model", "model", "--cache_dir", "cache", "--train_file", "a.json"]
    parsed = counted(monkeypatch, examples, "open_data")
    tokenizers = counted(monkeypatch, pretrained, "Tokenizer")
    configs = counted(monkeypatch, BertConfig, "from_json_file")
    for run in (1, 2):
        said = run_here(capsys, "preprocess", *flags, *dev, "--output_dir", "out").err
        assert Counter(map(str, parsed)) == dict.fromkeys(files, run)
        assert len(tokenizers) == len(configs) == run
        renamed = [line for line in said.splitlines() if "renamed because" in line]
        assert [sum(name in line for line in renamed) for name in files] == [1] * len(files)


def test_folds_add_no_parse_and_no_warning(monkeypatch, caplog):
    write_rows("a.json", "classify", range(1, 41))
    flags = {"model": "model", "train_file": ("a.json",), "folds": 3, "cache_dir": "cache"}
    parsed = counted(monkeypatch, examples, "open_data")
    with reading_once():
        settings = resolve.for_training("classify", flags)
        tokenizer = pretrained.open_tokenizer(settings, find_model("model", weights=False))
        task, _ = load_splits(settings, tokenizer)
        assert len(load_folds(task, settings, tokenizer)) == 3
    warned = [each.message.split(" (")[0] for each in caplog.records if each.levelname == "WARNING"]
    assert len(parsed) == 1
    assert warned == [
        "examples renamed because an earlier one has their id: 1",
        "examples dropped for lack of a label: 4",
    ]


def test_ambiguous_blanks_are_refused_without_a_warning_that_gives_them_a_meaning(capsys):
    rows = [ROWS["qa"](1), {**ROWS["qa"](2), "answers": ""}]
    write_json("a.json", rows)
    flags = ["preprocess", "--model", "model", "--train_file", "a.json", "--output_dir", "out"]
    said = run_here(capsys, *flags, expect=2).err
    assert "which is ambiguous" in said and "warning" not in said
    assert run_here(capsys, *flags, "--unanswerable").err.count("with a blank answer") == 1


@pytest.mark.parametrize(
    ("text", "name"), [("it is the", "base-uncased"), ("這本書很好", "chinese")]
)
def test_another_packages_task_gets_the_recipe_and_the_model_that_classify_gets(text, name):
    write_json("a.json", [f"{text} {n}" for n in range(100)])
    write_json("b.json", [{"text": f"{text} {n}", "label": n % 2} for n in range(100)])
    theirs = resolve.for_training("sts", {"train_file": ("a.json",)})
    ours = resolve.for_training("classify", {"train_file": ("b.json",)})
    assert theirs.as_json() == {**ours.as_json(), "task": "sts", "train_file": ["a.json"]}
    assert name in theirs.model and (theirs.dev_share, theirs.seed) == (0.33, (123,))


def test_a_task_without_a_sample_asks_for_data():
    with pytest.raises(UserError, match="no training data: give --train_file"):
        resolve.for_training("sts", {})


def test_a_model_resolves_by_the_task_that_it_stores_if_that_is_installed(model):
    def open_model():
        files = find_model("model", weights=False)
        return resolve.for_model(files, BertConfig.from_json_file(files.config), head, {})

    head, saved = Head("ForSimilarity", ()), Settings(task="sts", max_seq_length=40)
    write_json(model / "mrc_settings.json", {"format": 1, **saved.saved_with_model()})
    assert (open_model().task, open_model().settings.max_seq_length) == (task_for(saved), 40)
    assert resolve.given_by_user(None, {"model": "model"})[0] == "sts"

    write_json(model / "mrc_settings.json", {"format": 1, "task": "gone"})
    for use in (open_model, lambda: resolve.given_by_user(None, {"model": "model"})):
        with pytest.raises(UserError, match=r"'gone'.* a task that is not installed"):
            use()
    pretrained.warn_of_changed_settings(find_model("model", weights=False), Settings(task="ner"))


def test_an_unknown_callback_is_refused_before_any_file_is_read(monkeypatch, capsys):
    monkeypatch.setitem(CALLBACKS.registered, "timer", object)
    said = run_here(capsys, "--train_file", "absent.json", "--callbacks", "timer", "tmer", expect=2)
    assert "no callback 'tmer'" in said.err and "timer" in said.err


def test_a_run_that_stored_no_callbacks_resumes_only_without_them():
    stored = {name: value for name, value in Settings().as_json().items() if name != "callbacks"}
    assert not differences(stored, Settings().binding(), {})
    changed = differences(stored, Settings(callbacks=("timer",)).binding(), {})
    assert changed == ['  callbacks: was [], now ["timer"]']


def test_a_presets_own_recipe_is_not_fitted_to_the_data(monkeypatch):
    recipe = {"n_batch": 4, "train_epochs": 1.0, "seed": (5, 6)}
    monkeypatch.setitem(TASKS.registered, "sts", Preset(Similarity, recipe))
    write_json("a.json", [f"it is the {n}" for n in range(60)])
    settings = resolve.for_training("sts", {"model": "model", "train_file": ("a.json",)})
    assert {name: getattr(settings, name) for name in recipe} == recipe and settings.dev_share
