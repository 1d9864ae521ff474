"""Export a model: write a draft, check it against the source, and only then put it in place."""

from __future__ import annotations

import os
import stat
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Callable, Mapping, Sequence

import numpy as np

from models.weights.folder import describe_model
from mrc.inference.backends import Arrays
from mrc.inference.backends.tensorflow import TensorFlowBackend
from mrc.inference.export import tensorflow_files
from mrc.inference.model import Model
from mrc.inference.model_card import Stage, hub_name, model_card
from mrc.tasks.base import BY_POSITION, BY_WINDOW, Axes, Signature
from mrc_base import __version__
from mrc_base.errors import UserError
from mrc_base.files import (
    PathLike,
    atomic_path,
    read_versioned,
    require_utf_8,
    write_json,
    write_text,
)
from mrc_base.log import log
from mrc_base.model_files import CARD
from mrc_base.optional import require
from mrc_base.own_files import OwnFiles, Record, checksums_of
from mrc_base.weight_files import weights_at

MANIFEST = "mrc_export.json"
MANIFEST_FORMAT = 1

# Root mean square errors, as shares of the standard deviation of the source's logits.
FLOAT32_LIMIT, INT8_LIMIT = 0.001, 0.25

# Real text: on random ids a trained model is far from where it works, and so are its errors.
_ENGLISH = (
    "When was the bridge opened?",
    "The town lies where two rivers meet, some forty miles from the sea. Its first bridge, built "
    "of timber by a company of wool merchants, was opened in 1784 and stood for ninety years. "
    "After a flood carried it away, the council hired Mary Alden to design one of iron. ",
)
_CHINESE = (
    "这座桥是哪一年开通的？",
    "小镇位于两条河流交汇的地方，离海约六十公里。镇上第一座桥由几位茶商出资修建，于1784年开通，"
    "使用了九十年。木桥被洪水冲走以后，当地政府请工程师林文华设计了一座铁桥。",
)
_TEXTS = {"simplified": _CHINESE, "traditional": _CHINESE, "japanese": _CHINESE}

_Write = Callable[[Model, TensorFlowBackend, Path], None]
_Run = Callable[[Path, Sequence[Arrays]], Sequence[Arrays]]  # an export's outputs for each batch


def export(
    name_or_folder: PathLike,
    kind: str,
    output_dir: PathLike,
    quantize: str | None = None,
    task: str | None = None,
) -> dict[str, object]:
    """Write the export, and return a summary that says how far its logits are from the source's."""
    write, run_export = _writer_and_runner(kind, quantize)
    target = _destination(output_dir, name_or_folder)
    model = Model.open(name_or_folder, {"task": task} if task else {})
    if kind == "tf1_checkpoint":
        _require_googles_bert(model)
    probes = _probes_for(model)
    with atomic_path(target) as draft:
        draft.mkdir()
        source = TensorFlowBackend(model.files, model.config, model.task, for_export=True)
        with closing(source):
            expected = [source(probe) for probe in probes]
            for outputs in expected:
                model.require_finite(outputs)
            log.info(f"Writing {model.files.name} as {kind}")
            write(model, source, draft)
        if kind != "tf1_checkpoint":  # which has Google's files instead, and no fixed precision
            settings = {**model.saved_settings(), "precision": "float32"}
            describe_model(draft, model.config, model.tokenizer, settings, model.task.head)
        actual = run_export(draft, probes)
        errors = _compare(probes, expected, actual, model.task.signature, bool(quantize))
        summary = {"kind": kind, "quantize": quantize, "source": model.files.name, "check": errors}
        write_text(draft / CARD, _card(model, kind, quantize, errors["relative_error"]))
        # The manifest is published with the folder, so it names no path.
        public_source = hub_name(model.files) or "a local model"
        _write_manifest(draft, {"version": __version__, **summary, "source": public_source})
        _refuse_to_lose_files(target)  # again: some may have come meanwhile
    return {"output_dir": str(target), **summary}


def _writer_and_runner(kind: str, quantize: str | None) -> tuple[_Write, _Run]:
    if kind == "saved_model":
        return tensorflow_files.write_saved_model, tensorflow_files.run_saved_model
    if kind == "tf1_checkpoint":
        return tensorflow_files.write_checkpoint, tensorflow_files.run_checkpoint
    for package in ("onnxruntime", "onnx", "tf2onnx"):
        require(package, "ONNX")
    from mrc.inference.export.onnx_file import run_onnx, write_onnx

    return partial(write_onnx, int8=bool(quantize)), run_onnx


def _require_googles_bert(model: Model) -> None:
    if not model.config.family.google_checkpoints:
        what = f"is {model.config.family.name}"
    elif model.config.layer_sizes:
        what = "has layers that were pruned to sizes of their own"
    elif model.tokenizer.template.continuation_mark != "##":
        what = "has a tokenizer other than BERT's WordPiece"
    else:
        return
    raise UserError(
        f"{model.files.name}: {what}, which Google's BERT code cannot run, so it has no "
        "tf1_checkpoint. Use --format saved_model or onnx."
    )


def _card(model: Model, kind: str, quantize: str | None, error: float) -> str:
    note = (
        f"Exported as `{kind}` in {quantize or 'float32'}. On built-in text, its logits differ "
        f"from the source's by {error:.2%} of their spread."
    )
    stage = Stage(
        "Export",
        note + (" It was not scored: any scores above are from before." if quantize else ""),
        settings={"task": model.task.name, "max_seq_length": model.settings.max_seq_length},
        relation="quantized" if quantize else None,
        same_outputs=not quantize,
    )
    return model_card(model.task, model.config, model.files, stage, kind)


