"""The moving average of the weights."""

import numpy as np
import pytest

from tests.stacks.optimizations.test_optimizer import Rig


@pytest.mark.parametrize("decay", [0.25, 0.999])
def test_the_average_equals_numpys_and_skips_overflowed_steps(decay):
    rig, expected = Rig(average_decay=decay, use_fp16=True), 0
    for done, gradient in enumerate(np.random.RandomState(0).normal(size=(10, 3))):
        rig.step([np.inf, 0, 0])
        rig.step(gradient)
        kept = min(decay, done / (done + 9))
        expected = kept * expected + (1 - kept) * rig.values().astype(float)
        average = rig.session.run(rig.optimizer.averages["kernel"])
        np.testing.assert_allclose(average, expected, atol=1e-6)
    assert np.abs(average - rig.values()).max() > 1e-4
