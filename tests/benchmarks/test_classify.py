"""Classifiers, held to transformers."""

import numpy as np

from mrc.inference.model import Model
from tests.end_to_end.tasks.classify.test_peer import our_logits, their_logits


def test_the_published_sst2_model_gives_transformers_logits():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    examples = [("A naïve, lovely film.",), ("It never ends, and I wish it had not begun!",)]
    assert Model.open(name).task.labels == ("NEGATIVE", "POSITIVE")
    np.testing.assert_allclose(our_logits(name, examples), their_logits(name, examples), atol=1e-4)
