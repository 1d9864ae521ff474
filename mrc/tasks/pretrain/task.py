"""Masked language modelling. A run scores held-out masks, and `predict` fills in the user's own."""

from __future__ import annotations

from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Iterator,
    Mapping,
    Sequence,
    cast,
)

import numpy as np

from evaluate.tally import Tally
from mrc.settings import Settings
from mrc.tasks.base import (
    BY_WINDOW,
    POSITIONS,
    Calibration,
    Evaluation,
    Outputs,
    Predictions,
    Result,
    Scores,
    Signature,
    Task,
)
from mrc.tasks.inspection import Inspector
from mrc.tasks.pretrain import filling
from mrc.tasks.pretrain.guesses import (
    Guesses,
    guesses_in,
    masked_ids,
    read_guesses,
    review,
    tally_guesses,
)
from mrc.tasks.pretrain.sample import write_sample
from mrc.tasks.protocols import (
    Checks,
    FileFormats,
    HasSample,
    Inspectable,
    SelfSupervised,
    Servable,
    Tallied,
)
from mrc.tasks.review import Review
from mrc.tasks.splits import warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from mrc_base.log import log
from preprocess.pretraining.blanks import MASK, FillMaskWindows, MaskedText, read_masked_texts
from preprocess.pretraining.shards import Shards, find_shards, fingerprint_of, origin_of
from preprocess.pretraining.store import MASKED_SHARE, MaskedWindows, TextWindows, load_store
from preprocess.windows.cache import DataSource
from preprocess.windows.features import Features
from tokenizations.tokenizer import Tokenizer

if TYPE_CHECKING:
    from models.heads.network import Network

# From `predict`, the text with its masks filled in. From a run, the fields of a window's `Guesses`.
Prediction = Any


class PretrainTask(
    Tallied[MaskedText, Prediction],
    SelfSupervised[MaskedText, Prediction],
    Servable[MaskedText],
    Inspectable,
    HasSample,
    Checks[MaskedText, Prediction],
    FileFormats[Prediction],
    Task[MaskedText, Prediction],
):
    """Its examples are texts with [MASK] in them. Training reads a corpus, and masks it itself."""

    architecture = "ForPreTraining"
    metrics = ("mlm_accuracy",)
    also_logged = ("masked_loss", "nsp_accuracy")
    noun = "text"
    examples_depend_on = (
        "dev_file",  # in its order, since a window's number seeds its masks
        "vocabulary",
        "do_lower_case",
        "to_simplified",
        "max_seq_length",
        "max_predictions_per_seq",
    )
    pipeline_tag = "fill-mask"
    signature = Signature(
        outputs={"logits": (*POSITIONS, "vocabulary")},
        labels={
            "masked_lm_ids": POSITIONS,
            "masked_rows": ("masks",),
            "next_sentence_labels": BY_WINDOW,
        },
        more_inputs={"masked_lm_positions": POSITIONS},
    )

    # Data

    def read(self, files: Sequence[str], settings: Settings) -> list[MaskedText]:
        return read_masked_texts(files, settings.encoding)

    def featurize(
        self, examples: Sequence[MaskedText], tokenizer: Tokenizer, settings: Settings
    ) -> FillMaskWindows:
        store = FillMaskWindows(examples, tokenizer, window_shape(settings))
        warn_of_unknown_tokens("input", store.report["unknown_token_share"])
        return store

    def load(
        self, source: DataSource, tokenizer: Tokenizer, settings: Settings, split: str
    ) -> MaskedWindows:
        store: MaskedWindows
        files = list(map(str, source.paths))
        shards, shape = find_shards(files), window_shape(settings)
        if settings.folds or (shards and source.part):
            raise UserError(
                "--task pretrain has no --folds, and --dev_share only for text. Give --dev_file."
            )
        if shards:
            held_out = [shard for shard in shards if "_test_" in shard.name]  # as NVIDIA names them
            if source.training and 0 < len(held_out) < len(shards):
                log.warning(
                    f"{len(held_out)} of the training shards, such as {held_out[0]}, look like "
                    "test shards. To hold them out, name the others: --train_file FOLDER/*training*"
                )
            store = Shards(
                shards, tokenizer.vocabulary, shape.max_seq_length, source.training, source.limit
            )
            store.padding_id = tokenizer.template.padding
        else:
            store = load_store(source, tokenizer, shape, settings.max_predictions_per_seq)
        store.origin = origin_of(files)
        return store

    def summarize(self, split: str, features: Features, settings: Settings) -> dict[str, object]:
        store = cast(MaskedWindows, features)
        report = {"windows": len(store), **store.report}
        trained_on = {Path(name).resolve() for name in settings.train_file}
        for name in getattr(settings, f"{split}_file") if split != "train" else ():
            if Path(name).resolve() in trained_on:
                log.warning(f"{split}: {name} is also trained on, so the score is too high")
        if isinstance(store, TextWindows):
            return _text_report(split, store, report)
        log.info(f"{split}: {len(store):,} records of {report['shards']:,} shard(s), ready masked")
        if store.most_masks > settings.max_predictions_per_seq:
            log.warning(
                f"{split}: the shards have up to {store.most_masks} masks a record, and all are "
                f"used. --max_predictions_per_seq {settings.max_predictions_per_seq} is only "
                "for text."
            )
        return report

    def require_labels(self, dev: Features) -> None:
        if not cast(MaskedWindows, dev).mask_counts(np.arange(len(dev))).any():
            raise UserError(
                "--dev_file: masked_lm_positions is 0 throughout, so nothing can be scored"
            )

    def fingerprint(self, path: str) -> str:
        return fingerprint_of(path)

    def write_sample(self, folder: Path) -> tuple[Path, Path]:
        return write_sample(folder)

    def inspector(self, split: str, features: Features, vocabulary: Sequence[str]) -> Inspector:
        return _MaskInspector(split, features, vocabulary)

    # Model

    @property
    def network(self) -> Network:
        from models.heads.pretraining import PretrainingNetwork

        return PretrainingNetwork()

    # Results of `predict`

    def decode(self, results: Sequence[Result]) -> Predictions[Prediction]:
        return filling.average(list(map(filling.decode, results)), results[0].settings.n_best)

    def parse_input(self, inputs: Mapping[str, Sequence[str]]) -> list[MaskedText]:
        text, *more = inputs["text"]
        if more or MASK not in text:
            raise UserError(f'--text takes one text, in quotes, such as "Paris is in {MASK}."')
        return [MaskedText("", text)]

    def reply(self, examples: Sequence[MaskedText], results: Sequence[Result]) -> JsonObject:
        predictions = self.decode(results)
        return {"text": predictions.best[""], "nbest": predictions.candidates("")}

    # Results of a run

    def evaluate(
        self,
        features: Features,
        outputs: Outputs,
        settings: Settings,
        calibration: Calibration | None = None,
    ) -> Evaluation[Prediction]:
        found = guesses_in(cast(MaskedWindows, features), outputs)
        best = {key: each._asdict() for key, each in zip(features.ids(), found)}
        return Evaluation(tally_guesses(found).scores(), Predictions(best))

    def read_scored(
        self, path: Path, files: Sequence[str]
    ) -> tuple[list[MaskedText], Mapping[str, Prediction]]:
        predictions = read_guesses(path, files)
        return [MaskedText(key, "") for key in predictions], predictions

    def tally(self, labelled: Sequence[MaskedText], predictions: Mapping[str, Prediction]) -> Tally:
        return tally_guesses([Guesses(**predictions[each.id]) for each in labelled])

    def review_scored(self, predictions: Mapping[str, Prediction]) -> Review:
        return review([Guesses(**each) for each in predictions.values()])

    def baselines(self, dev: Features) -> dict[str, Scores]:
        counts = masked_ids(cast(MaskedWindows, dev)).values()
        accuracy = 100 * max(counts, default=0) / max(sum(counts), 1)
        return {"the commonest token": {"mlm_accuracy": accuracy}}


