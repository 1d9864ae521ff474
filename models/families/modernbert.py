"""ModernBERT: LayerNorm first, rotary positions, mostly local attention, a gate and no biases."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design, Rotary
from models.families.family import CARRIED, Family, Values, require
from mrc_base.errors import UserError

_MODULES = {
    "attention/LayerNorm": "attn_norm",
    "attention/self/qkv": "attn.Wqkv",
    "attention/output/dense": "attn.Wo",
    "intermediate/LayerNorm": "mlp_norm",
    "intermediate/dense": "mlp.Wi",
    "output/dense": "mlp.Wo",
}
_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def _read(values: Values) -> Values:
    """Convert transformers 5's layer_types and rope_parameters to the older keys."""
    older = dict(values)
    if values.get("local_rope_theta", 0) is None:
        older["local_rope_theta"] = values.get("global_rope_theta")
    for kind, rope in (values.get("rope_parameters") or {}).items():
        require(rope, "rope_type", "default")
        older["global_rope_theta" if kind == _GLOBAL else "local_rope_theta"] = rope["rope_theta"]
    kinds = values.get("layer_types")
    if kinds:
        older["global_attn_every_n_layers"] = every = [*kinds, _GLOBAL].index(_GLOBAL, 1)
        if kinds != [_LOCAL if index % every else _GLOBAL for index in range(len(kinds))]:
            raise UserError(f"layer_types must have {_GLOBAL} first, and then at even steps")
    return older


def _design(values: Values) -> Design:
    if values["hidden_size"] // values["num_attention_heads"] % 2:
        raise UserError("hidden_size must give each head an even size, to be turned in pairs")
    if values["classifier_pooling"] != "mean":
        require(values, "classifier_pooling", "cls")
    return Design(
        learnt_positions=False,
        attention=Rotary(
            global_every=values["global_attn_every_n_layers"],
            global_base=values["global_rope_theta"],
            local_base=values["local_rope_theta"],
            reach=values["local_attention"] // 2,
        ),
        norm_first=True,
        gated=True,
        biases=False,
        fused_qkv=True,
        mean_pooling=values["classifier_pooling"] == "mean",
        transform_activation=values["classifier_activation"],
        transform_in_every_head=True,
    )


FAMILY = Family(
    name="ModernBERT",
    classes={"modernbert": "ModernBert"},
    design=_design,
    prefix="model",
    tensors={
        "bert/embeddings/word_embeddings": "model.embeddings.tok_embeddings.weight",
        **tensors.module("bert/embeddings/LayerNorm", "model.embeddings.norm"),
        **tensors.layers("model.layers.#", _MODULES),
        **tensors.module("bert/encoder/LayerNorm", "model.final_norm"),
        **tensors.masked_head("head.dense", "head.norm", "decoder.bias"),
        **tensors.TASK_HEADS,
    },
    with_head={"ForQuestionAnswering": tensors.linear("cls/squad/", "classifier")},
    defaults={
        "num_hidden_layers": 22,
        "intermediate_size": 1152,
        "max_position_embeddings": 8192,
        "type_vocab_size": 0,
        "layer_norm_eps": 1e-5,
    },
    keys={
        "hidden_act": "hidden_activation",
        "hidden_dropout_prob": "mlp_dropout",
        "attention_probs_dropout_prob": "attention_dropout",
        "layer_norm_eps": "norm_eps",
        "type_vocab_size": None,
    },
    own={
        **CARRIED,
        "cls_token_id": None,
        "sep_token_id": None,
        "global_attn_every_n_layers": 3,
        "global_rope_theta": 160000.0,
        "local_rope_theta": 10000.0,
        "local_attention": 128,
        "classifier_pooling": "cls",
        "classifier_activation": "gelu",
    },
    fixed={
        **dict.fromkeys(["attention_bias", "mlp_bias", "norm_bias", "classifier_bias"], False),
        "decoder_bias": True,
        "rope_scaling": None,
    },
    read=_read,
)
