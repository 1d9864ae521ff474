"""What a report shows of a seed's guesses at held-out masks."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from mrc.tasks.pretrain.guesses import Guesses, guesses_next
from mrc.tasks.review import Review, ShownTable

_TOKENS_SHOWN = 20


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
