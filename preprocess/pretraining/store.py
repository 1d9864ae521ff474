"""Pack documents into windows, whose masks and second segments are sampled for each batch."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from itertools import islice
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.pretraining.files import read_documents
from preprocess.windows.batches import rows_to_compute
from preprocess.windows.cache import DataSource, cached
from preprocess.windows.features import Draw, Features, at_most
from preprocess.windows.shape import WindowShape
from preprocess.windows.store import FeatureData
from tokenizations.template import NO_TOKEN
from tokenizations.tokenizer import Tokenizer

MASKED_SHARE = 0.15
_SHOWN_AS_MASK, _SHOWN_AS_ANOTHER = 0.8, 0.1  # the other tenth stay as they are

_DOCUMENTS_AT_ONCE = 2000


class MaskedWindows(Features):
    """Pairs of segments with some tokens masked, from text or from shards.

    Labels have Google's names. masked_lm_positions and masked_lm_ids are [B, most_masks], and
    position 0 pads. next_sentence_labels is 0 where the second segment follows the first.
    """

    most_masks: int
    padding_id = 0
    vocabulary: Sequence[str]
    report: JsonObject
    origin = ""  # stands for the data files in each window's id

    @abstractmethod
    def fields(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        """Return the inputs and the labels, with a row for each window."""

    @abstractmethod
    def mask_counts(self, windows: np.ndarray) -> np.ndarray:
        """Count each window's masked tokens, which is the same for every draw."""

    def batch(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        fields = self.fields(windows, length, draw)
        rows = rows_to_compute(fields["masked_lm_positions"])
        return {**fields, "masked_rows": rows}

    def loss_counts(self, windows: np.ndarray) -> Sequence[float]:
        return [int(self.mask_counts(windows).sum()), len(windows)]

    def ids(self) -> list[str]:
        return list(map(self.id_of, range(len(self))))

    def id_of(self, window: int) -> str:
        return f"{self.origin}-{window}"

    def blank_fields(self, lengths: np.ndarray, length: int) -> dict[str, np.ndarray]:
        """Allocate padded arrays for `fields` to fill in. Only input_mask is complete."""
        count = len(lengths)
        return {
            "input_ids": np.full((count, length), self.padding_id, np.int32),
            "input_mask": (np.arange(length) < lengths[:, None]).astype(np.int32),
            "segment_ids": np.zeros((count, length), np.int32),
            "masked_lm_positions": np.zeros((count, self.most_masks), np.int32),
            "masked_lm_ids": np.zeros((count, self.most_masks), np.int32),
            "next_sentence_labels": np.zeros(count, np.int32),
        }


class TextWindows(MaskedWindows):
    def __init__(
        self,
        corpus: Corpus,
        report: JsonObject,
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

    def fields(
        self, windows: np.ndarray, length: int, draw: Draw | None = None
    ) -> dict[str, np.ndarray]:
        fields = self.blank_fields(self.lengths[windows], length)
        rng = np.random.RandomState(0)
        for row, (window, count) in enumerate(zip(self._kept[windows], self.mask_counts(windows))):
            rng.seed([window, *(draw or ())])
            swapped = rng.random_sample() < 0.5
            first, second = self._pair(window, swapped, rng)
            ids, segment_ids = self._template.joined([first, second])
            first_begin, second_begin = self._template.segment_begins([len(first), len(second)])
            masked = np.sort(rng.permutation(len(first) + len(second))[:count])
            positions = masked + np.where(
                masked < len(first), first_begin, second_begin - len(first)
            )
            fields["masked_lm_positions"][row, :count] = positions
            fields["masked_lm_ids"][row, :count] = ids[positions]
            ids[positions] = self._corrupted(ids[positions], rng)
            fields["input_ids"][row, : len(ids)] = ids
            fields["segment_ids"][row, : len(ids)] = segment_ids
            fields["next_sentence_labels"][row] = swapped
        return fields

    def _pair(
        self, window: int, swapped: bool, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of the window's two segments."""
        tokens, starts, cuts, ends, _ = self._corpus
        first = tokens[starts[window] : cuts[window]]
        begin = self._other_documents.draw(window, rng) if swapped else cuts[window]
        second = tokens[(begin + np.arange(ends[window] - cuts[window])) % len(tokens)]
        return first, second

    def _corrupted(self, ids: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        draws = rng.random_sample(len(ids))
        others = rng.randint(len(self.vocabulary), size=len(ids))
        unmasked = np.where(draws < _SHOWN_AS_MASK + _SHOWN_AS_ANOTHER, others, ids)
        return np.where(draws < _SHOWN_AS_MASK, self._mask, unmasked)


class OtherDocuments:
    """Samples a window's false second segment: another document's, of the same length.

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

    def draw(self, window: int, rng: np.random.RandomState) -> int:
        """Sample a segment, and return the index of its first token."""
        corpus, source = self._corpus, self._sources[window]
        lowest = (corpus.ends[window] - corpus.cuts[window]) * self._stride
        first, *own, last = self._keys.searchsorted(
            lowest + np.array([0, source, source + 1, self._stride])
        )
        if [first, last] != own:
            return int(corpus.cuts[self._by_key[_outside(first, last, own, rng)]])
        # No other document has a segment of this length, so take as many tokens from any.
        own = self._sources.searchsorted([source, source + 1]).tolist()
        return int(corpus.starts[_outside(0, self._count, own, rng)])


def mask_id(tokenizer: Tokenizer) -> int:
    if tokenizer.template.mask == NO_TOKEN:
        raise UserError(f"{tokenizer.vocab_file}: has no [MASK] token, which --task pretrain needs")
    return tokenizer.template.mask


def load_store(
    source: DataSource, tokenizer: Tokenizer, shape: WindowShape, most_masks: int
) -> TextWindows:
    room = shape.room(tokenizer.template, segments=2)

    def build() -> FeatureData:
        documents = read_documents(source.paths, source.encoding)
        if source.part:
            documents = iter(source.in_part(list(documents), " ".join))
        corpus, report = build_corpus(documents, tokenizer, room)
        if len(corpus.starts) < 2:
            raise UserError(
                f"{source}: {report['tokens']} tokens make {len(corpus.starts)} "
                "window(s), and next-sentence prediction needs two. Give more text."
            )
        return FeatureData(corpus._asdict(), report)

    whole = source._replace(training=False, limit=None)  # one corpus serves whatever these are
    built = cached(whole, tokenizer, ["pretrain", room], build)
    return TextWindows(Corpus(**built.arrays), built.report, tokenizer, most_masks, source.limit)


def _outside(first: int, last: int, gap: Sequence[int], rng: np.random.RandomState) -> int:
    """Sample a number from `first` up to `last`, but not from `gap[0]` up to `gap[1]`."""
    width = gap[1] - gap[0]
    number = rng.randint(first, last - width)
    return number if number < gap[0] else number + width


class Corpus(NamedTuple):
    """Tokenised text. A window's segments run from `starts` to `cuts`, and on to `ends`."""

    token_ids: np.ndarray
    # One entry a window, in the order of the text.
    starts: np.ndarray
    cuts: np.ndarray
    ends: np.ndarray
    documents: np.ndarray


def build_corpus(
    documents: Iterable[list[str]], tokenizer: Tokenizer, room: int
) -> tuple[Corpus, JsonObject]:
    """Build the corpus and its report. A window has up to `room` tokens of one document."""
    rng = np.random.RandomState(0)
    kinds = ("documents", "sentences", "tokens", "sentences_cut", "tokens_dropped")
    counts = Counter(dict.fromkeys(kinds, 0))
    id_type = np.min_scalar_type(len(tokenizer.vocabulary))
    token_ids, windows = [np.empty(0, id_type)], [np.empty((0, 4), np.int64)]
    waiting, unknown = iter(documents), 0
    for group in iter(lambda: list(islice(waiting, _DOCUMENTS_AT_ONCE)), []):
        tokens = tokenizer.encode(sentence for document in group for sentence in document)
        bounds, first = (tokens.bounds + counts["tokens"]).tolist(), 0
        found = []
        for document in group:
            own = sorted(set(bounds[first : first + len(document) + 1]))
            found += [(*each, counts["documents"]) for each in _windows(own, room, rng, counts)]
            first += len(document)
            counts.update(documents=1, sentences=len(own) - 1)
        windows.append(np.array(found, np.int64).reshape(-1, 4))
        token_ids.append(tokens.ids.astype(id_type))
        counts["tokens"] += len(tokens.ids)
        unknown += int((tokens.ids == tokenizer.template.unknown).sum())
    corpus = Corpus(np.concatenate(token_ids), *np.concatenate(windows).T.copy())
    return corpus, {**counts, "unknown_token_share": unknown / (counts["tokens"] or 1)}


def _windows(
    bounds: list[int], room: int, rng: np.random.RandomState, counts: Counter[str]
) -> Iterator[tuple[int, int, int]]:
    """Yield the start, cut and end of each window, given a document's sentence bounds."""
    for start, *inner, end in _runs(bounds, room):
        if inner:
            yield start, inner[rng.randint(len(inner))], end
            continue
        # A sentence on its own is cut between two tokens, and a long one into even windows too.
        counts["sentences_cut"] += end - start > 1
        parts = -((start - end) // room)
        edges = [start + (end - start) * part // parts for part in range(parts + 1)]
        for left, right in zip(edges, edges[1:]):
            if right - left > 1:
                yield left, rng.randint(left + 1, right), right
            else:
                counts["tokens_dropped"] += 1


def _runs(bounds: list[int], room: int) -> Iterator[list[int]]:
    """Yield the bounds of each run of as many whole sentences as fit, and at least one."""
    run = bounds[:1]
    for end in bounds[1:]:
        if len(run) > 1 and end - run[0] > room:
            yield run
            run = run[-1:]
        run.append(end)
    if len(run) > 1:
        yield run
