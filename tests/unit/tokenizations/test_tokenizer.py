import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.tokenizations.toy import hard_text, write_vocabulary
from tokenizations import simplified
from tokenizations.official_tokenization import BertTokenizer
from tokenizations.tokenizer import Tokenizer


@pytest.fixture(scope="module")
def vocab_file(tmp_path_factory):
    return write_vocabulary(tmp_path_factory.mktemp("vocabulary"))


def pieces(tokenizer, text):
    """Each token, with the slice of the text that it stands for."""
    ids, ranges, _ = tokenizer.encode([text])
    return [(tokenizer.vocabulary[i], text[start:end]) for i, (start, end) in zip(ids, ranges)]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("  The\r\nPLAYing", [("the", "The"), ("play", "PLAY"), ("##ing", "ing")]),
        ("cafe\u0301\u0323.", [("cafe", "cafe\u0301\u0323"), (".", ".")]),
        ("e\u0301b\u0301", [("e", "e\u0301"), ("##b", "b\u0301")]),
        ("中\ufe0f文", [("中", "中\ufe0f"), ("文", "文")]),
        ("İ😀 Ａ", [("[UNK]", "İ😀"), ("ａ", "Ａ")]),
        ("\0臺\ud800灣\0a", [("台", "臺"), ("湾", "灣"), ("a", "a")]),
        ("乾燥乾隆", [("干", "乾"), ("燥", "燥"), ("乾", "乾"), ("隆", "隆")]),
        ("a[SEP]b", [("a", "a"), ("[SEP]", "[SEP]"), ("b", "b")]),
        (" \u200b", []),
    ],
)
def test_tokens_point_into_the_untouched_text(vocab_file, text, expected):
    assert pieces(Tokenizer(vocab_file, True, to_simplified=True), text) == expected


def test_a_conversion_that_changes_the_length_shifts_nothing(vocab_file, monkeypatch):
    table = str.maketrans({"臺": "台", "中": "中中"})
    monkeypatch.setattr(simplified, "_converter", lambda: lambda text: text.translate(table))
    tokenizer = Tokenizer(vocab_file, True, to_simplified=True)
    assert pieces(tokenizer, "中臺a") == [("中", "中"), ("台", "臺"), ("a", "a")]


@settings(max_examples=60)
@given(st.lists(hard_text, max_size=4), st.booleans(), st.booleans())
def test_ranges_are_ordered_and_cover_all_that_is_read(vocab_file, texts, lower, convert):
    tokenizer = Tokenizer(vocab_file, lower, convert)
    ids, ranges, bounds = tokenizer.encode(texts)
    assert len(bounds) == len(texts) + 1
    for text, top, bottom in zip(texts, bounds, bounds[1:]):
        own = ranges[top:bottom]
        assert ids[top:bottom].tolist() == tokenizer.ids_of(text)
        assert (np.diff(own, axis=0) >= 0).all()
        assert all(0 <= start < end <= len(text) for start, end in own)
        covered = {place for start, end in own for place in range(start, end)}
        rest = "".join(char for place, char in enumerate(text) if place not in covered)
        assert tokenizer.ids_of(rest) == []


def test_chunks_change_nothing(vocab_file, monkeypatch):
    texts = ["the café", "", "臺灣 playing", "a", "中文。"]
    whole = Tokenizer(vocab_file, True).encode(texts)
    monkeypatch.setattr("tokenizations.tokenizer._CHUNK_CHARACTERS", 3)
    np.testing.assert_equal(Tokenizer(vocab_file, True).encode(texts), whole)


@pytest.mark.parametrize("lower", [True, False])
def test_hard_text_gets_the_ids_of_transformers(vocab_file, lower):
    import transformers

    theirs = transformers.BertTokenizerFast.from_pretrained(vocab_file.parent, do_lower_case=lower)
    ours = Tokenizer(vocab_file, lower)

    @given(hard_text)
    def check(text):
        assert ours.encode([text]).ids.tolist() == theirs.encode(text, add_special_tokens=False)

    check()


def test_the_classic_tokenizer(vocab_file):
    tokenizer = BertTokenizer(vocab_file=str(vocab_file))
    tokens = tokenizer.tokenize("Playing 臺😀".encode())
    assert tokens == ["play", "##ing", "臺", "[UNK]"]
    ids = tokenizer.convert_tokens_to_ids(["play", b"##ing", "臺", "absent"])
    assert ids == [tokenizer.vocab[token] for token in tokens]
    assert tokenizer.convert_ids_to_tokens(ids) == tokens
