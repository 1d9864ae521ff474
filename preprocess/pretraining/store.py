"""Windows of text, whose masks and second segments are drawn afresh for each batch."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from mrc_base.errors import UserError
from preprocess.pretraining.build import Corpus, build_corpus
from preprocess.pretraining.files import read_documents
from preprocess.pretraining.masked import MaskedWindows
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw, at_most
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import Built
from tokenizations.template import NO_TOKEN
from tokenizations.tokenizer import Tokenizer

MASKED_SHARE = 0.15
_SHOWN_AS_MASK, _SHOWN_AS_ANOTHER = 0.8, 0.1  # the other tenth stay as they are


class TextWindows(MaskedWindows):
    def __init__(
        self,
        corpus: Corpus,
        report: dict[str, Any],
        tokenizer: Tokenizer,
        most_masks: int,
        limit: int | None = None,
    ) -> None:
        self.report, self.most_masks, self.vocabulary = report, most_masks, tokenizer.vocabulary
        self._corpus, self._other_documents = corpus, OtherDocuments(corpus)
        self._template, self._mask = tokenizer.template, mask_id(tokenizer)
        self.padding_id, special = self._template.padding, self._template.special_positions(2)
        self._kept = np.array(at_most(limit, range(len(corpus.starts))))
        self.lengths = (corpus.ends - corpus.starts)[self._kept] + special

    def mask_counts(self, windows: np.ndarray) -> np.ndarray:
        return np.clip(self.wanted_masks(windows), 1, self.most_masks)

    def wanted_masks(self, windows: np.ndarray) -> np.ndarray:
        return np.rint(self.lengths[windows] * MASKED_SHARE).astype(int)

    def fields(self, windows: Any, length: int, draw: Draw | None = None) -> dict[str, np.ndarray]:
        fields = self.blank_fields(self.lengths[windows], length)
        chance = np.random.RandomState(0)
        for row, (window, count) in enumerate(zip(self._kept[windows], self.mask_counts(windows))):
            chance.seed([window, *(draw or ())])
            swapped = chance.random_sample() < 0.5
            first, second = self._pair(window, swapped, chance)
            ids, segment_ids = self._template.joined([first, second])
            first_begin, second_begin = self._template.segment_begins([len(first), len(second)])
            hidden = np.sort(chance.permutation(len(first) + len(second))[:count])
            positions = hidden + np.where(
                hidden < len(first), first_begin, second_begin - len(first)
            )
            fields["masked_lm_positions"][row, :count] = positions
            fields["masked_lm_ids"][row, :count] = ids[positions]
            ids[positions] = self._disguised(ids[positions], chance)
            fields["input_ids"][row, : len(ids)] = ids
            fields["segment_ids"][row, : len(ids)] = segment_ids
            fields["next_sentence_labels"][row] = swapped
        return fields

    def _pair(
        self, window: int, swapped: bool, chance: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the window's two segments."""
        tokens, starts, cuts, ends, _ = self._corpus
        first = tokens[starts[window] : cuts[window]]
        begin = self._other_documents.draw(window, chance) if swapped else cuts[window]
        second = tokens[(begin + np.arange(ends[window] - cuts[window])) % len(tokens)]
        return first, second

    def _disguised(self, ids: np.ndarray, chance: np.random.RandomState) -> np.ndarray:
        lots = chance.random_sample(len(ids))
        others = chance.randint(len(self.vocabulary), size=len(ids))
        unmasked = np.where(lots < _SHOWN_AS_MASK + _SHOWN_AS_ANOTHER, others, ids)
        return np.where(lots < _SHOWN_AS_MASK, self._mask, unmasked)


class OtherDocuments:
    """Finds a window a false second segment: another document's, of the same length.

    So a window's length never changes, and a second segment on its own does not betray its label.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._count = corpus, len(corpus.starts)
        several = corpus.documents[0] != corpus.documents[-1]
        sources = corpus.documents if several else np.arange(self._count)
        self._sources, self._stride = sources, int(sources[-1]) + 1
        keys = (corpus.ends - corpus.cuts) * self._stride + sources
        self._by_key = np.argsort(keys, kind="stable")
        self._keys = keys[self._by_key]

    def draw(self, window: int, chance: np.random.RandomState) -> int:
        """The token at which the segment begins."""
        corpus, source = self._corpus, self._sources[window]
        lowest = (corpus.ends[window] - corpus.cuts[window]) * self._stride
        first, *own, last = self._keys.searchsorted(
            lowest + np.array([0, source, source + 1, self._stride])
        )
        if [first, last] != own:
            return int(corpus.cuts[self._by_key[_outside(first, last, own, chance)]])
        # No other document has a segment of this length, so take as many tokens from any.
        own = self._sources.searchsorted([source, source + 1]).tolist()
        return int(corpus.starts[_outside(0, self._count, own, chance)])


def mask_id(tokenizer: Tokenizer) -> int:
    if tokenizer.template.mask == NO_TOKEN:
        raise UserError(f"{tokenizer.vocab_file}: has no [MASK] token, which --task pretrain needs")
    return tokenizer.template.mask


def load_store(
    source: DataSource, tokenizer: Tokenizer, shape: WindowShape, most_masks: int
) -> TextWindows:
    room = shape.room(tokenizer.template, segments=2)

    def build() -> Built:
        documents = read_documents(source.paths, source.encoding)
        if source.part:
            documents = iter(source.in_part(list(documents), " ".join))
        corpus, report = build_corpus(documents, tokenizer, room)
        if len(corpus.starts) < 2:
            raise UserError(
                f"{source}: {report['tokens']} tokens make {len(corpus.starts)} "
                "window(s), and next-sentence prediction needs two. Give more text."
            )
        return Built(corpus._asdict(), report)

    whole = source._replace(training=False, limit=None)  # one corpus serves whatever these are
    built = cached(whole, tokenizer, ["pretrain", room], build)
    return TextWindows(Corpus(**built.arrays), built.report, tokenizer, most_masks, source.limit)


def _outside(first: int, last: int, gap: Sequence[int], chance: np.random.RandomState) -> int:
    """A random number from `first` up to `last`, but not from `gap[0]` up to `gap[1]`."""
    width = gap[1] - gap[0]
    number = chance.randint(first, last - width)
    return number if number < gap[0] else number + width
