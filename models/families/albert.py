"""ALBERT, which projects narrow embeddings and then runs one layer many times."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import CARRIED, Family, Values

_MODULES = {  # transformers' name, and Google's
    "attention/self/query": ("attention.query", "attention_1/self/query"),
    "attention/self/key": ("attention.key", "attention_1/self/key"),
    "attention/self/value": ("attention.value", "attention_1/self/value"),
    "attention/output/dense": ("attention.dense", "attention_1/output/dense"),
    "attention/output/LayerNorm": ("attention.LayerNorm", "LayerNorm"),
    "intermediate/dense": ("ffn", "ffn_1/intermediate/dense"),
    "output/dense": ("ffn_output", "ffn_1/intermediate/output/dense"),
    "output/LayerNorm": ("full_layer_layer_norm", "LayerNorm_1"),
}
_BLOCK = "albert.encoder.albert_layer_groups.#.albert_layers.0"
_GOOGLES_BLOCK = "bert/encoder/transformer/group_#/inner_group_0"


def _read(values: Values) -> Values:
    """Treat gelu as the tanh form in Google's configs, which name no model_type."""
    googles_gelu = "model_type" not in values and values.get("hidden_act") == "gelu"
    return {**values, "hidden_act": "gelu_new"} if googles_gelu else values


FAMILY = Family(
    name="ALBERT",
    classes={"albert": "Albert"},
    design=lambda values: Design(projected_from=values["embedding_size"], shared_layers=True),
    prefix="albert",
    tensors={
        **tensors.embeddings("albert"),
        **tensors.module(tensors.PROJECTION, "albert.encoder.embedding_hidden_mapping_in"),
        **tensors.layers(_BLOCK, {scope: theirs for scope, (theirs, _) in _MODULES.items()}),
        **tensors.module(tensors.POOLER, "albert.pooler"),
        **tensors.masked_head("predictions.dense", "predictions.LayerNorm", "predictions.bias"),
        **tensors.TASK_HEADS,
    },
    also_read={
        f"{tensors.LAYER}/{scope}/{part}": f"{_GOOGLES_BLOCK}/{googles}/{part}"
        for scope, (_, googles) in _MODULES.items()
        for part in ("kernel", "bias", "gamma", "beta")
    },
    defaults={
        "hidden_size": 4096,
        "num_attention_heads": 64,
        "intermediate_size": 16384,
        "hidden_act": "gelu_new",
        "type_vocab_size": 2,
    },
    own={**CARRIED, "embedding_size": 128},
    fixed={"num_hidden_groups": 1, "inner_group_num": 1, "position_embedding_type": "absolute"},
    read=_read,
)
