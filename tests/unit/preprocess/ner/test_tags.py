"""The moves between tags that each scheme allows."""

import numpy as np
import pytest

from preprocess.ner.tags import BIO, BIOES, BMES, chunks_of, labels_for, may_follow, tags_of


@pytest.mark.parametrize("scheme", [BIO, BIOES, BMES])
def test_the_allowed_moves_are_those_that_a_scheme_can_write(scheme):
    chance, labels = np.random.RandomState(0), labels_for("PL", scheme)
    tags = tags_of(chunks_of(list(chance.choice(labels_for("PL", BIO), 3000))), 3000, scheme)
    allowed = {(a, b) for a in labels for b in labels if may_follow(a, b, scheme)}
    assert allowed == set(zip(tags, tags[1:]))
