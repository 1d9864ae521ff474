"""Shrink a trained model by structured pruning, and compare the result with it on held-out data."""

from __future__ import annotations

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Mapping, NamedTuple, Sequence

import numpy as np

from models.config import BertConfig
from models.weights.folder import describe_model, write_weights
from mrc.inference.backends import Arrays
from mrc.inference.card_usage import opens_in_transformers
from mrc.inference.model import Model
from mrc.inference.model_card import Stage, model_card
from mrc.inference.shrink.graph import BlockGraph
from mrc.inference.shrink.pruner import Pruner
from mrc.runs.folders import RunFolder, SeedFolder
from mrc.tasks.base import Example, Scores
from mrc.tasks.protocols import SelfSupervised
from mrc.tasks.scoring import score_examples
from mrc_base.errors import UserError
from mrc_base.files import require_utf_8, write_text
from mrc_base.log import held_warnings, log
from mrc_base.model_files import CARD, CONFIG, OWN_SETTINGS
from mrc_base.own_files import OwnFiles
from mrc_base.tokenizer_files import TOKENIZER_FILES
from mrc_base.weight_files import SAFETENSORS
from preprocess.windows.batches import prediction_batches
from preprocess.windows.features import at_most
from preprocess.windows.parts import Part, TooFewGroups

if TYPE_CHECKING:
    from mrc.cluster import Cluster

TOKENS = 60_000  # that are fitted on. Time and memory grow in proportion.
_FEW_TOKENS_PER_UNIT = 5
_MOST_HELD_OUT, _SHARE_HELD_OUT = 200, 0.2
_EXAMPLES_AT_ONCE = 512
_TOKENS_IN_BATCH = 2048
_FILES = (CONFIG, SAFETENSORS, OWN_SETTINGS, CARD, *TOKENIZER_FILES)


class Summary(NamedTuple):
    """The pruned model's sizes, and how it compares with its source on the held-out examples."""

    output_dir: str
    heads: list[int]
    widths: list[int]
    opens_in_transformers: bool
    held_out: int
    agreement: float  # the percentage of equal predictions
    measured_speedup: float
    before: Scores  # empty without labels
    after: Scores

    def describe(self, source: Model) -> str:
        could_open = opens_in_transformers(source.task, source.config)
        advice = " If you need that, give --same_width." if could_open else ""
        scores = [f"{x.upper()} {self.before[x]:.2f} to {self.after[x]:.2f}" for x in self.before]
        lines = [
            f"It is {self.measured_speedup:g} times as fast here, and agrees with its source on "
            f"{self.agreement:g}% of {self.held_out:,} held-out examples.",
            *([f"Their scores went from {', and '.join(scores)}."] if scores else []),
            "transformers can open it."
            if self.opens_in_transformers
            else f"transformers cannot open it.{advice}",
        ]
        return "\n".join(lines)


class _Trial(NamedTuple):
    """What a model did on the held-out examples."""

    predictions: Mapping[str, object]
    scores: Scores
    seconds: float


def shrink(
    model: Model,
    examples: Sequence[Example],
    speedup: float,
    same_width: bool,
    folder: Path,
    cluster: Cluster,
) -> Summary:
    """Write the pruned model into `folder`, and return a summary that compares the two."""
    fitted_on, held_out = hold_out(examples)
    batches = sample_batches(model, fitted_on)
    with closing(BlockGraph(model, cluster.threads, cluster.gpu)) as graph:
        config, weights = Pruner(graph, model.config, batches).prune(speedup, same_width)
    with OwnFiles(folder).replacing(_FILES) as draft:
        write_pruned(draft, model, config, weights)
        log.info(f"Comparing the two models on {len(held_out):,} held-out {model.task.noun}(s)")
        pruned = Model.open(draft)
        before, after = (_try(each, held_out, cluster) for each in (model, pruned))
        same = [after.predictions[key] == before.predictions[key] for key in before.predictions]
        agreement = round(100 * float(np.mean(same)), 1)
        write_text(draft / CARD, _card(model, config, speedup, agreement, len(same)))
    return Summary(
        output_dir=str(folder),
        heads=[size.num_attention_heads for size in config.sizes],
        widths=[size.intermediate_size for size in config.sizes],
        opens_in_transformers=opens_in_transformers(model.task, config),
        held_out=len(held_out),
        agreement=agreement,
        measured_speedup=round(before.seconds / after.seconds, 2),
        before=before.scores,
        after=after.scores,
    )


