"""Check that questions suit a task's settings, and report on their windows."""

from __future__ import annotations

import re
from collections import Counter
from typing import Container, Iterator, Mapping, Sequence, cast

import numpy as np

from evaluate.reading.ceiling import ceiling, spoilt_by_widening
from evaluate.reading.language import language_of
from evaluate.reading.scorers import SCORERS, Scorer
from mrc.tasks.splits import counts_first, warn_of_unknown_tokens
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.reading import negatives
from preprocess.reading.answers import located, refuse_ambiguous_blanks
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore
from preprocess.spans.files import joined_copies
from preprocess.windows.features import Features, at_most
from preprocess.windows.parts import normalize_text

# The scorers that suit each language, the usual one first.
_SCORERS = {
    "english": ("squad", "characters"),
    "other": ("squad", "characters"),
    "simplified": ("cmrc", "cjrc", "characters"),
    "traditional": ("cmrc", "cjrc", "characters"),
    "japanese": ("jsquad", "characters"),
    "korean": ("korquad", "characters"),
    "unspaced": ("characters",),
}
_DESCRIBED = {
    "other": "in a language with spaces between its words",
    "unspaced": "in a language without spaces between its words",
    "simplified": "Chinese",
    "traditional": "Chinese",
}
KINDS = {"unanswerable": "have no answer", "yes_no": "are answered by yes or no"}
_HARDLY_EVER = 0.1  # as often as the labels ask for
_MOST_COMPARED = 2000  # questions
_OPTION, _NEARLY_ALL = re.compile(r"\s*\(?[A-Ha-h0-9][.)]?\s*"), 0.9
_COUNTS = {
    "repaired": "labels repaired",
    "ambiguous": "ambiguous",
    "answer_not_found": "answers not in their passage",
    "dropped": "dropped from training",
    "truncated_questions": "questions truncated",
    "longer_than_window": "answers that no window holds",
    "widened": "labels widened to a token's edge",
    "negatives": "negatives",
}


def mismatches(
    questions: Sequence[Question], scorer: str, allowed: Mapping[str, bool]
) -> Iterator[str]:
    """Say what does not suit the questions, and how to fix it. `allowed` are kinds of answer."""
    language = language_of(questions)
    suited = scorers_for(language, allowed["unanswerable"]) if language else [scorer]
    if language and scorer not in _SCORERS[language]:
        yield (
            f"the text is {_described(language)}, so the {scorer} "
            f"scorer does not suit it. Add --scorer {suited[0]}, or train with "
            "--task qa, which also chooses a model for the language."
        )
    elif scorer not in suited:
        yield f"the {scorer} scorer gives no F1 for abstaining correctly. Add --scorer {suited[0]}."
    yield from disallowed_kinds(questions, allowed)
    evidence = _evidence_of_parts(questions)
    if evidence:
        yield f"{evidence}. A reader gives one, and any is scored as right. --task spans finds all."


def refuse_mismatches(
    questions: Sequence[Question],
    where: str,
    task: str,
    scorer: str,
    allowed: Mapping[str, bool],
    untyped: Container[str],
) -> None:
    """Raise if the task's default for a setting in `untyped` would give a wrong result."""
    blanks = sum(each.blank for each in questions)
    if "unanswerable" in untyped and not allowed["unanswerable"] and blanks > len(questions) / 100:
        refuse_ambiguous_blanks(questions)
    causes = [
        f"{count:,} of {len(questions):,} questions {KINDS[name]}, which --task {task} does not "
        f"allow. Add --{name}, or --{name} false to leave them out of training and score them 0."
        for name, count in common_kinds(questions).items()
        if name in untyped and not allowed[name]
    ]
    language = language_of(questions) if "scorer" in untyped else None
    if language and scorer not in _SCORERS[language]:
        suited = scorers_for(language, allowed["unanswerable"])[0]
        causes.append(
            f"the text is {_described(language)}, which the {scorer} scorer of --task {task} "
            f"would score wrongly. Add --scorer {suited}."
        )
    if causes:
        if task != "qa":
            causes.append("--task qa chooses all this from the data, and a model for its language.")
        raise UserError("\n  ".join([f"{where}: does not suit the task:", *causes]))


