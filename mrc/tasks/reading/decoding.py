"""From a reader's logits to answers, and the threshold and temperature that are fitted on dev."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Iterator, Mapping, Sequence, cast

import numpy as np

from evaluate.reading.calibration import (
    best_threshold,
    calibrate,
    chosen_threshold,
    cross_fitted_thresholds,
    with_margin,
)
from evaluate.reading.scorers import Scorer, labelled, score, tally_answers
from evaluate.reading.spans import (
    Decoded,
    Reading,
    average_spans,
    decode,
    nbest_json,
    readings_of,
)
from mrc.tasks.base import Calibration, Evaluation, Predictions, Result
from mrc.tasks.reading.validation import all_answered, without_negatives
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore

if TYPE_CHECKING:
    from mrc.tasks.reading.task import ReadingTask


def may_abstain(result: Result) -> bool:
    return "no_answer_threshold" in result.task.calibrated


def readings(result: Result) -> Iterator[Reading]:
    """Gather each question's windows with their logits."""
    store, verdicts = cast(WindowStore, result.features), result.outputs.get("yes_no_logits", ())
    return readings_of(store, _span_logits(result), verdicts)


def normalised_readings(result: Result) -> Iterator[Reading]:
    """Do as `readings` does, with a log-softmax over each window's passage and first token."""
    store, logits = cast(WindowStore, result.features), []
    for each, begin, end in zip(_span_logits(result), store.passage_begin, store.passage_end):
        places = each[np.r_[0, begin:end]].astype(np.float64)
        highest = places.max(axis=0)
        logits.append(each - highest - np.log(np.exp(places - highest).sum(axis=0)))
    return readings_of(store, logits)


def may_overlap(result: Result) -> bool:
    return cast("ReadingTask", result.task).overlap


def find_spans(result: Result) -> Decoded:
    """Search for one model's best spans."""
    return decode(
        cast(WindowStore, result.features),
        _span_logits(result),
        n_best=result.settings.n_best,
        max_ans_length=result.settings.max_ans_length,
        unanswerable=may_abstain(result),
        verdicts=result.outputs.get("yes_no_logits", ()),
        overlap=may_overlap(result),
    )


def _span_logits(result: Result) -> list[np.ndarray]:
    """Stack each window's start and end logits as [length, 2]."""
    outputs = result.outputs
    return list(map(np.column_stack, zip(outputs["start_logits"], outputs["end_logits"])))


def average(
    decoded: Sequence[Decoded], calibrations: Sequence[Calibration], n_best: int, abstains: bool
) -> Predictions[str]:
    """Rank the spans that each model found by their mean probability."""
    candidates = list(map(Decoded.candidates, decoded, calibrations))
    nbest = average_spans(candidates, n_best, decoded[0].overlap)
    null_odds = {
        key: sum(each.no_answer_scores[key] for each in decoded) / len(decoded)
        for key in (decoded[0].no_answer_scores if abstains else ())
    }
    best = {key: spans[0].text for key, spans in nbest.items()}
    return Predictions(best, nbest_json(nbest), null_odds if abstains else None)


def calibrate_and_score(result: Result, scorer: Scorer) -> Evaluation[str]:
    """Fit the temperature on dev, and the threshold of a model that may abstain, and score it.

    Negatives help to fit the threshold. The scores and predictions are of the user's questions.
    """
    questions, own = result.features.examples, without_negatives(result.features).examples
    decoded, n_best, abstains = find_spans(result), result.settings.n_best, may_abstain(result)
    cross_fit = abstains and result.settings.release.cross_fits
    # Where every question has an answer, a fitted threshold would never abstain.
    fits_threshold = abstains and not (cross_fit and all_answered(questions))
    calibration, more = fit(questions, decoded, scorer, fits_threshold)
    predictions = average([decoded], [calibration], n_best, abstains)

    negatives = questions[len(own) :]
    if negatives:  # the search's other scores count them as questions
        more = {name: value for name, value in more.items() if name.startswith("ece_")}
        more.update(_scores_at("zero", own, decoded.answers(0.0), scorer))
    if cross_fit and fits_threshold:
        more.update(_scores_at("saved", own, predictions.best, scorer))
        _cross_fit(predictions, own, negatives, decoded, calibration, scorer)
    if negatives:
        more["negatives_declined"] = score(negatives, predictions.best, scorer)["em"]
        predictions = predictions.of([each.id for each in own])
    scores = tally_answers(labelled(own), predictions.best, scorer).scores()
    return Evaluation({**scores, **more}, predictions, calibration)


def fit(
    questions: Sequence[Question], decoded: Decoded, scorer: Scorer, fits_threshold: bool
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the calibration that suits these questions, and the scores that its search gives."""
    calibration, scores, threshold = {}, {}, 0.0
    if fits_threshold:
        best = best_threshold(questions, decoded, scorer)
        threshold = with_margin(chosen_threshold(best, scorer), decoded)
        calibration["no_answer_threshold"] = threshold
        scores = {**best, **_scores_at("zero", questions, decoded.answers(0.0), scorer)}
    calibration["temperature"], errors = calibrate(questions, decoded, scorer, threshold)
    return calibration, {**scores, **errors}


def _cross_fit(
    predictions: Predictions[str],
    own: Sequence[Question],
    negatives: Sequence[Question],
    decoded: Decoded,
    calibration: Calibration,
    scorer: Scorer,
) -> None:
    """Answer again each question that a threshold from the other folds of dev decides otherwise."""
    passages = {each.id: each.context for each in own}
    # A negative's id is its question's, after a null.
    passages.update({each.id: passages[each.id[1:]] for each in negatives})
    thresholds = cross_fitted_thresholds([*own, *negatives], decoded, scorer, passages)
    odds, saved = decoded.no_answer_scores, calibration["no_answer_threshold"]
    changed = {key: x for key, x in thresholds.items() if (odds[key] > x) != (odds[key] > saved)}
    for threshold in set(changed.values()):
        found = {key: decoded.found[key] for key in changed if changed[key] == threshold}
        of_fold = {**calibration, "no_answer_threshold": threshold}
        again = average([replace(decoded, found=found)], [of_fold], decoded.n_best, abstains=True)
        predictions.best.update(again.best)
        assert predictions.nbest and again.nbest
        predictions.nbest.update(again.nbest)


def _scores_at(
    threshold: str, questions: Sequence[Question], answers: Mapping[str, str], scorer: Scorer
) -> dict[str, float]:
    scores = score(questions, answers, scorer)
    return {f"{name}_at_{threshold}": scores[name] for name in ("em", "f1")}