class _MaskInspector(Inspector[MaskedText]):
    """Shows each window with one draw of its masks. A corpus has no examples but its windows."""

    def with_windows(
        self, examples: Sequence[MaskedText]
    ) -> Iterator[tuple[MaskedText, list[int]]]:
        store = cast(MaskedWindows, self.features)
        return ((MaskedText(store.id_of(window), ""), [window]) for window in range(len(store)))

    def describe(self, example: MaskedText) -> list[tuple[str, str]]:
        return []

    def mark(self, example: MaskedText, window: int, tokens: list[str]) -> tuple[str, list[str]]:
        masks = zip(self.field("masked_lm_positions", window), self.field("masked_lm_ids", window))
        hidden = {position: self.token(index) for position, index in masks if position}
        marked = [f"{x}/{hidden[n]}" if n in hidden else x for n, x in enumerate(tokens)]
        order = "does not follow" if self.field("next_sentence_labels", window) else "follows"
        return f"label: {len(hidden)} as shown/hidden; the second segment {order}", marked


def _text_report(split: str, store: TextWindows, report: JsonObject) -> JsonObject:
    windows = np.arange(len(store))
    masks, wanted = store.mask_counts(windows), store.wanted_masks(windows)
    report.update(masks=int(masks.sum()), windows_short_of_masks=int((masks < wanted).sum()))
    log.info(
        f"{split}: {report['documents']:,} documents, {report['tokens']:,} tokens; "
        f"{len(store):,} windows with {report['masks']:,} masks; "
        f"{report['sentences_cut']:,} sentences cut; {report['tokens_dropped']:,} tokens dropped"
    )
    if report["windows_short_of_masks"]:
        log.warning(
            f"{split}: {report['windows_short_of_masks']:,} windows get fewer than "
            f"{MASKED_SHARE:.0%} of their tokens masked. --max_predictions_per_seq {wanted.max()} "
            "would give them all."
        )
    if report["documents"] == 1:
        log.warning(
            f"{split}: the text is one document, so false next sentences come from it too. "
            "Put a blank line between documents."
        )
    elif report["sentences"] < 1.5 * report["documents"]:
        log.warning(
            f"{split}: most documents are one sentence, which is cut in two to make a pair. "
            "A blank line belongs between documents, not between sentences."
        )
    warn_of_unknown_tokens(split, report["unknown_token_share"])
    return report
