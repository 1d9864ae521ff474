from types import SimpleNamespace

import numpy as np
import pytest

from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.base import Result
from preprocess.pretraining.blanks import MaskedText
from tests.unit.tokenizations.published import BERT, ours


@pytest.mark.parametrize("models", [1, 3])
def test_a_longer_list_changes_no_probability(models):
    tokenizer, examples = ours(BERT), [MaskedText("", "[MASK]")]
    store = SimpleNamespace(
        tokenizer=tokenizer, examples=examples, example_index=[0], mask_positions=[[1]]
    )
    logits = np.full((models, 1, len(tokenizer.vocabulary)), -30.0)
    logits[:, 0, 1000:1060] = np.random.RandomState(0).randn(models, 60)

    def listed(n_best):
        task, settings = load_task("pretrain"), Settings(n_best=n_best)
        results = [Result(task, store, {"logits": [each]}, settings) for each in logits]
        return task.decode(results).nbest[""][0]

    whole = listed(60)
    assert len(whole) == 60
    for n_best in (1, 5, 25):
        assert listed(n_best) == whole[:n_best]
