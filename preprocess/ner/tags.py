"""Convert between tags such as B-PER and the runs of words that they mark."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable, NamedTuple, Sequence

OUTSIDE = "O"
UNTAGGED = -100  # the label id of a position at which no word begins, as in transformers
FILLERS = ("X", "[CLS]", "[SEP]", "[PAD]")  # what other programs put where no word begins
# The prefixes of an entity's first, inner and last word, and of an entity of one word.
BIO, BIOES, BMES = "BIIB", "BIES", "BMES"

_TAG = re.compile(r"([BIMESLU])(?:[-_](.+))?")
_ROLES = {"M": "I", "L": "E", "U": "S"}


class Chunk(NamedTuple):
    """An entity as a run of words, from `start` up to but not including `end`."""

    start: int
    end: int
    type: str


def is_tag(text: str) -> bool:
    return text == OUTSIDE or _TAG.fullmatch(text) is not None


@lru_cache(maxsize=4096)
def parse(tag: str) -> tuple[str, str]:
    """Split a tag into its role (B, I, E, S or O) and type. A bare type has the role I."""
    if tag == OUTSIDE or tag in FILLERS:
        return OUTSIDE, ""
    found = _TAG.fullmatch(tag)
    if not found:
        return "I", tag
    return _ROLES.get(found[1], found[1]), found[2] or "entity"


def continues(previous: str, tag: str) -> bool:
    (before, earlier_type), (role, type_) = parse(previous), parse(tag)
    return before in "BI" and role in "IE" and earlier_type == type_


def chunks_of(tags: Sequence[str]) -> list[Chunk]:
    """Read any scheme as conlleval does: a tag that cannot continue an entity begins one."""
    chunks: list[Chunk] = []
    for index, tag in enumerate(tags):
        role, type_ = parse(tag)
        if role == OUTSIDE:
            continue
        start = chunks.pop().start if index and continues(tags[index - 1], tag) else index
        chunks.append(Chunk(start, index + 1, type_))
    return chunks


def tags_of(chunks: Iterable[Chunk], words: int, scheme: str) -> list[str]:
    first, inner, last, single = list(scheme)
    tags = [OUTSIDE] * words
    for start, end, type_ in chunks:
        prefixes = first + inner * (end - start - 2) + last if end - start > 1 else single
        tags[start:end] = [f"{prefix}-{type_}" for prefix in prefixes]
    return tags


def scheme_of(tags: Iterable[str]) -> str:
    prefixes = {tag[0] for tag in tags if is_tag(tag)}
    return BMES if "M" in prefixes else BIOES if prefixes & set("ESLU") else BIO


def labels_for(types: Iterable[str], scheme: str) -> tuple[str, ...]:
    prefixes = dict.fromkeys(scheme)
    return (OUTSIDE, *(f"{prefix}-{type_}" for type_ in sorted(set(types)) for prefix in prefixes))


def types_among(labels: Iterable[str]) -> set[str]:
    return {parse(label)[1] for label in labels} - {""}


def may_follow(previous: str, tag: str, scheme: str) -> bool:
    """Check whether the scheme allows `tag` after `previous`."""
    if not (is_tag(previous) and is_tag(tag)):
        return True
    is_open = scheme != BIO and parse(previous)[0] in "BI"
    return continues(previous, tag) or not (is_open or parse(tag)[0] in "IE")
