"""Whether to lower-case text before looking it up."""

from __future__ import annotations

import re
from typing import Sequence

_SPECIAL_TOKEN = re.compile(r"\[.+\]|<.+>")


def choose_lower_case(
    vocabulary: Sequence[str], flag: bool | None, saved: bool | None, declared: bool | None
) -> tuple[bool, str]:
    """The choice and its reason, given the user's flag, our saved setting and the model's own."""
    if flag is not None:
        return flag, "set by --do_lower_case"
    if saved is not None:
        return saved, "saved with the model"
    # Chinese BERT declares itself cased, yet every capital would become [UNK].
    if not any(map(_has_capital, vocabulary)):
        return True, "the vocabulary has no capitals"
    if declared is not None:
        return declared, "set by the model's tokenizer_config.json"
    return False, "the vocabulary has capitals"


def _has_capital(token: str) -> bool:
    return token != token.lower() and not _SPECIAL_TOKEN.fullmatch(token)
