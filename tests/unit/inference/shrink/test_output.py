"""Where `shrink` may write, and what it says of the result."""

from dataclasses import replace

import pytest

from models.config import LayerSize
from mrc.inference.model import Model
from mrc.inference.shrink import Summary, validate
from mrc_base.errors import UserError
from tests.unit.inference.word_spotter import write_spotter


@pytest.fixture
def model(tmp_path):
    (tmp_path / "seed_1").mkdir()
    return Model.open(write_spotter(tmp_path / "seed_1/best", task="squad"))


def test_a_folder_that_stands_for_other_models_is_refused(model, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    for folder in (tmp_path, tmp_path / "seed_1"):
        with pytest.raises(UserError, match="is a run's or a seed's folder"):
            validate(model, folder)
    validate(model, tmp_path / "small")


def test_same_width_is_advised_only_where_it_helps(model):
    summary = Summary("small", [1], [4], False, 10, 90.0, 2.0, {}, {})
    assert "--same_width" in summary.describe(model)
    own_task = replace(model, task=replace(model.task, name="mine"))
    shrunk = replace(model, config=model.config.with_sizes([LayerSize(1, 4)]))
    for source in (own_task, shrunk):
        assert summary.describe(source).endswith("transformers cannot open it.")
