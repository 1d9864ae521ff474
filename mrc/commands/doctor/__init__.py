"""Show versions and devices, and how to mend whatever would stop training."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This verb has no flags."""


def run(arguments: argparse.Namespace) -> int:
    from mrc.commands.doctor.diagnosis import describe, diagnose
    from mrc.commands.doctor.probes import examine

    machine = examine()
    for name, value in describe(machine).items():
        print(f"{name:<16} {value}")
    findings = diagnose(machine)
    for finding in findings:
        print(f"\n{'problem' if finding.fatal else 'note'}: {finding.text}\n    {finding.mend}")
    if any(finding.fatal for finding in findings):
        print("\nNot ready to train. The command under each problem mends it.")
        return 1
    print("\nReady to train.")
    return 0
