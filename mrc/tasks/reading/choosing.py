"""The settings that suit some questions: what --task qa takes, and what other tasks are told."""

from __future__ import annotations

from collections import Counter
from typing import Any, Container, Iterator, Mapping, Sequence

from evaluate.reading.language import language_of
from evaluate.reading.scorers import SCORERS
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.reading.examples import Question
from preprocess.reading.no_answer import refuse_ambiguous_blanks

# Those that suit each language, the usual one first.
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
_KINDS = {"unanswerable": "have no answer", "yes_no": "are answered by yes or no"}


def choose(questions: Sequence[Question], given: Mapping[str, Any]) -> dict[str, Any]:
    """The language, the scorer and the kinds of answer. What the user has `given` stands."""
    if "unanswerable" not in given:
        refuse_ambiguous_blanks(questions)
    # Mixed text needs what text without spaces does: a multilingual model, and no count of words.
    language = given.get("language") or language_of(questions) or "unspaced"
    common = common_kinds(questions)
    kinds = {name: given.get(name, name in common) for name in _KINDS}
    scorers = _scorers_for(language, kinds["unanswerable"])
    usual = "cjrc" if kinds["yes_no"] and "cjrc" in scorers else scorers[0]
    chosen = {"language": language, "scorer": given.get("scorer", usual), **kinds}
    flags = " ".join(f"--{name} {str(value).lower()}" for name, value in chosen.items())
    log.info(f"Chosen for these {len(questions):,} questions: {flags}")
    # As for drcd, if the model is ours to choose.
    simplified = language == "traditional" and not given.keys() & {"model", "vocab_file"}
    return {**chosen, "to_simplified": True} if simplified else chosen


def misfits(
    questions: Sequence[Question], scorer: str, allowed: Mapping[str, bool]
) -> Iterator[str]:
    """What does not suit the questions, each with its mend. `allowed` are the kinds of answer."""
    language = language_of(questions)
    suited = _scorers_for(language, allowed["unanswerable"]) if language else [scorer]
    if language and scorer not in _SCORERS[language]:
        yield (
            f"the text is {_described(language)}, so the {scorer} "
            f"scorer does not suit it. Add --scorer {suited[0]}, or train with "
            "--task qa, which also chooses a model for the language."
        )
    elif scorer not in suited:
        yield f"the {scorer} scorer gives no F1 for declining rightly. Add --scorer {suited[0]}."
    yield from unlearnt_kinds(questions, allowed)


def refuse_misfits(
    questions: Sequence[Question],
    where: str,
    task: str,
    scorer: str,
    allowed: Mapping[str, bool],
    untyped: Container[str],
) -> None:
    """Stop where the task's own value of a setting, which is `untyped`, gives a wrong result."""
    blanks = sum(each.blank for each in questions)
    if "unanswerable" in untyped and not allowed["unanswerable"] and blanks > len(questions) / 100:
        refuse_ambiguous_blanks(questions)
    causes = [
        f"{count:,} of {len(questions):,} questions {_KINDS[name]}, which --task {task} does not "
        f"allow. Add --{name}, or --{name} false to leave them out of training and score them 0."
        for name, count in common_kinds(questions).items()
        if name in untyped and not allowed[name]
    ]
    language = language_of(questions) if "scorer" in untyped else None
    if language and scorer not in _SCORERS[language]:
        suited = _scorers_for(language, allowed["unanswerable"])[0]
        causes.append(
            f"the text is {_described(language)}, which the {scorer} scorer of --task {task} "
            f"would score wrongly. Add --scorer {suited}."
        )
    if causes:
        if task != "qa":
            causes.append("--task qa chooses all this from the data, and a model for its language.")
        raise UserError("\n  ".join([f"{where}: does not suit the task:", *causes]))


def _described(language: str) -> str:
    return _DESCRIBED.get(language, language.capitalize())


def unlearnt_kinds(questions: Sequence[Question], allowed: Mapping[str, bool]) -> Iterator[str]:
    for name, count in common_kinds(questions).items():
        if not allowed[name]:
            yield (
                f"{count:,} of {len(questions):,} questions {_KINDS[name]}, which a model learns "
                f"to say only if it is trained with --{name}."
            )


def _scorers_for(language: str, unanswerable: bool) -> list[str]:
    return [
        name for name in _SCORERS[language] if not unanswerable or SCORERS[name].credits_declining
    ]


def common_kinds(questions: Sequence[Question]) -> dict[str, int]:
    """How many questions need each setting. One in a hundred may be a slip of the annotators."""
    kinds = Counter(each.kind for each in questions if each.answers is not None)
    counts = {"unanswerable": kinds["no_answer"], "yes_no": kinds["yes"] + kinds["no"]}
    return {name: count for name, count in counts.items() if count > len(questions) / 100}
