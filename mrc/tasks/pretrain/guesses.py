"""Score held-out windows. Masks depend on the vocabulary, so predictions carry their own labels."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from evaluate.tally import Tally, ratio
from mrc.tasks.base import Outputs
from mrc.tasks.review import Review, ShownTable
from mrc_base.errors import UserError
from mrc_base.files import JsonObject, name_files, read_json
from preprocess.pretraining.shards import origin_of
from preprocess.pretraining.store import MaskedWindows
from preprocess.windows.dumps import blocks

_TOKENS_SHOWN = 20


class Guesses(NamedTuple):
    """A window's entry in predictions.json. Each list has an item for a mask."""

    masked: list[str]
    predicted: list[str]
    losses: list[float]
    is_next: bool
    predicted_is_next: bool | None  # None without a next-sentence head

    @property
    def right(self) -> int:
        return sum(masked == predicted for masked, predicted in zip(self.masked, self.predicted))


def guesses_in(store: MaskedWindows, outputs: Outputs) -> list[Guesses]:
    def spelled(ids: np.ndarray) -> list[str]:  # a model may have more embeddings than tokens
        names = store.vocabulary
        return [names[n] if n < len(names) else f"[{n}]" for n in ids.astype(int).tolist()]

    found, next_guesses = [], outputs.get("next_guess")
    length = int(store.lengths[np.arange(len(store))].max())
    for windows in blocks(len(store), length):
        fields = store.fields(windows, length)
        for row, window in enumerate(windows):
            real = fields["masked_lm_positions"][row] > 0
            found.append(
                Guesses(
                    masked=spelled(fields["masked_lm_ids"][row, real]),
                    predicted=spelled(outputs["masked_guesses"][window][real]),
                    losses=outputs["masked_losses"][window][real].astype(float).round(5).tolist(),
                    is_next=not fields["next_sentence_labels"][row],
                    predicted_is_next=None if next_guesses is None else not next_guesses[window],
                )
            )
    return found


def masked_ids(store: MaskedWindows) -> Counter[int]:
    """Count how often each token is masked."""
    counts: Counter[int] = Counter()
    length = int(store.lengths[np.arange(len(store))].max())
    for windows in blocks(len(store), length):
        fields = store.fields(windows, length)
        counts.update(fields["masked_lm_ids"][fields["masked_lm_positions"] > 0].tolist())
    return counts


def guesses_next(found: Sequence[Guesses]) -> bool:
    return all(each.predicted_is_next is not None for each in found)


def tally_guesses(found: Sequence[Guesses]) -> Tally:
    guessed = guesses_next(found)

    def rates(sums: np.ndarray) -> dict[str, np.ndarray]:
        right, loss, masks, follows, windows = np.moveaxis(sums, -1, 0)
        masked = {"mlm_accuracy": ratio(100 * right, masks), "masked_loss": ratio(loss, masks)}
        return {**masked, "nsp_accuracy": ratio(100 * follows, windows)} if guessed else masked

    rows = [
        (each.right, sum(each.losses), len(each.masked), each.is_next == each.predicted_is_next, 1)
        for each in found
    ]
    facts = {"masks": sum(len(each.masked) for each in found), "total": len(found)}
    return Tally(np.array(rows, float), rates, facts)


def read_guesses(path: Path, gold_files: Sequence[str]) -> JsonObject:
    """Read and validate a seed's predictions.json."""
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
            raise UserError(f"{path}: {key!r} is not a window of {name_files(gold_files)}")
    return stored


def _is_well_formed(value: object) -> bool:
    if not isinstance(value, dict) or value.keys() != set(Guesses._fields):
        return False
    masked, predicted, losses, is_next, predicted_is_next = Guesses(**value)
    return (
        all(type(each) is list and len(each) == len(masked) for each in (masked, predicted, losses))
        and all(type(token) is str for token in masked + predicted)
        and all(type(loss) in (int, float) for loss in losses)
        and type(is_next) is bool
        and type(predicted_is_next) in (bool, type(None))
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
        ShownTable("Most often masked", ["token", "masks", "accuracy"], commonest),
        ShownTable(
            "Most often confused", ["token", "predicted", "masks"], confused[:_TOKENS_SHOWN]
        ),
    ]
    if guesses_next(found):
        columns = ["second segment", "taken to follow", "taken not to"]
        tables.append(ShownTable("Next sentence", columns, follows))
    return Review(len(found), tables)
