"""Find a model's files, from a hub name, a folder or Google's three paths."""

from __future__ import annotations

import hashlib
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Mapping

from mrc_base import hub
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, read_object, read_versioned, sha256_of
from mrc_base.tokenizer_files import (
    ALBERT_PIECES,
    GOOGLE_ALBERT_PIECES,
    PIPELINE,
    TOKENIZER_FILES,
    VOCAB,
    VOCABULARIES,
    XLM_R_PIECES,
    TokenizerFiles,
)
from mrc_base.weight_files import PYTORCH_NAMES, SAFETENSORS, first_file, parts_of, weights_at

CONFIG = "config.json"
GOOGLE_CONFIG = "bert_config.json"
_CONFIGS = (CONFIG, GOOGLE_CONFIG, "albert_config.json")
CARD = "README.md"
OWN_SETTINGS = "mrc_settings.json"
ONNX = "model.onnx"
FOLDER_FORMAT = 1
PRUNED_FORMAT = 2  # only of a model whose config has layer_sizes, which earlier releases ignore


@dataclass(frozen=True)
class ModelFiles:
    name: str
    config: Path
    tokenizer: TokenizerFiles
    weights: Path | None  # a file, a shard index or a checkpoint's prefix
    own_settings: Path | None
    card: Path | None = None
    revision: str | None = None  # the commit, if the files came from the hub

    @property
    def vocab(self) -> Path:
        return self.tokenizer.vocabulary_path

    def saved_settings(self) -> JsonObject:
        """Read the settings that were stored with a model that we trained."""
        if self.own_settings is None:
            return {}
        stored = read_versioned(self.own_settings, PRUNED_FORMAT)
        return {key: value for key, value in stored.items() if key not in ("format", "version")}

    def weights_fingerprint(self) -> str:
        """Hash the content of the weights, whatever their path."""
        parts = parts_of(self.weights) if self.weights else []
        return hashlib.sha256("".join(map(sha256_of, parts)).encode("ascii")).hexdigest()


def find_model(name_or_folder: str, *, weights: bool = True) -> ModelFiles:
    """Find a model on disk, or else on the hub. `weights=False` skips its weights."""
    name = os.fspath(name_or_folder)
    if _is_on_hub(name):
        optional = [file for file in TOKENIZER_FILES if file not in VOCABULARIES]
        optional += [XLM_R_PIECES, OWN_SETTINGS, CARD]
        model = _without_weights(name, hub.fetch_files(name, [VOCABULARIES, [CONFIG]], optional))
        model = replace(model, revision=model.config.parent.name)
    else:
        model = _without_weights(name, _files_in(_folder_of(name)))
    return replace(model, weights=find_weights(name, model.revision)) if weights else model


def google_model(
    bert_config_file: PathLike, vocab_file: PathLike, init_restore_dir: PathLike | None
) -> ModelFiles:
    """Take a model from Google's three paths. Without `init_restore_dir` it has no weights."""
    config, vocab = _existing_file(bert_config_file), _existing_file(vocab_file)
    return ModelFiles(
        name=os.fspath(init_restore_dir or bert_config_file),
        config=config,
        tokenizer=TokenizerFiles.around(vocab),
        weights=_local_weights(init_restore_dir) if init_restore_dir else None,
        own_settings=first_file(vocab.parent, OWN_SETTINGS),
    )


def find_weights(path_or_name: PathLike, commit: str | None = None) -> Path:
    """Find the weights in a file, a checkpoint's prefix, a folder or a hub name's `commit`."""
    name = os.fspath(path_or_name)
    return hub.fetch_weights(name, commit) if _is_on_hub(name) else _local_weights(name)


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
    names = (*_CONFIGS, *TOKENIZER_FILES, XLM_R_PIECES, OWN_SETTINGS, CARD)
    places = [(ALBERT_PIECES, GOOGLE_ALBERT_PIECES), *zip(names, names)]
    return {name: folder / file for name, file in places if (folder / file).is_file()}


def _without_weights(name: str, files: Mapping[str, Path]) -> ModelFiles:
    config = next((files[file] for file in _CONFIGS if file in files), None)
    if config is None:
        raise UserError(f"{name}: has no {CONFIG} or {GOOGLE_CONFIG}.{_suggestion_inside(name)}")
    if not files.keys() & set(VOCABULARIES):
        raise _no_tokenizer(name, files)
    tokenizer = TokenizerFiles.read(
        {file: files[file] for file in TOKENIZER_FILES if file in files},
        read_object(config).get("tokenizer_class"),
    )
    return ModelFiles(name, config, tokenizer, None, files.get(OWN_SETTINGS), files.get(CARD))


def _no_tokenizer(name: str, files: Mapping[str, Path]) -> UserError:
    if XLM_R_PIECES not in files:
        advice = _suggestion_inside(name) or " Copy in those of the model it was trained from."
        return UserError(f"{name}: has no {VOCAB}, {PIPELINE} or other tokenizer files.{advice}")
    folder = shlex.quote(str(files[XLM_R_PIECES].parent))
    return UserError(
        f"{name}: its tokenizer is a {XLM_R_PIECES}, and run-mrc needs it as {PIPELINE}. "
        "With transformers, sentencepiece and protobuf installed, this converts it:\n"
        "  python -c 'import sys, transformers; transformers.AutoTokenizer.from_pretrained("
        f'sys.argv[1]).backend_tokenizer.save(sys.argv[1] + "/{PIPELINE}")\' {folder}'
    )


def _suggestion_inside(name: str) -> str:
    """Suggest a model a level or two down, as in a run folder or an unpacked archive."""
    patterns = [f"{levels}/{file}" for levels in ("*", "*/*") for file in VOCABULARIES]
    inside = sorted(path for pattern in patterns for path in _expanded(name).glob(pattern))
    return f" Did you mean {inside[0].parent}?" if inside else ""
