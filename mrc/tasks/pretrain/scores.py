"""Score held-out windows. Masks depend on the vocabulary, so predictions carry their own labels."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np

from mrc.tasks.serving import Review, Table
from mrc.tasks.task import Evaluation, Tally
from mrc_base.errors import UserError
from mrc_base.files import read_json
from preprocess.pretraining.masked import MaskedWindows
from preprocess.pretraining.shard_paths import origin_of
from preprocess.windows.dumps import blocks

_TOKENS_SHOWN = 20


class Guesses(NamedTuple):
    """A window's entry in predictions.json. Each list has an item for a mask."""

    masked: list[str]
    predicted: list[str]
    losses: list[float]
    is_next: bool
    predicted_is_next: bool

    @property
    def right(self) -> int:
        return sum(masked == predicted for masked, predicted in zip(self.masked, self.predicted))


def evaluate(store: MaskedWindows, outputs: Sequence[np.ndarray]) -> Evaluation:
    def spelled(ids: np.ndarray) -> list[str]:  # a model may have more embeddings than tokens
        names = store.vocabulary
        return [names[n] if n < len(names) else f"[{n}]" for n in ids.astype(int).tolist()]

    found = []
    length = int(store.lengths[np.arange(len(store))].max())
    for windows in blocks(len(store), length):
        fields = store.fields(windows, length)
        for row, window in enumerate(windows):
            real = fields["masked_lm_positions"][row] > 0
            guesses, losses = outputs[window][1:][real].T
            found.append(
                Guesses(
                    masked=spelled(fields["masked_lm_ids"][row, real]),
                    predicted=spelled(guesses),
                    losses=losses.astype(float).round(5).tolist(),
                    is_next=not fields["next_sentence_labels"][row],
                    predicted_is_next=not outputs[window][0, 0],
                )
            )
    predictions = {key: each._asdict() for key, each in zip(store.ids(), found)}
    return Evaluation(score(found), {}, {"predictions.json": predictions})


def score(found: Sequence[Guesses]) -> dict[str, Any]:
    masks = sum(len(each.masked) for each in found)
    follows = sum(each.is_next == each.predicted_is_next for each in found)
    return {
        "mlm_accuracy": 100 * sum(each.right for each in found) / (masks or 1),
        "masked_loss": sum(sum(each.losses) for each in found) / (masks or 1),
        "nsp_accuracy": 100 * follows / len(found),
        "masks": masks,
        "total": len(found),
    }


def tally(found: Sequence[Guesses]) -> Tally:
    return Tally(
        np.array([(each.right, len(each.masked)) for each in found], float),
        lambda sums: {"mlm_accuracy": 100 * sums[..., 0] / np.maximum(sums[..., 1], 1)},
    )


def review(found: Sequence[Guesses]) -> Review:
    pairs = Counter(pair for each in found for pair in zip(each.masked, each.predicted))
    masked = Counter(token for each in found for token in each.masked)
    commonest = [
        (token, count, 100 * pairs[token, token] / count)
        for token, count in masked.most_common(_TOKENS_SHOWN)
    ]
    confused = [(*pair, count) for pair, count in pairs.most_common() if pair[0] != pair[1]]
    verdicts = Counter((each.is_next, each.predicted_is_next) for each in found)
    follows = [
        (words, verdicts[is_next, True], verdicts[is_next, False])
        for is_next, words in [(True, "follows"), (False, "does not follow")]
    ]
    tables = [
        Table("Most often masked", ["token", "masks", "accuracy"], commonest),
        Table("Most often confused", ["token", "predicted", "masks"], confused[:_TOKENS_SHOWN]),
        Table("Next sentence", ["second segment", "taken to follow", "taken not to"], follows),
    ]
    return Review(len(found), tables)


def read_guesses(path: Path, gold_files: Sequence[str]) -> list[Guesses]:
    stored = read_json(path)
    expected = "Give the predictions.json that train --task pretrain left in a seed's folder."
    if not isinstance(stored, dict) or not stored:
        raise UserError(f"{path}: holds no object of predictions. {expected}")
    origin = origin_of(gold_files)
    for key, value in stored.items():
        if not _is_well_formed(value):
            raise UserError(
                f"{path}: the prediction for {key!r} needs {', '.join(Guesses._fields)}. {expected}"
            )
        if not key.startswith(f"{origin}-"):
            raise UserError(f"{path}: {key!r} is no window of {', '.join(map(str, gold_files))}")
    return [Guesses(**value) for value in stored.values()]


def _is_well_formed(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys() != set(Guesses._fields):
        return False
    masked, predicted, losses, *verdicts = Guesses(**value)
    return (
        all(type(each) is list and len(each) == len(masked) for each in (masked, predicted, losses))
        and all(type(token) is str for token in masked + predicted)
        and all(type(loss) in (int, float) for loss in losses)
        and all(type(verdict) is bool for verdict in verdicts)
    )
