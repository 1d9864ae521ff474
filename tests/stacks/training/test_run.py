"""What a run leaves behind, and the settings that shape it."""

import json

import numpy as np
import pytest

from tests.toy import (
    best_weights,
    losses,
    metrics,
    run_here,
)


def test_the_run_folder(toy_run):
    names = {path.relative_to(toy_run).as_posix() for path in toy_run.rglob("[!.]*")}
    in_best = ["config.json", "vocab.txt", "tokenizer_config.json", "model.safetensors"]
    in_seed = ["metrics.jsonl", "predictions.json", "nbest.json", *(f"best/{n}" for n in in_best)]
    assert names >= {"settings.json", "log.txt", "results.json", "report.json", "report.html"}
    assert names >= {f"seed_1/{name}" for name in in_seed}
    assert "seed_1/checkpoints" not in names
    settings = json.loads((toy_run / "settings.json").read_bytes())
    assert (settings["format"], settings["lr"], settings["do_lower_case"]) == (1, 1e-3, True)
    assert "step 30/30" in (toy_run / "log.txt").read_text("utf-8")


def test_the_rate_climbs_then_falls(toy_run):
    rates = [record["lr"] for record in metrics(toy_run) if "lr" in record]
    np.testing.assert_allclose(rates, np.interp(range(30), [0, 3, 30], [0, 1e-3, 0]), rtol=1e-5)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_sixteen_bits_follow_float32(toy, toy_run, tmp_path, capsys, precision):
    flags = ["--precision", precision, "--loss_scale", 2**24, "--output_dir", tmp_path]
    said = run_here(capsys, *toy, *flags)
    assert ("overflowed" in said.err) == (precision == "float16")
    assert losses(tmp_path) != losses(toy_run)
    np.testing.assert_allclose(losses(tmp_path), losses(toy_run), atol=0.05)
    assert np.mean(losses(tmp_path)[-5:]) < np.mean(losses(tmp_path)[:5]) - 1
    assert {value.dtype.name for value in best_weights(tmp_path).values()} == {"float32"}