# The check against the source's logits


def _probes_for(model: Model) -> list[Arrays]:
    """Make two batches that differ in both sizes. One has padding, and a window of full length."""
    question, passage = map(model.tokenizer.ids_of, _TEXTS.get(model.task.language, _ENGLISH))
    template, longest = model.tokenizer.template, model.settings.max_seq_length
    special = template.special_positions(2)

    def batch(*lengths: int) -> Arrays:
        ids, mask, segments = np.zeros((3, len(lengths), max(lengths)), np.int32)
        ids[:] = template.padding
        for row, length in enumerate(lengths):
            room = max(length - special, 0)
            asked = question[: min(length // 4, room)]
            window = template.joined([asked, (passage * length)[: room - len(asked)]])
            ids[row, :length], segments[row, :length] = (each[:length] for each in window)
            mask[row, :length] = 1
        positions = np.linspace(0, np.array(lengths) - 1, 5, axis=1).astype(np.int32)
        zeros: dict[Axes, np.ndarray] = {
            BY_WINDOW: np.zeros(len(lengths), np.int32),
            BY_POSITION: np.zeros_like(mask),
        }
        more = {
            name: zeros.get(tuple(axes), positions)
            for name, axes in model.task.signature.more_inputs.items()
        }
        return {"input_ids": ids, "input_mask": mask, "segment_ids": segments, **more}

    once = min(len(question) + len(passage) + special, longest - 1)
    return [batch(once // 2 + 1, longest), batch(once)]


def _compare(
    probes: Sequence[Arrays],
    expected: Sequence[Arrays],
    actual: Sequence[Arrays],
    signature: Signature,
    quantized: bool,
) -> dict[str, float]:
    """Measure how far apart the logits of real tokens are, and raise if it is too far."""
    sources, differences = [], []
    for name, axes in signature.outputs.items():
        wanted, found = (
            np.concatenate(
                [
                    np.ravel(logits[name][probe["input_mask"] == 1 if "length" in axes else ...])
                    for probe, logits in zip(probes, side)
                ]
            )
            for side in (expected, actual)
        )
        # Positions compete only with each other, so a shift of them all changes no answer.
        shift = np.mean(found - wanted) if quantized and tuple(axes) == BY_POSITION else 0
        sources.append(wanted)
        differences.append(found - wanted - shift)
    source, errors = np.concatenate(sources), np.abs(np.concatenate(differences))
    spread = max(source.std(), 1e-3)
    if all(len(axes) == 1 for axes in signature.outputs.values()):
        # One number a window, for three windows of the same text, has next to no spread.
        spread = max(np.abs(source).max(), 1.0)
    relative = float(np.sqrt(np.mean(errors**2)) / spread)
    limit = INT8_LIMIT if quantized else FLOAT32_LIMIT
    if not relative <= limit:  # NaN fails too
        advice = "Export it without --quantize." if quantized else "Try another --format."
        raise UserError(
            f"the export's logits differ from the source's by {relative:.2%} of their spread, and "
            f"the limit is {limit:.1%}, so nothing was written. {advice}"
        )
    measured = {"largest_error": errors.max(), "relative_error": relative}
    return {name: float(f"{value:.3g}") for name, value in measured.items()}


# The folder. An export replaces nothing but the untouched files of an earlier export.


class _ExportedFiles(OwnFiles):
    """An export is replaced whole, so its manifest serves as the record."""

    advice = "Choose a new or empty --output_dir."

    def record(self) -> Record:
        manifest = self.folder / MANIFEST
        listed = read_versioned(manifest, MANIFEST_FORMAT).get("files") if manifest.exists() else {}
        return {name: [listed[name]] for name in listed} if isinstance(listed, dict) else {}


def _destination(output_dir: PathLike, source: PathLike) -> Path:
    folder, model = _resolved(output_dir), _resolved(source)
    is_on_disk = model.exists() or weights_at(model)  # a checkpoint's prefix is no file
    if is_on_disk and folder in (model, *model.parents):
        raise UserError(f"{output_dir}: holds the model itself. Choose another --output_dir.")
    if folder == Path.cwd() or os.path.ismount(folder):
        raise UserError(
            f"{output_dir}: is the working folder or a mount point, which cannot be replaced "
            f"atomically. Name a new folder in it, such as {Path(output_dir, 'export')}."
        )
    require_utf_8(folder, "TensorFlow")
    _refuse_to_lose_files(folder)
    if folder.exists() and not folder.stat().st_mode & stat.S_IWUSR:
        raise UserError(f"{output_dir}: is read-only. Choose another --output_dir.")
    return folder


def _refuse_to_lose_files(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise UserError(f"{nearest}: is a file, not a folder. Choose another --output_dir.")
    if nearest == folder:
        _ExportedFiles(folder).check(sorted(set(os.listdir(folder)) - {MANIFEST}))


def _write_manifest(folder: Path, about: Mapping[str, object]) -> None:
    files = checksums_of(folder)
    write_json(folder / MANIFEST, {"format": MANIFEST_FORMAT, **about, "files": files})


def _resolved(path: PathLike) -> Path:
    """Follow links, so that a link to a folder stays a link."""
    return Path(os.path.realpath(os.path.expanduser(path)))
