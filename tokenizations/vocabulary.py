"""BERT's vocab.txt: one token a line, whose id is the line's number."""

from __future__ import annotations

from pathlib import Path

from mrc_base.errors import UserError
from mrc_base.files import PathLike


def read_vocabulary(path: PathLike) -> list[str]:
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: a vocabulary must be UTF-8; byte {error.start} is not") from None
    # Not splitlines(): Chinese BERT has tokens that hold U+2028, and later ids would shift.
    tokens = text.replace("\r\n", "\n").split("\n")
    if not tokens[-1]:
        tokens.pop()
    if not tokens:
        raise UserError(f"{path}: the vocabulary is empty")
    return tokens
