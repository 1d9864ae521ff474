"""Answer the questions of data files, on one rank or on many."""

from __future__ import annotations

import gc
import hashlib
import json
from typing import TYPE_CHECKING, Any, Sequence

from evaluate.spans import Decoded
from evaluate.voting import vote
from mrc.inference.loaded import LoadedModel
from mrc.inference.trained import TrainedModel
from mrc.tasks.reading import tuned_nbest
from mrc_base.errors import UserError
from preprocess.examples import Question

if TYPE_CHECKING:
    from mrc.cluster import Cluster


def answer_questions(
    models: Sequence[TrainedModel], questions: Sequence[Question], cluster: Cluster | None
) -> dict[str, Any]:
    """The prediction files' content, by name, on rank 0. One model is in memory at a time."""
    if cluster and cluster.size > 1:
        _refuse_unlike_ranks(models, questions, cluster)
    is_chief = cluster is None or cluster.is_chief
    decoded: list[Decoded] = []
    for number, model in enumerate(models, start=1):
        loaded = LoadedModel(model, cluster)
        readings = loaded.read(questions, label=f"model {number} of {len(models)}")
        if is_chief:
            decoded.append(loaded.decode(readings))
        del loaded, readings
        gc.collect()  # a graph is full of cycles, so it would linger
    if not is_chief:
        return {}
    nbest = vote([tuned_nbest(each, model.tuned) for each, model in zip(decoded, models)])
    no_answer_scores = {
        key: sum(each.no_answer_scores[key] for each in decoded) / len(decoded)
        for key in decoded[0].no_answer_scores
    }
    return models[0].task.prediction_files(nbest, no_answer_scores)


def _refuse_unlike_ranks(
    models: Sequence[TrainedModel], questions: Sequence[Question], cluster: Cluster
) -> None:
    """Each host reads its own copy of the inputs, and a stale copy would go unnoticed."""
    texts = hashlib.sha256()
    for question in questions:
        texts.update(json.dumps([question.text, question.context]).encode("ascii"))
    own = {
        "questions": texts.hexdigest(),
        "settings": [(model.saved_settings(), model.tokenizer.fingerprint) for model in models],
        "weights": [model.weights_fingerprint() for model in models],
    }
    first, *others = cluster.gather(own)
    for rank, other in enumerate(others, start=1):
        unlike = [name for name in first if first[name] != other[name]]
        if unlike:
            raise UserError(
                f"rank {rank} and rank 0 differ in their {' and '.join(unlike)}. "
                "Every host needs the same files and the same flags."
            )
