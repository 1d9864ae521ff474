"""Hold a file of predicted labels against the labelled files."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, Sequence

from evaluate.label_metric import LabelCounts, score_labels
from evaluate.predictions import read_predictions, warn_of_unknown_ids
from mrc.settings import Settings
from mrc.tasks.classify.data import no_labels, read
from mrc.tasks.serving import Review, Table
from mrc.tasks.task import Tally
from mrc_base.errors import UserError
from mrc_base.files import read_json
from mrc_base.log import log
from preprocess.classify.examples import Text

_CONFUSIONS_SHOWN = 20


def score_files(settings: Settings, path: Path) -> dict[str, Any]:
    texts, predictions = read(settings.dev_file, settings), read_predictions(path)
    golds = {text.id: text.label for text in texts if text.label is not None}
    if not golds:
        raise no_labels(", ".join(settings.dev_file))
    warn_of_unknown_ids(path, predictions, (text.id for text in texts), settings.dev_file)
    if predictions and set(predictions.values()).isdisjoint(golds.values()):
        given, wanted = min(predictions.values()), min(golds.values())
        log.warning(
            f"{path}: its labels, such as {given!r}, are not the data's, such as {wanted!r}"
        )
    return score_labels(golds, predictions)


def tally(gold_files: Sequence[str], path: Path, settings: Settings) -> Tally:
    counts = _counts(_answered(gold_files, path, settings))
    return Tally(counts.by_example(), counts.scores)


def review(gold_files: Sequence[str], seed_folder: Path, settings: Settings) -> Review:
    answered = _answered(gold_files, seed_folder / "predictions.json", settings)
    sure = _confidences(seed_folder / "nbest.json")
    wrong = [(text, label) for text, label in answered if label != text.label]
    wrong.sort(key=lambda mistake: -sure.get(mistake[0].id, 0))
    confusions = Counter((text.label, label) for text, label in wrong)
    by_label = sorted(_counts(answered).by_label(), key=lambda row: row[-1])
    tables = [
        Table(
            "By label, worst first", ["label", "examples", "precision", "recall", "F1"], by_label
        ),
        Table(
            "Most often confused",
            ["label", "predicted", "examples"],
            [(*labels, count) for labels, count in confusions.most_common(_CONFUSIONS_SHOWN)],
        ),
    ]
    mistakes = Table(
        "Most confident first",
        ["id", "text", "label", "predicted", "confidence"],
        [(t.id, " ‖ ".join(t.parts), t.label, label, sure.get(t.id)) for t, label in wrong],
    )
    outcomes = [(sure[t.id], float(label == t.label)) for t, label in answered if t.id in sure]
    return Review(len(answered), tables, mistakes, outcomes)


def _answered(files: Sequence[str], path: Path, settings: Settings) -> list[tuple[Text, str]]:
    """Each labelled example that has a prediction, with that prediction."""
    predictions = read_predictions(path)
    labelled = [text for text in read(files, settings) if text.label is not None]
    if not labelled:
        raise no_labels(", ".join(map(str, files)))
    return [(text, predictions[text.id]) for text in labelled if text.id in predictions]


def _counts(answered: Sequence[tuple[Text, str]]) -> LabelCounts:
    return LabelCounts([str(text.label) for text, _ in answered], [label for _, label in answered])


def _confidences(path: Path) -> dict[str, float]:
    nbest = read_json(path) if path.exists() else {}
    try:
        return {key: float(listed[0]["probability"]) for key, listed in nbest.items()}
    except (AttributeError, LookupError, TypeError, ValueError):
        raise UserError(
            f"{path}: is damaged: each id needs a list of label and probability"
        ) from None
