"""Write a trained model as a SavedModel, as ONNX, or as a checkpoint with Google's names."""

from __future__ import annotations

import argparse
import json
import logging

from mrc.commands import flags
from mrc.commands.console import show
from mrc.registry import TASK
from mrc_base.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        required=True,
        help="a model folder, a hub name, or a run folder, whose best model is used",
    )
    parser.add_argument(
        "--format",
        required=True,
        choices=("saved_model", "onnx", "tf1_checkpoint"),
        help="the format to write",
    )
    parser.add_argument(
        "--output_dir",
        required=True,
        metavar="PATH",
        help="a new or empty folder, or an earlier export to replace",
    )
    parser.add_argument(
        "--quantize",
        choices=("int8",),
        help="with --format onnx, quantise the dense layers to 8 bits, for speed on CPUs",
    )
    flags.add_flag(parser, "task", TASK._replace(default=None, on_default="the model's own"))


def run(arguments: argparse.Namespace) -> int:
    if arguments.quantize and arguments.format != "onnx":
        raise UserError(f"--quantize needs --format onnx, not {arguments.format}")
    from mrc.inference.export import export
    from mrc.runs.folders import resolve_model_name

    logging.getLogger("tensorflow").setLevel(logging.ERROR)  # it calls its version 1 API deprecated
    model = resolve_model_name(arguments.model)
    summary = export(
        model, arguments.format, arguments.output_dir, arguments.quantize, arguments.task
    )
    show(json.dumps(summary, ensure_ascii=False))
    return 0
