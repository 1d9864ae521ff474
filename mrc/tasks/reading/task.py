"""The reading tasks: the span head, decoding and scoring."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from evaluate.reading.calibration import calibrate
from evaluate.reading.label_probability import label_probability
from evaluate.reading.scorers import SCORERS, Scorer, score, tally_answers
from evaluate.reading.spans import Decoded, decode, nbest_json, readings_of
from evaluate.reading.threshold import (
    best_threshold,
    chosen_threshold,
    cross_fitted_thresholds,
    with_margin,
)
from evaluate.reading.voting import vote
from evaluate.tally import Tally
from models.config import SPAN_HEAD, Head
from mrc.settings import Settings
from mrc.tasks.data import window_shape
from mrc.tasks.reading.cases import read_cases
from mrc.tasks.reading.choosing import choose
from mrc.tasks.reading.data import ReadingData, all_answered
from mrc.tasks.reading.lessons import SpanLessons
from mrc.tasks.reading.requests import answer_requests, checked_request, side_by_side
from mrc.tasks.reading.review import review
from mrc.tasks.reading.sample import write_sample
from mrc.tasks.review import Beside, Review
from mrc.tasks.base import BY_POSITION, BY_WINDOW, Axes, Outputs, Signature
from mrc.tasks.task import Evaluation, Task, Tuned, Voter
from mrc_base.errors import UserError
from preprocess.reading.examples import Question
from preprocess.reading.negatives import WithNegatives
from preprocess.reading.store import WindowStore
from tokenizations.template import Template

if TYPE_CHECKING:
    from models.heads.network import Network


@dataclass(frozen=True)
class ReadingTask(Task):
    scorer: str = "squad"
    unanswerable: bool = False
    yes_no: bool = False

    architecture = SPAN_HEAD.architecture
    metrics = ("em", "f1")
    teachable = True
    noun = "question"
    typed_flags = ("question", "context")

    @property
    def signature(self) -> Signature:
        outputs: dict[str, Axes] = {"start_logits": BY_POSITION, "end_logits": BY_POSITION}
        labels: dict[str, Axes] = {"start_positions": BY_WINDOW, "end_positions": BY_WINDOW}
        if self.yes_no:
            outputs["yes_no_logits"], labels["verdicts"] = ("batch", "verdicts"), BY_WINDOW
        return Signature(outputs, labels)

    @property
    def rules(self) -> Scorer:
        return SCORERS[self.scorer]

    @property
    def data(self) -> ReadingData:
        return ReadingData(self.rules, self.unanswerable, self.yes_no)

    @property
    def network(self) -> Network:
        from models.heads.span import SpanNetwork

        return SpanNetwork(self.yes_no)

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder, self.language, self.unanswerable, self.yes_no)

    def settings_for(
        self, examples: Sequence[Question], given: Mapping[str, Any]
    ) -> dict[str, Any]:
        return choose(examples, given)

    def for_model(self, head: Head, settings: Settings) -> Task:
        return self

    def lessons(self, store: WindowStore) -> SpanLessons:
        return SpanLessons(store, self.unanswerable, self.yes_no)

    def require_room(self, template: Template, settings: Settings) -> None:
        if settings.max_ans_length == "auto":
            raise UserError("--max_ans_length auto needs training data, so give a number")
        window_shape(settings).require_room_for_passage(template)

    def may_be(self, head: Head) -> bool:
        """Others' span heads come under many names, or none, so only their tensors can tell."""
        return super().may_be(head) or not head.labels

    @property
    def choices(self) -> object:
        return super().choices, self.unanswerable, self.yes_no

    @property
    def tunable(self) -> tuple[str, ...]:
        return ("no_answer_threshold", "temperature") if self.unanswerable else ("temperature",)

    def decode(self, store: WindowStore, outputs: Outputs, settings: Settings) -> Decoded:
        return decode(
            store,
            side_by_side(outputs),
            n_best=settings.n_best,
            max_ans_length=settings.max_ans_length,
            unanswerable=self.unanswerable,
            verdicts=outputs.get("yes_no_logits", ()),
        )

    def baselines(self, store: WindowStore) -> dict[str, dict[str, Any]]:
        own = _own_questions(store)
        answers = {"the whole passage": {each.id: each.context for each in own}}
        if self.unanswerable:
            answers["always abstaining"] = {each.id: "" for each in own}
        return {name: self.score(own, given) for name, given in answers.items()}

    def evaluate(
        self,
        store: Any,
        outputs: Outputs,
        settings: Settings,
        tuned: Tuned | None = None,
        cross_fit: bool = True,
    ) -> Evaluation:
        """Negatives help to fit the threshold. The scores and files are of the user's questions."""
        if tuned is not None or not (self.unanswerable and self.data.has_labels(store.examples)):
            return super().evaluate(store, outputs, settings, tuned)
        own, decoded = _own_questions(store), self.decode(store, outputs, settings)
        negatives = store.examples[len(own) :]
        if cross_fit and all_answered(store.examples):  # a fitted threshold would never abstain
            temperature, errors = calibrate(own, decoded, self.rules, 0.0)
            at_zero = super().evaluate(store, outputs, settings, {"temperature": temperature})
            return at_zero._replace(scores={**at_zero.scores, **errors})
        tuned, more = self.tune(store.examples, decoded)
        files = self.vote([decoded], [tuned], settings.n_best)
        predictions = files["predictions.json"]
        if negatives:  # the search's other scores count them as questions
            more = {name: x for name, x in more.items() if name.startswith("ece_")}
            more.update(self._scores_at("zero", own, decoded.answers(0.0)))
        if cross_fit:
            more.update(self._scores_at("saved", own, predictions))
            self._cross_fit(files, own, negatives, decoded, tuned)
        if negatives:
            more["negatives_declined"] = score(negatives, predictions, self.rules)["em"]
        files = {name: {each.id: file[each.id] for each in own} for name, file in files.items()}
        return Evaluation({**self.score(own, predictions), **more}, dict(tuned), files)

    def _cross_fit(
        self,
        files: Mapping[str, dict[str, Any]],
        own: Sequence[Question],
        negatives: Sequence[Question],
        decoded: Decoded,
        tuned: Tuned,
    ) -> None:
        """Replace the entries of the questions that their fold's threshold decides otherwise."""
        passages = {each.id: each.context for each in own}
        # A negative's id is its question's, after a null.
        passages.update({each.id: passages[each.id[1:]] for each in negatives})
        thresholds = cross_fitted_thresholds([*own, *negatives], decoded, self.rules, passages)
        odds, saved = decoded.no_answer_scores, tuned["no_answer_threshold"]
        changed = {
            key: x for key, x in thresholds.items() if (odds[key] > x) != (odds[key] > saved)
        }
        for threshold in set(changed.values()):
            found = {key: decoded.found[key] for key in changed if changed[key] == threshold}
            of_fold = {**tuned, "no_answer_threshold": threshold}
            again = self.vote([replace(decoded, found=found)], [of_fold], decoded.n_best)
            for name, entries in again.items():
                files[name].update(entries)

    def _scores_at(
        self, threshold: str, questions: Sequence[Question], answers: Mapping[str, str]
    ) -> dict[str, float]:
        scores = score(questions, answers, self.rules)
        return {f"{name}_at_{threshold}": scores[name] for name in self.metrics}

    def tune(
        self, examples: Sequence[Question], decoded: Decoded
    ) -> tuple[Tuned, dict[str, float]]:
        tuned, scores, threshold = {}, {}, 0.0
        if self.unanswerable:
            best = best_threshold(examples, decoded, self.rules)
            threshold = with_margin(chosen_threshold(best, self.rules), decoded)
            tuned["no_answer_threshold"] = threshold
            scores = {**best, **self._scores_at("zero", examples, decoded.answers(0.0))}
        tuned["temperature"], errors = calibrate(examples, decoded, self.rules, threshold)
        return tuned, {**scores, **errors}

    def vote(
        self, decoded: Sequence[Decoded], tuned: Sequence[Tuned], n_best: int
    ) -> dict[str, Any]:
        nbest = vote(list(map(Decoded.candidates, decoded, tuned)), n_best)
        files: dict[str, Any] = {
            "predictions.json": {key: spans[0].text for key, spans in nbest.items()},
            "nbest.json": nbest_json(nbest),
        }
        if self.unanswerable:
            files["null_odds.json"] = {
                key: sum(each.no_answer_scores[key] for each in decoded) / len(decoded)
                for key in decoded[0].no_answer_scores
            }
        return files

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        request = checked_request((typed["question"], typed["context"]))
        return asdict(answer_requests([request], voters, top_k=1)[0][0])

    def label_probabilities(
        self, examples: Sequence[Question], store: WindowStore, outputs: Outputs, tuned: Tuned
    ) -> dict[str, float]:
        own = (
            examples[: len(store.plain.examples)] if isinstance(store, WithNegatives) else examples
        )
        readings = readings_of(store, side_by_side(outputs), outputs.get("yes_no_logits", ()))
        threshold = tuned.get("no_answer_threshold", 0.0) if self.unanswerable else None
        temperature = tuned.get("temperature", 1.0)
        return {
            question.id: label_probability(question, reading.windows, threshold, temperature)
            for question, reading in zip(own, readings)
            if question.answers is not None
        }

    def beside(self, example: Question, prediction: str) -> Beside:
        golds = dict.fromkeys(gold.text for gold in example.answers or ())
        return Beside(example.text, " ‖ ".join(golds), prediction)

    def tally(self, labelled: Sequence[Question], predictions: Mapping[str, str]) -> Tally:
        return tally_answers(labelled, predictions, self.rules)

    def review_of(self, labelled: Sequence[Question], folder: Path) -> Review:
        return review(read_cases(folder, labelled, self.rules), len(labelled), self.language)

    def warn_of_misfit(
        self, where: str, examples: Sequence[Question], predictions: Mapping[str, str]
    ) -> None:
        self.data.warn_of_misfits(where, examples)


def _own_questions(store: WindowStore) -> Sequence[Question]:
    return (store.plain if isinstance(store, WithNegatives) else store).examples


FAMILY = ReadingTask
