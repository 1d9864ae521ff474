import shutil
import subprocess
import sys

import pytest

from mrc.commands.console import exit_code_of
from mrc.runs.files import FAILURE_VARIABLE, recorded_failure
from mrc.runs.folders import RunFolder
from mrc.runs.results import summarise
from mrc.runs.stored_run import read_run
from mrc.settings import Settings
from mrc_base.errors import UserError
from mrc_base.files import write_json

SETTINGS = Settings(task="squad", seed=(1, 2, 3))


def result_of(seed):
    return {"seed": seed, "step": 4, "em": 10.0 * seed, "f1": 20.0 * seed}


@pytest.fixture
def run(tmp_path):
    """Seed 1 has finished, and is the only one in results.json."""
    write_json(tmp_path / "settings.json", {"format": 1, **SETTINGS.as_json(), "inputs": {}})
    write_json(tmp_path / "results.json", summarise(SETTINGS, ("em", "f1"), [result_of(1)]))
    RunFolder(tmp_path).seed(1).finish(result_of(1))
    return RunFolder(tmp_path)


def test_a_seed_is_finished_before_results_json_lists_it(run):
    run.seed(2).finish(result_of(2))
    stored = read_run(run.path)
    assert stored.finished == run.finished() == {1: result_of(1), 2: result_of(2)}
    assert (stored.results["mean"]["em"], stored.results["best"]["seed"]) == (15, 2)


def test_a_deleted_seed_keeps_its_scores_until_it_is_trained_again(run):
    shutil.rmtree(run.seed(1).path)
    assert not run.finished()
    assert read_run(run.path).finished == run.results() == {1: result_of(1)}
    run.seed(1).append_metrics({"step": 1, "loss": 2.0})
    assert read_run(run.path).finished == run.results() == {}


def test_a_run_of_a_package_that_is_not_installed_is_refused(run):
    stored = {"format": 1, **SETTINGS.as_json(), "task": "gone", "inputs": {}}
    write_json(run.path / "settings.json", stored)
    with pytest.raises(UserError, match=r"no task 'gone'.* install that package"):
        read_run(run.path)


def test_reading_a_run_needs_neither_tensorflow_nor_training():
    script = "import sys, mrc.runs.resume, mrc.runs.stored_run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"tensorflow", "mrc.training"} & set(loaded)


def test_the_first_cause_of_a_failure_is_stored_even_if_it_is_a_crash(tmp_path, monkeypatch):
    def refuse(words):
        raise UserError("a later rank")

    monkeypatch.setenv(FAILURE_VARIABLE, str(tmp_path / "failure.json"))
    with pytest.raises(ZeroDivisionError):
        exit_code_of(lambda words: 1 / 0, [])
    assert exit_code_of(refuse, []) == 2
    assert recorded_failure(tmp_path / "failure.json") == "ZeroDivisionError: division by zero"
