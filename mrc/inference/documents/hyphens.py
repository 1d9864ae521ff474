"""Join the words that were hyphenated at a line's end, and remove soft hyphens."""

from __future__ import annotations

import re

_BREAK = r"[^\S\r\n]*(?:\r\n|\r|\n)[^\S\r\n]*"
_HYPHEN = re.compile(rf"\xad(?:{_BREAK})?|[-\u2010](?<=\w.){_BREAK}(?=(\w+))")
_LAST_WORD = re.compile(r"\w+\Z")
_WORD_OR_PAIR = re.compile(r"\b(?=(\w+)(?:[-\u2010](\w+))?)")
_LONGEST_WORD = 40
_AFTER_SUSPENDED_HYPHEN = {"and", "or", "to", "und", "oder"}  # as in "pre- and post-war"


class Dehyphenator:
    """Tells "reim-bursement" from "well-known" by the words of the rest of one text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._known: set[str] | None = None

    def cuts(self, start: int, end: int) -> list[tuple[int, int]]:
        """List the ranges to remove from `text[start:end]`."""
        cuts = []
        for found in _HYPHEN.finditer(self._text, start, end):
            at, second = found.start(), found[1]
            if second is None:
                cuts.append(found.span())
            elif second not in _AFTER_SUSPENDED_HYPHEN:
                first = _LAST_WORD.search(self._text, max(0, at - _LONGEST_WORD), at)
                assert first
                cuts.append((at + self._is_compound(first[0], second), found.end()))
        return cuts

    def _is_compound(self, first: str, second: str) -> bool:
        changes_case = not second.isupper() if first.isupper() else second[0].isupper()
        if not (first + second).isalpha() or changes_case or len(first) == 1:
            return True
        first, second, known = first.lower(), second.lower(), self._words()
        if first + second in known:
            return False
        return f"{first}-{second}" in known or (len(first) > 2 and known >= {first, second})

    def _words(self) -> set[str]:
        """Collect the words and hyphenated pairs, without the halves of those that are broken."""
        if self._known is None:
            whole = _HYPHEN.sub(lambda found: "_" * bool(found[1]), self._text).lower()
            pairs = set(_WORD_OR_PAIR.findall(whole))
            self._known = {a for a, _ in pairs} | {f"{a}-{b}" for a, b in pairs if b}
        return self._known
