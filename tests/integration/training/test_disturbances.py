"""The ground moves under a run. It saves or goes on, and ends with an undisturbed run's bits."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from mrc.inference.model import Model
from mrc.training import job as training_job
from tests import cli, ranks
from tests.toy import assert_same_bits, metrics, run_here, saved_steps, value_of, without, write_toy

IMPATIENT = """
import sys
from mrc import machine
machine.prepare_for_tensorflow()
from mrc import cluster
from mrc.commands import main

cluster.SECONDS_OF_SILENT_WAITING = 0.5
sys.exit(main())
"""


def wait_until(condition):
    deadline = time.monotonic() + ranks.PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def steps_logged(run):
    path = run / "seed_1" / "metrics.jsonl"
    return path.read_text().count('"loss"') if path.exists() else 0


@contextmanager
def unheard(words, **options):
    """A process whose console is a pipe that nobody reads any more."""
    reader, writer = os.pipe()
    os.close(reader)
    with subprocess.Popen(words, stdout=writer, stderr=writer, **options) as process:
        os.close(writer)
        try:
            yield process
        finally:
            process.kill()


def test_signals_a_lost_console_and_lost_inputs(toy_run, tmp_path):
    given, run, cache = tmp_path / "given", tmp_path / "run", tmp_path / "cache"
    words = cli.command(*write_toy(given), "--output_dir", run, "--cache_dir", cache)

    def wait_for_a_new_step(process):
        logged = steps_logged(run)
        wait_until(lambda: steps_logged(run) > logged or process.poll() is not None)

    for number in (signal.SIGHUP, signal.SIGUSR1):
        with unheard(words, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as job:
            wait_for_a_new_step(job)
            job.send_signal(number)
            assert job.wait(ranks.PATIENCE) == 128 + number
        assert saved_steps(run)[-1] == metrics(run)[-1]["step"]

    with unheard(["nohup", *words], stdin=subprocess.DEVNULL) as job:
        wait_for_a_new_step(job)
        job.send_signal(signal.SIGSTOP)
        assert not (run / "results.json").exists()
        (given / "vocab.txt").write_text("another\n")
        given.rename(tmp_path / "renamed")
        shutil.rmtree(cache)
        job.send_signal(signal.SIGHUP)
        job.send_signal(signal.SIGCONT)
        assert job.wait(ranks.PATIENCE) == 0
    assert_same_bits(run, toy_run)
    vocabularies = [(each / "seed_1/best/vocab.txt").read_bytes() for each in (run, toy_run)]
    assert vocabularies[0] == vocabularies[1]
    assert (run / "report.html").exists()


@pytest.mark.parametrize("lost", ["the sample's cache", "the model's folder"])
def test_a_run_holds_what_it_began_with(lost, toy, toy_run, tmp_path):
    doomed, run = tmp_path / "doomed", tmp_path / "run"
    flags = ["--cache_dir", doomed, "--max_dev_examples", 8]
    if lost == "the model's folder":
        shutil.copytree(toy_run / "seed_1/best", doomed)
        data = [
            word for flag in ("--train_file", "--dev_file") for word in (flag, value_of(toy, flag))
        ]
        flags = ["--model", doomed, *data]
    steps = ["--seed", 1, "--max_steps", 20, "--eval_epochs", 0, "--log_interval", 1]
    with ranks.started([*flags, *steps, "--threads", 1, "--output_dir", run]) as job:
        wait_until(lambda: steps_logged(run))
        job.signal(signal.SIGSTOP)
        assert steps_logged(run) < 20  # so the last evaluation is still to come
        shutil.rmtree(doomed)
        job.signal(signal.SIGCONT)
        job.finish(0)
    assert Model.open(run / "seed_1/best").calibration and (run / "report.html").exists()


def test_a_waiting_rank_says_so_and_all_save_and_end_if_horovodrun_is_killed(toy, tmp_path):
    import psutil  # comes with Horovod

    script, run, said = tmp_path / "impatient.py", tmp_path / "run", tmp_path / "said.txt"
    script.write_text(IMPATIENT)
    flags = [*toy, "--max_steps", 10**5, "--save_steps", 10**5, "--output_dir", run]
    words = cli.command(*flags, ranks=2, script=script)
    with said.open("wb") as console:
        launcher = subprocess.Popen(words, stdout=console, stderr=console)
    workers = []
    try:
        wait_until(lambda: steps_logged(run) or launcher.poll() is not None)
        family = psutil.Process(launcher.pid).children(recursive=True)
        workers = [each for each in family if each.cmdline()[1:2] == [str(script)]]
        [chief] = [each for each in workers if each.environ()["HOROVOD_RANK"] == "0"]
        chief.suspend()
        wait_until(lambda: b"rank 1 has waited 0.5 s" in said.read_bytes())
        chief.resume()
        launcher.kill()
        wait_until(lambda: not any(map(is_alive, workers)))
    finally:
        launcher.kill()
        launcher.wait()
        for worker in filter(is_alive, workers):
            worker.kill()
    assert saved_steps(run) == [metrics(run)[-1]["step"]]


def is_alive(process):
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_later_seed_never_starts_from_other_weights(toy, toy_run, tmp_path, capsys):
    model, run = shutil.copytree(toy_run / "seed_1/best", tmp_path / "model"), tmp_path / "run"
    flags = [*without(without(toy, "--bert_config_file"), "--vocab_file"), "--model", model]
    flags += ["--seed", 1, 2, "--max_steps", 6, "--output_dir", run]
    weights = model / "model.safetensors"
    original = weights.read_bytes()
    with ranks.started(flags) as job:
        assert job.wait_until((run / "seed_1/metrics.jsonl").exists), job.said()
        job.signal(signal.SIGSTOP)
        weights.write_bytes(original[:-4] + bytes(4))
        job.signal(signal.SIGCONT)
        assert f"the content of weights changed in {model}" in job.finish(2)
    assert (run / "seed_1/result.json").exists() and not (run / "seed_2/metrics.jsonl").exists()

    weights.write_bytes(original)
    run_here(capsys, *flags)
    run_here(capsys, *flags, "--seed", 2, "--output_dir", tmp_path / "calm")
    assert_same_bits(run, tmp_path / "calm", seed=2)


def test_data_that_is_replaced_once_read_is_not_recorded(toy, tmp_path, capsys, monkeypatch):
    train, load = shutil.copy(value_of(toy, "--train_file"), tmp_path), training_job.load_splits

    def load_and_replace(*arguments):
        loaded = load(*arguments)
        shutil.copy(value_of(toy, "--dev_file"), train)
        return loaded

    monkeypatch.setattr(training_job, "load_splits", load_and_replace)
    said = run_here(capsys, *toy, "--train_file", train, "--output_dir", tmp_path / "run", expect=2)
    assert "train_file changed while being read" in said.err
    assert not (tmp_path / "run").exists()


def test_endless_epochs_are_refused(toy, tmp_path, capsys):
    flags = [*without(toy, "--max_steps"), "--train_epochs", "1e9", "--output_dir", tmp_path]
    assert "more than 10,000,000 steps" in run_here(capsys, *flags, expect=2).err


def test_an_output_path_that_is_not_utf_8_works_or_is_refused(toy, tmp_path, capsys):
    odd, dev = tmp_path / os.fsdecode(b"caf\xe9"), value_of(toy, "--dev_file")
    more = ["--max_steps", 1, "--test_file", dev]
    run_here(capsys, *toy, *more, "--output_dir", odd)
    assert (odd / "report.html").exists() and list(odd.glob("seed_1/tensorboard/events*"))
    model = ["--model", odd / "seed_1/best"]
    run_here(capsys, "predict", *model, "--input", dev, "--output_dir", odd / "out")
    dump = ["--dev_file", dev, "--dump_format", "tfrecord", "--output_dir", odd / "out"]
    run_here(capsys, "preprocess", "--task", "drcd", *model, *dump)
    assert (odd / "out/dev.tfrecord").stat().st_size
    export = ["--format", "saved_model", "--output_dir", odd / "export"]
    assert "is not a UTF-8 path" in run_here(capsys, "export", *model, *export, expect=2).err
    sweep = ["sweep", *toy, "--space", "dropout=uniform(0,0.2)", "--output_dir", odd / "sweep"]
    assert "is not a UTF-8 path" in run_here(capsys, *sweep, expect=2).err
