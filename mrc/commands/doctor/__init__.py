"""Show versions and devices, and how to fix whatever would stop training."""

from __future__ import annotations

import argparse

from mrc import machine
from mrc.commands import flags
from mrc.commands.console import show
from mrc.settings import RunSettings, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="also train for a few minutes, and compare with the CPU; works under horovodrun",
    )
    flags.add_settings(parser, RunSettings, only={"device"})


def run(arguments: argparse.Namespace) -> int:
    device = Settings(**flags.given_settings(arguments)).device
    ready, can_train = _examine(device) if machine.launch().rank == 0 else (True, True)
    if arguments.check and can_train:
        from mrc.commands.doctor.check import check

        if not check(device):
            show("\nA check failed. Please put all of the above in a bug report.")
            return int(machine.launch().rank == 0)  # a launcher would cut rank 0 short
    show(
        "\nReady to train."
        if ready
        else "\nNot ready to train. See the command under each problem."
    )
    return 0 if ready else 1


def _examine(device: str) -> tuple[bool, bool]:
    """Print the findings. Return whether none is fatal, and whether TensorFlow imports."""
    from mrc.commands.doctor.diagnosis import describe, diagnose
    from mrc.commands.doctor.probes import examine

    here = examine()
    for name, value in describe(here).items():
        show(f"{name:<16} {value}")
    findings = diagnose(here, device)
    for finding in findings:
        show(f"\n{'problem' if finding.fatal else 'note'}: {finding}")
    return not any(finding.fatal for finding in findings), not here.tensorflow.error
