"""Write a trained model as a folder in the layout of transformers."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping

import numpy as np
import safetensors.numpy

from models.config import SPAN_HEAD, BertConfig, Head
from models.weights import names
from mrc_base import __version__
from mrc_base.files import PathLike, atomic_path, write_json, write_text
from mrc_base.model_files import CARD, CONFIG, FOLDER_FORMAT, OWN_SETTINGS, PRUNED_FORMAT
from mrc_base.tokenizer_files import TOKENIZER_CONFIG
from mrc_base.weight_files import SAFETENSORS
from tokenizations.tokenizer import Tokenizer

_WORDPIECE_CLASSES = {"distilbert": "DistilBertTokenizer"}  # where the tokenizer names no class
# transformers has saved these in tokenizer_config.json, with the paths of the machine it ran on.
_PRIVATE_KEYS = re.compile(r"_?name_or_path|cache_dir|\w+_file|(use_auth_)?token")


def write_model_folder(
    folder: PathLike,
    config: BertConfig,
    weights: Mapping[str, np.ndarray],
    tokenizer: Tokenizer,
    settings: Mapping[str, object],
    head: Head = SPAN_HEAD,
    card: str = "",
) -> None:
    """Replace `folder` atomically and reproducibly. `weights` has the graph's names."""
    with atomic_path(folder) as draft:
        draft.mkdir()
        describe_model(draft, config, tokenizer, settings, head)
        write_weights(draft / SAFETENSORS, weights, config, head)
        if card:
            write_text(draft / CARD, card)


def describe_model(
    folder: Path,
    config: BertConfig,
    tokenizer: Tokenizer,
    settings: Mapping[str, object],
    head: Head = SPAN_HEAD,
) -> None:
    """Write every file of a model folder but the weights and the card."""
    saved = tokenizer.saved_config
    described = {
        CONFIG: config.to_hugging_face(head),
        TOKENIZER_CONFIG: {
            "tokenizer_class": _WORDPIECE_CLASSES.get(config.model_type, "BertTokenizer"),
            **{key: saved[key] for key in saved if not _PRIVATE_KEYS.fullmatch(key)},
            "model_max_length": config.longest_window,
        },
        OWN_SETTINGS: {
            **settings,
            "format": PRUNED_FORMAT if config.layer_sizes else FOLDER_FORMAT,
            "version": __version__,
        },
    }
    for name, values in described.items():
        write_json(folder / name, _sorted(values))
    for name, content in tokenizer.saved_files.items():
        (folder / name).write_bytes(content)


def _sorted(value: object) -> object:
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def write_weights(
    path: Path, weights: Mapping[str, np.ndarray], config: BertConfig, head: Head
) -> None:
    tensors = {}
    for name, value in weights.items():
        stored = names.hugging_face_name(name, config.family, head)
        oriented = value.T if names.is_transposed(name, stored) else value
        tensors[stored] = np.asarray(oriented, np.float32, order="C")  # a scalar stays one
    # Not save_file: in some releases it makes a file that only its owner can read.
    path.write_bytes(safetensors.numpy.save(tensors, metadata={"format": "pt"}))
