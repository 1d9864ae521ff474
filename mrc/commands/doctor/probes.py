"""Gather facts about this machine. Imports are tried in a child process, which may crash."""

from __future__ import annotations

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Sequence

from mrc.devices.view import View
from mrc.horovod_build import installed
from mrc.machine import python_running, usable_cores
from mrc_base.files import JsonObject

# Each is imported and installed under the same name.
LIBRARIES = (
    "filelock",
    "huggingface_hub",
    "nltk",
    "numpy",
    "opencc",
    "safetensors",
    "six",
    "tokenizers",
    "tqdm",
)

_TENSORFLOW = """
from mrc.devices.sessions import try_a_product
from mrc.devices.view import look
try_a_product(gpu=None)
view = look()
facts = {"version": view.tensorflow, "view": view}
"""
_GPU = "from mrc.devices.sessions import try_a_product; try_a_product({}); facts = {{}}"
_HOROVOD = "from mrc.cluster import horovod_build; facts = horovod_build()"
_MARK = "facts: "  # sets our line apart from whatever a library prints
_TIMEOUT_SECONDS = 300


class Probe(NamedTuple):
    facts: JsonObject
    error: str | None = None


@dataclass(frozen=True)
class Machine:
    libraries: dict[str, Probe]  # facts: version
    tensorflow: Probe  # facts: version, view
    horovod: Probe | None  # facts: version, gloo, mpi, nccl, loopback. None if not installed.
    horovod_built_for: str | None  # a version of TensorFlow
    other_evaluate: Probe | None  # an import of ours, if Hugging Face's is installed too
    source: str  # what pip can install this project from
    gpus: Sequence[Probe] = ()  # a product on each that TensorFlow lists

    @property
    def view(self) -> View | None:
        return None if self.tensorflow.error else View(*self.tensorflow.facts["view"])


def examine() -> Machine:
    with ThreadPoolExecutor(usable_cores()) as pool:
        tensorflow = pool.submit(probe, _TENSORFLOW)
        horovod = pool.submit(probe, _HOROVOD) if installed.package("horovod") else None
        libraries = dict(zip(LIBRARIES, pool.map(_probe_library, LIBRARIES)))
    machine = Machine(
        libraries=libraries,
        tensorflow=tensorflow.result(),
        horovod=horovod.result() if horovod else None,
        horovod_built_for=_horovod_built_for(),
        other_evaluate=_probe_our_evaluate() if installed.package("evaluate") else None,
        source=_source(),
    )
    # A process can take only one choice of GPU, and a fault on one must not hide the others.
    gpus = range(machine.view.usable if machine.view else 0)
    with ThreadPoolExecutor(usable_cores()) as pool:
        return replace(machine, gpus=list(pool.map(probe, map(_GPU.format, gpus))))


def probe(code: str) -> Probe:
    """Run `code`, which sets `facts`, in a new interpreter."""
    try:
        child = subprocess.run(
            python_running(f"import json\n{code}\nprint('\\n' + {_MARK!r} + json.dumps(facts))"),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Probe({}, f"no answer in {_TIMEOUT_SECONDS} seconds")
    if child.returncode < 0:
        return Probe({}, f"crashed with {signal.Signals(-child.returncode).name}")
    if child.returncode or _MARK not in child.stdout:
        return Probe({}, cause_in(child.stderr) or f"ended with exit code {child.returncode}")
    return Probe(json.loads(child.stdout.rpartition(_MARK)[2].splitlines()[0]))


def cause_in(stderr: str) -> str:
    """Return the first unindented line after the last traceback, or else the last such line."""
    _, traceback, rest = stderr.rpartition("Traceback (most recent call last):")
    lines = [line for line in rest.splitlines() if line[:1].strip()] or [""]
    return lines[0 if traceback else -1]


def _probe_library(name: str) -> Probe:
    return probe(f"import {name}; facts = {{'version': getattr({name}, '__version__', '?')}}")


def _probe_our_evaluate() -> Probe:
    return probe("import evaluate.reading.scorers; facts = {}")


def _horovod_built_for() -> str | None:
    horovod = installed.package("horovod")
    if horovod is None:
        return None
    try:
        record = Path(str(horovod.locate_file("horovod/metadata.json"))).read_bytes()
        return json.loads(record).get("tensorflow")
    except (OSError, ValueError):
        return None


def _source() -> str:
    checkout = Path(__file__).resolve().parents[3]
    if (checkout / "run_mrc.py").exists():
        return str(checkout)
    origin = installed.origin("run-mrc")
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return origin.get("url", ".")
