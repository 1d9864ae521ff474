"""DistilBERT, against transformers: it loads, computes alike, trains, and opens there again."""

import json

import numpy as np
import pytest

from models.config import BertConfig
from models.weights.pretrained import load_weights
from mrc.commands import main
from mrc.inference.model import Model
from mrc_base.errors import UserError
from tests.unit.models import tiny_weights as tiny

SHAPE = {"dim": 8, "n_layers": 2, "n_heads": 2, "hidden_dim": 12, "max_position_embeddings": 16}
IDS = np.array([[2, 5, 3, 7, 8, 9, 3], [2, 6, 3, 8, 3, 0, 0]], np.int32)
MASK = (IDS > 0).astype(np.int32)


def save_theirs(folder, class_name="DistilBertForQuestionAnswering", **more):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.DistilBertConfig(vocab_size=len(tiny.VOCABULARY), **SHAPE, **more)
    model = getattr(transformers, class_name)(config).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(tiny.VOCABULARY) + "\n", encoding="utf-8")
    return folder


def assert_same_logits(folder):
    import torch
    from transformers import AutoModelForQuestionAnswering

    model, info = AutoModelForQuestionAnswering.from_pretrained(folder, output_loading_info=True)
    assert type(model).__name__ == "DistilBertForQuestionAnswering"
    assert not any(info.values())
    output = model(input_ids=torch.tensor(IDS).long(), attention_mask=torch.tensor(MASK))
    theirs = torch.stack([output.start_logits, output.end_logits], 2).detach().numpy()
    network = Model.open(folder).load().backend
    ours = network({"input_ids": IDS, "input_mask": MASK, "segment_ids": MASK})
    ours = np.stack([ours["start_logits"], ours["end_logits"]], 2)
    np.testing.assert_allclose(ours[IDS > 0], theirs[IDS > 0], atol=1e-5)
    return ours


def test_the_config_is_read_and_written_under_its_own_names():
    config = BertConfig.from_dict({"model_type": "distilbert", "vocab_size": 9, **SHAPE})
    assert config == BertConfig(9, 8, 2, 2, 12, max_position_embeddings=16, type_vocab_size=0)
    assert config.to_hugging_face().items() >= SHAPE.items()
    assert BertConfig.from_dict(config.to_hugging_face()) == config
    assert BertConfig.from_dict(config.to_dict()) == config
    config.validate_input_sizes(9, 16)
    with pytest.raises(UserError, match="layer_norm_eps is 1e-05"):
        BertConfig(9, type_vocab_size=0, layer_norm_eps=1e-5)


@pytest.mark.parametrize("more", [{}, {"sinusoidal_pos_embds": True, "activation": "relu"}])
def test_logits_equal_transformers(tmp_path, more):
    assert_same_logits(save_theirs(tmp_path, **more))


@pytest.mark.parametrize("class_name", ["DistilBertModel", "DistilBertForMaskedLM"])
def test_a_pretrained_one_lacks_only_the_head(tmp_path, class_name):
    wanted = tiny.shapes_of(tiny.tiny_config())
    del wanted["bert/embeddings/token_type_embeddings"]
    assert load_weights(save_theirs(tmp_path, class_name), wanted).new == tiny.HEAD


def test_transformers_opens_one_that_we_trained(tmp_path):
    from transformers import AutoTokenizer

    start, data = save_theirs(tmp_path / "start"), tmp_path / "train.jsonl"
    answers = {"text": ["it"], "answer_start": [6]}
    record = {"id": "1", "question": "who", "context": "wrote it", "answers": answers}
    data.write_text(json.dumps(record), encoding="utf-8")
    flags = "--task squad --max_seq_length 16 --max_query_length 4 --max_steps 3 --seed 1 --lr 0.01"
    paths = ["--model", start, "--train_file", data, "--output_dir", tmp_path / "run"]
    assert main([*flags.split(), "--precision", "float32", *map(str, paths)]) == 0

    best = tmp_path / "run/seed_1/best"
    assert np.abs(assert_same_logits(best) - assert_same_logits(start)).max() > 0.01
    assert AutoTokenizer.from_pretrained(best)("Who", "its")["input_ids"] == [2, 6, 3, 8, 9, 3]
