"""A small tokenizer, and a way to read sentences from a string."""

import pytest

from preprocess.ner.files import read_sentences
from tokenizations.tokenizer import Tokenizer


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    path = tmp_path_factory.mktemp("ner") / "vocab.txt"
    path.write_bytes("[PAD] [UNK] [CLS] [SEP] a b ##a ##b . 北 京 人".replace(" ", "\n").encode())
    return Tokenizer(path, do_lower_case=True)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "data").write_bytes(content.encode(encoding))
        return read_sentences([tmp_path / "data"], encoding)

    return read
