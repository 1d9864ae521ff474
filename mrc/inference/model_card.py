"""Write a model's card: the README.md that the Hugging Face hub shows.

A card is made to be published, so it holds no path, and no date or speed, which would also make
equal models differ. Whatever makes one model from another adds a `Stage` to the source's history.
"""

from __future__ import annotations

import math
import re
from contextlib import suppress
from types import MappingProxyType
from typing import Mapping, NamedTuple, Sequence

import yaml

from models.config import BertConfig
from mrc.inference.card_usage import opens_in_transformers, usage
from mrc.tasks.base import Scores, Task
from mrc.tasks.protocols import Servable
from mrc_base.files import JsonObject
from mrc_base.model_files import ModelFiles

_TAG = "run-mrc"  # marks the cards whose history is carried on
_HISTORY = "## How it was made"
_PARTS = re.compile(rf"\s*---\n(.*?)\n---\n.*?^{_HISTORY}\n(.*?)(?=^## |\Z)", re.DOTALL | re.M)
_INHERITED = ("base_model", "base_model_relation", "datasets", "language", "model-index")
_LIBRARIES = {"folder": "transformers", "onnx": "onnx"}
_MOST_LABELS = 100
_WORD = re.compile(r"[\w-]+")


class Stage(NamedTuple):
    """One step in a model's history, such as its training or its export."""

    title: str
    note: str  # in Markdown. Put a user's text through `code`.
    scores: Scores = MappingProxyType({})
    scored_on: str = "the dev data"  # plain text
    settings: Mapping[str, object] = MappingProxyType({})
    relation: str | None = None  # to the source, in the hub's words: finetune or quantized
    same_outputs: bool = False  # as the source's, whose scores therefore hold
    datasets: Sequence[str] = ()  # the hub's names of the training data
    language: str | None = None  # an ISO 639-1 code


def model_card(
    task: Task, config: BertConfig, source: ModelFiles, stage: Stage, kind: str = "folder"
) -> str:
    """Make the card of what `stage` made of `source`. `kind` is "folder" or an export's format."""
    stage = stage._replace(
        scores={name: round(float(x), 2) for name, x in stage.scores.items() if math.isfinite(x)}
    )
    tag = task.pipeline_tag if isinstance(task, Servable) else None
    title = f"{config.family.name} for {tag or _without_paths(task.name)}"
    inherited, history = _origin(source)
    only_ours = kind == "folder" and not opens_in_transformers(task, config)
    metadata = _metadata(tag, title, None if only_ours else _LIBRARIES.get(kind), inherited, stage)
    layers = f"{config.num_hidden_layers} layer{'s' * (config.num_hidden_layers > 1)}"
    parts = [
        f"---\n{yaml.safe_dump(metadata, allow_unicode=True)}---",
        f"# {title}",
        f"Made with run-mrc. It has {layers} of width {config.hidden_size}."
        + _base_model(metadata.get("base_model")),
        _labels(task.labels),
        "## How to use it",
        *usage(task, config, kind),
        _HISTORY,
        history,
        f"### {stage.title}",
        stage.note,
        _table("Score", stage.scores, f"Scores on {code(stage.scored_on)}:"),
        _table("Setting", stage.settings, "Settings:"),
        "## Licence",
        "None is stated. The terms of the base model and of the data may apply.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def code(text: str) -> str:
    """Quote a user's text as a code span on one line, in which Markdown and HTML mean nothing."""
    line = _one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if line.strip("` ") != line or not line else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def hub_name(files: ModelFiles) -> str | None:
    """Return the model's name on the hub, or None if it came from a local path."""
    return files.name.partition("@")[0] if files.revision else None


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _origin(source: ModelFiles) -> tuple[JsonObject, str]:
    """Return the metadata and the history that the source hands on."""
    name = hub_name(source)
    if name:
        link = f"[{code(name)}](https://huggingface.co/{name})"
        return {"base_model": name}, f"It began as {link}, at commit {code(str(source.revision))}."
    with suppress(OSError, ValueError, yaml.YAMLError):  # the user may have edited it
        parts = _PARTS.match(source.card.read_text("utf-8-sig") if source.card else "")
        metadata = yaml.safe_load(parts[1]) if parts else None
        if parts and isinstance(metadata, dict) and _TAG in _listed(metadata.get("tags")):
            return {key: metadata[key] for key in _INHERITED if key in metadata}, parts[2].strip()
    return {}, "It began as a local model, whose history is not known." if source.weights else ""


def _metadata(
    tag: str | None, title: str, library: str | None, inherited: JsonObject, stage: Stage
) -> JsonObject:
    metadata = {
        "language": inherited.get("language") if stage.language is None else stage.language,
        "library_name": library,
        "pipeline_tag": tag,
        "tags": [_TAG],
        "datasets": sorted({*map(str, _listed(inherited.get("datasets"))), *stage.datasets}),
        "model-index": inherited.get("model-index") if stage.same_outputs else None,
    }
    if "base_model" in inherited:
        metadata["base_model"] = inherited["base_model"]
        metadata["base_model_relation"] = inherited.get("base_model_relation", stage.relation)
    if stage.scores:
        result = {
            "task": {"type": tag or "other"},
            "dataset": {"name": _one_line(stage.scored_on), "type": "unknown"},
            "metrics": [{"type": name, "value": value} for name, value in stage.scores.items()],
        }
        metadata["model-index"] = [{"name": title, "results": [result]}]
    return {key: value for key, value in metadata.items() if value}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _base_model(name: object) -> str:
    return f" Its base model is {code(str(name))}." if name else ""


def _labels(labels: Sequence[str]) -> str:
    rest = len(labels) - _MOST_LABELS
    more = f", and {rest:,} more in its config" if rest > 0 else ""
    return f"Labels: {', '.join(map(code, labels[:_MOST_LABELS]))}{more}." if labels else ""


def _table(heading: str, values: Mapping[str, object], caption: str) -> str:
    rows = [f"| `{_without_paths(name)}` | {_without_paths(x)} |" for name, x in values.items()]
    return "\n".join([caption, "", f"| {heading} | Value |", "|---|---|", *rows]) if rows else ""


def _without_paths(value: object) -> str:
    """Spell numbers and plain words. Any other text could be a path or an address."""
    if isinstance(value, (list, tuple)):
        return ", ".join(map(_without_paths, value))
    if isinstance(value, (bool, int, float)):
        return str(value).lower()
    return value if isinstance(value, str) and _WORD.fullmatch(value) else "(not shown)"