def refuse_choices(questions: Sequence[Question], where: str) -> None:
    """Raise if the answers name options, since a reader would learn to find the word "A"."""
    answered = at_most(_MOST_COMPARED, [each for each in questions if each.answers])
    firsts = [(gold, each.context) for each in answered for gold in (each.answers or ())[:1]]
    marks = [(x, text) for x, text in firsts if x.start is None and _OPTION.fullmatch(x.text)]
    if len(marks) <= _NEARLY_ALL * len(firsts):
        return
    absent = [gold.text for gold, context in marks if not located(gold, context)]
    if len(absent) > (1 - _NEARLY_ALL) * len(marks):  # grades and counts do stand in the passage
        raise UserError(
            f"{where}: the answers are single letters or digits, such as {absent[0]!r}, and "
            f"{len(absent) / len(marks):.0%} of them are not in their passage. If they name "
            "options, give --task choice. If they are words to find, add --labels_as_written."
        )


def refuse_parts(questions: Sequence[Question], where: str) -> None:
    """Raise if the answers are parts of one answer, since a reader learns only the first."""
    evidence = _evidence_of_parts(questions)
    if evidence:
        raise UserError(
            f"{where}: {evidence}. --task qa would learn only the first. Give --task spans to "
            "find them all. If any one of them is a whole answer, add --labels_as_written."
        )


def _evidence_of_parts(questions: Sequence[Question]) -> str | None:
    """Describe the answers if most questions that have several have them in separate places.

    Annotators who give alternatives mostly mark the same place. One question in a hundred, or a
    single one, may be a labelling error.
    """
    several = [each for each in questions if len(each.answers or ()) > 1]
    singles = [each for each in questions if len(each.answers or ()) == 1]
    # A file may have a row for each part. But COVID-QA merely repeats one question in eighty.
    repeated = [joined for joined, _ in joined_copies(singles)]
    several += repeated if len(repeated) > len(singles) / 20 else []
    compared = at_most(_MOST_COMPARED, several)
    in_parts = list(filter(_has_parts, compared))
    share = len(in_parts) / max(len(compared), 1)
    if share <= 0.5 or share * len(several) <= max(len(questions) / 100, 1):
        return None
    first, second, *_ = dict.fromkeys(gold.text for gold in in_parts[0].answers or ())
    return (
        f"of the {len(several):,} questions with several answers, {share:.0%} have them in "
        f"separate places, such as {first[:60]!r} and {second[:60]!r} (id {in_parts[0].id})"
    )


def _has_parts(question: Question) -> bool:
    """Check that the answers differ in their texts, and that no two share a character."""
    golds = set(question.answers or ())
    if len({normalize_text(gold.text) for gold in golds}) < 2:
        return False
    places = [located(gold, question.context) for gold in golds]
    ranges = sorted({place[:2] for place in places if place})
    is_apart = all(end <= start for (_, end), (start, _) in zip(ranges, ranges[1:]))
    return all(places) and len(ranges) > 1 and is_apart


def _described(language: str) -> str:
    return _DESCRIBED.get(language, language.capitalize())


def disallowed_kinds(questions: Sequence[Question], allowed: Mapping[str, bool]) -> Iterator[str]:
    for name, count in common_kinds(questions).items():
        if not allowed[name]:
            yield (
                f"{count:,} of {len(questions):,} questions {KINDS[name]}, which a model learns "
                f"to say only if it is trained with --{name}."
            )


def scorers_for(language: str, unanswerable: bool) -> list[str]:
    return [
        name for name in _SCORERS[language] if not unanswerable or SCORERS[name].credits_abstaining
    ]


