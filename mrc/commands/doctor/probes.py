"""Gather the doctor's facts. Imports are tried in a child process, so that a crash is one too."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

if sys.version_info >= (3, 8):
    from importlib import metadata
else:
    import importlib_metadata as metadata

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
import tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    session.run(tf.matmul([[1.0]], [[1.0]]))
gpus = [device.name for device in tf.config.experimental.list_physical_devices("GPU")]
facts = {"version": tf.__version__, "gpus": gpus}
"""
_HOROVOD = "from mrc.cluster import horovod_build; facts = horovod_build()"
_MARK = "facts: "  # sets our line apart from whatever a library prints
_PATIENCE_SECONDS = 300


class Probe(NamedTuple):
    facts: dict[str, Any]
    error: str | None = None


@dataclass(frozen=True)
class Machine:
    libraries: dict[str, Probe]  # facts: version
    tensorflow: Probe  # facts: version, gpus
    horovod: Probe | None  # facts: version, gloo, mpi, nccl. None if it is not installed.
    horovod_built_for: str | None  # a version of TensorFlow
    other_evaluate: Probe | None  # an import of ours, if Hugging Face's is installed too
    source: str  # what pip can install this project from


def examine() -> Machine:
    with ThreadPoolExecutor(usable_cores()) as pool:
        tensorflow = pool.submit(probe, _TENSORFLOW)
        horovod = pool.submit(probe, _HOROVOD) if _installed("horovod") else None
        libraries = dict(zip(LIBRARIES, pool.map(_probe_library, LIBRARIES)))
    return Machine(
        libraries=libraries,
        tensorflow=tensorflow.result(),
        horovod=horovod.result() if horovod else None,
        horovod_built_for=_horovod_built_for(),
        other_evaluate=_probe_our_evaluate() if _installed("evaluate") else None,
        source=_source(),
    )


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def probe(code: str) -> Probe:
    """Run `code`, which sets `facts`, in a new interpreter that finds the modules this one does."""
    program = (
        f"import json, sys\nsys.path[:] = {sys.path!a}\n{code}\n"
        f"print('\\n' + {_MARK!r} + json.dumps(facts))"
    )
    try:
        child = subprocess.run(
            [sys.executable, "-c", program],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Probe({}, f"no answer in {_PATIENCE_SECONDS} seconds")
    if child.returncode < 0:
        return Probe({}, f"crashed with {signal.Signals(-child.returncode).name}")
    if child.returncode or _MARK not in child.stdout:
        return Probe({}, _cause(child.stderr) or f"ended with exit code {child.returncode}")
    return Probe(json.loads(child.stdout.rpartition(_MARK)[2].splitlines()[0]))


def _cause(stderr: str) -> str:
    """The line that names the last exception: the first unindented one after its traceback."""
    last_traceback = stderr.rpartition("Traceback (most recent call last):")[2]
    return next((line for line in last_traceback.splitlines() if line[:1].strip()), "")


def _probe_library(name: str) -> Probe:
    return probe(f"import {name}; facts = {{'version': getattr({name}, '__version__', '?')}}")


def _probe_our_evaluate() -> Probe:
    return probe("import evaluate.reading.scorers; facts = {}")


def _installed(name: str) -> metadata.Distribution | None:
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        return None


def _horovod_built_for() -> str | None:
    horovod = _installed("horovod")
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
    ours = _installed("run-mrc")
    origin = json.loads((ours and ours.read_text("direct_url.json")) or '{"url": "."}')
    return f"git+{origin['url']}" if "vcs_info" in origin else origin["url"]
