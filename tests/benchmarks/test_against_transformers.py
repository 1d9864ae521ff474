"""Each family and head: transformers' logits and gradients, from its files and back to them."""

import numpy as np
import pytest

from models.config import BertConfig
from mrc_base.model_files import find_weights
from tests.end_to_end.models.families.test_against_transformers import run_ours
from tests.unit.models.families import tiny


@pytest.mark.parametrize(
    "name",
    [
        "albert/albert-base-v2",
        "distilbert/distilroberta-base",
        "FacebookAI/xlm-roberta-base",
        "answerdotai/ModernBERT-base",
    ],
)
def test_published_weights_give_their_logits(name):
    import torch
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    text = "The town lies where two rivers meet. Its first bridge was opened in 1784. "
    texts = [text * (9 if "Modern" in name else 1), "Who built it?"]  # beyond a local layer's reach
    encoded = AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="np")
    mask = encoded["attention_mask"]
    batch = {"input_ids": encoded["input_ids"], "input_mask": mask, "segment_ids": 0 * mask}
    model = AutoModelForMaskedLM.from_pretrained(name)
    if "albert" in name:  # beside its trained bias it stores zeros, and transformers 5 takes those
        model.predictions.decoder.bias = model.predictions.bias
    with torch.no_grad():
        rounded = tiny.their_logits(model, batch).numpy()
        expected = tiny.their_logits(model.double(), batch).numpy()
    weights = find_weights(name)
    config = BertConfig.from_json_file(weights.with_name("config.json"))
    logits, _ = run_ours(weights, config, "ForMaskedLM", batch)
    ours, theirs = (np.abs(each - expected)[mask == 1].max() for each in (logits, rounded))
    print(f"{name}: from float64, we are {ours:.2g} apart and transformers' float32 {theirs:.2g}")
    assert ours < max(1e-4 * np.abs(expected).max(), 3 * theirs)
