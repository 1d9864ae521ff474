"""The tokenizer that classic TensorFlow 1 scripts import."""

from __future__ import annotations

from typing import Iterable

import six

from mrc_base.files import PathLike
from tokenizations.tokenizer import Tokenizer


class BertTokenizer(Tokenizer):
    """`Tokenizer` with the classic method names. Text may be str or UTF-8 bytes."""

    def __init__(self, vocab_file: PathLike, do_lower_case: bool = True) -> None:
        super().__init__(vocab_file, bool(do_lower_case))
        self.vocab = self.token_ids

    def tokenize(self, text: str | bytes) -> list[str]:
        return self.convert_ids_to_tokens(self.ids_of(six.ensure_text(text)))

    def convert_tokens_to_ids(self, tokens: Iterable[str | bytes]) -> list[int]:
        return [self.vocab.get(six.ensure_text(token), self.vocab["[UNK]"]) for token in tokens]

    def convert_ids_to_tokens(self, ids: Iterable[int]) -> list[str]:
        return [self.vocabulary[index] for index in ids]