def common_kinds(questions: Sequence[Question]) -> dict[str, int]:
    """Count the questions that need each setting. One in a hundred may be a labelling error."""
    kinds = Counter(each.kind for each in questions if each.answers is not None)
    counts = {"unanswerable": kinds["no_answer"], "yes_no": kinds["yes"] + kinds["no"]}
    return {name: count for name, count in counts.items() if count > len(questions) / 100}


def warn_of_collapse(who: str, questions: Sequence[Question], answers: Mapping[str, str]) -> None:
    """Warn if a model that may abstain nearly always does, or hardly ever."""
    total, lacking = len(questions), sum(each.kind == "no_answer" for each in questions)
    abstained = sum(not answers[each.id] for each in questions)
    facts = f"{abstained:,} of {total:,} dev questions, of which {lacking:,} have no answer"
    if total - abstained < _HARDLY_EVER * (total - lacking):
        log.warning(
            f"{who} {'always' if abstained == total else 'nearly always'} abstains ({facts}), "
            "so its score says little of its reading. Train longer, or a larger model."
        )
    elif abstained < _HARDLY_EVER * lacking:
        log.warning(
            f"{who} {'hardly ever' if abstained else 'never'} abstains ({facts}). "
            "Train on more questions that have none, or add --negatives 0.5."
        )


def all_answered(questions: Sequence[Question]) -> bool:
    return not any(each.kind == "no_answer" for each in questions if each.answers is not None)


def without_negatives(features: Features) -> WindowStore:
    """Return the windows of the user's own questions."""
    return cast(WindowStore, features).plain


def _warn_of_widening(split: str, store: WindowStore, scorer: Scorer) -> None:
    spoilt, total = spoilt_by_widening(store, scorer), len(store.examples)
    if len(spoilt) > total / 100:
        question, label = spoilt[0]
        gold = next(gold.text for gold in question.answers or () if gold.start != -1)
        log.warning(
            f"{split}: {len(spoilt):,} answers begin or end inside a token, which lowers the "
            f"ceiling by {100 * len(spoilt) / total:.2f} of EM: {gold[:60]!r} becomes "
            f"{label[:60]!r} (id {question.id}). A --model with finer tokens loses less."
        )


def report_on(
    split: str, store: WindowStore, scorer: Scorer, max_ans_length: int, unanswerable: bool
) -> dict[str, object]:
    """Log and return a split's counts and its ceiling: the score of its own labels."""
    added = {"negatives": store.count} if isinstance(store, negatives.WithNegatives) else {}
    store = without_negatives(store)
    questions = store.examples
    too_long = [
        questions[index].id
        for index in np.flatnonzero(store.answer_lengths > max_ans_length).tolist()
    ]
    report = {
        **store.report,
        **added,
        "longer_than_max_ans_length": len(too_long),
        "longer_than_max_ans_length_ids": too_long,
    }
    facts = [f"{len(questions):,} questions in {len(store):,} windows"]
    if store.negative_windows is not None:
        report["windows_an_epoch"] = store.epoch_size
        facts[0] += f", of which an epoch draws {store.epoch_size:,}"
    facts += [f"{report[kind]:,} {words}" for kind, words in _COUNTS.items() if report.get(kind)]
    if any(each.answers or (unanswerable and each.answers is not None) for each in questions):
        best = ceiling(store, scorer, max_ans_length=max_ans_length, unanswerable=unanswerable)
        report["ceiling"] = best
        facts.append(f"ceiling EM {best['em']:.2f}, F1 {best['f1']:.2f} ({scorer.name} scorer)")
    log.info(f"{split}: {'; '.join(facts)}")

    answers = np.count_nonzero(store.answer_lengths)
    if len(too_long) > answers / 100:
        log.warning(
            f"{split}: {len(too_long):,} answers ({len(too_long) / answers:.1%}) are longer than "
            f"--max_ans_length {max_ans_length}. They stay labels, but cannot be predicted whole."
        )
    _warn_of_widening(split, store, scorer)
    warn_of_unknown_tokens(split, report["unknown_token_share"])
    return counts_first(report)
