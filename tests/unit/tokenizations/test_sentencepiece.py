"""A SentencePiece model with no tokenizer.json beside it, held to ALBERT's published conversion."""

import base64
import json

import pytest
from hypothesis import given, settings

from mrc_base.errors import UserError
from mrc_base.model_files import find_model
from tests.unit.tokenizations.published import ALBERT, ours
from tests.unit.tokenizations.toy import hard_text
from tokenizations.tokenizer import Tokenizer

TEXT = "``Déjà vu,''  said Ms. O'Neil (aged ４２) \n in 東京. "


def opened(folder, name, config=(), size=None):
    (folder / name).write_bytes(ours(ALBERT).files.contents["spiece.model"][:size])
    (folder / "config.json").write_text("{}")
    (folder / "tokenizer_config.json").write_text(json.dumps(dict(config)))
    return Tokenizer(find_model(str(folder), weights=False).tokenizer)


@pytest.mark.parametrize("name", ["spiece.model", "30k-clean.model"])
def test_alberts_pieces_give_its_tokenizer(tmp_path, name):
    tokenizer, published = opened(tmp_path, name), ours(ALBERT)
    assert (tokenizer.vocabulary, tokenizer.template) == (published.vocabulary, published.template)

    @settings(max_examples=40)
    @given(hard_text)
    def check(text):
        assert tokenizer.ids_of(TEXT + text) == published.ids_of(TEXT + text)

    check()


@pytest.mark.parametrize("config", [{}, {"do_lower_case": True, "split_by_punct": True}])
def test_deberta_prepares_text_as_transformers_does(tmp_path, config):
    from transformers import DebertaV2Tokenizer

    published = ours(ALBERT).files.object("tokenizer.json")
    mapping = published["normalizer"]["normalizers"][-1]["precompiled_charsmap"]
    config = {**config, "unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "[NEW]"}
    theirs = DebertaV2Tokenizer(
        vocab=list(map(tuple, published["model"]["vocab"])),
        _spm_precompiled_charsmap=base64.b64decode(mapping),
        **config,
    )
    tokenizer = opened(tmp_path, "spm.model", config)
    expected = theirs(" a [NEW] b", TEXT, return_token_type_ids=True)
    window = tokenizer.template.joined([tokenizer.ids_of(" a [NEW] b"), tokenizer.ids_of(TEXT)])
    assert [each.tolist() for each in window] == [expected.input_ids, expected.token_type_ids]
    assert tokenizer.template.mask == theirs.mask_token_id == 30000


@pytest.mark.parametrize("size", [0, 1000, -1])
def test_a_cut_off_model_is_refused(tmp_path, size):
    with pytest.raises(UserError, match=r"spiece\.model: .* damaged"):
        opened(tmp_path, "spiece.model", size=size)
