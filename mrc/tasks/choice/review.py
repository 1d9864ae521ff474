"""What a report shows of the options that a seed chose."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Mapping, Sequence

from evaluate.choice import accuracy_by_chance, tally_choices
from mrc.tasks.review import Comparison, Review, ShownTable, read_confidences
from preprocess.choice.examples import ChoiceQuestion


def review(
    answered: Sequence[ChoiceQuestion], chosen: Mapping[str, str], seed_folder: Path
) -> Review:
    sure = read_confidences(seed_folder, "each id needs a list of options with a probability")

    def accuracy(questions: Sequence[ChoiceQuestion]) -> float:
        return tally_choices(questions, chosen).scores()["accuracy"]

    by_count: dict[int, list[ChoiceQuestion]] = {}
    by_place: dict[int, list[ChoiceQuestion]] = {}
    for each in answered:
        by_count.setdefault(len(each.options), []).append(each)
        by_place.setdefault(each.options.index(each.label), []).append(each)
    picks = Counter(x.options.index(chosen[x.id]) for x in answered if chosen[x.id] in x.options)
    tables = [
        ShownTable(
            "By number of options",
            ["options", "questions", "accuracy", "chance"],
            [(n, len(x), accuracy(x), accuracy_by_chance(x)) for n, x in sorted(by_count.items())],
        ),
        ShownTable(
            "By place of the right option",
            ["place", "questions", "accuracy", "times chosen"],
            [(n + 1, len(x), accuracy(x), picks[n]) for n, x in sorted(by_place.items())],
        ),
    ]
    wrong = [each for each in answered if chosen[each.id] != each.label]
    wrong.sort(key=lambda each: -sure.get(each.id, 0))
    mistakes = ShownTable(
        "Most confident first",
        ["id", "question", "answer", "predicted", "confidence", "passage"],
        [(x.id, x.text, x.label, chosen[x.id], sure.get(x.id), x.context) for x in wrong],
    )
    confidences = [(sure[x.id], float(chosen[x.id] == x.label)) for x in answered if x.id in sure]
    return Review(len(answered), tables, mistakes, confidences or None)


def compare(question: ChoiceQuestion, chosen: str) -> Comparison:
    return Comparison(" ‖ ".join([question.text, *question.options]), str(question.label), chosen)
