"""Pre-training: a masked language model, with next-sentence prediction."""

from __future__ import annotations

from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from models.config import BertConfig, Head
from mrc.tasks.serving import Review, Signature, Voter
from mrc.tasks.task import Evaluation, Tally, Task, warn_of_unknown_tokens

if TYPE_CHECKING:
    import numpy as np
    import tensorflow.compat.v1 as tf

    from models.layers import Mode
    from mrc.settings import Settings
    from mrc.tasks.pretrain.filling import Filling
    from preprocess.pretraining.blanks import Blanked, BlankWindows
    from preprocess.pretraining.masked import MaskedWindows
    from tokenizations.wordpiece import Tokenizer


class PretrainTask(Task["MaskedWindows"]):
    name = "pretrain"
    defaults = MappingProxyType({"seed": (123,), "max_seq_length": 128})
    metrics = ("mlm_accuracy",)
    also_logged = ("masked_loss", "nsp_accuracy")
    examples_depend_on = (
        "dev_file",  # in its order, since a window's number seeds its masks
        "vocabulary",
        "do_lower_case",
        "to_simplified",
        "max_seq_length",
        "max_predictions_per_seq",
    )
    sample_files = ("train.txt", "dev.txt")
    sample_recipe = MappingProxyType({**Task.sample_recipe, "seed": (123,), "lr": 3e-3})
    noun = "text"
    signature = Signature(("logits",), ("batch", "n", "vocabulary"), ("masked_lm_positions",))

    @property
    def head(self) -> Head:
        return Head("ForPreTraining")

    # Data

    def load(
        self, files: Sequence[str], tokenizer: Tokenizer, settings: Settings, split: str
    ) -> MaskedWindows:
        from mrc.tasks.pretrain.data import load

        return load(files, tokenizer, settings, split)

    def report(self, split: str, store: MaskedWindows, settings: Settings) -> dict[str, Any]:
        from mrc.tasks.pretrain.data import data_report

        return data_report(split, store, settings)

    def require_labels(self, store: MaskedWindows) -> None:
        from mrc.tasks.pretrain.data import require_masks

        require_masks(store)

    def dump(self, store: MaskedWindows, folder: Path, split: str, dump_format: str) -> Path:
        from preprocess.windows.dumps import dump_features

        path = folder / f"{split}.{dump_format}"
        return dump_features(store, store.ids(), path, batch=store.fields)

    def write_sample(self, folder: Path) -> None:
        from mrc.tasks.pretrain.sample import write_sample

        write_sample(folder)

    def fingerprint(self, path: str) -> str:
        from preprocess.pretraining.shard_paths import fingerprint_of

        return fingerprint_of(path)

    # The network

    def outputs(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        from models.heads.pretraining import guesses_and_losses

        return guesses_and_losses(inputs, config, mode)

    def served(self, inputs: Mapping[str, tf.Tensor], config: BertConfig, mode: Mode) -> tf.Tensor:
        from models.heads.pretraining import logits_at

        return logits_at(inputs, config, mode)

    def losses(self, outputs: tf.Tensor, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        from models.heads.pretraining import pretraining_losses

        return pretraining_losses(outputs)

    # Filling in [MASK]

    def examples_in(self, files: Sequence[str], settings: Settings) -> list[Blanked]:
        from preprocess.pretraining.blanks import read_blanked

        return read_blanked(files, settings.encoding)

    def windows_of(
        self, examples: Sequence[Blanked], tokenizer: Tokenizer, settings: Settings
    ) -> BlankWindows:
        from preprocess.pretraining.blanks import BlankWindows

        store = BlankWindows(examples, tokenizer, settings.max_seq_length)
        warn_of_unknown_tokens("input", store.unknown_token_share)
        return store

    def decode(
        self, store: BlankWindows, outputs: Sequence[np.ndarray], settings: Settings
    ) -> list[Filling]:
        from mrc.tasks.pretrain.filling import decode

        return decode(store, outputs, settings.n_best)

    def vote(
        self, decoded: Sequence[Any], tuned: Sequence[Mapping[str, float]], settings: Settings
    ) -> dict[str, Any]:
        from mrc.tasks.pretrain.filling import vote

        return vote(decoded, settings.n_best)

    def grade(self, examples: Sequence[Blanked], files: Mapping[str, Any]) -> dict[str, float]:
        return {}  # only the user knows what their masks hide

    def answer_typed(self, typed: Mapping[str, Any], voters: Sequence[Voter]) -> dict[str, Any]:
        from mrc.tasks.pretrain.filling import fill_typed

        return fill_typed(typed["text"], voters)

    # Scores

    def evaluate(
        self,
        store: MaskedWindows,
        outputs: Sequence[np.ndarray],
        settings: Settings,
        tuned: Mapping[str, float] | None = None,
    ) -> Evaluation:
        from mrc.tasks.pretrain.scores import evaluate

        return evaluate(store, outputs)

    def score_files(self, settings: Settings, predictions: Path) -> dict[str, Any]:
        from mrc.tasks.pretrain.scores import read_guesses, score

        return score(read_guesses(predictions, settings.dev_file))

    def tally(self, gold_files: Sequence[str], predictions: Path, settings: Settings) -> Tally:
        from mrc.tasks.pretrain.scores import read_guesses, tally

        return tally(read_guesses(predictions, gold_files))

    def review(self, gold_files: Sequence[str], seed_folder: Path, settings: Settings) -> Review:
        from mrc.tasks.pretrain.scores import read_guesses, review

        return review(read_guesses(seed_folder / "predictions.json", gold_files))


PRETRAIN = PretrainTask()
