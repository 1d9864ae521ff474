"""ERNIE, which may add the embedding of a task type. Outside its pre-training, that is type 0."""

from __future__ import annotations

from models.families import tensors
from models.families.design import Design
from models.families.family import CARRIED, Family, Values


def _design(values: Values) -> Design:
    task_types = values["task_type_vocab_size"] if values["use_task_id"] else 0
    return Design(task_types=task_types, next_sentence=True)


FAMILY = Family(
    name="ERNIE",
    classes={"ernie": "Ernie"},
    design=_design,
    prefix="ernie",
    tensors={
        **tensors.like_bert("ernie"),
        **tensors.module(tensors.POOLER, "ernie.pooler.dense"),
        **tensors.BERT_MASKED_HEAD,
        **tensors.NEXT_SENTENCE_HEAD,
    },
    defaults={"type_vocab_size": 2},
    own={**CARRIED, "use_task_id": False, "task_type_vocab_size": 3},
    fixed={"position_embedding_type": "absolute"},
)
