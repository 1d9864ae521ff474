"""A small training job, and ways to read what it leaves behind."""

import json

import numpy as np
import safetensors.numpy

from mrc.commands import main
from mrc.registry import load_task

WINDOWS = 100  # in batches of 12, each epoch ends with a batch of 4


def write_toy(folder):
    """Write a part of DRCD's sample, and return the flags that train on it for 30 steps."""
    load_task("drcd").write_sample(folder)
    for name, kept in [("train.json", WINDOWS), ("dev.json", 20)]:
        rows = json.loads((folder / name).read_bytes())
        (folder / name).write_text(json.dumps(rows[:kept]))
    return [
        *("--task", "drcd", "--train_file", folder / "train.json"),
        *("--dev_file", folder / "dev.json"),
        *("--bert_config_file", folder / "config.json", "--vocab_file", folder / "vocab.txt"),
        *("--seed", 1, "--lr", 1e-3, "--bias_correction", "--precision", "float32"),
        *("--n_batch", 12, "--micro_batch", 4, "--max_steps", 30, "--eval_epochs", 1),
        *("--log_interval", 1, "--threads", 1),
    ]


def value_of(flags, name):
    return flags[flags.index(name) + 1]


def without(flags, name):
    return flags[: flags.index(name)] + flags[flags.index(name) + 2 :]


def run_here(capsys, *arguments, expect=0):
    """Run a command in this process, which spares it TensorFlow's import."""
    code = main([str(word) for word in arguments])
    said = capsys.readouterr()
    assert code == expect, said.out + said.err
    return said


def metrics(run, seed=1):
    lines = (run / f"seed_{seed}" / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def losses(run, seed=1):
    return [record["loss"] for record in metrics(run, seed) if "loss" in record]


def results(run):
    return json.loads((run / "results.json").read_bytes())


def best_weights(run, seed=1):
    return safetensors.numpy.load_file(str(run / f"seed_{seed}" / "best" / "model.safetensors"))


def saved_steps(run, seed=1):
    folders = (run / f"seed_{seed}" / "checkpoints").glob("step_*")
    return sorted(int(folder.name[len("step_") :]) for folder in folders)


def assert_same_losses(run, reference):
    np.testing.assert_allclose(losses(run), losses(reference), rtol=0, atol=1e-4)


def assert_same_bits(run, reference, seed=1):
    for name in ("metrics.jsonl", "best/model.safetensors"):
        ours, theirs = ((each / f"seed_{seed}" / name).read_bytes() for each in (run, reference))
        assert ours == theirs, name
