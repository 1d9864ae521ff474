"""What a report shows of the labels that a seed gave."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, Mapping, Sequence

from evaluate.labels import scores_by_label
from mrc.tasks.review import Review, ShownTable, read_nbest
from preprocess.classify.examples import Text

_CONFUSIONS_SHOWN = 20


def review(texts: Sequence[Text], predictions: Mapping[str, str], seed_folder: Path) -> Review:
    if not texts:
        return Review(0)
    answered = [(text, predictions[text.id]) for text in texts]
    sure = read_nbest(seed_folder, _confidences, "each id needs a list of label and probability")
    wrong = [(text, label) for text, label in answered if label != text.label]
    wrong.sort(key=lambda mistake: -sure.get(mistake[0].id, 0))
    confusions = Counter((text.label, label) for text, label in wrong)
    by_label = scores_by_label([str(t.label) for t in texts], [label for _, label in answered])
    by_label.sort(key=lambda row: row[-1])
    tables = [
        ShownTable(
            "By label, worst first", ["label", "examples", "precision", "recall", "F1"], by_label
        ),
        ShownTable(
            "Most often confused",
            ["label", "predicted", "examples"],
            [(*labels, count) for labels, count in confusions.most_common(_CONFUSIONS_SHOWN)],
        ),
    ]
    mistakes = ShownTable(
        "Most confident first",
        ["id", "text", "label", "predicted", "confidence"],
        [(t.id, " ‖ ".join(t.parts), t.label, label, sure.get(t.id)) for t, label in wrong],
    )
    confidences = [(sure[t.id], float(label == t.label)) for t, label in answered if t.id in sure]
    return Review(len(answered), tables, mistakes, confidences or None)


def _confidences(nbest: Any) -> dict[str, float]:
    return {key: float(listed[0]["probability"]) for key, listed in nbest.items()}
