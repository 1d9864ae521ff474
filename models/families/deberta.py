"""DeBERTa-v2 and v3, which share a model_type. Attention weighs distances apart from content."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Convolution, Design, Relative
from models.families.family import CARRIED, Family, Values, require
from mrc_base.errors import UserError

_MODULES = {
    f"attention/self/{name}": f"attention.self.{name}_proj"
    for name in ("query", "key", "value", "pos_query", "pos_key")
}


def _read(values: Values) -> Values:
    require({"relative_attention": False, **values}, "relative_attention", True)
    require(values, "embedding_size", values.get("hidden_size", 1536))
    terms = values.get("pos_att_type")
    return {**values, "pos_att_type": "|".join(map(str, terms)) if type(terms) is list else terms}


def _design(values: Values) -> Design:
    longest, buckets = values["max_relative_positions"], max(values["position_buckets"], 0)
    longest = longest if longest > 0 else values["max_position_embeddings"]
    terms = tuple(sorted(set(values["pos_att_type"].lower().replace("|", " ").split())))
    width = values["conv_kernel_size"]
    if not terms or not set(terms) <= {"c2p", "p2c"}:
        raise UserError(f"pos_att_type is {values['pos_att_type']!r}; it must be c2p, p2c or both")
    if buckets and not 0 < buckets // 2 < longest - 1:
        raise UserError(f"position_buckets is {buckets}, too few or many for {longest} positions")
    if width and width not in range(1, 16, 2):
        raise UserError(f"conv_kernel_size is {width}; it must be odd, and 15 at most")
    normed = "layer_norm" in values["norm_rel_ebd"].lower()
    return Design(
        learnt_positions=values["position_biased_input"],
        attention=Relative(longest, buckets, terms, normed, values["share_att_key"]),
        convolution=Convolution(width, values["conv_act"]) if width else None,
        pooler_activation=values["pooler_hidden_act"],
    )


FAMILY = Family(
    name="DeBERTa",
    classes={"deberta-v2": "DebertaV2"},
    design=_design,
    prefix="deberta",
    tensors={
        **tensors.embeddings("deberta"),
        **tensors.layers("deberta.encoder.layer.#", _MODULES),
        "bert/encoder/relative/embeddings": "deberta.encoder.rel_embeddings.weight",
        **tensors.module("bert/encoder/relative/LayerNorm", "deberta.encoder.LayerNorm"),
        **tensors.module("bert/encoder/convolution", "deberta.encoder.conv.conv"),
        **tensors.module("bert/encoder/convolution/LayerNorm", "deberta.encoder.conv.LayerNorm"),
        **tensors.module(tensors.POOLER, "pooler.dense"),
        **tensors.BERT_MASKED_HEAD,
        **tensors.TASK_HEADS,
    },
    also_read=tensors.masked_head(
        *(f"lm_predictions.lm_head.{name}" for name in ("dense", "LayerNorm", "bias"))
    ),
    defaults={
        "hidden_size": 1536,
        "num_hidden_layers": 24,
        "num_attention_heads": 24,
        "intermediate_size": 6144,
        "type_vocab_size": 0,
        "layer_norm_eps": 1e-7,
    },
    own={
        **CARRIED,
        "relative_attention": True,
        "max_relative_positions": -1,
        "position_buckets": -1,
        "pos_att_type": "",
        "norm_rel_ebd": "none",
        "share_att_key": False,
        "position_biased_input": True,
        "conv_kernel_size": 0,
        "conv_act": "tanh",
        "pooler_hidden_act": "gelu",
    },
    fixed={"conv_groups": 1},
    read=_read,
)
