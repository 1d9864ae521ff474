"""`doctor --check`: train on the device at hand, and compare the losses with the CPU's."""

from __future__ import annotations

import argparse
import logging
import os
import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable, NamedTuple

import numpy as np

from models.config import BertConfig
from mrc import machine, resolve
from mrc.cluster import Cluster
from mrc.commands import train as train_command
from mrc.commands.console import show
from mrc.commands.doctor.probes import cause_in
from mrc.commands.flags import training_flags
from mrc.devices.sessions import HAS_OP_DETERMINISM
from mrc.runs.files import SETTINGS
from mrc.runs.folders import RunFolder, SeedFolder
from mrc.settings import Settings
from mrc.training.job import prepare
from mrc.training.trainer import train
from mrc_base.errors import Interrupted, UserError
from mrc_base.files import read_object, write_json, write_text
from mrc_base.log import log

# How far a loss of about 5 may lie from the CPU's in float32. A GPU's TF32 keeps 10 bits.
_FLOAT32_ON_A_CPU, _FLOAT32_ON_A_GPU, _SIXTEEN_BITS = 1e-4, 1e-2, 1e-1
_NO_DROPOUT = "--dropout=0"  # TensorFlow does not promise the same random bits on two devices
_TIMEOUT_SECONDS = 3600  # the driver may compile every kernel for a new GPU
_MAIN = "from mrc.commands import main; sys.exit(main())"

_WORDS = [f"w{number}" for number in range(500)]
_QUESTIONS = 100


class Trained(NamedTuple):
    losses: list[float]
    tokens_per_second: float

    @classmethod
    def read(cls, run: Path) -> Trained:
        seed = _seed_of(run)
        records, _ = seed.read_metrics()
        return cls([record["loss"] for record in records], seed.result()["tokens_per_second"])


class Verdict(NamedTuple):
    passed: bool
    detail: str
    tokens_per_second: float = 0.0


def check(device: str) -> bool:
    """Print a line for each check as it ends, so that a crash leaves those before it."""
    cluster = Cluster(Settings(device=device))
    log.setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        checks = _Checks(cluster, Path(folder))
        show(f"\n{'check':<16} {cluster.size} rank(s) on the {checks.device.upper()}")
        ranks = checks.against_the_cpu
        float32 = _FLOAT32_ON_A_CPU if cluster.gpu is None else _FLOAT32_ON_A_GPU
        if not _run_check("cpu reference", cluster, lambda: cluster.from_chief(checks.reference)):
            return False
        passed = [
            _run_check(
                "kill and resume", cluster, lambda: cluster.from_chief(checks.kill_and_resume)
            ),
            _run_check("float32", cluster, lambda: ranks("float32", float32)),
            _run_check("float16", cluster, lambda: ranks("float16", _SIXTEEN_BITS)),
            _run_check("bfloat16", cluster, lambda: ranks("bfloat16", _SIXTEEN_BITS)),
        ]
    return all(passed)


def _run_check(name: str, cluster: Cluster, run: Callable[[], Verdict]) -> bool:
    try:
        verdict = run()
    except Interrupted:
        raise
    except Exception as error:  # whatever a device can do wrong is what the user came to learn
        verdict = Verdict(False, f"{type(error).__name__}: {str(error).strip()[:500]}")
        if cluster.size > 1 and not isinstance(error, UserError):  # the others may be waiting
            print(f"{name:<16} FAIL  on rank {cluster.rank}: {verdict.detail}", flush=True)
            raise
    speed = f"{verdict.tokens_per_second:>9,.0f} tokens/s  " if verdict.tokens_per_second else ""
    show(f"{name:<16} {'pass' if verdict.passed else 'FAIL'}  {speed}{verdict.detail}")
    return verdict.passed


def compare(run: Trained, reference: Trained, tolerance: float) -> Verdict:
    gap = np.abs(np.subtract(run.losses, reference.losses)).max()
    detail = f"losses differ by {gap:.1e}; the limit is {tolerance:g}"
    return Verdict(bool(gap <= tolerance), detail, run.tokens_per_second)


