"""ELECTRA, whose embeddings may be narrower than its layers. Its masked head is a generator's."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import CARRIED, Family, Values


def _design(values: Values) -> Design:
    width = values["embedding_size"]
    return Design(
        projected_from=None if width == values["hidden_size"] else width,
        pooler_activation="gelu",
        transform_activation="gelu",
    )


FAMILY = Family(
    name="ELECTRA",
    classes={"electra": "Electra"},
    design=_design,
    prefix="electra",
    tensors={
        **tensors.like_bert("electra"),
        **tensors.module(tensors.PROJECTION, "electra.embeddings_project"),
        **tensors.module(tensors.POOLER, "classifier.dense"),
        **tensors.masked_head(
            "generator_predictions.dense",
            "generator_predictions.LayerNorm",
            "generator_lm_head.bias",
        ),
    },
    with_head={
        "ForSequenceClassification": tensors.linear("", "classifier.out_proj"),
        "ForMultipleChoice": tensors.module(tensors.POOLER, "sequence_summary.summary"),
    },
    defaults={
        "hidden_size": 256,
        "num_attention_heads": 4,
        "intermediate_size": 1024,
        "type_vocab_size": 2,
    },
    own={**CARRIED, "embedding_size": 128},
    fixed={"position_embedding_type": "absolute"},
)
