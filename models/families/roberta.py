"""RoBERTa, XLM-R and CamemBERT, whose positions start after the padding id."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import CARRIED, Family, Values


def _design(values: Values) -> Design:
    return Design(first_position=values["pad_token_id"] + 1, transform_activation="gelu")


FAMILY = Family(
    name="RoBERTa",
    classes={"roberta": "Roberta", "xlm-roberta": "XLMRoberta", "camembert": "Camembert"},
    design=_design,
    prefix="roberta",
    tensors={
        **tensors.like_bert("roberta"),
        **tensors.module(tensors.POOLER, "classifier.dense"),
        **tensors.masked_head("lm_head.dense", "lm_head.layer_norm", "lm_head.bias"),
    },
    with_head={
        "ForSequenceClassification": tensors.linear("", "classifier.out_proj"),
        "ForMultipleChoice": tensors.module(tensors.POOLER, "roberta.pooler.dense"),
    },
    defaults={"type_vocab_size": 2},
    own={**CARRIED, "pad_token_id": 1},
    fixed={"position_embedding_type": "absolute"},
)
