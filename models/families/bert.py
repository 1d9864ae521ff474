"""BERT, and the many that differ from it only in how they were trained, such as MacBERT."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import TIED, Family, Values, require, without_default_tie


def _read(values: Values) -> Values:
    require(values, "embedding_size", values.get("hidden_size", 768))
    return without_default_tie(values)


FAMILY = Family(
    name="BERT",
    classes={"bert": "Bert"},
    design=lambda values: Design(next_sentence=True),
    prefix="bert",
    tensors={
        **tensors.like_bert("bert"),
        **tensors.module(tensors.POOLER, "bert.pooler.dense"),
        **tensors.BERT_MASKED_HEAD,
        **tensors.NEXT_SENTENCE_HEAD,
    },
    own={TIED: None},
    fixed={
        "position_embedding_type": "absolute",
        "use_relative_position": False,  # NEZHA
        "num_hidden_groups": None,
        "ln_type": "postln",
    },
    read=_read,
    google_checkpoints=True,
)
