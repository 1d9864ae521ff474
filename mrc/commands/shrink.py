"""Make a trained model several times as fast, by pruning it. It needs no labels."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from mrc import machine
from mrc.commands import answering, flags
from mrc.commands.console import show
from mrc.settings import values
from mrc_base.errors import UserError
from mrc_base.log import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    path = flags.argument_type(values.path)
    parser.add_argument(
        "--model",
        required=True,
        type=path,
        metavar="PATH",
        help="a model folder, a hub name, or a run folder, whose best model is used",
    )
    parser.add_argument(
        "--input",
        required=True,
        nargs="+",
        type=path,
        metavar="PATH",
        help="files with a few hundred examples or more, like those that the model will be used on",
    )
    parser.add_argument(
        "--output_dir",
        required=True,
        type=path,
        metavar="PATH",
        help="the folder to write the pruned model to",
    )
    parser.add_argument(
        "--speedup",
        type=flags.argument_type(values.above_one),
        default=2.0,
        metavar="X",
        help="the factor by which to reduce the multiplications in the model's layers (default: 2)",
    )
    flags.add_boolean(
        parser,
        "same_width",
        default=False,
        help="keep every head and give all layers one width, so that transformers can open the "
        "result. This loses more accuracy.",
    )
    answering.add_setting_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if machine.launch().copies > 1:
        raise UserError("shrink runs in one process, so start it without a launcher")
    from mrc import resolve
    from mrc.cluster import Cluster
    from mrc.inference.model import Model
    from mrc.inference.shrink import shrink, validate
    from mrc.runs.folders import resolve_model_name

    process, folder = answering.process_settings(arguments), Path(arguments.output_dir)
    model = Model.open(resolve_model_name(arguments.model), answering.model_overrides(arguments))
    validate(model, folder)
    settings = resolve.with_overrides(model.settings, {"encoding": process.encoding})
    examples = model.task.read(arguments.input, settings)
    answering.make_output_dir(folder)
    summary = shrink(
        model, examples, arguments.speedup, arguments.same_width, folder, Cluster(process)
    )
    log.info(summary.describe(model))
    show(json.dumps(summary._asdict(), ensure_ascii=False))
    return 0
