"""Decide the value of every setting. No other module does; others only propose values.

Each source overrides those before it: the release's defaults, the task's, the model's folder, the
data, the config file, and the flags. `given_by_user` gathers what the user chose. `with_defaults`
puts the rest under it, and takes from the data only what the user left open.
"""

from __future__ import annotations

import math
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Callable, Collection, Iterator, Mapping, NamedTuple, Sequence, cast

from evaluate.reading.language import language_of_examples
from models.config import BertConfig, Head
from mrc import pretrained
from mrc.devices.memory import windows_that_fit
from mrc.pretrained import default_model, default_reader
from mrc.registry import CALLBACKS, LOSSES, TASK, TASKS, changes_to_preset, task_for
from mrc.runs.config_file import read_config
from mrc.runs.earlier_release import settings_to_resume
from mrc.runs.folders import resolve_model_name
from mrc.settings import (
    DECLARED,
    FITTED,
    GOOGLE_FILES,
    LARGEST_DEFAULT_MICRO_BATCH,
    SAVED,
    Settings,
    SettingValues,
    layered,
)
from mrc.settings.parsing import parse_settings
from mrc.settings.releases import LAST_UNRECORDED, release_in, with_own_defaults
from mrc.tasks import recipe
from mrc.tasks.base import Example, Task
from mrc.tasks.detection import can_abstain, detect_task, saved_settings
from mrc.tasks.protocols import HasSample, checks_of
from mrc.tasks.reading import choosing
from mrc.tasks.reading.task import ReadingTask
from mrc.tasks.splits import file_setting, files_of, window_shape
from mrc_base import __version__
from mrc_base.errors import UserError
from mrc_base.log import held_warnings, log
from mrc_base.model_files import ModelFiles
from preprocess.published import no_files, published_splits
from preprocess.reading.examples import Question
from preprocess.reading.store import WindowStore
from preprocess.windows.batches import even_micro_batch
from preprocess.windows.cache import default_cache_dir, writing_to_cache
from preprocess.windows.features import Features
from tokenizations.template import FEWEST_IN_A_PAIR
from tokenizations.tokenizer import Tokenizer

FEWEST_DEFAULT_MICRO_BATCHES = 4  # so that 1 to 4 ranks cut a batch alike

_FILES = ("train_file", "dev_file", "test_file")
_MODEL_SOURCES = {"model", *GOOGLE_FILES}
_IN_MODEL_FOLDER = {"task": TASK, **SAVED}
_OVERRIDABLE = {**_IN_MODEL_FOLDER, "threads": DECLARED["threads"]}


def for_training(
    task: str | None,
    flags: SettingValues,
    config_path: str | None = None,
    *,
    sample_allowed: bool = True,
) -> Settings:
    """Resolve the settings of `train`. `finalize` and the two after it settle the last few."""
    task, given = given_by_user(task, flags, config_path)
    settings = with_defaults(task, given, sample_allowed, to_train=True)
    require_data(settings)
    return settings


# What the user chose: the flags, over the config file, over the starting model's folder


def given_by_user(
    task: str | None,
    flags: SettingValues,
    config_path: str | None = None,
    searched: Collection[str] | None = None,
) -> tuple[str, SettingValues]:
    """Return the task and the settings that the user chose. A sweep names those it `searched`."""
    given = {**flags, "task": task} if task else dict(flags)
    if config_path:
        given = layered(read_config(config_path, given), given)
    task = given.pop("task", None)

    def resolve(values: SettingValues) -> Settings:
        return with_defaults(*_over_starting_model(task, values), to_train=True)

    given = {**settings_to_resume(task, given, resolve, searched), **given}
    return _over_starting_model(task, given)


def _over_starting_model(task: str | None, given: SettingValues) -> tuple[str, SettingValues]:
    """Without a `task`, take the task and settings that were saved with the --model."""
    if not given.get("model") or any(map(given.get, GOOGLE_FILES)):  # both at once are refused
        return task or task_meant_by(given), given
    given = {**given, "model": resolve_model_name(given["model"])}
    continues = release_in(given).continues_task and not task
    saved = pretrained.settings_to_continue(given) if continues else {}
    return saved.pop("task", task or task_meant_by(given)), layered(saved, given)


def task_meant_by(given: SettingValues) -> str:
    """Return the task of a command that names none."""
    return release_in(given).task_of_files if any(map(given.get, _FILES)) else Settings.task


# What lies under it: the release's defaults, the task's, and what suits the data


