"""Windows of text, whose masks and second segments are drawn afresh for each batch."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from preprocess.pretraining.corpus import Corpus, build_corpus
from preprocess.pretraining.documents import read_documents
from preprocess.pretraining.masked import MaskedWindows
from preprocess.reading.windows import SPECIAL_POSITIONS
from preprocess.windows.cache import Built, cached
from preprocess.windows.features import Draw, at_most
from tokenizations.wordpiece import Tokenizer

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
        self._corpus, self._strangers = corpus, OtherDocuments(corpus)
        self._cls, self._sep = tokenizer.token_ids["[CLS]"], tokenizer.token_ids["[SEP]"]
        self._mask = mask_id(tokenizer)
        self._kept = np.array(at_most(limit, range(len(corpus.starts))))
        self.lengths = (corpus.ends - corpus.starts)[self._kept] + SPECIAL_POSITIONS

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
            ids, separator = self._pair(window, swapped, chance)
            # Any position but those of [CLS] and the two [SEP]s.
            positions = 1 + np.sort(chance.permutation(len(ids) - SPECIAL_POSITIONS)[:count])
            positions += positions >= separator
            fields["masked_lm_positions"][row, :count] = positions
            fields["masked_lm_ids"][row, :count] = ids[positions]
            ids[positions] = self._disguised(ids[positions], chance)
            fields["input_ids"][row, : len(ids)] = ids
            fields["segment_ids"][row, separator + 1 : len(ids)] = 1
            fields["next_sentence_labels"][row] = swapped
        return fields

    def _pair(
        self, window: int, swapped: bool, chance: np.random.RandomState
    ) -> tuple[np.ndarray, int]:
        """The window's ids, and the position of its first [SEP]."""
        tokens, starts, cuts, ends, _ = self._corpus
        first = tokens[starts[window] : cuts[window]]
        begin = self._strangers.draw(window, chance) if swapped else cuts[window]
        second = tokens[(begin + np.arange(ends[window] - cuts[window])) % len(tokens)]
        ids = np.concatenate([[self._cls], first, [self._sep], second, [self._sep]])
        return ids, 1 + len(first)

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
    if "[MASK]" not in tokenizer.token_ids:
        raise UserError(f"{tokenizer.vocab_file}: has no [MASK], which --task pretrain needs")
    return tokenizer.token_ids["[MASK]"]


def load_corpus(
    paths: Sequence[str],
    tokenizer: Tokenizer,
    max_seq_length: int,
    encoding: str | None = None,
    cache_dir: PathLike | None = None,
) -> tuple[Corpus, dict[str, Any]]:
    """The memory-mapped corpus of these files, and its report."""
    room = max_seq_length - SPECIAL_POSITIONS
    if room < 2:
        raise UserError(f"--max_seq_length {max_seq_length} leaves no room for two segments")

    def build() -> Built:
        corpus, report = build_corpus(read_documents(paths, encoding), tokenizer, room)
        if len(corpus.starts) < 2:
            raise UserError(
                f"{', '.join(paths)}: {report['tokens']} tokens make {len(corpus.starts)} "
                "window(s), and next-sentence prediction needs two. Give more text."
            )
        return corpus._asdict(), report

    entry = cached(paths, tokenizer, ["pretrain", room, encoding], build, cache_dir)
    return Corpus(**entry.arrays), entry.about


def _outside(first: int, last: int, gap: Sequence[int], chance: np.random.RandomState) -> int:
    """A random number from `first` up to `last`, but not from `gap[0]` up to `gap[1]`."""
    width = gap[1] - gap[0]
    number = chance.randint(first, last - width)
    return number if number < gap[0] else number + width
