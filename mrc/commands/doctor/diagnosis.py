"""Turn the probes' results into findings, each with the command that repairs it."""

from __future__ import annotations

import platform
import sys
from shlex import quote
from typing import Iterator

from mrc.commands.doctor.probes import Machine, Probe, probe, usable_cores
from mrc.devices import findings
from mrc.devices.findings import BUILD_HOROVOD, Finding, pip
from mrc.horovod_build import installed
from mrc.known_versions import KNOWN_TO_WORK, NUMPY_LIMIT, numpy_limit, version_numbers
from mrc.machine import OPEN_PORT
from mrc_base import __version__
from mrc_base.errors import UserError

NLTK_OLDEST = "3.8.1"
_NLTK = f"nltk>={NLTK_OLDEST}"
_NEW_ENVIRONMENT = "mrc-env"


def describe(machine: Machine) -> dict[str, str]:
    return {
        "run-mrc": __version__,
        "python": f"{platform.python_version()} ({sys.executable})",
        "system": f"{platform.system()} {platform.machine()}",
        "cores": str(usable_cores()),
        "gpus": _describe_gpus(machine),
        "tensorflow": _version(machine.tensorflow),
        "horovod": _describe_horovod(machine.horovod),
        **{name: _version(library) for name, library in machine.libraries.items()},
    }


def diagnose(machine: Machine, device: str = "auto") -> list[Finding]:
    return [
        *_check_libraries(machine),
        *_check_tensorflow(machine),
        *_check_horovod(machine),
        *_check_gpus(machine, device),
        *_check_evaluate(machine),
    ]


def require_tensorflow() -> None:
    """Stop a command whose children need TensorFlow, if it does not import."""
    error = probe("import tensorflow; facts = {}").error
    if error:
        raise UserError(str(broken_tensorflow(error)))


def broken_tensorflow(error: str) -> Finding:
    """Explain why TensorFlow fails with `error`, and how to repair it."""
    pairs = ", ".join(f"TensorFlow {each} with NumPy {suited}" for each, suited in KNOWN_TO_WORK)
    details = f"{error}\nKnown to work: {pairs}."
    tensorflow, numpy = installed.find_tensorflow(), installed.package("numpy")
    if not tensorflow and "No module named 'tensorflow'" in error:
        text = (
            "TensorFlow is not installed, so this environment can only answer from ONNX exports. "
            "To train, to export or to run other models, run this in run-mrc's folder:"
        )
        return Finding(text, pip("install", "."), fatal=True)
    if tensorflow and numpy:
        limit = numpy_limit(tensorflow.version)
        if version_numbers(numpy.version) >= version_numbers(limit):
            text = f"NumPy {numpy.version} is too new for TensorFlow {tensorflow.version}"
            # With TensorFlow named, pip keeps to its bounds too.
            kept = f"{tensorflow.metadata['Name']}=={tensorflow.version}"
            command = pip("install", f"numpy<{limit}", kept)
            return Finding(f"{text}, which does not run: {details}", command, fatal=True)
    wanted = ["tensorflow", f"numpy<{NUMPY_LIMIT}"]
    if sys.version_info < (3, 8):
        wanted = ["tensorflow-gpu==1.15.5", "protobuf<3.21"]
    command = pip("install", "--force-reinstall", *wanted)
    return Finding(f"TensorFlow does not run: {details}", command, fatal=True)


def _check_libraries(machine: Machine) -> Iterator[Finding]:
    for name, library in machine.libraries.items():
        if library.error:
            # Naming this project too keeps the new copy within our bounds.
            command = f"{pip('uninstall', '-y', name)} && {pip('install', machine.source)}"
            yield Finding(f"{name} does not import: {library.error}", command, fatal=True)
    nltk = machine.libraries["nltk"].facts.get("version")
    if nltk and version_numbers(nltk) < version_numbers(NLTK_OLDEST):
        text = (
            f"NLTK {nltk} is older than {NLTK_OLDEST}, so DRCD and CMRC scores "
            "may differ from the official ones."
        )
        yield Finding(text, pip("install", _NLTK), fatal=True)