def with_defaults(
    task: str, given: SettingValues, sample_allowed: bool = True, to_train: bool = False
) -> Settings:
    """Fill in all that is not `given`. Without data, use the downloaded files, or else the sample.

    A task without a published recipe fits its model and limits to the data and, `to_train`, its
    recipe and dev set too.
    """
    preset, fixed = TASKS[task], {**release_in(given).settings, **given}
    if fixed.get("dev_share") == 0:  # it is stored as None; `given` still shows that it was chosen
        del fixed["dev_share"]
    if fixed.get("negatives"):
        fixed.setdefault("unanswerable", True)
    if fixed.get("folds"):  # each seed is that many trainings
        fixed.setdefault("seed", Settings.seed[:1])
    settings = Settings(**{**layered(dict(preset.defaults), fixed), "task": task})
    _validate(settings)

    settings = _with_answer_kinds(settings, fixed)
    room = settings.max_seq_length - settings.max_query_length - FEWEST_IN_A_PAIR
    if room <= 0 and "max_query_length" not in given:
        settings = replace(settings, max_query_length=max(1, settings.max_seq_length // 2))

    published = {} if settings.train_file else published_splits(task, settings.data_dir)
    names_inputs = published or given.keys() & {*_MODEL_SOURCES, *_FILES, "data_dir"}
    if sample_allowed and not names_inputs and issubclass(preset.task_class, HasSample):
        sample_recipe: SettingValues = {"precision": "float32", **preset.sample_recipe}
        return _with_sample(_propose(settings, sample_recipe, fixed))
    splits = [split for split in published if split != "test" and _has_own_files(settings, split)]
    settings = _propose(settings, {f"{x}_file": published[x] for x in splits}, given)
    names_model = bool(_MODEL_SOURCES & {*given, *preset.defaults})
    if not names_model:
        settings = replace(settings, model=default_model(task_for(settings).language))
    if preset.published or not (settings.release.fits_data and _deciding_files(settings)):
        return settings

    fitted = settings if names_model else replace(settings, model=_model_for_data(settings))
    fitted = _fitted_to_data(fitted, given, to_train)
    _log_changes(settings, fitted)
    return fitted


def _propose(settings: Settings, proposed: SettingValues, given: SettingValues) -> Settings:
    """Apply the proposed values, except to the settings that were `given`."""
    return replace(settings, **{name: proposed[name] for name in proposed if name not in given})


def _with_answer_kinds(settings: Settings, given: SettingValues) -> Settings:
    """Apply what `qa` takes from the data without a model: the scorer and the kinds of answer."""
    files = _deciding_files(settings)
    if not (files and pretrained.follows_data(settings.task)):
        return settings
    questions = choosing.read_unambiguous(task_for(settings), files, settings, given)
    return _propose(settings, choosing.language_and_kinds(questions, given), given)


def _with_sample(settings: Settings) -> Settings:
    task = task_for(settings)
    assert isinstance(task, HasSample)
    changes = (f"{name}_{value}" for name, value in changes_to_preset(settings).items())
    name = "-".join([settings.task, *changes])
    folder = Path(settings.cache_dir or default_cache_dir(), f"sample-{__version__}", name)
    with writing_to_cache(folder.parent):
        train, dev = task.write_sample(folder)
    return replace(
        settings,
        sample=True,
        model=None,
        encoding=None,  # the sample is UTF-8, whatever the user's own files are
        train_file=(str(train),),
        dev_file=(str(dev),) if _has_own_files(settings, "dev") else (),
        bert_config_file=str(folder / "config.json"),
        vocab_file=str(folder / "vocab.txt"),
    )


def _model_for_data(settings: Settings) -> str:
    language = settings.language or _language_of(_deciding_examples(settings))
    if not pretrained.follows_data(settings.task):
        return default_model(language)
    reader = default_reader(language)
    if reader is None:
        log.info("The trained Chinese reader needs the `torch` extra, so a bare encoder is used")
    return reader or default_model(language)


def _language_of(examples: Sequence[Example]) -> str:
    has_text = examples and not getattr(examples[0], "pretokenized", None)
    return language_of_examples(examples) if has_text else "english"


def _fitted_to_data(settings: Settings, given: SettingValues, to_train: bool) -> Settings:
    task, examples = task_for(settings), _deciding_examples(settings)
    trains = to_train and bool(settings.train_file) and settings.max_steps != 0
    labelled, windows, has_head = len(task.labelled(examples)), 1.0, False

    if isinstance(task, ReadingTask):
        questions = task.read(_deciding_files(settings), settings)
        tokenizer, longest_window, has_head, abstains = pretrained.describe_reader(settings)
        limits = choosing.length_limits(questions, tokenizer, longest_window, settings, given)
        settings = _propose(settings, limits, given)
        if trains:
            files = filter(None, [settings.train_file, settings.dev_file])
            splits = [choosing.read_unambiguous(task, each, settings, given) for each in files]
            settings = _propose(settings, choosing.abstention(splits, abstains, given), given)
            windows = choosing.windows_per_question(questions, tokenizer, settings)
        elif to_train and abstains and "negatives" not in given:
            settings = _propose(settings, {"unanswerable": True}, given)
        _validate_scored_files(settings, given)
        labelled = choosing.count_trainable(questions, bool(settings.unanswerable))
    elif trains and labelled and isinstance(examples[0], Question):  # its passages may be long
        tokenizer = pretrained.describe_reader(settings).tokenizer
        questions = cast("Sequence[Question]", examples)
        windows = choosing.windows_per_question(questions, tokenizer, settings)

    given = {**TASKS[settings.task].defaults, **given}  # a preset's own recipe stands
    if trains and labelled:
        settings = _propose(settings, recipe.dev_share(examples, labelled, given), given)
        share = 1 - (1 / settings.folds if settings.folds else settings.dev_share or 0)
        count = min(labelled * share, settings.max_train_examples or math.inf)
        settings = _propose(settings, recipe.schedule(count * windows, has_head, given), given)
    return _propose(settings, {"seed": Settings.seed[:1]} if to_train else {}, given)


def _deciding_files(settings: Settings) -> Sequence[str]:
    return () if settings.sample else settings.train_file or settings.dev_file or settings.test_file


def _deciding_examples(settings: Settings) -> Sequence[Example]:
    # Without training data the task has no labels yet, so a warning about one could be wrong.
    with nullcontext() if settings.train_file else held_warnings():
        return task_for(settings).read(_deciding_files(settings), settings)


def _has_own_files(settings: Settings, split: str) -> bool:
    return file_setting(settings, split) == f"{split}_file"


def _log_changes(before: Settings, after: Settings) -> None:
    words = [
        f"--{name} {value[0] if name == 'seed' else 'true' if value is True else value}"
        for name, value in asdict(after).items()
        if value != getattr(before, name)
    ]
    if words:
        log.info(f"Fitted to the data: {' '.join(words)}")


def _validate(settings: Settings) -> None:
    if settings.dev_file and not _has_own_files(settings, "dev"):
        flag = "--folds" if settings.folds else "--dev_share"
        raise UserError(f"{flag} takes dev from the training data, so leave out --dev_file")
    require_registered(settings)


def require_registered(settings: Settings) -> None:
    """Refuse the name of a callback or a loss that nothing offers."""
    none = "none, since neither an installed package nor a file of --plugins offers one"
    for name in settings.callbacks:
        if name not in CALLBACKS:
            known = ", ".join(CALLBACKS) or none
            raise UserError(f"--callbacks: there is no callback {name!r}. The callbacks: {known}.")
    if settings.loss is not None and settings.loss not in LOSSES:
        known = ", ".join(LOSSES) or none
        raise UserError(f"--loss: there is no loss {settings.loss!r}. The losses: {known}.")


def _validate_scored_files(settings: Settings, given: SettingValues) -> None:
    """Refuse dev or test files that do not suit what was chosen for the training files."""
    task = task_for(settings)
    as_given = replace(settings, scorer=given.get("scorer"), yes_no=given.get("yes_no"))
    for split, files in [("dev", settings.dev_file), ("test", settings.test_file)]:
        if files:
            checks_of(task).validate(split, task.read(files, settings), as_given)


def require_data(settings: Settings) -> None:
    """Refuse training settings that ask for data which the run does not have."""
    only_scores = settings.max_steps == 0 and (settings.dev_file or settings.test_file)
    if not (settings.train_file or only_scores):
        raise no_files(settings.task, "train", settings.data_dir)
    for name, cause in [
        ("test_file", "it makes no single model to test"),
        ("patience", "a fold is scored at its last step, which its own examples must not choose"),
        ("max_dev_examples", "it scores every example"),
    ]:
        if settings.folds and getattr(settings, name):
            raise UserError(f"--folds does not go with --{name}: {cause}")
    if settings.folds and settings.task == "pretrain":
        raise UserError("--task pretrain has no --folds. Give --dev_share or --dev_file.")
    if settings.patience and not (files_of(settings, "dev") and settings.eval_epochs):
        raise UserError("--patience needs a --dev_file or --dev_share, and --eval_epochs above 0")


# What training can settle only once it has its windows, its ranks and its folder


def finalize(
    settings: Settings, tokenizer: Tokenizer, splits: Mapping[str, Features], ranks: int
) -> Settings:
    """Settle --max_ans_length auto, --do_lower_case and an uncompiled step's --micro_batch."""
    settings = with_casing(with_answer_length(settings, splits), tokenizer)
    even_share = math.ceil(settings.n_batch / max(FEWEST_DEFAULT_MICRO_BATCHES, ranks))
    per_item = splits["train"].windows_per_item if "train" in splits else 1.0
    most = _items_within(LARGEST_DEFAULT_MICRO_BATCH, per_item)
    return replace(settings, micro_batch=settings.micro_batch or min(even_share, most))


def _items_within(windows: int, windows_per_item: float) -> int:
    """Convert a limit on windows to one on the items of `Features`, which --micro_batch counts."""
    return max(1, round(windows / windows_per_item))


def with_answer_length(settings: Settings, splits: Mapping[str, Features]) -> Settings:
    """Turn --max_ans_length auto into a number."""
    if settings.max_ans_length != "auto":
        return settings
    train = splits.get("train")
    lengths = train.answer_lengths.tolist() if isinstance(train, WindowStore) else []
    return replace(settings, max_ans_length=choosing.auto_answer_length(lengths))


def with_casing(settings: Settings, tokenizer: Tokenizer) -> Settings:
    return replace(settings, do_lower_case=tokenizer.do_lower_case)


def for_run_folder(
    settings: Settings,
    stored: SettingValues,
    resuming: bool,
    fastest_precision: Callable[[], str],
    folder: Path | None = None,
) -> Settings:
    """Settle --precision auto and --defaults. A run that is `resuming` keeps those it `stored`."""
    if settings.precision == "auto":
        precision = stored["precision"] if resuming else fastest_precision()
        settings = replace(settings, precision=precision)
    if resuming:  # all of its seeds must be scored and chosen by one release's rules
        settings = replace(settings, defaults=with_own_defaults(stored)["defaults"])
    return replace(settings, checkpoint_dir=str(folder)) if folder else settings


class Hardware(NamedTuple):
    ranks: int
    gpu_memory: int | None  # the bytes of the smallest GPU; None if any rank has none
    has_xla: bool  # whether this TensorFlow can be made to compile a whole step


def for_hardware(
    settings: Settings,
    stored: SettingValues,
    hardware: Hardware,
    config: BertConfig,
    length: int,
    chooses_micro_batch: bool,
    windows_per_item: float = 1.0,
) -> Settings:
    """Settle --xla auto, and the --micro_batch that goes with it for windows of `length`.

    A resumed run keeps those that it `stored`. If the step then fails, mrc/training/compilation.py
    backs off from them.
    """
    ranks, memory = hardware.ranks, hardware.gpu_memory
    if settings.xla is None:
        # XLA may merge a recomputed layer with the first, and make a deterministic scatter serial.
        suits = not (settings.recompute or settings.deterministic or settings.max_steps == 0)
        new = bool(memory and hardware.has_xla and suits)
        settings = replace(settings, xla=bool(stored.get("xla")) if stored else new)
    if settings.xla and chooses_micro_batch and stored:
        settings = replace(settings, micro_batch=stored["micro_batch"])
    elif settings.xla and chooses_micro_batch and memory:
        windows = windows_that_fit(config, length, settings.precision, memory)
        most = _items_within(windows, windows_per_item)
        settings = replace(settings, micro_batch=even_micro_batch(settings.n_batch, most, ranks))

    size = 1 if settings.xla else settings.micro_batch or 1  # a compiled step deals out windows
    busy = math.ceil(settings.n_batch / size)
    if busy < ranks:
        log.warning(
            f"{ranks - busy} of {ranks} ranks will be idle: --n_batch {settings.n_batch} makes "
            f"only {busy} micro-batches of {size}. Raise --n_batch or lower --micro_batch."
        )
    return settings


# The subcommands that do not train


def for_features(task: str, given: SettingValues) -> Settings:
    """Resolve for `preprocess` and `inspect`. If a file is named, downloads fill no gaps."""
    # With folds each example is on both sides in turn, so there is no one split to show.
    settings = with_defaults(task, {name: given[name] for name in given if name != "folds"})
    named = {name: given.get(name, ()) for name in _FILES}
    if any(named.values()):
        return replace(settings, **named)
    if not (settings.train_file or settings.dev_file):
        raise no_files(settings.task, "train", settings.data_dir)
    return settings


def for_scoring(task: str | None, given: SettingValues) -> Settings:
    """Resolve for `evaluate`, which needs dev data and no model."""
    settings = Settings(task=task or task_meant_by(given), **given)
    if not settings.dev_file:
        published = published_splits(settings.task, settings.data_dir)
        if "dev" not in published:
            raise no_files(settings.task, "dev", settings.data_dir)
        settings = replace(settings, dev_file=published["dev"])
    return _with_answer_kinds(settings, given)


def for_process(given: SettingValues) -> Settings:
    """Resolve from the given values alone, as for the device. No model or file is opened."""
    return Settings(**given)


def with_overrides(settings: Settings, changes: SettingValues) -> Settings:
    """Put one request's or one call's values over a trained model's settings."""
    return Settings(**layered(vars(settings), changes)) if changes else settings


class ResolvedModel(NamedTuple):
    settings: Settings
    calibration: dict[str, float]  # the no-answer threshold and the temperature, if it has them
    task: Task  # with the model's labels
    tokenizer: Tokenizer
    precision_was_given: bool  # by the user, and not by the model's folder


def for_model(
    files: ModelFiles,
    config: BertConfig,
    head: Head,
    overrides: Mapping[str, object],
    *,
    detect_abstention: bool = True,
    is_onnx: bool = False,
) -> ResolvedModel:
    """Resolve a trained model's settings: `overrides`, over its folder's, over its task's.

    Without `detect_abstention`, a reader that names no task always answers.
    """
    saved = saved_settings(files, _IN_MODEL_FOLDER)
    saved.pop("do_lower_case", None)  # the tokenizer weighs this one, and says where it came from
    if files.own_settings:
        saved.setdefault("defaults", LAST_UNRECORDED)
    given = parse_settings(overrides, _OVERRIDABLE)
    if given.get("task") == "qa":  # the model has already made the choices that qa leaves open
        del given["task"]
    if given.get("task", saved.get("task")) != saved.get("task"):  # its preset is what is asked for
        saved = {key: saved[key] for key in saved if key not in TASKS[given["task"]].variant}
    chosen = layered(saved, given)
    calibration = {key: chosen.pop(key) for key in FITTED if key in chosen}
    if "task" not in chosen:
        abstains = detect_abstention and "unanswerable" not in chosen and can_abstain(files)
        chosen["task"] = detect_task(files, head, abstains)
        if abstains:
            chosen["unanswerable"] = True
    settings = Settings(**layered(_prediction_defaults(chosen, config), chosen))

    task = pretrained.task_of_model(files, config, head, settings, is_onnx)
    tokenizer = pretrained.open_tokenizer(settings, files)
    with _naming_source(files.own_settings, [key for key in saved if overrides.get(key) is None]):
        config.validate_input_sizes(len(tokenizer.vocabulary), settings.max_seq_length)
        if isinstance(task, ReadingTask):
            if settings.max_ans_length == "auto":
                raise UserError("--max_ans_length auto needs training data, so give a number")
            window_shape(settings).validate_passage_fits(tokenizer.template)
    settings = with_casing(settings, tokenizer)
    return ResolvedModel(settings, calibration, task, tokenizer, "precision" in given)


def _prediction_defaults(chosen: SettingValues, config: BertConfig) -> SettingValues:
    """Return the task's defaults, shortened to what the model can take."""
    defaults: SettingValues = dict(TASKS[chosen["task"]].defaults)
    usual = Settings(**defaults)
    length = chosen.get("max_seq_length", min(usual.max_seq_length, config.longest_window))
    defaults.update(max_seq_length=length, precision="float32", micro_batch=8)
    return {**defaults, "max_query_length": min(usual.max_query_length, max(1, length // 2))}


@contextmanager
def _naming_source(file: Path | None, from_file: Sequence[str]) -> Iterator[None]:
    """Name the file in an error about a flag that the user never typed, since the file set it."""
    try:
        yield
    except UserError as error:
        blamed = " and ".join(name for name in from_file if f"--{name} " in str(error))
        if not blamed:
            raise
        raise UserError(f"{file}: sets {blamed} (a flag can replace that): {error}") from None
