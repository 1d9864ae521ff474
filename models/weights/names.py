"""The one adapter between Google's tensor names, which the graph uses, and Hugging Face's."""

from __future__ import annotations

import re
from typing import Mapping

ENCODER_SCOPE, POOLER_SCOPE = "bert/", "bert/pooler/"
LABEL_HEAD = ("output_weights", "output_bias")  # each has a row for a label
CRF_TRANSITIONS = "crf/transitions"


def _dense(scope: str, module: str) -> dict[str, str]:
    return {f"{scope}/kernel": f"{module}.weight", f"{scope}/bias": f"{module}.bias"}


def _norm(scope: str, module: str) -> dict[str, str]:
    return {f"{scope}/gamma": f"{module}.weight", f"{scope}/beta": f"{module}.bias"}


_SCOPE, _MODULE = "bert/encoder/layer_#", "bert.encoder.layer.#"  # the # is a layer's number
_HEADS = {
    "cls/squad/output_weights": "qa_outputs.weight",
    "cls/squad/output_bias": "qa_outputs.bias",
    "output_weights": "classifier.weight",
    "output_bias": "classifier.bias",
    CRF_TRANSITIONS: "crf.transitions",
    "cls/seq_relationship/output_weights": "cls.seq_relationship.weight",
    "cls/seq_relationship/output_bias": "cls.seq_relationship.bias",
}
_TO_BERT = {
    "bert/embeddings/word_embeddings": "bert.embeddings.word_embeddings.weight",
    "bert/embeddings/position_embeddings": "bert.embeddings.position_embeddings.weight",
    "bert/embeddings/token_type_embeddings": "bert.embeddings.token_type_embeddings.weight",
    **_norm("bert/embeddings/LayerNorm", "bert.embeddings.LayerNorm"),
    **_dense(f"{_SCOPE}/attention/self/query", f"{_MODULE}.attention.self.query"),
    **_dense(f"{_SCOPE}/attention/self/key", f"{_MODULE}.attention.self.key"),
    **_dense(f"{_SCOPE}/attention/self/value", f"{_MODULE}.attention.self.value"),
    **_dense(f"{_SCOPE}/attention/output/dense", f"{_MODULE}.attention.output.dense"),
    **_norm(f"{_SCOPE}/attention/output/LayerNorm", f"{_MODULE}.attention.output.LayerNorm"),
    **_dense(f"{_SCOPE}/intermediate/dense", f"{_MODULE}.intermediate.dense"),
    **_dense(f"{_SCOPE}/output/dense", f"{_MODULE}.output.dense"),
    **_norm(f"{_SCOPE}/output/LayerNorm", f"{_MODULE}.output.LayerNorm"),
    **_dense("bert/pooler/dense", "bert.pooler.dense"),
    **_dense("cls/predictions/transform/dense", "cls.predictions.transform.dense"),
    **_norm("cls/predictions/transform/LayerNorm", "cls.predictions.transform.LayerNorm"),
    "cls/predictions/output_bias": "cls.predictions.bias",
    **_HEADS,
}
_BLOCK = "distilbert.transformer.layer.#"
_TO_DISTILBERT = {
    "bert/embeddings/word_embeddings": "distilbert.embeddings.word_embeddings.weight",
    "bert/embeddings/position_embeddings": "distilbert.embeddings.position_embeddings.weight",
    **_norm("bert/embeddings/LayerNorm", "distilbert.embeddings.LayerNorm"),
    **_dense(f"{_SCOPE}/attention/self/query", f"{_BLOCK}.attention.q_lin"),
    **_dense(f"{_SCOPE}/attention/self/key", f"{_BLOCK}.attention.k_lin"),
    **_dense(f"{_SCOPE}/attention/self/value", f"{_BLOCK}.attention.v_lin"),
    **_dense(f"{_SCOPE}/attention/output/dense", f"{_BLOCK}.attention.out_lin"),
    **_norm(f"{_SCOPE}/attention/output/LayerNorm", f"{_BLOCK}.sa_layer_norm"),
    **_dense(f"{_SCOPE}/intermediate/dense", f"{_BLOCK}.ffn.lin1"),
    **_dense(f"{_SCOPE}/output/dense", f"{_BLOCK}.ffn.lin2"),
    **_norm(f"{_SCOPE}/output/LayerNorm", f"{_BLOCK}.output_layer_norm"),
    **_dense("bert/pooler/dense", "pre_classifier"),
    **_dense("cls/predictions/transform/dense", "vocab_transform"),
    **_norm("cls/predictions/transform/LayerNorm", "vocab_layer_norm"),
    "cls/predictions/output_bias": "vocab_projector.bias",
    **_HEADS,
}
_TO_GOOGLE = {theirs: ours for ours, theirs in [*_TO_BERT.items(), *_TO_DISTILBERT.items()]}
_OLD_SPELLINGS = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


def google_name(stored: str) -> str:
    """The graph's name for a stored tensor. A name that is not in the table stays as it is."""
    name = re.sub(r"^module\.", "", stored)  # PyTorch's DataParallel adds this
    for old, new in _OLD_SPELLINGS.items():
        name = name.replace(old, new)
    # An encoder that was saved without a head has no prefix.
    found = (_look_up(_TO_GOOGLE, prefix + name) for prefix in ("", "bert.", "distilbert."))
    return next(filter(None, found), stored)


def hugging_face_name(name: str, distilbert: bool = False) -> str:
    translated = _look_up(_TO_DISTILBERT if distilbert else _TO_BERT, name)
    if translated is None:
        raise KeyError(f"{name} has no Hugging Face name in the table")
    return translated


def is_encoder(name: str) -> bool:
    """The pooler counts as a head: many published models lack it."""
    return name.startswith(ENCODER_SCOPE) and not name.startswith(POOLER_SCOPE)


def is_transposed(name: str, stored: str) -> bool:
    """A dense layer is [inputs, outputs] under Google's name, and the reverse under the other."""
    return name.endswith("/kernel") and stored != name


def layer_number(name: str) -> int | None:
    found = re.match(r"bert/encoder/layer_(\d+)/", name)
    return int(found.group(1)) if found else None


def is_optimiser_slot(name: str) -> bool:
    return re.search(r"/(adam_[mv]|Adam(_1)?)$|(^|/)beta[12]_power$", name) is not None


def _look_up(table: Mapping[str, str], name: str) -> str | None:
    number = re.search(r"(?<=layer[._])\d+", name)
    if number is None:
        return table.get(name)
    translated = table.get(f"{name[: number.start()]}#{name[number.end() :]}")
    return translated and translated.replace("#", number.group())
