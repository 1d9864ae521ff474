"""Match stored tensors to a graph's variables, and say what was loaded, new and unused."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Collection, Iterable, Mapping, Sequence

import numpy as np

from models.config import Head
from models.families.tensors import CRF_TRANSITIONS
from models.weights import names
from models.weights.tensor_files import open_tensors
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log
from mrc_base.model_files import CONFIG, GOOGLE_CONFIG, find_weights
from mrc_base.weight_files import first_file


@dataclass(frozen=True)
class LoadedWeights:
    source: Path
    values: dict[str, np.ndarray]  # float32, under Google's names
    new: list[str]  # wanted but not stored: these keep their own initialisers
    unused: list[str]  # stored but not loaded

    def require_every_layer(self, config: Path) -> None:
        """Raise an error if whole layers of the encoder are stored but not loaded."""
        unused = _layers_of(self.unused) - _layers_of(self.values)
        if unused:
            raise UserError(
                f"{self.source}: holds {', '.join(_layer_ranges(unused))} too, which {config} "
                f"leaves out. Use the config of these weights, with {max(unused) + 1} layers. "
                "To keep fewer, train with --num_layers or --layers."
            )

    def summary(self) -> str:
        size = sum(value.size for value in self.values.values())
        return (
            f"Loaded {len(self.values)} tensors ({size:,} parameters) from {self.source}\n"
            f"  new: {_summarize(self.new, self.values)}\n"
            f"  unused: {_summarize(self.unused, self.values)}"
        )


def load_weights(
    path: PathLike, wanted: Mapping[str, tuple[int, ...]], head: Head | None = None
) -> LoadedWeights:
    """Read the tensors that `wanted` gives by Google's name and shape. A head may be absent.

    Given the `head` that is wanted, one that was stored for other labels is left out.
    """
    source = find_weights(path)
    tensors = open_tensors(source)
    stored_as = _by_google_name(source, tensors)
    _refuse_missing(source, wanted, stored_as)
    values = {}
    for name in filter(stored_as.__contains__, wanted):
        value = np.asarray(tensors[stored_as[name]]())
        if names.is_transposed(name, stored_as[name]):
            value = value.T
        if _fits(source, name, value.shape, tuple(wanted[name])):
            values[name] = _as_float32(source, name, value)
    if head:
        _match_labels(source, values, head)
    new = [name for name in wanted if name not in values]
    return LoadedWeights(source, values, new, unused=sorted(set(stored_as) - set(values)))


def _match_labels(source: Path, values: dict[str, np.ndarray], head: Head) -> None:
    """Drop a head that was stored for other labels, or reorder it for the same ones."""
    ours = {*names.LABEL_HEAD, CRF_TRANSITIONS}
    loaded = [name for name in values if not name.startswith((names.ENCODER_SCOPE, "cls/"))]
    if not (loaded and head.labels) and ours.isdisjoint(loaded):
        return
    stored = _stored_head(source)
    if stored == head:
        return
    tensors = {name: values.pop(name) for name in loaded}
    same = stored.architecture == head.architecture and sorted(stored.labels) == sorted(head.labels)
    if same and ours.issuperset(loaded):  # in another package's head, the labels' axis is unknown
        row_of = {label: row for row, label in enumerate(stored.labels)}
        rows = [row_of[label] for label in head.labels]
        values.update({name: tensors[name][rows] for name in names.LABEL_HEAD if name in tensors})
    else:
        log.warning(
            f"{source}: its head is for another task or other labels, so it is reinitialised"
        )


def _stored_head(source: Path) -> Head:
    config = first_file(source.parent, CONFIG, GOOGLE_CONFIG)
    return Head.from_json_file(config) if config else Head("")


def _by_google_name(source: Path, stored_names: Collection[str]) -> dict[str, str]:
    stored_as: dict[str, str] = {}
    # What transformers calls a classifier depends on the head, which only the config tells.
    head = _stored_head(source) if any("classifier." in n for n in stored_names) else Head("")
    for stored, name in names.google_names(stored_names, head).items():
        first = stored_as.setdefault(name, stored)
        if first != stored:
            raise UserError(f"{source}: holds one tensor under two names, {first} and {stored}")
    return stored_as


def _refuse_missing(source: Path, wanted: Iterable[str], stored: Mapping[str, str]) -> None:
    encoder = [name for name in wanted if names.is_encoder(name)]
    missing = [name for name in encoder if name not in stored]
    if missing and missing == encoder:
        raise UserError(
            f"{source}: holds none of the encoder's tensors, so it may be another architecture. "
            f"It has: {_summarize(sorted(stored), [])}"
        )
    if missing:
        more = f", and in all {_summarize(missing, stored)}" if len(missing) > 1 else ""
        raise UserError(
            f"{source}: lacks {missing[0]}{more}. Check that the config belongs to these weights."
        )


def _fits(source: Path, name: str, stored: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    if stored == wanted:
        return True
    mismatch = f"{source}: {name} has shape {list(stored)}, and the model needs {list(wanted)}"
    if names.is_encoder(name):
        raise UserError(f"{mismatch}. Check that the config belongs to these weights.")
    log.warning(f"{mismatch}, so it is reinitialised")
    return False


def _as_float32(source: Path, name: str, value: np.ndarray) -> np.ndarray:
    if value.dtype.kind in "biu":
        raise UserError(f"{source}: {name} is {value.dtype}; quantised weights are not supported")
    value = np.asarray(value, np.float32, order="C")
    if not np.isfinite(value).all():
        raise UserError(f"{source}: {name} holds NaN or infinity: it is corrupt, or has diverged")
    return value


def _summarize(listed: Sequence[str], others: Iterable[str]) -> str:
    """Describe tensors in a line. A layer is named by number if `others` has none of it."""
    slots = set(filter(names.is_optimiser_slot, listed))
    rest = [name for name in listed if name not in slots]
    layers = _layers_of(rest) - _layers_of(others)
    parts = [
        *_layer_ranges(layers),
        *_name_patterns(name for name in rest if names.layer_number(name) not in layers),
        *([f"{len(slots)} optimiser slots"] if slots else []),
    ]
    return ", ".join(parts) or "none"


def _layers_of(tensor_names: Iterable[str]) -> set[int]:
    return {number for number in map(names.layer_number, tensor_names) if number is not None}


def _layer_ranges(layers: set[int]) -> Iterable[str]:
    for _, run in groupby(enumerate(sorted(layers)), key=lambda pair: pair[1] - pair[0]):
        first, *more = (layer for _, layer in run)
        yield f"layers {first}-{more[-1]}" if more else f"layer {first}"


def _name_patterns(tensor_names: Iterable[str]) -> Iterable[str]:
    """Collapse names that share their first two parts into one pattern with a count."""
    for stem, group in groupby(sorted(tensor_names), key=_stem):
        members = list(group)
        yield f"{stem}* ({len(members)})" if len(members) > 1 else members[0]


def _stem(name: str) -> str:
    found = re.match(r"([^./]*[./]){2}", name)
    return found.group() if found else name
