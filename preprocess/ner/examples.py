"""A sentence and its entities, whatever file they came from."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence, Tuple

from preprocess.files.tfrecords import PretokenizedWindow
from preprocess.ner.tags import chunks_of

Range = Tuple[int, int]  # of characters, half open

CHINESE = re.compile("[\u3400-\u9fff]")


class Entity(NamedTuple):
    """`text[start:end]` of its sentence, or token positions in pretokenized features."""

    start: int
    end: int
    type: str


class Sentence(NamedTuple):
    id: str
    text: str
    entities: tuple[Entity, ...] | None  # None without labels
    source: str
    words: Sequence[Range] | None = None  # where the file itself cuts the text into words
    tags: Sequence[str] = ()  # as the file spells them
    repair: str = ""  # what was wrong with the labels
    pretokenized: PretokenizedWindow | None = None  # in place of the text

    @property
    def group(self) -> str:
        """The key by which copies of one sentence are held out together."""
        return str(self.pretokenized.input_ids.tolist()) if self.pretokenized else self.text


class TagColumns(NamedTuple):
    """The columns that the user named: by number from 1 in CoNLL, and by name in other layouts."""

    words: str | None = None
    labels: str | None = None


DETECTED_COLUMNS = TagColumns()


def from_words(id_: str, words: Sequence[str], tags: Sequence[str] | None, source: str) -> Sentence:
    """Build a sentence, joining words with spaces, or without for Chinese characters."""
    run_together = "".join(words)
    gap = "" if len(run_together) == len(words) and CHINESE.search(run_together) else " "
    ranges, start = [], 0
    for word in words:
        ranges.append((start, start + len(word)))
        start += len(word) + len(gap)
    entities = None if tags is None else entities_of(tags, ranges)
    return Sentence(id_, gap.join(words), entities, source, ranges, tags or ())


def entities_of(tags: Sequence[str], words: Sequence[Sequence[int]]) -> tuple[Entity, ...]:
    return tuple(
        Entity(words[start][0], words[end - 1][1], type_) for start, end, type_ in chunks_of(tags)
    )


def from_cached_fields(
    id_: str, text: str, entities: list[list[object]] | None, source: str, *_: object
) -> Sentence:
    """Rebuild a sentence from the JSON of its fields in the cache."""
    found = None if entities is None else tuple(map(Entity._make, entities))
    return Sentence(id_, text, found, source)
