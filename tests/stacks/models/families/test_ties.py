"""A masked head always shares the word embeddings, so a config that denies it is refused."""

import pytest
import tensorflow.compat.v1 as tf

from models.config import BertConfig
from models.heads.network import placeholders
from models.heads.pretraining import PretrainingNetwork
from models.layers import Mode
from mrc_base.errors import UserError
from tests.unit.models.families import tiny

CONFIGS = {**tiny.CONFIGS, "distilbert": tiny.DISTILBERT}


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_an_untied_head_is_refused(family):
    config = BertConfig.from_dict({**CONFIGS[family], "tie_word_embeddings": False})
    assert config.to_hugging_face()["tie_word_embeddings"] is False
    names = ("input_ids", "input_mask", "segment_ids", "masked_lm_positions")
    with tf.Graph().as_default(), pytest.raises(UserError, match="tie_word_embeddings is false"):
        PretrainingNetwork().served(placeholders(dict.fromkeys(names, (1, 4))), config, Mode())


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_a_tied_bert_is_stored_without_the_key(family):
    config = BertConfig.from_dict({**CONFIGS[family], "tie_word_embeddings": True})
    assert config == BertConfig.from_dict(CONFIGS[family])
    assert "tie_word_embeddings" not in config.to_hugging_face()
