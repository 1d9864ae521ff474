"""A real model folder, with weights set so that its answers are known."""

from dataclasses import replace

import numpy as np

from tests.unit.models import tiny_weights as tiny

CONFIG = replace(tiny.tiny_config(layers=1), max_position_embeddings=64)


def write_spotter(folder, word="wrote", head=True, **settings):
    """It points at `word`. With no kernels, a layer only normalises its input."""
    shapes = tiny.shapes_of(CONFIG)
    weights = {name: np.full(shapes[name], name.endswith("gamma"), np.float32) for name in shapes}
    weights["bert/embeddings/word_embeddings"][tiny.VOCABULARY.index(word), :2] = 1, -1
    weights["cls/squad/output_weights"][:, 0] = 2  # so that a span of the word alone scores 8
    kept = {name: value for name, value in weights.items() if head or name not in tiny.HEAD}
    return tiny.write_tiny_folder(folder, CONFIG, kept, **settings)
