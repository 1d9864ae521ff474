"""Export a model: write a draft, check it against the source, and only then put it in place."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import Any

from mrc import __version__
from mrc.inference.export import check as export_check
from mrc.inference.export import folder as export_folder
from mrc.inference.export import tensorflow_files as export_tensorflow
from mrc.inference.export.source import Source
from mrc.inference.trained import open_trained
from mrc_base.files import PathLike
from mrc_base.log import log
from mrc_base.optional import require


def export(
    name_or_folder: PathLike, kind: str, output_dir: PathLike, quantize: str | None = None
) -> dict[str, Any]:
    """Returns what was written, and how far its logits are from the source's."""
    write, read_back = _writer_and_reader(kind, quantize)
    folder = export_folder.destination(output_dir, name_or_folder)
    model = open_trained(name_or_folder)
    probes = export_check.probes_for(model)
    with export_folder.draft_for(folder) as draft:
        with closing(Source(model)) as source:
            expected = [source(probe) for probe in probes]
            log.info(f"Writing {model.files.name} as {kind}")
            write(source, draft)
        actual = read_back(draft, probes)
        check = export_check.compare(probes, expected, actual, model.task.signature, bool(quantize))
        summary = {"kind": kind, "quantize": quantize, "source": model.files.name, "check": check}
        export_folder.write_manifest(draft, {"version": __version__, **summary})
        export_folder.refuse_to_lose_files(folder)  # again: some may have come meanwhile
    return {"output_dir": str(folder), **summary}


def _writer_and_reader(kind: str, quantize: str | None) -> tuple[Any, Any]:
    if kind == "saved_model":
        return export_tensorflow.write_saved_model, export_tensorflow.run_saved_model
    if kind == "tf1_checkpoint":
        return export_tensorflow.write_checkpoint, export_tensorflow.run_checkpoint
    for package in ("onnxruntime", "onnx", "tf2onnx"):
        require(package, "ONNX")
    from mrc.inference.export import onnx as export_onnx

    return partial(export_onnx.write_onnx, int8=bool(quantize)), export_onnx.run_onnx
