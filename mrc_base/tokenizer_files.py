"""A tokenizer's files, read once so that later changes to them cannot affect a run."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping

from mrc_base.errors import UserError
from mrc_base.files import JsonObject, PathLike

VOCAB = "vocab.txt"
PIPELINE = "tokenizer.json"
BPE_VOCAB, MERGES = "vocab.json", "merges.txt"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS, ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
ALBERT_PIECES, DEBERTA_PIECES = "spiece.model", "spm.model"
GOOGLE_ALBERT_PIECES, XLM_R_PIECES = "30k-clean.model", "sentencepiece.bpe.model"

# A tokenizer has at least one of these, and the first that it has counts.
VOCABULARIES = (PIPELINE, VOCAB, BPE_VOCAB, ALBERT_PIECES, DEBERTA_PIECES)
SETTINGS_FILES = (TOKENIZER_CONFIG, SPECIAL_TOKENS, ADDED_TOKENS)
TOKENIZER_FILES = (*VOCABULARIES, MERGES, *SETTINGS_FILES)


@dataclass(frozen=True)
class TokenizerFiles:
    """The files' paths and contents, by their standard names, whatever they are called on disk."""

    paths: Mapping[str, Path]
    contents: Mapping[str, bytes] = field(repr=False)
    class_in_model_config: str | None = None

    @classmethod
    def read(cls, paths: Mapping[str, Path], named_class: str | None = None) -> TokenizerFiles:
        try:
            return cls(
                paths, {name: path.read_bytes() for name, path in paths.items()}, named_class
            )
        except OSError as error:
            raise UserError(f"{error.filename}: cannot be read: {error.strerror}") from None

    @classmethod
    def around(cls, vocab_file: PathLike) -> TokenizerFiles:
        """Read a vocabulary file and the settings beside it. A vocab.txt may have any name."""
        path = Path(vocab_file)
        beside = {name: path.parent / name for name in SETTINGS_FILES}
        found = {name: each for name, each in beside.items() if each.is_file()}
        usual = ALBERT_PIECES if path.name == GOOGLE_ALBERT_PIECES else path.name
        return cls.read({usual if usual in VOCABULARIES else VOCAB: path, **found})

    @property
    def source(self) -> str:
        """The standard name of the file that the tokenizer is built from."""
        return next(name for name in VOCABULARIES if name in self.paths)

    @property
    def vocabulary_path(self) -> Path:
        return self.paths.get(VOCAB) or self.paths[self.source]

    def text(self, name: str) -> str:
        try:
            return self.contents[name].decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(
                f"{self.paths[name]}: must be UTF-8; byte {error.start} is not"
            ) from None

    def object(self, name: str) -> JsonObject:
        """Parse a JSON file, or return an empty object if there is no such file."""
        try:
            value = json.loads(self.contents.get(name, b"{}"))
        except (ValueError, RecursionError) as error:
            raise UserError(f"{self.paths[name]}: not valid JSON: {error}") from None
        if not isinstance(value, dict):
            raise UserError(f"{self.paths[name]}: expected a JSON object")
        return value

    def switch(self, key: str, default: bool | None = None) -> bool | None:
        """Read a boolean setting from tokenizer_config.json."""
        value = self.object(TOKENIZER_CONFIG).get(key)
        if value is not None and not isinstance(value, bool):
            raise UserError(
                f"{self.paths[TOKENIZER_CONFIG]}: {key} must be true or false, not {value!r}"
            )
        return default if value is None else value
