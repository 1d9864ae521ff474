"""BERT's vocab.txt: one token a line, whose id is the line's number."""

from __future__ import annotations

from mrc_base.errors import UserError
from mrc_base.tokenizer_files import VOCAB, TokenizerFiles


def listed_tokens(files: TokenizerFiles) -> list[str]:
    # Not splitlines(): Chinese BERT has tokens that hold U+2028, and later ids would shift.
    tokens = files.text(VOCAB).replace("\r\n", "\n").split("\n")
    if not tokens[-1]:
        tokens.pop()
    if not tokens:
        raise UserError(f"{files.paths[VOCAB]}: the vocabulary is empty")
    return tokens


def as_listing(tokens: list[str]) -> str:
    """The text of a vocab.txt. A token that no line can hold is spelled as its number."""
    return "".join(f"[{n}]\n" if "\n" in token else f"{token}\n" for n, token in enumerate(tokens))
