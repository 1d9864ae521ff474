"""Exact-match and overlap F1 over spans, as MultiSpanQA defines them."""

from __future__ import annotations

import math
import reprlib
from difflib import SequenceMatcher
from typing import AbstractSet, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from evaluate.predictions import refuse_repeated_ids
from evaluate.tally import Tally, ratio
from mrc_base.errors import UserError
from mrc_base.files import PathLike, read_json
from preprocess.reading.answers import scored_words
from preprocess.reading.examples import Question

_EXPECTED = 'Give {"question id": ["one span", "another"]}, as in predictions.json.'


class Credit(NamedTuple):
    """What one question adds to the scores. An empty side counts as one span."""

    predicted: int
    gold: int
    exact: int = 0
    overlap_of_predicted: float = 0.0
    overlap_of_gold: float = 0.0


def normalized(text: str) -> str:
    return " ".join(scored_words(text))


def gold_texts(question: Question) -> list[str]:
    return list(dict.fromkeys(answer.text for answer in question.answers or ()))


def credit(question: Question, prediction: Iterable[str] | None) -> Credit:
    """Compare the two sides as sets. Giving no prediction is wrong even if there is no answer."""
    gold = set(map(normalized, gold_texts(question)))
    predicted = set(map(normalized, prediction or ()))
    counts = max(len(predicted), 1), max(len(gold), 1)
    if prediction is None:
        return Credit(*counts)
    exact = len(gold & predicted) if gold or predicted else 1
    return Credit(*counts, exact, *_overlaps(gold, predicted))


def _overlaps(gold: AbstractSet[str], predicted: AbstractSet[str]) -> tuple[float, float]:
    """Give each span the share of its characters in its longest match with the other side."""
    is_empty = predicted <= {""}
    if is_empty or not gold:
        return (float(is_empty and not gold),) * 2
    # The order matters: difflib ignores the commonest letters of a second text of 200 or more.
    common = {
        (a, b): SequenceMatcher(None, a, b).find_longest_match(0, len(a), 0, len(b)).size
        for a in gold
        for b in predicted
    }
    return (
        math.fsum(max(common[a, b] for a in gold) / len(b) for b in predicted if b),
        math.fsum(max(common[a, b] for b in predicted) / len(a) for a in gold if a),
    )


def tally_spans(questions: Sequence[Question], predictions: Mapping[str, Sequence[str]]) -> Tally:
    rows = [credit(each, predictions.get(each.id)) for each in questions]
    facts = {"total": len(rows), "unanswered": sum(x.id not in predictions for x in questions)}
    return Tally(np.array(rows, float).reshape(-1, len(Credit._fields)), rates_of, facts)


def rates_of(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the scores from sums of `Credit`, whose fields are on the last axis."""
    predicted, gold, exact, of_predicted, of_gold = np.moveaxis(sums, -1, 0)
    rates = {}
    for kind, precise, recalled in [("exact", exact, exact), ("overlap", of_predicted, of_gold)]:
        precision, recall = ratio(100 * precise, predicted), ratio(100 * recalled, gold)
        rates[f"{kind}_f1"] = ratio(2 * precision * recall, precision + recall)
        rates.update({f"{kind}_precision": precision, f"{kind}_recall": recall})
    return rates


def first_words(questions: Sequence[Question]) -> dict[str, list[str]]:
    """Give each of a passage's first ten words as a span. Shared letters alone earn overlap F1."""
    return {each.id: each.context.split(maxsplit=10)[:10] for each in questions}


def read_spans(path: PathLike) -> dict[str, list[str]]:
    """Read predictions that are lists of texts. A reader's single answer is a list of one."""
    predictions = read_json(path)
    if not isinstance(predictions, dict):
        raise UserError(f"{path}: holds {reprlib.repr(predictions)}. {_EXPECTED}")
    for id_, given in predictions.items():
        if isinstance(given, str):
            predictions[id_] = [given] if given else []
        elif not (isinstance(given, list) and all(isinstance(text, str) for text in given)):
            raise UserError(
                f"{path}: the prediction for {id_!r} is {reprlib.repr(given)}. {_EXPECTED}"
            )
    refuse_repeated_ids(path)
    return predictions
