"""One model with its weights in memory: from questions to what it finds in their passages."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from evaluate.spans import Decoded, Reading, decode_readings, readings_of
from mrc.inference.outputs import window_outputs
from mrc.inference.trained import TrainedModel
from mrc_base.log import log
from preprocess.batches import padded_lengths
from preprocess.examples import Question
from preprocess.store import WindowStore, build_store

if TYPE_CHECKING:
    from mrc.cluster import Cluster

Network = Callable[[Mapping[str, np.ndarray]], np.ndarray]


class LoadedModel:
    """Nothing in it changes after loading, so threads may share it. Ranks share its work."""

    def __init__(self, model: TrainedModel, cluster: Cluster | None = None) -> None:
        self.model, self._cluster = model, cluster
        self._network = _open_network(model, cluster)

    def read(self, questions: Sequence[Question], label: str | None = None) -> Iterator[Reading]:
        """Run the network now, and give its logits question by question."""
        model = self.model
        store = build_store(
            [question._replace(answers=None) for question in questions],
            model.tokenizer,
            model.window_shape,
            training=False,
            unanswerable=model.task.unanswerable,
        )
        _warn_of_lost_text(store, model)
        assert model.settings.micro_batch is not None
        logits = window_outputs(
            store.lengths,
            model.settings.micro_batch,
            lambda windows: self._network(_inputs(store, windows)),
            self._cluster,
            label,
        )
        return readings_of(store, logits)

    def decode(self, readings: Iterable[Reading], at_least: int = 1) -> Decoded:
        settings = self.model.settings
        return decode_readings(
            readings,
            n_best=max(settings.n_best, at_least),
            max_ans_length=settings.max_ans_length,
            unanswerable=self.model.task.unanswerable,
        )


def _open_network(model: TrainedModel, cluster: Cluster | None) -> Network:
    if model.onnx_file:
        from mrc.inference.onnx_network import OnnxNetwork

        threads = cluster.threads if cluster else model.settings.threads
        return OnnxNetwork(model.onnx_file, threads)
    from mrc.inference.tf_network import TensorFlowNetwork

    return TensorFlowNetwork(model, cluster.session_config if cluster else None)


def _inputs(store: WindowStore, windows: np.ndarray) -> dict[str, np.ndarray]:
    """Padded as in training, since another length could change the logits' last bits."""
    length = padded_lengths(store.lengths[windows], store.shape.max_seq_length).max()
    batch = store.batch(windows, length)
    return {name: batch[name] for name in ("input_ids", "input_mask", "segment_ids")}


def _warn_of_lost_text(store: WindowStore, model: TrainedModel) -> None:
    truncated, unknown = store.report["truncated_questions"], store.report["unknown_token_share"]
    if truncated:
        log.warning(
            f"{truncated:,} question(s) are cut to --max_query_length "
            f"{model.settings.max_query_length} tokens"
        )
    if unknown > 0.05:
        log.warning(
            f"{unknown:.1%} of tokens are not in the vocabulary of {model.files.name}. "
            "Check the model's language and --do_lower_case."
        )