def _check_tensorflow(machine: Machine) -> Iterator[Finding]:
    if machine.tensorflow.error:
        yield broken_tensorflow(machine.tensorflow.error)


def _check_horovod(machine: Machine) -> Iterator[Finding]:
    if machine.tensorflow.error:
        return  # Horovod can be neither judged nor built without it
    horovod, tensorflow = machine.horovod, machine.tensorflow.facts["version"]
    command = BUILD_HOROVOD
    if horovod is None:
        text = "Horovod is not installed, so training runs as one process only."
        yield Finding(text, command, fatal=False)
    elif machine.horovod_built_for not in (None, tensorflow):
        text = f"Horovod was built for TensorFlow {machine.horovod_built_for}, not {tensorflow}."
        yield Finding(text, command, fatal=True)
    elif horovod.error:
        yield Finding(f"Horovod does not load: {horovod.error}", command, fatal=True)
    elif not horovod.facts["gloo"]:
        text = "Horovod was built without Gloo, so ranks can join only through MPI."
        yield Finding(text, command, fatal=not horovod.facts["mpi"])
    elif not horovod.facts["loopback"]:
        yield Finding(OPEN_PORT, command, fatal=True)
    elif horovod.facts["mpi"]:
        text = (
            "This Horovod has MPI, which horovodrun prefers, and which can listen on every "
            "interface even for one machine. Gloo keeps to loopback there."
        )
        yield Finding(text, "horovodrun --gloo ...", fatal=False)


def _check_gpus(machine: Machine, device: str) -> Iterator[Finding]:
    view = machine.view
    if view is None or device == "cpu":
        return
    if device == "gpu" and not (view.usable or view.listed):
        yield Finding("No driver lists a GPU.", "nvidia-smi", fatal=True)
    for finding in findings.unusable(view):
        yield finding._replace(fatal=finding.fatal or device == "gpu")
    yield from findings.too_new(view)
    for number, gpu in enumerate(machine.gpus):
        if gpu.error:
            text = f"A product on GPU {number} failed: {gpu.error}"
            yield Finding(text, findings.install_cuda(view), fatal=True)
    horovod = machine.horovod
    if view.offered and horovod and not horovod.error and not horovod.facts["nccl"]:
        yield findings.WITHOUT_NCCL


def _check_evaluate(machine: Machine) -> Iterator[Finding]:
    if machine.other_evaluate is not None:
        hides_ours = machine.other_evaluate.error is not None
        text = (
            "Hugging Face's `evaluate` is installed here under the same name as our package, and "
            f"{'it hides ours' if hides_ours else 'either can hide the other'}. "
            "Give run-mrc an environment of its own."
        )
        yield Finding(text, _new_environment(sys.executable, machine.source), fatal=hides_ours)


def _new_environment(python: str, *requirements: str) -> str:
    install = pip("install", *requirements, python=f"{_NEW_ENVIRONMENT}/bin/python")
    return f"{quote(python)} -m venv {_NEW_ENVIRONMENT} && {install}"


def _describe_gpus(machine: Machine) -> str:
    view = machine.view
    if view is None or not (view.listed or view.usable):
        return "none" if view else "not known"
    working = sum(not gpu.error for gpu in machine.gpus)
    capabilities = ", ".join(map(str, sorted(set(view.capabilities)))) or "not known"
    names = ", ".join(view.names)
    return f"{len(view.listed)} listed ({names}; capability {capabilities}), {working} working"


def _describe_horovod(horovod: Probe | None) -> str:
    if horovod is None:
        return "not installed"
    built = [name for name in ("Gloo", "MPI", "NCCL") if horovod.facts.get(name.lower())]
    return _version(horovod) + (f" with {', '.join(built)}" if built else "")


def _version(library: Probe) -> str:
    return library.facts.get("version", "does not load")
