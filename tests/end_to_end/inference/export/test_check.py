"""The comparison of an export's logits with its source's."""

import numpy as np
import pytest

from mrc.inference.export import _compare
from mrc.tasks.base import BY_POSITION, Signature
from mrc_base.errors import UserError

MASK = np.arange(30) < np.array([[30], [12]])
LOGITS, NOISE = np.random.RandomState(0).normal(size=(2, *MASK.shape))
SHIFT = 2.0


def error_of(exported, quantized):
    probes, signature = [{"input_mask": MASK.astype(int)}], Signature({"logits": BY_POSITION})
    sides = [{"logits": LOGITS}], [{"logits": np.where(MASK, exported, 99.0)}]
    return _compare(probes, *sides, signature, quantized)["relative_error"]


def test_only_int8_may_shift_all_logits_together():
    assert error_of(LOGITS + SHIFT, quantized=True) < 1e-9
    with pytest.raises(UserError, match="logits differ"):
        error_of(LOGITS + SHIFT, quantized=False)


def test_other_errors_of_int8_count():
    assert error_of(LOGITS + SHIFT + NOISE / 10, quantized=True) == pytest.approx(0.1, abs=0.03)
    for error in (NOISE, np.array([[1.0], [-1.0]])):  # windows compete with each other
        with pytest.raises(UserError, match="without --quantize"):
            error_of(LOGITS + error, quantized=True)
