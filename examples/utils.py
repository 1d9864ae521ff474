"""The local `utils` module that classic scripts import. Copy it beside yours."""

from __future__ import annotations

import argparse
import os

import tensorflow.compat.v1 as tf

import models


def check_args(args: argparse.Namespace, rank: int = 0) -> argparse.Namespace:
    """Make `checkpoint_dir`, put `setting_file` and `log_file` in it, and write the settings."""
    os.makedirs(args.checkpoint_dir, exist_ok=True)
    args.setting_file = os.path.join(args.checkpoint_dir, args.setting_file)
    args.log_file = os.path.join(args.checkpoint_dir, args.log_file)
    if rank == 0:
        settings = "".join(f"{name}: {value}\n" for name, value in vars(args).items())
        with open(args.setting_file, "w", encoding="utf-8") as file:
            file.write(settings)
        print(settings, end="")
    return args


def show_all_variables(rank: int = 0) -> None:
    if rank == 0:
        variables = tf.trainable_variables()
        for variable in variables:
            print(variable.op.name, variable.shape)
        print(f"{sum(variable.shape.num_elements() for variable in variables):,} parameters")


def init_from_checkpoint(path: str, rank: int = 0) -> None:
    """Make the default graph's variables start from these pretrained weights."""
    loaded = models.init_from_checkpoint(path)
    if rank == 0:
        print(loaded.summary())
