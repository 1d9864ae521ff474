"""BERT's WordPiece, with each token's character range in the untouched text."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

import numpy as np
import tokenizers

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from tokenizations.runs import places_in_runs, run_bounds
from tokenizations.simplified import simplify
from tokenizations.vocabulary import read_vocabulary
from tokenizations.words import skip_marks, split_words

_REQUIRED_TOKENS = ("[UNK]", "[CLS]", "[SEP]")
_SPECIAL_TOKENS = (*_REQUIRED_TOKENS, "[PAD]", "[MASK]")
_CHUNK_CHARACTERS = 500_000  # bounds the working memory
# OpenCC stops at a NUL and neither library takes a lone surrogate. BERT ignores U+FFFD.
_UNREADABLE, _IGNORED = re.compile("[\0\ud800-\udfff]"), "\ufffd"


class Tokens(NamedTuple):
    """The tokens of several texts, end to end. Text i has rows `bounds[i]` to `bounds[i + 1]`."""

    ids: np.ndarray  # [tokens]
    ranges: np.ndarray  # [tokens, 2]: half-open, in characters of the token's own text
    bounds: np.ndarray  # [texts + 1]


class Tokenizer:
    """Gives the ids that transformers' BertTokenizer gives, and adds no special tokens."""

    def __init__(
        self, vocab_file: PathLike, do_lower_case: bool, to_simplified: bool = False
    ) -> None:
        self.vocab_file = Path(vocab_file)
        self.do_lower_case = bool(do_lower_case)
        self.to_simplified = bool(to_simplified)
        self.vocabulary = read_vocabulary(vocab_file)
        self.token_ids = {token: index for index, token in enumerate(self.vocabulary)}
        missing = [token for token in _REQUIRED_TOKENS if token not in self.token_ids]
        if missing:
            raise UserError(
                f"{vocab_file}: has no {' or '.join(missing)}, so it is not a BERT vocabulary "
                "(one token a line)"
            )
        identity = json.dumps([self.vocabulary, self.do_lower_case, self.to_simplified])
        self.fingerprint = hashlib.sha256(identity.encode("ascii")).hexdigest()
        self._wordpiece = _build_wordpiece(self.token_ids, self.do_lower_case)

    def encode(self, texts: Iterable[str]) -> Tokens:
        """Tokenise many texts at once, which is far quicker than one by one."""
        chunks = [self._encode_chunk(chunk) for chunk in _chunks(map(self._prepare, texts))]
        return Tokens(
            np.concatenate([chunk.ids for chunk in chunks]),
            np.concatenate([chunk.ranges for chunk in chunks]),
            run_bounds(np.concatenate([np.diff(chunk.bounds) for chunk in chunks])),
        )

    def ids_of(self, text: str) -> list[int]:
        """The ids of one text, without ranges."""
        return self._wordpiece.encode(self._prepare(text)).ids

    def _prepare(self, text: str) -> str:
        readable = _UNREADABLE.sub(_IGNORED, text)
        return simplify(readable) if self.to_simplified else readable

    def _encode_chunk(self, texts: list[str]) -> Tokens:
        joined = " ".join(texts)
        words = split_words(joined)
        lexicon = self._encode_words(words.distinct)
        counts = np.diff(lexicon.bounds)[words.kinds]
        rows = np.repeat(lexicon.bounds[words.kinds], counts) + places_in_runs(counts)
        ranges = lexicon.ranges.take(rows, axis=0) + np.repeat(words.starts, counts)[:, None]
        _cover_stripped_marks(joined, ranges)
        return _share_out(texts, lexicon.ids[rows], ranges)

    def _encode_words(self, words: list[str]) -> Tokens:
        encoding = self._wordpiece.encode(" ".join(words))
        ranges = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        return _share_out(words, np.array(encoding.ids, np.int32), ranges)


def _build_wordpiece(token_ids: dict[str, int], do_lower_case: bool) -> tokenizers.Tokenizer:
    wordpiece = tokenizers.Tokenizer(tokenizers.models.WordPiece(token_ids, unk_token="[UNK]"))
    wordpiece.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=do_lower_case)
    wordpiece.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    wordpiece.add_special_tokens([token for token in _SPECIAL_TOKENS if token in token_ids])
    return wordpiece


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for text in texts:
        if size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
        chunk.append(text)
        size += len(text)
    yield chunk


def _cover_stripped_marks(text: str, ranges: np.ndarray) -> None:
    """Lower-casing strips accents, but an answer must not end between a letter and its accent."""
    ends, next_starts = ranges[:, 1], np.r_[ranges[:, 0], len(text)][1:]
    before_gap = ends < next_starts
    ends[before_gap] = np.minimum(skip_marks(text, ends[before_gap]), next_starts[before_gap])


def _share_out(texts: list[str], ids: np.ndarray, ranges: np.ndarray) -> Tokens:
    """Turn the tokens of `" ".join(texts)` into those of each text."""
    text_starts = run_bounds([len(text) + 1 for text in texts])
    bounds = np.searchsorted(ranges[:, 0], text_starts)
    own_ranges = ranges - np.repeat(text_starts[:-1], np.diff(bounds))[:, None]
    return Tokens(ids, own_ranges.astype(np.int32), bounds)
