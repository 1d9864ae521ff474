import numpy as np
import pytest

from models.config import BertConfig
from models.weights.pretrained import load_weights
from mrc_base.model_files import find_model
from tests.unit.models import tiny_weights as tiny

CONFIG = tiny.tiny_config()
WEIGHTS = tiny.random_weights(CONFIG)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_what_is_written_reads_back(tmp_path):
    folder = tiny.write_tiny_folder(tmp_path / "best", CONFIG, WEIGHTS, task="drcd")
    model = find_model(str(folder))
    assert BertConfig.from_json_file(model.config) == CONFIG
    assert model.saved_settings() == {"do_lower_case": True, "task": "drcd"}
    assert model.tokenizer.switch("do_lower_case") is True
    tiny.assert_same(load_weights(model.weights, tiny.shapes_of(CONFIG)).values, WEIGHTS)
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1


def test_equal_input_gives_equal_bytes(tmp_path):
    reordered = {name: np.asfortranarray(WEIGHTS[name]) for name in reversed(list(WEIGHTS))}
    first = tiny.write_tiny_folder(tmp_path / "first", CONFIG, WEIGHTS, a=1, b={"c": 2, "d": 3})
    second = tiny.write_tiny_folder(tmp_path / "second", CONFIG, reordered, b={"d": 3, "c": 2}, a=1)
    assert contents(first) == contents(second)


def test_a_failed_write_leaves_the_old_model(tmp_path):
    folder = tiny.write_tiny_folder(tmp_path / "best", CONFIG, WEIGHTS, step=1)
    before = contents(folder)
    with pytest.raises(KeyError, match="bert/stray"):
        tiny.write_tiny_folder(folder, CONFIG, {**WEIGHTS, "bert/stray": np.zeros(())}, step=2)
    assert contents(folder) == before
