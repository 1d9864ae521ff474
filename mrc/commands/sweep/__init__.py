"""Search for the best settings, stopping weak trials early, or resume doing so."""

from __future__ import annotations

import argparse

from mrc.commands import train
from mrc.commands.sweep import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_to(parser)
    train.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from mrc.commands.sweep.work import sweep

    return sweep(arguments)
