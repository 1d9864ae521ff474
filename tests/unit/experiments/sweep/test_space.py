"""Search spaces, and the sharing of devices among trials."""

import json
import sys

import pytest

from mrc.experiments.sweep.scheduler import share_out
from mrc.experiments.sweep.space import Dimension, grid_of, read_space
from mrc_base.errors import UserError
from tests.toy import run_here, without


def test_flags_and_a_file_make_one_space(tmp_path):
    stored = {"n_batch": [16, 32], "lr": "uniform(0, 1)", "bias_correction": [True, False]}
    (tmp_path / "space.json").write_text(json.dumps(stored))
    entries = ["lr = loguniform(1e-5, 1e-3)", "doc-stride=int(32,96,32)", "model=choice('a/b',c)"]
    space = read_space(entries, str(tmp_path / "space.json"))
    assert space == {
        "lr": Dimension("loguniform", (1e-5, 1e-3)),
        "doc_stride": Dimension("int", (32, 96), 32),
        "model": Dimension("choice", ("a/b", "c")),
        "n_batch": Dimension("choice", (16, 32)),
        "bias_correction": Dimension("choice", (True, False)),
    }
    assert list(grid_of({"doc_stride": space["doc_stride"]})["doc_stride"]) == [32, 64, 96]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "nothing to search"),
        ("--space lr", "expected NAME=FORM"),
        ("--space n_bach=int(1,2)", "Did you mean n_batch?"),
        ("--space dropout=normal(0,1)", "expected loguniform("),
        ("--space dropout=uniform(0,1)", "from 0 to below 1"),
        ("--space dropout=uniform(0.2,0.1)", "must be below"),
        ("--space dropout=loguniform(0,0.1)", "above 0"),
        ("--space dropout=int(0.1,0.2)", "needs whole numbers"),
        ("--space dropout=choice()", "at least one"),
        ("--space dropout=choice(0.1,0.10)", "none twice"),
        ("--space dropout=choice(0) --space dropout=choice(0)", "twice"),
        ("--space n_best=uniform(1,9)", "use int()"),
        ("--space n_best=int(1,9,3)", "the steps of"),
        ("--space xla=int(0,1)", "not a number"),
        ("--space threads=int(1,2)", "cannot be searched"),
        ("--space train_epochs=int(1,2)", "--max_steps"),
        ("--space dropout=uniform(0,0.1) --sampler grid", "a grid cannot cover"),
        ("--space dropout=choice(0) --metric loss", "drcd has em, f1"),
        ("--space dropout=choice(0) --overwrite", "not for sweeps"),
        ("--space dropout=choice(0) --train_file absent.json", "absent.json"),
        ("--space dropout=choice(0) --gpu_ids 0 --parallel 2", "need 2 GPUs"),
        ("--time_budget soon", "such as 90s"),
        ("--reduction_factor 1", "2 or more"),
    ],
)
def test_a_mistake_stops_the_sweep_before_it_starts(toy, tmp_path, capsys, flags, message):
    said = run_here(capsys, "sweep", *toy, "--output_dir", tmp_path, *flags.split(), expect=2)
    assert message in said.err and not list(tmp_path.iterdir())


def test_a_sweep_needs_dev_data(toy, capsys):
    flags = [*without(toy, "--dev_file"), "--space", "dropout=choice(0)"]
    assert "needs a --dev_file" in run_here(capsys, "sweep", *flags, expect=2).err


def test_without_optuna_the_error_says_what_to_install(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    flags = [*toy, "--space", "dropout=choice(0)", "--output_dir", tmp_path]
    assert 'pip install ".[sweep]"' in run_here(capsys, "sweep", *flags, expect=2).err


def test_parallel_trials_share_no_core_or_gpu():
    slots = share_out([0, 1, 2, 3, 8], [4, 5, 6, 7], parallel=2, ranks=2, threads=1)
    assert slots == [([0, 1], [4, 5], 1), ([2, 3], [6, 7], 1)]
    with pytest.raises(UserError, match="need 4 GPUs"):
        share_out([0, 1], [0, 1, 2], parallel=2, ranks=2, threads=1)


def test_trials_are_not_pinned_to_too_few_cores():
    assert [slot.cores for slot in share_out([0, 1], [], 3, 1, 1)] == [[], [], []]