def validate(model: Model, folder: Path) -> None:
    """Refuse a model that pruning does not suit, and a folder where files would be lost."""
    name = model.files.name
    if model.onnx_file:
        raise UserError(f"{name}: is an ONNX export. Give the model that it was made from.")
    if model.config.design.shared_layers:
        raise UserError(
            f"{name}: is {model.config.family.name}, whose layers all share one set of weights, so "
            "they cannot be pruned one by one. To make it faster, train it with --num_layers."
        )
    if isinstance(model.task, SelfSupervised):
        raise UserError(
            f"{name}: is for --task {model.task.name}, and pruning keeps only what one task needs. "
            "Fine-tune it first, and shrink the result."
        )
    if folder.is_dir() and os.path.samefile(folder, model.files.config.parent):
        raise UserError(f"{folder}: holds the model itself. Choose another --output_dir.")
    if RunFolder(folder).holds_a_run() or SeedFolder(folder).best.is_dir():
        raise UserError(
            f"{folder}: is a run's or a seed's folder, so as a --model it would stand for the "
            "trained models, and not the pruned one. Choose another --output_dir."
        )
    require_utf_8(folder, "TensorFlow")
    OwnFiles(folder).check(_FILES)


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], Sequence[Example]]:
    """Split off the examples to compare on. They share no text with those that are fitted on."""
    # More than is needed, so that those that are taken come from many passages.
    share = min(_SHARE_HELD_OUT, 5 * _MOST_HELD_OUT / max(len(examples), 1))
    try:
        held = Part(2, share, 0, held_out=True).holds([each.group for each in examples])
    except TooFewGroups:
        raise UserError(
            "--input needs at least two different texts, since some are held out to check the "
            "result. A few hundred examples are best."
        ) from None
    fitted_on = [each for each, is_held in zip(examples, held) if not is_held]
    return fitted_on, at_most(_MOST_HELD_OUT, [x for x, is_held in zip(examples, held) if is_held])


def sample_batches(model: Model, examples: Sequence[Example], tokens: int = TOKENS) -> list[Arrays]:
    """Make batches of random windows, with about `tokens` in all if the examples have so many."""
    random = np.random.RandomState(0)
    order, batches, left = random.permutation(len(examples)), [], tokens
    size = max(_TOKENS_IN_BATCH // model.settings.max_seq_length, 1)
    for first in range(0, len(order), _EXAMPLES_AT_ONCE):
        with held_warnings():  # their counts would be of this part alone
            features = model.featurize([examples[n] for n in order[first:][:_EXAMPLES_AT_ONCE]])
        windows = random.permutation(len(features))
        lengths = features.lengths[windows].astype(np.int64)
        lengths = lengths[np.cumsum(lengths) - lengths < left]
        for run in prediction_batches(lengths, size):
            batches.append(features.batch(windows[run], int(lengths[run].max())))
        left -= int(lengths.sum())
        if left <= 0:
            break
    log.info(f"Fitting on {tokens - left:,} tokens")
    if tokens - left < min(_FEW_TOKENS_PER_UNIT * model.config.intermediate_size, tokens):
        log.warning("that is little to fit on, so score the result on more examples before use")
    return batches


def write_pruned(folder: Path, model: Model, config: BertConfig, weights: Arrays) -> None:
    """Write all but the card. The logits were fitted to the source's, so its calibration holds."""
    describe_model(folder, config, model.tokenizer, model.saved_settings(), model.task.head)
    write_weights(folder / SAFETENSORS, weights, config, model.task.head)


def _try(model: Model, examples: Sequence[Example], cluster: Cluster) -> _Trial:
    loaded = replace(model, precision_was_given=False).load(cluster)
    with held_warnings():
        loaded.run(examples[:1])  # the first batch also optimises the graph
        began = time.perf_counter()
        predictions = model.task.decode([loaded.run(examples)]).best
        seconds = time.perf_counter() - began
        scores = score_examples(model.task, examples, predictions)
    shown = {name: round(scores[name], 2) for name in model.task.metrics if name in scores}
    return _Trial(predictions, shown, seconds)


def _card(model: Model, config: BertConfig, speedup: float, agreement: float, count: int) -> str:
    note = (
        f"Pruned so that its layers need {speedup:g} times fewer multiplications. On {count:,} "
        f"held-out {model.task.noun}s, {agreement:g}% of its predictions equal the source's. "
        "Any scores above are from before."
    )
    if config.layer_sizes:
        note += " Its layers have sizes of their own, so transformers cannot open it."
    return model_card(model.task, config, model.files, Stage("Pruning", note, relation="finetune"))
