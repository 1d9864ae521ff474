"""Turn the doctor's facts into findings, each with the command that mends it."""

from __future__ import annotations

import platform
import re
import sys
from shlex import quote
from typing import Iterator, NamedTuple

from mrc import __version__
from mrc.commands.doctor.probes import Machine, Probe, usable_cores

NLTK_OLDEST, NLTK_NEWEST = "3.8.1", "3.9.1"
_NLTK = f"nltk>={NLTK_OLDEST},<={NLTK_NEWEST}"
_LAST_TENSORFLOW_FOR_HOROVOD = "2.15.1"
_NEW_ENVIRONMENT = "mrc-env"


class Finding(NamedTuple):
    text: str
    mend: str  # a shell command
    fatal: bool


def describe(machine: Machine) -> dict[str, str]:
    return {
        "run-mrc": __version__,
        "python": f"{platform.python_version()} ({sys.executable})",
        "system": f"{platform.system()} {platform.machine()}",
        "cores": str(usable_cores()),
        "gpus": ", ".join(machine.tensorflow.facts.get("gpus", [])) or "none",
        "tensorflow": _version(machine.tensorflow),
        "horovod": _describe_horovod(machine.horovod),
        **{name: _version(library) for name, library in machine.libraries.items()},
    }


def diagnose(machine: Machine) -> list[Finding]:
    checks = (_check_libraries, _check_tensorflow, _check_horovod, _check_evaluate)
    return [finding for check in checks for finding in check(machine)]


def _check_libraries(machine: Machine) -> Iterator[Finding]:
    for name, library in machine.libraries.items():
        if library.error:
            # Naming this project too keeps the new copy within our bounds.
            mend = f"{_pip('uninstall', '-y', name)} && {_pip('install', machine.source)}"
            yield Finding(f"{name} does not import: {library.error}", mend, fatal=True)
    nltk = machine.libraries["nltk"].facts.get("version")
    if nltk and not _numbers(NLTK_OLDEST) <= _numbers(nltk) <= _numbers(NLTK_NEWEST):
        text = (
            f"NLTK {nltk} is outside {NLTK_OLDEST} to {NLTK_NEWEST}, so DRCD and CMRC scores "
            "may differ from the official ones."
        )
        yield Finding(text, _pip("install", _NLTK), fatal=True)


def _check_tensorflow(machine: Machine) -> Iterator[Finding]:
    if machine.tensorflow.error:
        wanted = ["tensorflow"]
        if sys.version_info < (3, 8):
            wanted = ["tensorflow-gpu==1.15.5", "protobuf<3.21"]
        elif sys.version_info < (3, 12):
            wanted = [f"tensorflow=={_LAST_TENSORFLOW_FOR_HOROVOD}"]
        mend = _pip("install", "--force-reinstall", *wanted)
        yield Finding(f"TensorFlow does not run: {machine.tensorflow.error}", mend, fatal=True)


def _check_horovod(machine: Machine) -> Iterator[Finding]:
    if machine.tensorflow.error:
        return  # Horovod can be neither judged nor built without it
    horovod, tensorflow = machine.horovod, machine.tensorflow.facts["version"]
    mend = _horovod_mend(machine)
    if horovod is None:
        text = "Horovod is not installed, so training runs as one process only."
        yield Finding(text, mend, fatal=False)
    elif machine.horovod_built_for not in (None, tensorflow):
        text = f"Horovod was built for TensorFlow {machine.horovod_built_for}, not {tensorflow}."
        yield Finding(text, mend, fatal=True)
    elif horovod.error:
        yield Finding(f"Horovod does not load: {horovod.error}", mend, fatal=True)
    else:
        if not horovod.facts["gloo"]:
            text = "Horovod was built without Gloo, so ranks can join only through MPI."
            yield Finding(text, mend, fatal=not horovod.facts["mpi"])
        if machine.tensorflow.facts["gpus"] and not horovod.facts["nccl"]:
            text = "Horovod was built without NCCL, so the GPUs' gradients pass through the CPU."
            yield Finding(text, mend, fatal=False)


def _check_evaluate(machine: Machine) -> Iterator[Finding]:
    if machine.other_evaluate is not None:
        hides_ours = machine.other_evaluate.error is not None
        text = (
            "Hugging Face's `evaluate` is installed here under the same name as our package, and "
            f"{'it hides ours' if hides_ours else 'either can hide the other'}. "
            "Give run-mrc an environment of its own."
        )
        yield Finding(text, _new_environment(sys.executable, machine.source), fatal=hides_ours)


def _horovod_mend(machine: Machine) -> str:
    needs_nccl = bool(machine.tensorflow.facts["gpus"])
    if _numbers(machine.tensorflow.facts["version"]) <= _numbers(_LAST_TENSORFLOW_FOR_HOROVOD):
        return _build_horovod(sys.executable, needs_nccl)
    older = f"tensorflow=={_LAST_TENSORFLOW_FOR_HOROVOD}"
    return (
        f"{_new_environment('python3.11', older, machine.source)} && "
        f"{_build_horovod(f'{_NEW_ENVIRONMENT}/bin/python', needs_nccl)}"
        "  # Horovod compiles against no newer TensorFlow"
    )


def _build_horovod(python: str, needs_nccl: bool) -> str:
    needs = ("setuptools<80", "wheel", "packaging", "cffi", "cloudpickle", "psutil", "PyYAML")
    options = (
        f"{'HOROVOD_GPU_OPERATIONS=NCCL ' if needs_nccl else ''}"
        "HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITH_GLOO=1 HOROVOD_WITHOUT_PYTORCH=1 "
        "HOROVOD_WITHOUT_MXNET=1 CMAKE_POLICY_VERSION_MINIMUM=3.5"
    )
    afresh = ("--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation")
    return (
        f"{_pip('install', *needs, python=python)} && "
        f"{options} {_pip('install', *afresh, 'horovod==0.28.1', python=python)}"
    )


def _new_environment(python: str, *requirements: str) -> str:
    install = _pip("install", *requirements, python=f"{_NEW_ENVIRONMENT}/bin/python")
    return f"{quote(python)} -m venv {_NEW_ENVIRONMENT} && {install}"


def _pip(*words: str, python: str = sys.executable) -> str:
    return " ".join(map(quote, (python, "-m", "pip", *words)))


def _describe_horovod(horovod: Probe | None) -> str:
    if horovod is None:
        return "not installed"
    built = [name for name in ("Gloo", "MPI", "NCCL") if horovod.facts.get(name.lower())]
    return _version(horovod) + (f" with {', '.join(built)}" if built else "")


def _version(library: Probe) -> str:
    return library.facts.get("version", "does not load")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
