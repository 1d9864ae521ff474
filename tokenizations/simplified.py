"""Convert traditional Chinese to simplified, keeping every character's offset."""

from __future__ import annotations

from functools import lru_cache
from typing import Callable


def simplify(text: str) -> str:
    """Apply OpenCC's t2s, keeping the length. The text must hold no NUL or lone surrogate."""
    convert = _converter()
    converted = convert(text)
    if len(converted) == len(text):
        return converted
    # A change of length would shift every later offset, so give up the phrase rules.
    singly = {ord(character): convert(character) for character in set(text)}
    return text.translate({code: simple for code, simple in singly.items() if len(simple) == 1})


@lru_cache(maxsize=None)
def _converter() -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC("t2s").convert
