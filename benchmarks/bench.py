"""What all benchmarks share: their inputs, and the rows that they report."""

from __future__ import annotations

import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from mrc import machine
from preprocess.reading.files import read_questions

SMALL = "google/bert_uncased_L-2_H-128_A-2"
BASE = "google-bert/bert-base-uncased"
CHINESE = "google-bert/bert-base-chinese"

# What holds each library to AVX2. onnxruntime has no such switch.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # in TensorFlow and in PyTorch
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",  # PyTorch's products
    "ATEN_CPU_CAPABILITY": "avx2",  # its other kernels, and Inductor's vectors
    "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",  # what the C++ compiler adds to those
    "XLA_FLAGS": f"--xla_cpu_max_isa=AVX2 {os.environ.get('XLA_FLAGS', '')}".strip(),
}
_VECTORS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_bf16": "bfloat16", "amx_bf16": "AMX"}


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: float
    unit: str
    target: float
    at_most: bool = False

    def markdown(self) -> str:
        met = self.result <= self.target if self.at_most else self.result >= self.target
        result = f"{self.result:.3g}{self.unit}"
        target = f"{'≤' if self.at_most else '≥'} {self.target:g}{self.unit}"
        cells = [self.work, self.ours, self.against, result, target, "met" if met else "**missed**"]
        return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    rounds: int
    precision: str
    threads: int = machine.threads_per_rank(1)
    avx2_only: bool = False
    every_peer: bool = False  # also in the batch sizes that are slower on a CPU

    def model(self, name: str, layers: int) -> str:
        """A folder for both sides to load: a model's first layers, and a span head."""
        folder = self.scratch / f"{Path(name).name}-{layers}"
        if not folder.exists():
            from benchmarks.peer import save_first_layers

            save_first_layers(name, layers, folder)
        return str(folder)

    def questions(self, file: str, count: int | None = None) -> str:
        """The first questions of a public file, as flat rows, which both sides read."""
        rows = [
            {
                "id": question.id,
                "question": question.text,
                "context": question.context,
                "answers": {
                    "text": [answer.text for answer in question.answers or ()],
                    "answer_start": [answer.start for answer in question.answers or ()],
                },
            }
            for question in read_questions([self.data / file])[:count]
        ]
        path = self.scratch / f"{count}-{file.replace('/', '-')}"
        path.write_text(json.dumps(rows, ensure_ascii=False), "utf-8")
        return str(path)

    def describe_machine(self) -> str:
        """Virtual machines hide the processor's model name, so give its numbers too."""
        about, flags = _processor(), _processor().get("flags", "").split()
        name = about.get("model name", platform.machine())
        numbers = [f"{key} {about[key]}" for key in ("cpu family", "model") if key in about]
        vectors = [label for flag, label in _VECTORS.items() if flag in flags]
        held = ", held to AVX2" if self.avx2_only else ""
        names = ("tensorflow", "torch", "transformers", "onnxruntime")
        return (
            f"{name} ({', '.join([*numbers, *vectors])}){held}, {self.threads} threads; "
            f"{self.precision}; {', '.join(f'{n} {version(n)}' for n in names)}; "
            f"medians of {self.rounds} turns"
        )


def exported(model: str, folder: str, *flags: str) -> str:
    """Export a reader to ONNX in a process of its own, and return `folder`."""
    command = [sys.executable, "run_mrc.py", "export", "--format", "onnx", "--task", "squad"]
    subprocess.run(
        [*command, "--model", model, "--output_dir", folder, *flags],
        check=True,
        capture_output=True,
    )
    return folder


def processor_has_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(_processor().get("flags", "").split())


def _processor() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    return dict(re.findall(r"^(.*?)\s*: (.*)$", cpuinfo, re.MULTILINE))
