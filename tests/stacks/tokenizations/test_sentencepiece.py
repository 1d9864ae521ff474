"""Each stack has another protobuf, which must read SentencePiece models beside TensorFlow."""

import base64
from pathlib import Path

import pytest
import tensorflow.compat.v1 as tf

from mrc_base.errors import UserError
from mrc_base.tokenizer_files import DEBERTA_PIECES, TokenizerFiles
from tokenizations.tokenizer import Tokenizer

# Made by sentencepiece 0.2.3's trainer, with its ids of TEXT.
MODEL = base64.b64decode(
    "Cg4KBTx1bms+FQAAAAAYAgoOCgVbQ0xTXRUAAAAAGAMKDgoFW1NFUF0VAAAAABgDCg0KBuKWgXRoZRWOZv+/CgoKA+KW"
    "gRXLfAPACgkKAmF0FfQpGMAKCAoBcxW9wSDACgkKAmVhFYOANMAKCwoE4paBcxW4uEHACgwKBeKWgWhlFa1ORMAKCwoE"
    "4paBaBV49EvACgkKAmhlFeXUTcAKCQoCw6kVeOJfwAoKCgPmnbEVv11jwAoICgFhFWNfY8AKCAoBaBUGYWPACggKAXQV"
    "qmJjwAoICgFlFU1kY8ASMCASgAEB8gEFW0NMU13yAQVbU0VQXYgCAMgC////////////AdAC////////////ARoMCghp"
    "ZGVudGl0eRIA"
)
TEXT, IDS = "she heats the 東 tea é z", [8, 11, 9, 5, 6, 3, 4, 13, 4, 16, 7, 4, 12, 4, 0]


def opened(content):
    return Tokenizer(TokenizerFiles({DEBERTA_PIECES: Path("spm.model")}, {DEBERTA_PIECES: content}))


def test_the_ids_are_those_of_sentencepiece():
    example = tf.train.Example()
    example.features.feature["ids"].int64_list.value.extend(opened(MODEL).ids_of(TEXT))
    parsed = tf.train.Example.FromString(example.SerializeToString())
    assert list(parsed.features.feature["ids"].int64_list.value) == IDS


def test_a_model_that_is_cut_anywhere_is_refused():
    for size in range(len(MODEL)):
        with pytest.raises(UserError, match="damaged"):
            opened(MODEL[:size])


def test_another_algorithm_is_refused():
    bpe_trainer = bytes([0x12, 2, 0x18, 2])  # a later field overrides an earlier one
    with pytest.raises(UserError, match="not a Unigram one"):
        opened(MODEL + bpe_trainer)
