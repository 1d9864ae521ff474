"""Export a model: write a draft, check it against the source, and only then put it in place."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import Any

from mrc_base import __version__
from mrc.inference.export import check, folder, tensorflow_files
from mrc.inference.export.source import LiveModel
from mrc.inference.trained import TrainedModel, open_trained
from mrc_base.errors import UserError
from mrc_base.files import PathLike, atomic_path
from mrc_base.log import log
from mrc_base.optional import require


def export(
    name_or_folder: PathLike,
    kind: str,
    output_dir: PathLike,
    quantize: str | None = None,
    task: str | None = None,
) -> dict[str, Any]:
    """Returns what was written, and how far its logits are from the source's."""
    write, read_back = _writer_and_reader(kind, quantize)
    target = folder.destination(output_dir, name_or_folder)
    model = open_trained(name_or_folder, {"task": task} if task else {})
    if kind == "tf1_checkpoint":
        _require_googles_bert(model)
    probes = check.probes_for(model)
    with atomic_path(target) as draft:
        draft.mkdir()
        with closing(LiveModel(model)) as source:
            expected = [source(probe) for probe in probes]
            log.info(f"Writing {model.files.name} as {kind}")
            write(source, draft)
        actual = read_back(draft, probes)
        errors = check.compare(probes, expected, actual, model.task.signature, bool(quantize))
        summary = {"kind": kind, "quantize": quantize, "source": model.files.name, "check": errors}
        folder.write_manifest(draft, {"version": __version__, **summary})
        folder.refuse_to_lose_files(target)  # again: some may have come meanwhile
    return {"output_dir": str(target), **summary}


def _require_googles_bert(model: TrainedModel) -> None:
    if not model.config.family.google_checkpoints:
        what = f"is {model.config.family.name}"
    elif model.tokenizer.template.continuation_mark != "##":
        what = "has a tokenizer other than BERT's WordPiece"
    else:
        return
    raise UserError(
        f"{model.files.name}: {what}, which Google's BERT code cannot run, so it has no "
        "tf1_checkpoint. Use --format saved_model or onnx."
    )


def _writer_and_reader(kind: str, quantize: str | None) -> tuple[Any, Any]:
    if kind == "saved_model":
        return tensorflow_files.write_saved_model, tensorflow_files.run_saved_model
    if kind == "tf1_checkpoint":
        return tensorflow_files.write_checkpoint, tensorflow_files.run_checkpoint
    for package in ("onnxruntime", "onnx", "tf2onnx"):
        require(package, "ONNX")
    from mrc.inference.export import onnx

    return partial(onnx.write_onnx, int8=bool(quantize)), onnx.run_onnx
