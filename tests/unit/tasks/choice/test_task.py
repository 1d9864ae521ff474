"""What multiple choice decodes and scores, and the settings and files that it is given."""

import numpy as np
import pytest

from mrc import resolve
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.base import Result
from mrc_base.errors import UserError
from preprocess.published import PUBLISHED
from tests.toy import run_here
from tests.unit.preprocess.choice.test_store import ask, store_of
from tests.unit.preprocess.toy import tokenizer

TASK = load_task("choice")
LONG, SHORT = ask(14, 2)._replace(id="long"), ask(3, 3)._replace(id="short")


def result(*weights):
    """LONG has two windows for each option, and SHORT one."""
    return Result(TASK, store_of(LONG, SHORT), {"logits": np.log(weights)}, Settings())


def ranked(*results):
    nbest = TASK.decode(results).nbest
    return {key: [(x["index"], x["probability"]) for x in nbest[key]] for key in nbest}


def test_an_option_has_the_probability_of_all_its_windows():
    one, other = result(4, 1, 3, 8, 1, 2, 5), result(1, 1, 1, 1, 6, 1, 1)
    assert ranked(one) == {
        "long": [(1, 11 / 16), (0, 5 / 16)],
        "short": [(2, 5 / 8), (1, 2 / 8), (0, 1 / 8)],
    }
    assert ranked(one, other)["short"] == [(0, 7 / 16), (2, 6 / 16), (1, 3 / 16)]
    right = TASK.label_probabilities([LONG, SHORT], one)
    assert right == pytest.approx({"long": 11 / 16, "short": 5 / 8})


def test_scores_and_chance():
    scores = TASK.score([LONG, SHORT], {"long": LONG.label})
    assert scores == {"accuracy": 50, "total": 2, "unanswered": 1}
    chance = TASK.baselines(store_of(LONG, SHORT))["chance"]
    assert chance == {"accuracy": pytest.approx(100 * (1 / 2 + 1 / 3) / 2)}


@pytest.mark.parametrize(("options", "expected"), [(2, 4), (4, 2), (5, 2)])
def test_the_default_micro_batch_holds_about_eight_windows(options, expected):
    splits = {"train": store_of(ask(3, options))}
    assert resolve.finalize(Settings(), tokenizer(), splits, 1).micro_batch == expected


def test_c3_trains_on_both_of_its_parts(tmp_path):
    for file in PUBLISHED["c3"].values():
        (tmp_path / file.name).touch()
    settings = resolve.with_defaults("c3", {"data_dir": str(tmp_path)})
    assert settings.train_file == tuple(str(tmp_path / f"c3-{x}-train.json") for x in "dm")
    assert settings.dev_file == tuple(str(tmp_path / f"c3-{x}-dev.json") for x in "dm")
    (tmp_path / "c3-m-train.json").unlink()
    with pytest.raises(UserError, match=r"but not c3-m-train\.json"):
        resolve.with_defaults("c3", {"data_dir": str(tmp_path)})


def test_download_states_c3s_licence(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(PUBLISHED, "c3", {})
    said = run_here(capsys, "download", "--task", "c3", "--data_dir", tmp_path)
    assert "non-commercial research only" in said.err
