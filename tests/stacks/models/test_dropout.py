"""The hashed masks of a compiled graph."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from models.dropout import draw_keys, expand_keys, for_whole_batch, keep_mask
from preprocess.windows.batches import rows_to_compute

LENGTHS = np.array([40, 7, 25, 33])


def masks(places, length, step=0, site=1):
    """Each window's masks for its tokens, its attention and itself, and that of a shared table."""
    real = np.arange(length) < LENGTHS[places, None]
    rows, count = rows_to_compute(real), len(places)
    with tf.Graph().as_default(), tf.Session() as session:
        keys = expand_keys(tf.constant(draw_keys(1, step, np.array(places))), length, rows)
        seed = tf.constant([site << 32, 0], tf.int64)
        shapes = [(len(rows), 256), (count, 3, length, length), (count, 256)]
        wanted = [keep_mask(tf.ones(shape), 0.25, seed, keys) for shape in shapes]
        wanted.append(keep_mask(tf.ones(shapes[0]), 0.25, seed, for_whole_batch(keys))[:8])
        tokens, attention, windows, table = session.run(wanted)
    tokens = np.split(tokens, np.cumsum(LENGTHS[places]))
    return {
        place: [tokens[i], attention[i, :, :size, :size], windows[i], table]
        for i, (place, size) in enumerate(zip(places, LENGTHS[places]))
    }


def test_a_windows_masks_do_not_depend_on_its_neighbours_or_its_padding():
    together, apart = masks([0, 1, 2, 3], 40), masks([3, 1], 64)
    for place in apart:
        for one, other in zip(together[place], apart[place]):
            np.testing.assert_array_equal(one, other)


def test_masks_keep_their_share_and_are_independent():
    usual = masks([0, 3], 40)
    for kind in (0, 1):
        first = usual[0][kind]
        assert first.mean() == pytest.approx(0.75, abs=0.02)
        others = [masks([0], 40, **change)[0][kind] for change in ({"step": 1}, {"site": 2})]
        others += [np.roll(first, 1, axis) for axis in range(first.ndim)]
        for other in others:
            assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.05
    assert abs(np.corrcoef(usual[0][0][:33].ravel(), usual[3][0].ravel())[0, 1]) < 0.05
