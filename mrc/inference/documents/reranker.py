"""Score how well chunks answer a question, with a cross-encoder that reads both together."""

from __future__ import annotations

import os
from typing import Sequence

import numpy as np

from models.config import BertConfig, Head
from mrc.inference.backends import Arrays
from mrc.inference.model import window_outputs
from mrc.tasks.classify.task import ClassifyTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.model_files import find_model
from mrc_base.optional import require_installed
from preprocess.classify.examples import Text
from preprocess.classify.store import build_store
from preprocess.windows.batches import padded_lengths
from preprocess.windows.shape import WindowShape
from tokenizations.tokenizer import Tokenizer

_LONGEST_WINDOW, _MICRO_BATCH = 384, 4


class Reranker:
    """A classifier of pairs with one logit, as sentence-transformers saves. Threads may share it.

    It is no `Model`, since those choose among two labels or more.
    """

    def __init__(self, name: PathLike, threads: int | None = None, gpu: int | None = None) -> None:
        require_installed("tensorflow", "a reranker")
        files = find_model(os.fspath(name))
        config, head = BertConfig.from_json_file(files.config), Head.from_json_file(files.config)
        self._task = ClassifyTask(name="classify", labels=head.labels)
        if not (self._task.accepts(head) and len(head.labels) == 1):
            raise UserError(f"{name}: is not a reranker, which classifies pairs with one label")

        from mrc.inference.backends.tensorflow import TensorFlowBackend

        self._backend = TensorFlowBackend(files, config, self._task, None, threads, gpu)
        self._tokenizer, self._threads = Tokenizer(files.tokenizer), threads
        self._shape = WindowShape(min(_LONGEST_WINDOW, config.longest_window))

    def __call__(self, question: str, texts: Sequence[str]) -> np.ndarray:
        pairs = [Text(str(number), (question, text)) for number, text in enumerate(texts)]
        store = build_store(pairs, self._tokenizer, self._shape, self._task.labels)

        def run(windows: np.ndarray) -> Arrays:
            length = padded_lengths(store.lengths[windows], self._shape.max_seq_length).max()
            return self._backend(store.batch(windows, int(length)))

        outputs = window_outputs(store.lengths, _MICRO_BATCH, run, threads=self._threads)
        return np.concatenate(outputs["logits"])
