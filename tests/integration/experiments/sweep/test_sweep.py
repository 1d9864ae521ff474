"""Whole sweeps, whose trials really train."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from mrc.experiments.sweep.processes import TetheredProcess
from mrc.registry import load_task
from tests import ranks
from tests.toy import assert_same_bits, assert_same_losses, metrics, results, run_here, value_of


def read(path):
    return json.loads(path.read_bytes())


def processes_naming(text):
    import psutil

    everyone = psutil.process_iter(["cmdline"])
    return [each for each in everyone if str(text) in " ".join(each.info["cmdline"] or ())]


def assert_no_orphans(folder):
    deadline = time.monotonic() + ranks.PATIENCE
    while processes_naming(folder / "trial_"):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_sweep_stops_the_weak_and_retrains_the_best(tmp_path, capsys):
    flags = [
        *("sweep", "--task", "squad", "--seed", 1, 2, "--threads", 1, "--precision", "float32"),
        *("--max_train_examples", 200, "--max_dev_examples", 20, "--n_batch", 8),
        *("--max_steps", 100, "--eval_epochs", 1, "--metric", "f1", "--output_dir", tmp_path),
        *("--space", "lr=choice(2e-3,0)", "--sampler", "grid", "--search_seed", 1),
    ]
    said = run_here(capsys, *flags, "--retrain_best").out  # that seed tries 2e-3 first
    _, good, weak = (line.split() for line in said.splitlines()[:3])
    assert (good[2], good[-2:]) == ("2e-3", ["100/100", "finished"])
    assert (weak[2], weak[-2:]) == ("0", ["stopped", "early"])
    trained = int(weak[-3].partition("/")[0])
    assert trained < 100 and f"saved {100 - trained} of 200 steps" in said
    assert not list(tmp_path.glob(f"trial_{weak[1]}/*/checkpoints"))
    assert "<svg" in (tmp_path / "sweep.html").read_text("utf-8")

    best, trial = read(tmp_path / "best_settings.json"), tmp_path / f"trial_{good[1]}"
    assert (best["format"], best["lr"]) == (1, 2e-3)
    assert best["sweep"]["score"] == results(trial)["best"]["f1"]
    retrained = tmp_path / f"retrained_trial_{good[1]}"
    assert [seed["seed"] for seed in results(retrained)["seeds"]] == [1, 2]
    assert_same_bits(retrained, trial)

    again = run_here(capsys, *flags)
    assert again.out == said and "starts" not in again.err
    assert "n_batch: was 8, now 4" in run_here(capsys, *flags, "--n_batch", 4, expect=2).err


@pytest.mark.parametrize(
    ("task", "dev"),
    [
        ("classify", "--folds 2 --max_steps 1"),
        ("ner", "--dev_share 0.02 --max_steps 2"),
        ("pretrain", "--max_dev_examples 20 --max_steps 2"),
    ],
)
def test_other_tasks_are_swept_and_their_runs_compared(task, dev, tmp_path, capsys):
    flags = [
        *("--task", task, "--num_layers", 1, "--threads", 1, "--precision", "float32"),
        *("--max_train_examples", 40, "--n_batch", 8, *dev.split()),
        *("--space", "lr=choice(1e-3)", "--trials", 1, "--output_dir", tmp_path),
    ]
    assert "2/2  finished" in run_here(capsys, "sweep", *flags).out
    trial = tmp_path / "trial_0"
    score = read(tmp_path / "best_settings.json")["sweep"]["score"]
    assert score == pytest.approx(
        sum(results(trial)["best"][name] for name in load_task(task).metrics)
    )

    copy = shutil.copytree(trial, tmp_path / "copy")
    rows = json.loads(run_here(capsys, "compare", trial, copy, "--format", "json").out)["scores"]
    judged = [(row["metric"], row["difference"], row["allows_for"]) for row in rows[1::2]]
    assert judged == [(name, 0, ["examples"]) for name in load_task(task).metrics]


def test_failed_trials_are_recorded_and_the_sweep_goes_on(toy, tmp_path, capsys):
    flags = ["--space", "max_seq_length=int(600,602)", "--sampler", "grid"]
    said = run_here(
        capsys, "sweep", *toy, *flags, "--parallel", 2, "--output_dir", tmp_path, expect=1
    )
    assert said.out.count("failed: --max_seq_length is 60") == 3
    assert "no trial has finished" in said.err
    events = re.findall(r"\) (starts|failed)", said.err)
    assert events[:3] == ["starts", "starts", "failed"]
    assert not (tmp_path / "best_settings.json").exists()


@pytest.mark.usefixtures("real_launches")
def test_a_killed_sweep_leaves_no_orphans_and_resumes_its_trial(toy, toy_run, tmp_path, capsys):
    flags = [
        "sweep",
        *toy,
        "--space",
        "dropout=choice(0.1)",
        "--trials",
        1,
        "--output_dir",
        tmp_path,
    ]
    spent = run_here(capsys, *flags, "--time_budget", "0.5s", expect=1)
    assert "time budget is spent" in spent.err and "unfinished" in spent.out
    assert not processes_naming(tmp_path / "trial_")

    trial = tmp_path / "trial_0"
    with ranks.started(flags) as sweep:
        assert sweep.wait_until((trial / "seed_1" / "metrics.jsonl").exists), sweep.said()
        assert processes_naming(trial)
        sweep.signal(signal.SIGKILL)
    assert_no_orphans(tmp_path)
    assert metrics(trial)[-1]["step"] < 30

    assert "30/30  finished" in run_here(capsys, *flags).out
    assert "Resuming seed 1" in (trial / "output.txt").read_text("utf-8")
    assert_same_bits(trial, toy_run)


@pytest.mark.usefixtures("real_launches")
def test_np_gives_a_trial_ranks_that_end_with_the_sweep(toy, toy_run, tmp_path, capsys):
    flags = ["--space", "dropout=choice(0.1)", "--trials", 1, "--np", 2, "--output_dir", tmp_path]
    flags = ["sweep", *toy, *flags, "--test_file", value_of(toy, "--dev_file")]
    with ranks.started(flags) as sweep:
        assert sweep.wait_until(lambda: list(tmp_path.glob("*/*/metrics.jsonl"))), sweep.said()
        sweep.signal(signal.SIGKILL)
    assert_no_orphans(tmp_path)
    assert "30/30  finished" in run_here(capsys, *flags).out
    stored = read(tmp_path / "trial_0" / "settings.json")
    assert (stored["ranks"], stored["test_file"]) == (2, [])
    assert read(tmp_path / "best_settings.json")["test_file"]
    assert_same_losses(tmp_path / "trial_0", toy_run)


@pytest.mark.usefixtures("real_launches")
def test_parallel_trials_have_their_own_cores_and_one_cache(toy, tmp_path, capsys):
    flags = [*toy, "--max_steps", 1, "--space", "dropout=uniform(0,0.2)", "--trials", 2]
    flags += ["--parallel", 2, "--cache_dir", tmp_path / "cache", "--output_dir", tmp_path / "out"]
    with ranks.started(["sweep", *flags]) as sweep:
        trials = [tmp_path / "out" / f"trial_{number}" for number in (0, 1)]
        assert sweep.wait_until(lambda: all(len(processes_naming(each)) > 1 for each in trials))
        first, second = (set(processes_naming(each)[-1].cpu_affinity()) for each in trials)
        assert sweep.finish().count("1/1  finished") == 2
    assert not first & second or len(os.sched_getaffinity(0)) == 1
    assert len(list((tmp_path / "cache").glob("*/store"))) == 2  # train and dev


def test_a_trial_with_a_teacher_and_the_methods_equals_its_run(toy, toy_run, tmp_path, capsys):
    flags = [*toy, "--max_steps", 6, "--teacher", toy_run, "--max_ans_length", "auto"]
    point = {"teacher_weight": 0.5, "ema": 0.9, "layer_decay": 0.8, "freeze_layers": 0}
    space = [x for name in point for x in ("--space", f"{name}=choice({point[name]})")]
    run_here(capsys, "sweep", *flags, *space, "--trials", 1, "--output_dir", tmp_path / "sweep")
    fixed = [x for name in point for x in (f"--{name}", point[name])]
    run_here(capsys, *flags, *fixed, "--output_dir", tmp_path / "run")
    assert_same_losses(tmp_path / "sweep" / "trial_0", tmp_path / "run")
    assert read(tmp_path / "sweep" / "best_settings.json").items() >= point.items()


def test_a_command_keeps_to_its_cores():
    core = max(os.sched_getaffinity(0))
    script = f"import os; assert os.sched_getaffinity(0) == {{{core}}}"
    assert TetheredProcess([sys.executable, "-c", script], [core]).wait() == 0


def test_a_command_ends_even_if_its_keeper_is_killed():
    script = "import os, time; print(os.getppid(), flush=True); time.sleep(600)"
    reader, writer = os.pipe()
    kept = TetheredProcess([sys.executable, "-c", script], stdout=writer, stderr=subprocess.DEVNULL)
    os.close(writer)
    with os.fdopen(reader) as output:
        os.kill(int(output.readline()), signal.SIGKILL)
        assert kept.wait() == 128 + signal.SIGKILL
        assert output.read() == ""  # which waits for every writer to end
