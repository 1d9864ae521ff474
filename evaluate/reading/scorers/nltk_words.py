"""NLTK's words as it split them when CMRC's scores were published, on any later release."""

from __future__ import annotations

import re

# Later releases split at these dashes, and let these quotes close a sentence. So they are shown
# Unicode's noncharacters in their place, which no rule knows.
_HIDDEN_DASHES = str.maketrans("\u2012\u2013\u2014\u2015", "\ufdd0\ufdd1\ufdd2\ufdd3")
_HIDDEN_QUOTES = str.maketrans(dict.fromkeys("‘’“”«»", "\ufdd4"))
# They also part an apostrophe from any word that it opens. It was parted from lone letters only.
_BEFORE_A_LONE_LETTER = (re.compile(r"'(?=[^\Wdmnst]\b)", re.IGNORECASE), "' ")


def words_of(text: str) -> list[str]:
    """Only for comparing with one another, since dashes stay hidden in them."""
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer  # slow to import

    splitter = NLTKWordTokenizer()
    splitter.STARTING_QUOTES = [*splitter.STARTING_QUOTES[:-1], _BEFORE_A_LONE_LETTER]
    text = text.translate(_HIDDEN_DASHES)
    # Untrained, the sentence splitter needs no downloaded data.
    sentences = PunktSentenceTokenizer().span_tokenize(text.translate(_HIDDEN_QUOTES))
    return [word for start, end in sentences for word in splitter.tokenize(text[start:end])]
