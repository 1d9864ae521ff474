"""A small vocabulary, and text that is hard to tokenise with it."""

import string

from hypothesis import strategies as st

LETTERS = string.ascii_lowercase + string.digits + "\u1112\u1161\u11abσςａก"
TOKENS = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cafe", "play", "##ing", "A", "é"),
    *"台湾臺灣中文头发乾干燥隆。，.,?[]",
    *LETTERS,
    *(f"##{letter}" for letter in LETTERS),
]
PIECES = [
    *("the", "The", "playing", "café", "cafe\u0301", "[SEP]", "[UNK]", "[sep]", "x" * 101),
    *"abA1 \t\r\n.,?。臺灣中文한İΣßＡก😀𠮷豈",
    *"\0\x07\x0b\x85\xa0\u0301\u0323\u093e\u0e31\u200b\u200d\u2028\u3000\ufe0f\ufffd",
]
hard_text = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=25).map("".join)


def write_vocabulary(folder, tokens=TOKENS):
    path = folder / "vocab.txt"
    path.write_bytes("".join(f"{token}\n" for token in tokens).encode("utf-8"))
    return path
