"""From a tagger's results to predictions, and the threshold that is fitted on dev."""

from __future__ import annotations

from typing import Iterable, Iterator, List, Mapping, NamedTuple, Sequence, cast

from evaluate.ner.tagging import majority
from evaluate.spans.tagging import Words, words_of_questions
from evaluate.spans.threshold import fit_threshold
from mrc.tasks.base import Evaluation, Predictions, Result
from mrc_base.files import JsonObject
from preprocess.ner.examples import Entity
from preprocess.reading.examples import Question
from preprocess.spans.store import SpansStore

Texts = List[str]  # a question's spans, in the order of its passage
THRESHOLD = "no_answer_threshold"


class Found(NamedTuple):
    question: Question
    kept: Sequence[Entity]  # in the order of the passage
    probabilities: Mapping[Entity, float]  # of all that any model found, the likeliest first

    def described(self, span: Entity) -> JsonObject:
        text, probability = self.question.context[span.start : span.end], self.probabilities[span]
        return {"text": text, "start": span.start, "end": span.end, "probability": probability}


def words_of(result: Result) -> Iterator[Words]:
    store = cast(SpansStore, result.features)
    return words_of_questions(store, result.outputs["logits"], result.task.labels)


def find_spans(results: Sequence[Result]) -> Iterator[Found]:
    """Decode each model at its own threshold, and keep the spans that half of them find."""
    thresholds = [result.calibration.get(THRESHOLD, 0.0) for result in results]
    for question, *by_model in zip(results[0].features.examples, *map(words_of, results)):
        yield Found(question, *majority(list(map(Words.spans, by_model, thresholds))))


def as_predictions(found: Iterable[Found]) -> Predictions[Texts]:
    best, nbest = {}, {}
    for each in found:
        best[each.question.id] = [each.described(span)["text"] for span in each.kept]
        nbest[each.question.id] = list(map(each.described, each.probabilities))
    return Predictions(best, nbest)


def calibrate_and_score(result: Result) -> Evaluation[Texts]:
    """Fit the threshold on dev. Each question is scored at the one that other passages give."""
    task, questions = result.task, result.features.examples
    words = {question.id: own for question, own in zip(questions, words_of(result))}
    labelled = task.labelled(questions)
    saved, cross_fitted = fit_threshold(labelled, [words[each.id] for each in labelled])

    def predict(by_id: Mapping[str, float], otherwise: float) -> Predictions[Texts]:
        return as_predictions(
            Found(each, *majority([words[each.id].spans(by_id.get(each.id, otherwise))]))
            for each in questions
        )

    predictions = predict(cross_fitted, saved)
    scores = task.score(labelled, predictions.best)
    for name, threshold in [("zero", 0.0), ("saved", saved)]:
        at_one = task.score(labelled, predict({}, threshold).best)
        scores.update({f"{metric}_at_{name}": at_one[metric] for metric in task.metrics})
    return Evaluation(scores, predictions, {THRESHOLD: saved})
