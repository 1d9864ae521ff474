"""Pre-training's files as features, and what the user should know about them."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import numpy as np

from mrc.settings import Settings
from mrc.tasks.data import Data, warn_of_unknown_tokens, window_shape
from mrc_base.errors import UserError
from mrc_base.log import log
from preprocess.pretraining.blanks import Blanked, BlankWindows, read_blanked
from preprocess.pretraining.masked import MaskedWindows
from preprocess.pretraining.shards.paths import find_shards, fingerprint_of, origin_of
from preprocess.pretraining.shards.store import Shards
from preprocess.pretraining.store import MASKED_SHARE, TextWindows, load_store
from preprocess.windows.cache import DataSource
from tokenizations.tokenizer import Tokenizer


class PretrainData(Data[MaskedWindows]):
    """Its examples are texts with [MASK] in them, and only the user knows what those hide."""

    compares_examples = False

    def examples_in(self, files: Sequence[str], settings: Settings) -> list[Blanked]:
        return read_blanked(files, settings.encoding)

    def windows_of(
        self, examples: Sequence[Blanked], tokenizer: Tokenizer, settings: Settings
    ) -> BlankWindows:
        store = BlankWindows(examples, tokenizer, window_shape(settings))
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
        store.few_shapes, store.origin = settings.xla, origin_of(files)
        return store

    def examples_behind(self, store: Any, split: str, settings: Settings) -> Sequence[Any]:
        """A corpus is too large to compare text by text, so `report` compares its files."""
        return ()

    def report(self, split: str, store: MaskedWindows, settings: Settings) -> dict[str, Any]:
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

    def require_labels(self, store: MaskedWindows) -> None:
        if not store.mask_counts(np.arange(len(store))).any():
            raise UserError(
                "--dev_file: masked_lm_positions is 0 throughout, so nothing can be scored"
            )

    def fingerprint(self, path: str) -> str:
        return fingerprint_of(path)


def _text_report(split: str, store: TextWindows, report: dict[str, Any]) -> dict[str, Any]:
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
