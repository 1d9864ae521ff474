"""Whether a BERT tokenizer lower-cases text before looking it up."""

from __future__ import annotations

import re
import unicodedata
from typing import Sequence

_SPECIAL_TOKEN = re.compile(r"\[.+\]|<.+>")
_STRAY_SHARE = 0.01  # of a vocabulary: so few tokens say nothing about how it was made


def choose_lower_case(
    vocabulary: Sequence[str], flag: bool | None, saved: bool | None, declared: bool | None
) -> tuple[bool, str]:
    """The choice and its reason, given the user's flag, our saved setting and the model's own."""
    if flag is not None:
        return flag, "set by --do_lower_case"
    if saved is not None:
        return saved, "saved with the model"
    has_capitals = any(map(_has_capital, vocabulary))
    # Chinese BERT declares itself cased, yet every capital would become [UNK].
    if not has_capitals and (declared or not _needs_marks(vocabulary, declared is False)):
        return True, "the vocabulary has no capitals"
    if declared is not None:
        return declared, "set by the model's tokenizer_config.json or tokenizer.json"
    if has_capitals:
        return False, "the vocabulary has capitals"
    return False, "that would strip marks which the vocabulary's script needs"


def _has_capital(token: str) -> bool:
    return token != token.lower() and not _SPECIAL_TOKEN.fullmatch(token)


def _needs_marks(vocabulary: Sequence[str], declared_cased: bool) -> bool:
    """BERT's lower-casing also strips marks and takes Hangul apart, which loses such tokens.

    In a script that has capitals, keeping the marks would lose those, so the model must ask for it.
    """
    lost = sum(
        _has_marks(token) and (declared_cased or token == token.upper())
        for token in vocabulary
        if not token.isascii()
    )
    return lost > _STRAY_SHARE * len(vocabulary)


def _has_marks(token: str) -> bool:
    apart = unicodedata.normalize("NFD", token)
    return apart != token or "Mn" in map(unicodedata.category, apart)
