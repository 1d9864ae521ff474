"""Translate between the graph's tensor names, which are Google's, and each family's."""

from __future__ import annotations

import re
from typing import Collection, Mapping, Sequence

from models.config import SPAN_HEAD, Head
from models.families import FAMILIES, bert
from models.families.family import Family

ENCODER_SCOPE, POOLER_SCOPE = "bert/", "bert/pooler/"
LABEL_HEAD = ("output_weights", "output_bias")  # each has a row for a label
_OLD_SPELLINGS = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


def google_names(stored: Collection[str], head: Head = SPAN_HEAD) -> dict[str, str]:
    """Map stored names to the graph's, using the family that recognises most of them.

    A name that the family does not know stays as it is.
    """
    known = max((_known(stored, family, head) for family in FAMILIES.registered.values()), key=len)
    return {name: known.get(name, name) for name in stored}


def hugging_face_name(name: str, family: Family = bert.FAMILY, head: Head = SPAN_HEAD) -> str:
    """Translate a graph's tensor name. A head's tensor that the family lacks keeps its name."""
    translated = _look_up({**family.tensors, **family.with_head.get(head.architecture, {})}, name)
    if translated is None and is_encoder(name):
        raise KeyError(f"{name} has no Hugging Face name in {family.name}'s table")
    return translated or name


def is_encoder(name: str) -> bool:
    """Check for an encoder's tensor. The pooler counts as a head, since many models lack it."""
    return name.startswith(ENCODER_SCOPE) and not name.startswith(POOLER_SCOPE)


def is_transposed(name: str, stored: str) -> bool:
    """Check for a kernel in PyTorch's layout, [outputs, inputs], the reverse of ours."""
    return name.endswith("/kernel") and "/" not in stored


def layer_number(name: str) -> int | None:
    found = re.match(r"bert/encoder/layer_(\d+)/", name)
    return int(found.group(1)) if found else None


def name_in_full_model(name: str, layers: Sequence[int]) -> str:
    """Give a tensor's name in the full model, when the graph keeps only `layers` of it."""
    number = layer_number(name)
    if number is None or not layers:
        return name
    return name.replace(f"/layer_{number}/", f"/layer_{layers[number]}/", 1)


def is_optimiser_slot(name: str) -> bool:
    return re.search(r"/(adam_[mv]|Adam(_1)?)$|(^|/)beta[12]_power$", name) is not None


def _known(stored_names: Collection[str], family: Family, head: Head) -> dict[str, str]:
    tables = (family.tensors, family.with_head.get(head.architecture, {}), family.also_read)
    ours = {theirs: name for table in tables for name, theirs in table.items()}
    known = {}
    for stored in stored_names:
        name = re.sub(r"^module\.", "", stored)  # PyTorch's DataParallel adds this
        for old, new in _OLD_SPELLINGS.items():
            name = name.replace(old, new)
        # An encoder that was saved without a head has no prefix.
        found = _look_up(ours, name) or _look_up(ours, f"{family.prefix}.{name}")
        if found:
            known[stored] = found
    return known


def _look_up(table: Mapping[str, str], name: str) -> str | None:
    number = re.search(r"(?<=[._])\d+(?=[./])", name)
    if number is None:
        return table.get(name)
    translated = table.get(f"{name[: number.start()]}#{name[number.end() :]}")
    return translated and translated.replace("#", number.group())
