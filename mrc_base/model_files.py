"""Find a model's files, from a hub name, a folder or Google's three paths."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping

from mrc_base import hub
from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_object, read_versioned, sha256_of
from mrc_base.weight_files import PYTORCH_NAMES, SAFETENSORS, first_file, parts_of, weights_at

CONFIG = "config.json"
GOOGLE_CONFIG = "bert_config.json"
VOCAB = "vocab.txt"
TOKENIZER_CONFIG = "tokenizer_config.json"
OWN_SETTINGS = "mrc_settings.json"
ONNX = "model.onnx"
FOLDER_FORMAT = 1


@dataclass(frozen=True)
class ModelFiles:
    name: str
    config: Path
    vocab: Path
    weights: Path | None  # a file, a shard index or a checkpoint's prefix
    tokenizer_config: Path | None
    own_settings: Path | None

    def declared_lower_case(self) -> bool | None:
        """What the model's publisher says about casing, if anything."""
        if self.tokenizer_config is None:
            return None
        declared = read_object(self.tokenizer_config).get("do_lower_case")
        if declared is None or isinstance(declared, bool):
            return declared
        raise UserError(
            f"{self.tokenizer_config}: do_lower_case must be true or false, not {declared!r}"
        )

    def saved_settings(self) -> dict[str, Any]:
        """The settings that we stored with a model that we trained."""
        if self.own_settings is None:
            return {}
        stored = read_versioned(self.own_settings, FOLDER_FORMAT)
        return {key: value for key, value in stored.items() if key != "format"}

    def weights_fingerprint(self) -> str:
        """A hash of the weights' content, wherever they lie."""
        parts = parts_of(self.weights) if self.weights else []
        return hashlib.sha256("".join(map(sha256_of, parts)).encode("ascii")).hexdigest()


def find_model(name_or_folder: str, *, weights: bool = True) -> ModelFiles:
    """What is on disk wins over the hub. With `weights=False` they are not fetched or needed."""
    name = os.fspath(name_or_folder)
    if _is_on_hub(name):
        files = hub.fetch_files(name, [CONFIG, VOCAB], [TOKENIZER_CONFIG, OWN_SETTINGS])
    else:
        files = _files_in(_folder_of(name))
    model = _without_weights(name, files)
    return replace(model, weights=find_weights(name)) if weights else model


def google_model(
    bert_config_file: PathLike, vocab_file: PathLike, init_restore_dir: PathLike | None
) -> ModelFiles:
    """With no `init_restore_dir` the model has no weights, and is named after its config."""
    config, vocab = _existing_file(bert_config_file), _existing_file(vocab_file)
    return ModelFiles(
        name=os.fspath(init_restore_dir or bert_config_file),
        config=config,
        vocab=vocab,
        weights=_local_weights(init_restore_dir) if init_restore_dir else None,
        tokenizer_config=first_file(vocab.parent, TOKENIZER_CONFIG),
        own_settings=first_file(vocab.parent, OWN_SETTINGS),
    )


def find_weights(path_or_name: PathLike) -> Path:
    """The weights alone, from a file, a checkpoint's prefix, a folder or a hub name."""
    name = os.fspath(path_or_name)
    return hub.fetch_weights(name) if _is_on_hub(name) else _local_weights(name)


def _expanded(path: PathLike) -> Path:
    return Path(os.path.expanduser(path))


def _is_on_hub(name: str) -> bool:
    return hub.is_hub_name(name) and not os.path.exists(name) and not weights_at(Path(name))


def _existing_file(name: PathLike) -> Path:
    path = _expanded(name)
    if not path.is_file():
        raise UserError(f"{name}: {'is a folder, not a file' if path.is_dir() else 'no such file'}")
    return path


def _local_weights(name: PathLike) -> Path:
    path = _expanded(name)
    weights = weights_at(path)
    if weights is None and path.is_dir():
        raise UserError(
            f"{name}: holds no weights: no {SAFETENSORS}, {PYTORCH_NAMES[0]} or "
            "TensorFlow checkpoint (*.index)"
        )
    if weights is None:
        raise UserError(f"{name}: no such file, folder or checkpoint prefix")
    parts_of(weights)  # a missing part should stop the run now, before any slow work
    return weights


def _folder_of(name: str) -> Path:
    path = _expanded(name)
    if name and path.is_dir():
        return path
    if not name or weights_at(path) is None:
        raise UserError(f"{name or repr(name)}: no such folder, and not the form of a hub name")
    return path.parent


def _files_in(folder: Path) -> dict[str, Path]:
    names = (CONFIG, GOOGLE_CONFIG, VOCAB, TOKENIZER_CONFIG, OWN_SETTINGS)
    return {name: folder / name for name in names if (folder / name).is_file()}


def _without_weights(name: str, files: Mapping[str, Path]) -> ModelFiles:
    config = files.get(CONFIG) or files.get(GOOGLE_CONFIG)
    if config is None:
        raise UserError(f"{name}: has no {CONFIG} or {GOOGLE_CONFIG}.{_suggestion_inside(name)}")
    if VOCAB not in files:
        model_type = read_object(config).get("model_type", "bert")
        if model_type not in ("bert", "distilbert"):
            raise UserError(
                f"{name}: is a {model_type!r} model. Only BERT and DistilBERT are supported."
            )
        raise UserError(f"{name}: has no {VOCAB}. Copy in that of the model it was trained from.")
    return ModelFiles(
        name, config, files[VOCAB], None, files.get(TOKENIZER_CONFIG), files.get(OWN_SETTINGS)
    )


def _suggestion_inside(name: str) -> str:
    """A run folder, or an unpacked archive, holds its model a level or two down."""
    inside = sorted([*_expanded(name).glob(f"*/{VOCAB}"), *_expanded(name).glob(f"*/*/{VOCAB}")])
    return f" Did you mean {inside[0].parent}?" if inside else ""
