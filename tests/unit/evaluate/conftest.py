import pytest

from tokenizations.tokenizer import Tokenizer


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    """Every letter from a to z is a token, alone or inside a word."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    path = tmp_path_factory.mktemp("letters") / "vocab.txt"
    path.write_text("\n".join(tokens) + "\n", encoding="utf-8")
    return Tokenizer(path, do_lower_case=True)
