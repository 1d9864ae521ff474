import pytest

from mrc_base.errors import UserError
from mrc_base.tokenizer_files import TokenizerFiles
from tokenizations.pipeline import listed_tokens
from tokenizations.tokenizer import Tokenizer, choose_lower_case

UNCASED, CASED = ["[CLS]", "<S>", "[unused1]", "the", "中"], ["[CLS]", "the", "##É"]


@pytest.mark.parametrize("mark, newline, last", [("", "\n", "\n"), ("\ufeff", "\r\n", "")])
def test_only_newlines_separate_tokens(tmp_path, mark, newline, last):
    tokens = ["[PAD]", "\u2028", "##\u2028", "", "\x85", "a"]
    path = tmp_path / "vocab.txt"
    path.write_bytes((mark + newline.join(tokens) + last).encode("utf-8"))
    assert listed_tokens(TokenizerFiles.around(path)) == tokens


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "cannot be read"),
        (b"", "empty"),
        (b"\xff", "UTF-8"),
        (b"[UNK]\n", "no .CLS. or .SEP."),
    ],
)
def test_a_bad_vocabulary_is_named(tmp_path, content, cause):
    path = tmp_path / "vocab.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=f"vocab.txt.*{cause}"):
        Tokenizer(path, True)


@pytest.mark.parametrize(
    "vocabulary, flag, saved, declared, lower, why",
    [
        (UNCASED, False, True, True, False, "--do_lower_case"),
        (UNCASED, None, False, True, False, "saved"),
        (UNCASED, None, None, False, True, "no capitals"),
        (CASED, None, None, True, True, "tokenizer_config"),
        (CASED, None, None, None, False, "has capitals"),
    ],
)
def test_casing(vocabulary, flag, saved, declared, lower, why):
    choice, reason = choose_lower_case(vocabulary, flag, saved, declared)
    assert choice is lower
    assert why in reason