class _Checks:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster, self._folder, self._flags = cluster, folder, write_job(folder)
        self.device = "cpu" if cluster.gpu is None else "gpu"

    def reference(self) -> Verdict:
        run = self._train_in_child("reference", "--device=cpu", _NO_DROPOUT)
        first, last = np.mean(run.losses[:4]), np.mean(run.losses[-4:])
        detail = f"the loss goes from {first:.3f} to {last:.3f}"
        return Verdict(bool(last < first), detail, run.tokens_per_second)

    def kill_and_resume(self) -> Verdict:
        flags = [f"--device={self.device}", "--save_steps=4"]
        exact = self.device == "cpu" or HAS_OP_DETERMINISM
        flags += ["--deterministic"] if exact else []
        undisturbed = self._train_in_child("undisturbed", *flags)
        killed = _seed_of(self._folder / "killed")
        with self._start("killed", *flags) as process:
            deadline = time.monotonic() + _TIMEOUT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                if killed.checkpoints.steps():
                    break
                time.sleep(0.001)
            process.kill()
        resumed = self._train_in_child("killed", *flags)
        if "Resuming" not in self._output("killed"):
            return Verdict(False, "the second start did not resume from a checkpoint")
        return compare(resumed, undisturbed, tolerance=0 if exact else _FLOAT32_ON_A_GPU)

    def against_the_cpu(self, precision: str, tolerance: float) -> Verdict:
        """Train on all ranks, in this process, and compare the losses with the reference's."""
        parser, run = argparse.ArgumentParser(), self._folder / precision
        train_command.add_setting_flags(parser)
        own = [_NO_DROPOUT, f"--precision={precision}", f"--output_dir={run}"]
        given = parser.parse_args([*self._flags, *own])
        settings = resolve.for_training(given.task, training_flags(given), given.config)
        train(prepare(settings, self._cluster))
        return self._cluster.from_chief(lambda: self._verdict(run, tolerance))

    def _verdict(self, run: Path, tolerance: float) -> Verdict:
        verdict = compare(Trained.read(run), Trained.read(self._folder / "reference"), tolerance)
        compiled = read_object(run / SETTINGS)["xla"]  # false too if compiling failed
        return verdict._replace(detail=f"{verdict.detail}; {'with' if compiled else 'without'} XLA")

    def _train_in_child(self, name: str, *flags: str) -> Trained:
        with self._start(name, *flags) as process:
            try:
                code = process.wait(_TIMEOUT_SECONDS)
            finally:
                process.kill()
        if code:
            raise UserError(f"exit code {code}: {cause_in(self._output(name))}")
        return Trained.read(self._folder / name)

    def _start(self, name: str, *flags: str) -> subprocess.Popen:
        """Start `train` in a child, without the variables that would make it one of our ranks."""
        words = [*self._flags, *flags, f"--threads={self._cluster.threads}"]
        with (self._folder / f"{name}.txt").open("wb") as output:
            return subprocess.Popen(
                [*machine.python_running(_MAIN), *words, f"--output_dir={self._folder / name}"],
                env=machine.without_launcher(os.environ),
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    def _output(self, name: str) -> str:
        return (self._folder / f"{name}.txt").read_text("utf-8", "replace")


def _seed_of(run: Path) -> SeedFolder:
    return RunFolder(run).seed(1)


def write_job(folder: Path, width: int = 128, layers: int = 2) -> list[str]:
    """Write made-up data with windows of many lengths, and return the flags that train on it.

    The files are the same on every host.
    """
    generator, rows = random.Random(0), []
    for number in range(_QUESTIONS):
        before, after = (
            " ".join(generator.choices(_WORDS, k=generator.randint(2, 120))) for _ in range(2)
        )
        answers = {"text": ["here"], "answer_start": [len(before) + 1]}
        context = f"{before} here {after}"
        rows.append(
            {"id": str(number), "context": context, "question": "where", "answers": answers}
        )
    write_json(folder / "train.json", rows)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "here", "where", *_WORDS]
    write_text(folder / "vocab.txt", "\n".join(vocabulary) + "\n")
    config = BertConfig(len(vocabulary), width, layers, 2, 4 * width)
    write_text(folder / "config.json", config.to_json_string())
    return [
        *("--task=squad", f"--train_file={folder / 'train.json'}", "--max_seq_length=256"),
        *(f"--bert_config_file={folder / 'config.json'}", f"--vocab_file={folder / 'vocab.txt'}"),
        *(f"--cache_dir={folder / 'cache'}", "--seed=1", "--log_interval=1"),
        *("--n_batch=16", "--micro_batch=4", "--max_steps=16", "--lr=1e-3", "--bias_correction"),
        "--precision=float32",
    ]
