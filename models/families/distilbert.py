"""DistilBERT has no segment embeddings. Its sinusoidal positions are stored like learnt ones."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import TIED, Family, without_default_tie

_MODULES = {
    "attention/self/query": "attention.q_lin",
    "attention/self/key": "attention.k_lin",
    "attention/self/value": "attention.v_lin",
    "attention/output/dense": "attention.out_lin",
    "attention/output/LayerNorm": "sa_layer_norm",
    "intermediate/dense": "ffn.lin1",
    "output/dense": "ffn.lin2",
    "output/LayerNorm": "output_layer_norm",
}

FAMILY = Family(
    name="DistilBERT",
    classes={"distilbert": "DistilBert"},
    design=lambda values: Design(pooler_activation="relu", next_sentence=True),
    prefix="distilbert",
    tensors={
        **tensors.embeddings("distilbert"),
        **tensors.layers("distilbert.transformer.layer.#", _MODULES),
        **tensors.module(tensors.POOLER, "pre_classifier"),
        **tensors.masked_head("vocab_transform", "vocab_layer_norm", "vocab_projector.bias"),
        **tensors.NEXT_SENTENCE_HEAD,  # transformers ignores it
        **tensors.TASK_HEADS,
    },
    defaults={"num_hidden_layers": 6, "type_vocab_size": 0, "layer_norm_eps": 1e-12},
    keys={
        "hidden_size": "dim",
        "num_hidden_layers": "n_layers",
        "num_attention_heads": "n_heads",
        "intermediate_size": "hidden_dim",
        "hidden_act": "activation",
        "hidden_dropout_prob": "dropout",
        "attention_probs_dropout_prob": "attention_dropout",
        "type_vocab_size": None,
        "layer_norm_eps": None,
    },
    own={TIED: None},
    read=without_default_tie,
    google_checkpoints=True,
)
