"""Every setting, with its default, its parser and its help. A group's docstring heads its flags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from mrc.settings import values
from mrc.settings.declaration import Setting, setting
from mrc.settings.releases import CURRENT, parse_release

LANGUAGES = ("english", "simplified", "traditional", "japanese", "korean", "unspaced", "other")
SCORER_NAMES = ("squad", "cmrc", "characters", "cjrc", "korquad", "jsquad")
_FOR_SMALL_FILES = "qa, classify and ner fit it to a small file"


def _files(help: str) -> Sequence[str]:
    """Declare a list of files. They may move when a run resumes, since content is compared."""
    return setting((), values.path, help, free=True)


def _path(help: str, on_default: str = "", **marks: bool) -> str | None:
    return setting(None, values.path, help, on_default, free=True, **marks)


@dataclass(frozen=True)
class DataSettings:
    """data"""

    train_file: Sequence[str] = _files("examples to train on, in any layout")
    dev_file: Sequence[str] = _files("examples that choose the best step")
    test_file: Sequence[str] = _files("examples that the best step answers, labelled or not")
    data_dir: str = setting(
        "data", values.path, "where `download` put the published files", free=True
    )
    cache_dir: str | None = _path("where features are kept", on_default="under ~/.cache/run-mrc")
    encoding: str | None = setting(
        None, str, "of files without a byte-order mark, if not UTF-8: gb18030, big5", free=True
    )
    strict: bool = setting(False, values.boolean, "stop at a label that needs repair", free=True)
    max_train_examples: int | None = setting(None, values.count, "use so many, evenly spaced")
    max_dev_examples: int | None = setting(None, values.count, "use so many, evenly spaced")
    max_test_examples: int | None = setting(
        None, values.count, "use so many, evenly spaced", free=True
    )
    dev_share: float | None = setting(
        None,
        values.rate,
        "in place of --dev_file: hold out this share of the training data; 0 for none",
        on_default="from the data for qa, classify and ner",
    )
    folds: int | None = setting(
        None, values.several, "in place of --dev_file: cross-validate over so many parts"
    )
    # It is free, since the examples that it leaves out are compared when a run resumes.
    keep_overlap: bool = setting(
        False, values.boolean, "also train on examples that are in dev or test", free=True
    )
    labels_as_written: bool = setting(
        False,
        values.boolean,
        "classify: each spelling and each score is a class of its own",
        free=True,
    )
    max_seq_length: int = setting(
        512,
        values.count,
        "tokens in a window",
        on_default="384 for qa, SQuAD and JSQuAD",
        saved=True,
    )
    doc_stride: int = setting(
        128, values.count, "tokens from one window's start to the next", saved=True
    )
    window_overlap: int | None = setting(
        None,
        values.whole,
        "in place of --doc_stride: the fewest windows that share so many tokens",
        on_default="from the data for qa",
        saved=True,
    )
    max_query_length: int = setting(
        64,
        values.count,
        "tokens kept of a question",
        on_default="more for qa's long questions, and half a window that is too short",
        saved=True,
    )
    max_ans_length: int = setting(  # or "auto", until the training data has been read
        50,
        values.count_or_auto,
        "tokens in the longest answer predicted; auto covers 99.5 in 100 training answers",
        on_default="from the data for qa",
        saved=True,
    )
    do_lower_case: bool | None = setting(
        None, values.boolean, "lower-case the text", on_default="as the model needs", saved=True
    )
    to_simplified: bool = setting(
        False,
        values.boolean,
        "read Chinese as simplified",
        on_default="on for drcd",
        saved=True,
    )
    text_columns: Sequence[str] = setting(
        (),
        str,
        "the passage's column and the question's; classify: one or a pair; ner: the words'",
        saved=True,
    )
    label_column: str | None = setting(None, str, "the column of answers or labels", saved=True)
    max_predictions_per_seq: int = setting(
        20, values.count, "pretrain: most masks in a window", saved=True, fixed_by_training=True
    )


def _of_task(parse: values.Parser, help: str, **marks: bool) -> Any:
    return setting(None, parse, help, "the task's", saved=True, **marks)


@dataclass(frozen=True)
class AnswerSettings:
    """questions and answers"""

    language: str | None = _of_task(
        values.one_of(*LANGUAGES), ", ".join(LANGUAGES), fixed_by_training=True
    )
    scorer: str | None = _of_task(values.one_of(*SCORER_NAMES), ", ".join(SCORER_NAMES))
    unanswerable: bool | None = _of_task(values.boolean, "a question may have no answer")
    yes_no: bool | None = _of_task(
        values.boolean, "an answer may be yes or no", fixed_by_training=True
    )
    negatives: float = setting(
        0.0, values.share, "the share of questions also put to a wrong passage, to learn to decline"
    )
    negative_windows: int | None = setting(
        None, values.whole, "most windows without the answer, for each question and epoch"
    )


@dataclass(frozen=True)
class ModelSettings:
    """model"""

    model: str | None = _path(
        "a hub name or a folder", on_default="BERT-base for the language; for qa, a trained reader"
    )
    bert_config_file: str | None = _path("in place of --model: Google's config")
    vocab_file: str | None = _path("in place of --model: Google's vocabulary")
    init_restore_dir: str | None = _path("in place of --model: Google's checkpoint")
    vocab_size: int | None = setting(None, values.count, "check the vocabulary's size", free=True)
    num_layers: int | None = setting(None, values.count, "keep only the first layers")
    layers: Sequence[int] = setting((), values.whole, "keep only these layers, counted from 0")
    dropout: float = setting(0.1, values.rate, "on hidden states and on attention")
    crf: bool = setting(
        False,
        values.boolean,
        "ner: a CRF in place of the softmax",
        saved=True,
        fixed_by_training=True,
    )


@dataclass(frozen=True)
class DistillationSettings:
    """distillation"""

    teacher: Sequence[str] = _files("trained models to learn from, as `predict` takes them")
    teacher_weight: float = setting(0.9, values.share, "their share of the loss, beside the labels")
    teacher_temperature: float = setting(2.0, values.positive, "divides both sides' logits")
    unlabelled_file: Sequence[str] = _files("more examples, which only the teachers label")


@dataclass(frozen=True)
class OptimizerSettings:
    """optimiser"""

    train_epochs: float = setting(
        2.0, values.positive, "passes over the training windows", on_default=_FOR_SMALL_FILES
    )
    max_steps: int | None = setting(None, values.whole, "train this many steps instead")
    n_batch: int = setting(
        32, values.count, "windows in a step, over all ranks", on_default=_FOR_SMALL_FILES
    )
    n_batch_start: int | None = setting(None, values.count, "ramp the batch up from this size")
    n_batch_ramp: float = setting(0.25, values.share, "the share of training that the ramp takes")
    micro_batch: int | None = setting(
        None,
        values.count,
        "windows in memory at once",
        on_default="what fits on a GPU with XLA; else n_batch / max(4, ranks), at most 8",
        saved=True,
        free=True,
    )
    optimizer: str = setting(
        "adamw", values.one_of("adamw", "lamb", "momentum"), "adamw, lamb or momentum"
    )
    lr: float = setting(3e-5, values.amount, "the peak learning rate")
    warmup_rate: float = setting(0.1, values.share, "the share of steps in which the rate climbs")
    layer_decay: float = setting(
        1.0, values.factor, "each layer's rate is this times that of the one above"
    )
    freeze_layers: int | None = setting(
        None, values.whole, "leave the embeddings and so many layers as they are"
    )
    ema: float | None = setting(
        None, values.part, "score and keep a moving average of the weights, with this decay"
    )
    decay_power: float = setting(1.0, values.amount, "of the polynomial that the rate falls by")
    end_lr: float = setting(0.0, values.amount, "the rate that it falls to")
    clip_norm: float = setting(1.0, values.amount, "the largest gradient norm; 0 for no limit")
    weight_decay: float = setting(0.01, values.amount, "not on biases and LayerNorm")
    bias_correction: bool = setting(
        False,
        values.boolean,
        "Adam's, which BERT's recipe leaves out",
        on_default="on for a small file or a trained reader, in qa, classify and ner",
    )
    beta1: float = setting(0.9, values.rate, "adamw and lamb: for the gradient's average")
    beta2: float = setting(0.999, values.rate, "adamw and lamb: for its square's")
    epsilon: float = setting(1e-6, values.positive, "adamw and lamb: added to the denominator")
    momentum: float = setting(0.9, values.rate, "of --optimizer momentum")
    patience: int | None = setting(
        None, values.count, "stop after so many evaluations with no gain"
    )


@dataclass(frozen=True)
class PrecisionSettings:
    """precision, memory and speed"""

    precision: str = setting(
        "auto",
        values.one_of("auto", "float32", "float16", "bfloat16"),
        "float32, float16, bfloat16, or auto for the device's fastest",
        saved=True,
    )
    loss_scale: float = setting(32768.0, values.amount, "float16's first scale; 0 means dynamic")
    loss_scale_mode: str = setting("dynamic", values.one_of("dynamic", "static"), "or static")
    loss_count: int = setting(1000, values.count, "clean steps before the scale doubles")
    recompute: bool = setting(False, values.boolean, "run layers twice to save memory", free=True)
    reduce_in_float16: bool = setting(False, values.boolean, "halve the gradients' traffic")
    xla: bool | None = setting(
        None, values.boolean_or_auto, "compile the step", on_default="auto, which is on for a GPU"
    )
    deterministic: bool = setting(
        False, values.boolean, "the same bits on a GPU too, at some cost in speed", free=True
    )


@dataclass(frozen=True)
class RunSettings:
    """run"""

    seed: Sequence[int] = setting(
        (123, 456, 789, 556, 977),
        values.seed,
        "one training each",
        on_default="only the first for qa, classify and ner",
        free=True,
    )
    defaults: int = setting(
        CURRENT,
        parse_release,
        "the release whose defaults apply",
        on_default="a resumed run keeps its own",
        saved=True,
        fixed_by_training=True,
        free=True,
    )
    checkpoint_dir: str | None = _path(
        "the run folder", on_default="runs/<task>/<model>_<hash>", of_one_run=True
    )
    eval_epochs: float = setting(0.5, values.amount, "epochs between evaluations; 0: at the end")
    n_best: int = setting(20, values.count, "answers or labels listed for an example", saved=True)
    log_interval: int = setting(30, values.count, "steps between lines of metrics", free=True)
    tracker: Sequence[str] = setting(
        (),
        values.one_of("mlflow", "comet"),
        "mlflow or comet, beside TensorBoard",
        free=True,
    )
    callbacks: Sequence[str] = setting((), str, "the names of other packages' training callbacks")
    save_steps: int | None = setting(
        None,
        values.count,
        "steps between checkpoints",
        on_default="at each evaluation, and every 15 minutes",
        free=True,
    )
    keep_checkpoints: int = setting(3, values.count, "how many stay", free=True)
    resume_step: int | None = setting(
        None, values.whole, "go on from this checkpoint", free=True, of_one_run=True
    )
    overwrite: bool = setting(
        False, values.boolean, "start the run folder afresh", free=True, of_one_run=True
    )
    save_best: bool = setting(True, values.boolean, "keep each seed's best model", free=True)
    device: str = setting(
        "auto",
        values.one_of("auto", "gpu", "cpu"),
        "gpu, cpu, or auto for a GPU where there is one",
        free=True,
        of_machine=True,
    )
    gpu_ids: Sequence[int] = setting(
        (), values.whole, "local rank i takes the i-th", free=True, of_machine=True
    )
    threads: int | None = setting(
        None, values.count, "a rank's", on_default="its share", free=True, of_machine=True
    )
    setting_file: str | None = _path(
        "a second copy of settings.json, in the run folder", of_one_run=True
    )
    log_file: str | None = _path("a second copy of log.txt, in the run folder", of_one_run=True)


# Training fits these on the dev data. They are stored with the model, and are no flags of `train`.
FITTED = {
    "no_answer_threshold": Setting(
        None, values.number, "with --unanswerable; a higher one answers more questions"
    ),
    "temperature": Setting(
        None, values.positive, "divides the scores before they become probabilities"
    ),
}
