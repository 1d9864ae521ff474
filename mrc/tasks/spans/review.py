"""What a report shows of the spans that a seed found."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from evaluate.spans.scoring import gold_texts, normalized, tally_spans
from mrc.tasks.review import Comparison, Review, ShownTable, read_nbest
from mrc_base.files import JsonObject
from preprocess.reading.examples import Question

_MANY = 5  # questions with this many answers or more share a row


def review(
    answered: Sequence[Question], found: Mapping[str, Sequence[str]], seed_folder: Path
) -> Review:
    sure = read_nbest(seed_folder, _probabilities, "each span needs a text and a probability")
    by_count: dict[int, list[Question]] = {}
    confidences, mistakes = [], []
    for each in answered:
        golds, texts = gold_texts(each), list(dict.fromkeys(found[each.id]))
        by_count.setdefault(min(len(golds), _MANY), []).append(each)
        missed, spurious = _unmatched(golds, texts), _unmatched(texts, golds)
        confidences += [
            (sure[each.id, x], float(x not in spurious)) for x in texts if (each.id, x) in sure
        ]
        if missed or spurious:
            right = [text for text in texts if text not in spurious]
            listed = map(" ‖ ".join, (missed, spurious, right))
            row = (each.id, each.text, *listed, each.context)
            mistakes.append((len(missed) + len(spurious), row))
    mistakes.sort(key=lambda mistake: -mistake[0])

    rows = []
    for count, questions in sorted(by_count.items()):
        scores = tally_spans(questions, found).scores()
        mean = sum(len(set(found[each.id])) for each in questions) / len(questions)
        name = f"{count} or more" if count == _MANY else str(count)
        rows.append((name, len(questions), mean, scores["exact_f1"], scores["overlap_f1"]))
    header = ["answers", "questions", "mean spans predicted", "exact F1", "overlap F1"]
    shown = ShownTable(
        "Most wrong spans first",
        ["id", "question", "missed", "spurious", "right", "passage"],
        [row for _, row in mistakes],
    )
    tables = [ShownTable("By number of answers", header, rows)]
    return Review(len(answered), tables, shown, confidences or None)


def compare(question: Question, found: Sequence[str]) -> Comparison:
    return Comparison(question.text, " ‖ ".join(gold_texts(question)), " ‖ ".join(found))


def _unmatched(texts: Sequence[str], others: Sequence[str]) -> list[str]:
    matches = set(map(normalized, others))
    return [text for text in texts if normalized(text) not in matches]


def _probabilities(nbest: JsonObject) -> dict[tuple[str, str], float]:
    """Give each text the probability of its likeliest occurrence."""
    return {
        (id_, span["text"]): float(span["probability"])
        for id_, spans in nbest.items()
        for span in reversed(spans)
    }
