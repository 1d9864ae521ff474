"""A run with --layer_decay, --freeze_layers and --ema."""

import numpy as np
import pytest

from mrc.runs.checkpoints import Checkpoints
from mrc.training.step import Stepper
from mrc_base.errors import Interrupted
from tests.toy import (
    assert_same_bits,
    best_weights,
    run_here,
    value_of,
)

RECIPE = [
    *("--layer_decay", 0.8, "--freeze_layers", 1, "--ema", 0.9, "--lr", 0.01),
    *("--max_steps", 12, "--eval_epochs", 0, "--precision", "float16", "--recompute"),
]


@pytest.fixture(scope="module")
def recipe_run(shared_run, toy):
    return shared_run("recipe_run", *toy, *RECIPE)


def test_the_average_is_scored_and_kept_and_resumes(toy, recipe_run, tmp_path, capsys, monkeypatch):
    advance, seen = Stepper.advance, {}

    def stopping_once(self, progress):
        if progress.step == 7 and "stopped" not in seen:
            seen["stopped"] = True
            raise Interrupted(2)
        seen.setdefault("first", self._session.values(self._graph.state))
        update = advance(self, progress)
        seen["last"] = self._session.values(self._graph.state)
        return update

    monkeypatch.setattr(Stepper, "advance", stopping_once)
    run_here(capsys, *toy, *RECIPE, "--output_dir", tmp_path / "run", expect=130)
    assert Checkpoints(tmp_path / "run/seed_1/checkpoints").steps() == [7]
    run_here(capsys, *toy, *RECIPE, "--output_dir", tmp_path / "run")
    assert_same_bits(tmp_path / "run", recipe_run)

    kept, last = best_weights(recipe_run), seen["last"]
    for theirs, ours in [
        ("bert.embeddings.word_embeddings.weight", "bert/embeddings/word_embeddings"),
        ("bert.encoder.layer.0.output.dense.bias", "bert/encoder/layer_0/output/dense/bias"),
    ]:
        assert kept[theirs].tobytes() == seen["first"][ours].tobytes()
        assert not [name for name in last if name.startswith(f"{ours}/")]
    head = "cls/squad/output_weights"
    np.testing.assert_array_equal(kept["qa_outputs.weight"], last[f"{head}/average"])
    assert (last[head] != last[f"{head}/average"]).any()

    flags = ["--model", recipe_run, "--input", value_of(toy, "--dev_file"), "--threads", 1]
    flags += ["--precision", "float16"]  # as it was scored, also on a device that emulates it
    run_here(capsys, "predict", *flags, "--output_dir", tmp_path / "answers")
    scored, predicted = (
        (folder / "nbest.json").read_bytes()
        for folder in (recipe_run / "seed_1", tmp_path / "answers")
    )
    assert scored == predicted
