"""Every setting, with its default, its parser and its help. A group's docstring heads its flags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from mrc.settings import values
from mrc.settings.declaration import Setting, setting
from mrc.settings.releases import CURRENT, parse_release

LANGUAGES = ("english", "simplified", "traditional", "japanese", "korean", "unspaced", "other")
SCORER_NAMES = ("squad", "cmrc", "characters", "cjrc", "korquad", "jsquad")
_OWN_DATA = "qa, spans, choice, classify and ner"
_FOR_SMALL_FILES = f"{_OWN_DATA} adjust it for a small file"


def _files(help: str) -> Sequence[str]:
    """Declare a list of files. They may move when a run resumes, since content is compared."""
    return setting((), values.path, help, free=True)


def _path(help: str, on_default: str = "", **marks: bool) -> str | None:
    return setting(None, values.path, help, on_default, free=True, **marks)


@dataclass(frozen=True)
class DataSettings:
    """data"""

    train_file: Sequence[str] = _files(
        "the files of examples to train on; their format is detected"
    )
    dev_file: Sequence[str] = _files(
        "the files of labelled examples to score; training keeps the step that scores best"
    )
    test_file: Sequence[str] = _files(
        "the files of examples that the best model answers after training, labelled or not"
    )
    data_dir: str = setting(
        "data",
        values.path,
        "the folder in which `run-mrc download` put the published data sets",
        free=True,
    )
    cache_dir: str | None = _path(
        "the folder in which tokenised data is cached", on_default="under ~/.cache/run-mrc"
    )
    encoding: str | None = setting(
        None,
        str,
        "the encoding of data files that are not UTF-8, such as gb18030 or big5; a byte-order "
        "mark overrides it",
        free=True,
    )
    strict: bool = setting(
        False,
        values.boolean,
        "stop with an error if a label would be repaired or dropped",
        free=True,
    )
    max_train_examples: int | None = setting(
        None, values.count, "use at most this many training examples, evenly spaced"
    )
    max_dev_examples: int | None = setting(
        None, values.count, "use at most this many dev examples, evenly spaced"
    )
    max_test_examples: int | None = setting(
        None, values.count, "use at most this many test examples, evenly spaced", free=True
    )
    dev_share: float | None = setting(
        None,
        values.rate,
        "the fraction of the training data to hold out as dev, instead of --dev_file; 0 for none",
        on_default=f"chosen from the data for {_OWN_DATA}",
    )
    folds: int | None = setting(
        None,
        values.several,
        "cross-validate over this many folds of the training data, instead of --dev_file",
    )
    # It is free, since the examples that it leaves out are compared when a run resumes.
    keep_overlap: bool = setting(
        False,
        values.boolean,
        "keep the training examples that are also in the dev or test data",
        free=True,
    )
    labels_as_written: bool = setting(
        False,
        values.boolean,
        "take labels literally: for classify, each spelling and each number is its own class; "
        "for qa, several answers to a question are alternatives, and a letter is a word to find",
        free=True,
    )
    max_seq_length: int = setting(
        512,
        values.count,
        "the most tokens in a window, which is the text that the model reads at once",
        on_default="qa, SQuAD and JSQuAD use 384",
        saved=True,
    )
    doc_stride: int = setting(
        128,
        values.count,
        "the number of tokens from the start of one window of a long passage to the next",
        saved=True,
    )
    window_overlap: int | None = setting(
        None,
        values.whole,
        "instead of --doc_stride, cut a long passage into as few windows as possible that "
        "overlap by at least this many tokens",
        on_default="qa chooses it from the data",
        saved=True,
    )
    max_query_length: int = setting(
        64,
        values.count,
        "cut a question to this many tokens (for choice, a question with its option)",
        on_default="qa raises it for long questions; it falls to half of a very short window",
        saved=True,
    )
    max_ans_length: int = setting(  # or "auto", until the training data has been read
        50,
        values.count_or_auto,
        "the most tokens in a predicted answer; in training, auto takes a length that covers 99.5 "
        "percent of the answers",
        on_default="qa chooses it from the data",
        saved=True,
    )
    do_lower_case: bool | None = setting(
        None,
        values.boolean,
        "convert the text to lower case",
        on_default="as the model needs",
        saved=True,
    )
    to_simplified: bool = setting(
        False,
        values.boolean,
        "convert traditional Chinese to simplified before the model reads it",
        on_default="drcd turns it on",
        saved=True,
    )
    text_columns: Sequence[str] = setting(
        (),
        str,
        "the columns that hold the text: the passage and then the question, followed for choice "
        "by the options; for classify, one text or a pair; for ner, the words",
        saved=True,
    )
    label_column: str | None = setting(
        None, str, "the column that holds the answers or labels", saved=True
    )
    max_predictions_per_seq: int = setting(
        20,
        values.count,
        "for pretrain, the most masked tokens in a window",
        saved=True,
        fixed_by_training=True,
    )


def _of_task(parse: values.Parser, help: str, **marks: bool) -> Any:
    return setting(None, parse, help, "set by the task", saved=True, **marks)


@dataclass(frozen=True)
class AnswerSettings:
    """questions and answers"""

    language: str | None = _of_task(
        values.one_of(*LANGUAGES),
        f"the language of the text: {', '.join(LANGUAGES)}",
        fixed_by_training=True,
    )
    scorer: str | None = _of_task(
        values.one_of(*SCORER_NAMES),
        f"the rules by which answers are scored: {', '.join(SCORER_NAMES)}",
    )
    unanswerable: bool | None = _of_task(
        values.boolean, "let the model abstain, for questions that have no answer"
    )
    yes_no: bool | None = _of_task(
        values.boolean, "allow yes and no as answers", fixed_by_training=True
    )
    negatives: float = setting(
        0.0,
        values.share,
        "the fraction of questions that are also paired with a wrong passage, so that the model "
        "learns to abstain",
    )
    negative_windows: int | None = setting(
        None,
        values.whole,
        "in each epoch, train on at most this many of a question's windows that do not hold its "
        "answer",
    )


@dataclass(frozen=True)
class ModelSettings:
    """model"""

    model: str | None = _path(
        "the model to start from, as a folder or a name on the Hugging Face hub",
        on_default="BERT-base for the language; for qa, a model that already answers questions",
    )
    bert_config_file: str | None = _path(
        "the config file of a BERT in Google's format, instead of --model"
    )
    vocab_file: str | None = _path(
        "the vocabulary file of a BERT in Google's format, instead of --model"
    )
    init_restore_dir: str | None = _path(
        "the checkpoint of a BERT in Google's format, instead of --model"
    )
    vocab_size: int | None = setting(
        None,
        values.count,
        "stop with an error unless the vocabulary has this many entries",
        free=True,
    )
    num_layers: int | None = setting(
        None, values.count, "keep only this many of the model's layers, from the first on"
    )
    layers: Sequence[int] = setting(
        (), values.whole, "keep only these layers of the model, counted from 0"
    )
    dropout: float = setting(
        0.1, values.rate, "the dropout rate of hidden states and attention weights"
    )
    crf: bool = setting(
        False,
        values.boolean,
        "for ner, predict the tags with a conditional random field instead of a softmax",
        saved=True,
        fixed_by_training=True,
    )


@dataclass(frozen=True)
class DistillationSettings:
    """distillation"""

    teacher: Sequence[str] = _files(
        "trained models for this one to learn from, as folders or hub names"
    )
    teacher_weight: float = setting(
        0.9, values.share, "the teachers' share of the loss; the labels have the rest"
    )
    teacher_temperature: float = setting(
        2.0,
        values.positive,
        "the number by which the teachers' and the student's logits are divided",
    )
    unlabelled_file: Sequence[str] = _files(
        "files of extra training examples, which the teachers label"
    )


@dataclass(frozen=True)
class OptimizerSettings:
    """optimiser"""

    train_epochs: float = setting(
        2.0,
        values.positive,
        "the number of passes through the training data",
        on_default=_FOR_SMALL_FILES,
    )
    max_steps: int | None = setting(
        None, values.whole, "train for this many steps, instead of --train_epochs"
    )
    n_batch: int = setting(
        32,
        values.count,
        "the batch size over all workers, in windows (for choice, in questions)",
        on_default=_FOR_SMALL_FILES,
    )
    n_batch_start: int | None = setting(
        None, values.count, "start with this batch size, and raise it to --n_batch"
    )
    n_batch_ramp: float = setting(
        0.25,
        values.share,
        "the fraction of training over which the batch grows from --n_batch_start",
    )
    micro_batch: int | None = setting(
        None,
        values.count,
        "the number of windows that a worker processes at once (questions, when training "
        "choice); lower it to save memory",
        on_default="what fits on a GPU with XLA; otherwise n_batch / max(4, workers), at most 8",
        saved=True,
        free=True,
    )
    optimizer: str = setting(
        "adamw",
        values.one_of("adamw", "lamb", "momentum"),
        "the optimiser: adamw, lamb or momentum",
    )
    lr: float = setting(3e-5, values.amount, "the peak learning rate")
    warmup_rate: float = setting(
        0.1,
        values.share,
        "the fraction of the steps over which the learning rate rises to its peak",
    )
    layer_decay: float = setting(
        1.0,
        values.factor,
        "multiply the learning rate by this for each layer further from the output",
    )
    freeze_layers: int | None = setting(
        None, values.whole, "do not train the embeddings or this many of the first layers"
    )
    ema: float | None = setting(
        None,
        values.part,
        "evaluate and save an exponential moving average of the weights, with this decay",
    )
    decay_power: float = setting(
        1.0, values.amount, "the power of the learning rate's polynomial decay; 1 is linear"
    )
    end_lr: float = setting(0.0, values.amount, "the learning rate at the end of training")
    clip_norm: float = setting(
        1.0, values.amount, "clip the gradient to this norm; 0 turns clipping off"
    )
    weight_decay: float = setting(
        0.01, values.amount, "the weight decay, which does not apply to biases or LayerNorm"
    )
    bias_correction: bool = setting(
        False,
        values.boolean,
        "apply Adam's bias correction, which the original BERT leaves out",
        on_default=f"{_OWN_DATA} turn it on for a small file, and qa for a trained reader",
    )
    beta1: float = setting(
        0.9, values.rate, "for adamw and lamb, the decay of the gradient's moving average"
    )
    beta2: float = setting(
        0.999, values.rate, "for adamw and lamb, the decay of the squared gradient's moving average"
    )
    epsilon: float = setting(
        1e-6,
        values.positive,
        "for adamw and lamb, the small number that is added to the update's denominator",
    )
    momentum: float = setting(0.9, values.rate, "the momentum of --optimizer momentum")
    patience: int | None = setting(
        None, values.count, "stop early after this many evaluations without a better dev score"
    )


@dataclass(frozen=True)
class PrecisionSettings:
    """precision, memory and speed"""

    precision: str = setting(
        "auto",
        values.one_of("auto", "float32", "float16", "bfloat16"),
        "the number format to compute in: float32, float16, bfloat16, or auto for the fastest "
        "on this device",
        saved=True,
    )
    loss_scale: float = setting(
        32768.0, values.amount, "the initial loss scale in float16; 0 selects dynamic scaling"
    )
    loss_scale_mode: str = setting(
        "dynamic",
        values.one_of("dynamic", "static"),
        "dynamic adjusts the loss scale during training, and static keeps it fixed",
    )
    loss_count: int = setting(
        1000,
        values.count,
        "the number of steps without overflow after which a dynamic loss scale doubles",
    )
    recompute: bool = setting(
        False,
        values.boolean,
        "save memory by recomputing activations in the backward pass (gradient checkpointing)",
        free=True,
    )
    reduce_in_float16: bool = setting(
        False,
        values.boolean,
        "send gradients between workers in float16, which halves the traffic; needs --precision "
        "float16",
    )
    xla: bool | None = setting(
        None,
        values.boolean_or_auto,
        "compile the model with XLA: true, false or auto",
        on_default="auto, which is on for a GPU",
    )
    deterministic: bool = setting(
        False,
        values.boolean,
        "make results on a GPU exactly repeatable, at some cost in speed",
        free=True,
    )


@dataclass(frozen=True)
class RunSettings:
    """run"""

    seed: Sequence[int] = setting(
        (123, 456, 789, 556, 977),
        values.seed,
        "the random seeds, each of which trains one model",
        on_default=f"{_OWN_DATA} default to the first alone",
        free=True,
    )
    defaults: int = setting(
        CURRENT,
        parse_release,
        "use the defaults of this release of run-mrc, counted from 1",
        on_default="a resumed run keeps its own",
        saved=True,
        fixed_by_training=True,
        free=True,
    )
    checkpoint_dir: str | None = _path(
        "the run folder, which gets the checkpoints, models and results",
        on_default="runs/<task>/<model>_<hash>",
        of_one_run=True,
    )
    eval_epochs: float = setting(
        0.5, values.amount, "the number of epochs between evaluations; 0 evaluates only at the end"
    )
    n_best: int = setting(
        20,
        values.count,
        "the number of best answers or labels to list for each example",
        saved=True,
    )
    log_interval: int = setting(
        30, values.count, "the number of steps between logs of the training metrics", free=True
    )
    tracker: Sequence[str] = setting(
        (),
        values.one_of("mlflow", "comet"),
        "send metrics to mlflow or comet, as well as to TensorBoard",
        free=True,
    )
    # It is free, since their source is compared when a run resumes.
    plugins: Sequence[str] = setting(
        (),
        values.path,
        "Python files or modules that register tasks, losses or callbacks",
        free=True,
    )
    loss: str | None = setting(
        None, str, "the name of a registered loss to train with", on_default="set by the task"
    )
    callbacks: Sequence[str] = setting(
        (), str, "the names of registered callbacks to run during training"
    )
    save_steps: int | None = setting(
        None,
        values.count,
        "the number of steps between checkpoints",
        on_default="at each evaluation, and every 15 minutes",
        free=True,
    )
    keep_checkpoints: int = setting(
        3, values.count, "the number of recent checkpoints to keep", free=True
    )
    resume_step: int | None = setting(
        None,
        values.whole,
        "resume from the checkpoint of this step, instead of the latest",
        free=True,
        of_one_run=True,
    )
    overwrite: bool = setting(
        False,
        values.boolean,
        "replace the run in the run folder, instead of resuming it",
        free=True,
        of_one_run=True,
    )
    save_best: bool = setting(True, values.boolean, "save the best model of each seed", free=True)
    device: str = setting(
        "auto",
        values.one_of("auto", "gpu", "cpu"),
        "where to run: gpu, cpu, or auto for a GPU if there is one",
        free=True,
        of_machine=True,
    )
    gpu_ids: Sequence[int] = setting(
        (),
        values.whole,
        "the GPUs to use, one for each worker on a machine, in order",
        free=True,
        of_machine=True,
    )
    threads: int | None = setting(
        None,
        values.count,
        "the number of CPU threads for each worker",
        on_default="an equal share of the cores",
        free=True,
        of_machine=True,
    )
    setting_file: str | None = _path(
        "also write settings.json under this name in the run folder", of_one_run=True
    )
    log_file: str | None = _path(
        "also write log.txt under this name in the run folder", of_one_run=True
    )


# Training fits these on the dev data. They are stored with the model, and are no flags of `train`.
FITTED = {
    "no_answer_threshold": Setting(
        None,
        values.number,
        "the threshold for abstaining, with --unanswerable or --task spans; raise it to "
        "answer more often",
    ),
    "temperature": Setting(
        None,
        values.positive,
        "the number by which scores are divided before they become probabilities",
    ),
}
