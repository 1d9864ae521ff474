"""Runs that take dev from their training data."""

import json

import pytest

from mrc.registry import TASKS
from tests import cli
from tests.end_to_end.training import test_folds as in_end_to_end
from tests.end_to_end.training.test_folds import read
from tests.integration import test_custom_task as custom
from tests.toy import results, run_here, without

flags = in_end_to_end.flags
folded = in_end_to_end.folded


def test_two_ranks_give_one_ranks_folds(folded, flags, tmp_path):
    cli.run(*flags, "--output_dir", tmp_path, ranks=2)
    ours, theirs = (read(run / "seed_1" / "null_odds.json") for run in (tmp_path, folded))
    assert ours == pytest.approx(theirs, abs=1e-3)


pairs = custom.flags


def test_a_task_with_no_review_baselines_or_nbest_has_folds(pairs, tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(custom.EXAMPLE)
    monkeypatch.setattr(TASKS, "registered", dict(TASKS.registered))
    from mrc_similarity import SimilarityTask

    TASKS.register("similarity", SimilarityTask)
    words = without(without(pairs, "--dev_file"), "--callbacks")
    said = run_here(capsys, *words, "--folds", 2, "--max_steps", 2, "--output_dir", tmp_path)
    [result] = results(tmp_path)["seeds"]
    assert "pearson" in result and "baseline" not in result
    assert len(json.loads((tmp_path / "seed_1" / "predictions.json").read_bytes())) == 240
    assert "Report:" in said.out and "Labels to check" not in said.out
