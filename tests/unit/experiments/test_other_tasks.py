"""A task of another package has only `score`, and numbers for predictions."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

from mrc.experiments.seed_table import closing_table
from mrc.experiments.sweep.folder import TrialFolder
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.scheduler import update_record
from mrc.experiments.sweep.space import Search, read_space
from mrc.experiments.sweep.storage import Storage
from mrc.experiments.sweep.study import FINISHED, Study
from mrc.experiments.sweep.summary import sweep_page, trial_rows
from mrc.registry import TASKS, Preset, load_task
from mrc.runs.results import summarise
from mrc.settings import Settings
from mrc.tasks.base import Task
from mrc_base.files import sha256_of, write_json, write_text
from tests.toy import run_here
from tests.unit.experiments.runs import words_of

GOLD = np.random.RandomState(0).randn(80)


class Pair(NamedTuple):
    id: str
    source: str
    group: str
    label: float


@dataclass(frozen=True)
class Regression(Task):
    architecture = "ForRegression"
    metrics = ("pearson",)
    signature = network = featurize = decode = None  # nothing here trains

    def read(self, files, settings):
        labels = json.loads(Path(files[0]).read_bytes())
        return [Pair(str(n), files[0], str(n), label) for n, label in enumerate(labels)]

    def score(self, labelled, predictions):
        gold = {each.id: each.label for each in labelled}  # would lose a repeated id
        with np.errstate(invalid="ignore"):
            matrix = np.corrcoef(list(gold.values()), [predictions[key] for key in gold])
        return {"pearson": 100 * float(matrix[0, 1])}


@pytest.fixture(autouse=True)
def installed(monkeypatch, tmp_path):
    monkeypatch.setitem(TASKS.registered, "regression", Preset(Regression))
    monkeypatch.chdir(tmp_path)
    write_json("dev.json", GOLD.tolist())


def predicted(slope, seed=1):
    return slope * GOLD + np.random.RandomState(seed).randn(len(GOLD))


def write_run(name, *seeds):
    task, run, results = load_task("regression"), Path(name), []
    settings = Settings(task=task.name, seed=tuple(range(len(seeds))), dev_file=("dev.json",))
    inputs = {"dev_file": [sha256_of("dev.json")]}
    write_json(run / "settings.json", {"format": 1, **settings.as_json(), "inputs": inputs})
    for seed, numbers in enumerate(seeds):
        predictions = {str(n): number for n, number in enumerate(numbers.tolist())}
        line = {"step": 2, **task.score(task.read(["dev.json"], settings), predictions)}
        costs = {"train_seconds": 1.0, "tokens_per_second": 1.0}
        results.append({"seed": seed, **line, "tuned": {}, **costs})
        write_json(run / f"seed_{seed}/result.json", {"format": 1, **results[-1]})
        write_json(run / f"seed_{seed}/predictions.json", predictions)
        write_text(run / f"seed_{seed}/metrics.jsonl", json.dumps(line) + "\n")
    write_json(run / "results.json", summarise(settings, task.metrics, results))
    return run


def test_the_closing_table_has_scipys_interval_for_a_negative_score():
    table = closing_table(write_run("run", predicted(-1)))
    (row,) = [line for line in table.splitlines() if line.startswith("95% interval")]
    theirs = stats.bootstrap(
        (GOLD, predicted(-1)),
        lambda x, y, axis: 100 * stats.pearsonr(x, y, axis=axis)[0],
        paired=True,
        method="percentile",
        random_state=1,
    ).confidence_interval
    low, _, high = row.split()[2:]
    assert "PEARSON" in table and (float(low), float(high)) == pytest.approx(theirs, abs=1.5)


def test_the_table_says_why_there_is_no_interval():
    assert "The dev PEARSON has no interval" in closing_table(write_run("perfect", GOLD))
    run = write_run("edited", predicted(1))
    write_json(run / "seed_0/predictions.json", {"0": "high", "1": "low"})
    assert "no longer gives the scores" in closing_table(run)


@pytest.mark.parametrize("dev_is_gone", [False, True])
def test_the_report_has_the_scores_and_no_sections_on_errors(dev_is_gone, capsys):
    run = write_run("run", predicted(-1))
    if dev_is_gone:
        Path("dev.json").unlink()
    assert not run_here(capsys, "report", run).err
    page = (run / "report.html").read_text("utf-8")
    assert f"Dev PEARSON {100 * stats.pearsonr(GOLD, predicted(-1))[0]:.2f}" in words_of(page)
    assert 'id="curves"' in page and 'id="errors"' not in page and 'id="mistakes"' not in page


def test_compare_allows_for_seeds_and_examples(capsys):
    for name, slope in [("weak", -0.3), ("strong", 2)]:
        write_run(name, *(predicted(slope, seed) for seed in (1, 2, 3)))
    said = run_here(capsys, "compare", "weak", "strong", "--format=json").out
    weak, strong = json.loads(said)["scores"]
    assert (strong["verdict"], strong["allows_for"]) == ("better", ["seeds", "examples"])
    assert weak["mean"] < 0 < strong["low"] < strong["mean"] - weak["mean"] < strong["high"]


def test_a_sweep_ranks_negative_scores_and_skips_undefined_ones(tmp_path):
    plan = Plan({}, Settings(task="regression"), read_space(["lr=uniform(0,1)"]), "pearson", None)
    identity = {"settings": {}, "search": {}, "inputs": {}}
    study = Study(Storage(None, tmp_path / "study.db"), "s", plan, Search("random", 0), identity)
    for number, curve in enumerate([[math.nan, -40.0], [-20.0, -30.0]]):
        trial, folder = study.new_trial(), TrialFolder(tmp_path, number)
        folder.seed(1).path.mkdir(parents=True)
        for step, score in enumerate(curve, start=1):
            folder.seed(1).append_metrics({"step": step, "pearson": score})
        update_record(plan, trial, folder)
        trial.end(FINISHED)
    rows = trial_rows(plan, study.outcomes())[1:]
    assert [(row[1], row[3]) for row in rows] == [("1", "-20.00"), ("0", "-40.00")]
    assert "Best dev PEARSON -20.00" in words_of(sweep_page("sweep", plan, study.outcomes()))
