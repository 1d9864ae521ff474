"""The classic API's decoder: from the lists that `json2features` wrote, to prediction files."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from evaluate.labels import softmax
from evaluate.reading.search import Window
from evaluate.reading.spans import Reading, Span, decode_readings, nbest_json
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike, atomic_path, write_json


def write_predictions(
    all_examples: Sequence[JsonObject],
    all_features: Iterable[JsonObject],
    all_results: Iterable[object],
    n_best_size: int,
    max_answer_length: int,
    do_lower_case: bool,
    output_prediction_file: PathLike,
    output_nbest_file: PathLike,
) -> None:
    """Write each example's answer and n-best list.

    A result is an object or a dict with `unique_id`, `start_logits` and `end_logits`. Results may
    be padded, in any order, and repeated (the last one counts). `do_lower_case` has no effect,
    because answers are slices of the passage.
    """
    decoded = decode_readings(
        _readings(all_examples, all_features, all_results),
        n_best=n_best_size,
        max_ans_length=max_answer_length,
        unanswerable=any(example.get("unanswerable") for example in all_examples),
    )
    with atomic_path(output_prediction_file) as answers, atomic_path(output_nbest_file) as nbest:
        write_json(answers, decoded.answers())
        lists = {key: _renormalised(spans) for key, spans in decoded.nbest().items()}
        write_json(nbest, nbest_json(lists))


def _renormalised(spans: Sequence[Span]) -> list[Span]:
    """Scale the listed answers' probabilities to add up to 1, as in the classic files."""
    (shares,) = softmax([np.array([span.score for span in spans])]).tolist()
    return [span._replace(probability=share) for span, share in zip(spans, shares)]


def _readings(
    examples: Sequence[JsonObject], features: Iterable[JsonObject], results: Iterable[object]
) -> Iterator[Reading]:
    results_by_id = {int(_field(result, "unique_id")): result for result in results}
    features_by_example = defaultdict(list)
    for feature in features:
        features_by_example[feature["example_index"]].append(feature)
    for index, example in enumerate(examples):
        windows = [
            _window(feature, _logits(feature, results_by_id, example["id"]))
            for feature in features_by_example[index]
        ]
        yield Reading(example["id"], example["context"], windows)


def _logits(
    feature: JsonObject, results_by_id: Mapping[int, object], question_id: str
) -> np.ndarray:
    """Return the feature's logits as [length, 2], without padding."""
    unique_id, length = feature["unique_id"], int(sum(feature["input_mask"]))
    name = f"the feature with unique_id {unique_id} (question {question_id!r})"
    if unique_id not in results_by_id:
        raise UserError(
            f"all_results has no result for {name}. Run the model on every feature, the last "
            "partial batch too, and gather the results of all ranks."
        )
    result = results_by_id[unique_id]
    rows = [np.asarray(_field(result, key), np.float64) for key in ("start_logits", "end_logits")]
    if any(row.ndim != 1 or len(row) < length for row in rows):
        raise UserError(
            f"the result for {name} has logits of shapes {rows[0].shape} and {rows[1].shape}. "
            f"Each must be one row of at least {length} numbers."
        )
    return np.column_stack([row[:length] for row in rows])


def _window(feature: JsonObject, logits: np.ndarray) -> Window:
    owned = range(feature["owned_begin"], feature["owned_end"])
    return Window(logits, owned, np.array(feature["offsets"][owned.start : len(logits) - 1]))


def _field(result: object, name: str) -> Any:
    return result[name] if isinstance(result, Mapping) else getattr(result, name)
