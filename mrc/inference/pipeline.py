"""`pipeline`: the calls and results of transformers 4's pipelines, on our models and exports."""

from __future__ import annotations

import os
import re
import reprlib
from abc import ABC, abstractmethod
from contextlib import contextmanager
from enum import Enum
from itertools import islice
from typing import Any, ClassVar, Dict, Generic, Iterable, Iterator, Mapping, TypeVar

from mrc import nvidia
from mrc.inference import replies
from mrc.inference.model import Ensemble, Model
from mrc.inference.pipeline_inputs import (
    QUESTION_FIELDS,
    is_row,
    question_rows,
    request_in,
    rows_of,
    texts_in,
)
from mrc.inference.reader import device_settings, groups
from mrc.pretrained import default_reader
from mrc.settings import Settings, SettingValues, values
from mrc.settings.aliases import likely_meant
from mrc.tasks.classify.task import ClassifyTask
from mrc.tasks.ner.task import NerTask
from mrc.tasks.reading.requests import Request, questions_of
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import held_warnings, log
from preprocess.classify.examples import Text
from preprocess.ner.examples import Sentence

InputT = TypeVar("InputT")
Parameters = Dict[str, Any]

_WITHOUT_EFFECT = ("framework", "use_fast", "num_workers", "padding", "truncation")
_INSTEAD = {  # for transformers' parameters that we do not take
    "token": "Set the environment variable HF_TOKEN instead.",
    "device_map": "Give device instead, or leave it out to use a GPU if there is one.",
    **dict.fromkeys(("dtype", "torch_dtype"), 'Give precision instead, such as "float32".'),
}
_LOADING_SETTINGS = {"device": "gpu_ids", "precision": "precision", "threads": "threads"}
_ALL_LABELS = 2**31 - 1
_LONGEST_WINDOW, _WINDOW_OVERLAP, _LONGEST_ANSWER = 384, 128, 15  # of transformers' readers


def pipeline(
    task: str | None = None,
    model: PathLike | None = None,
    *,
    tokenizer: PathLike | None = None,
    revision: str | None = None,
    device: object = None,
    threads: int | None = None,
    precision: str | None = None,
    **parameters: object,
) -> Pipeline:
    """Load a model folder, run folder, hub name or ONNX export, to be called as in transformers.

    Without a `task` it is the model's, and without a `model` the task's default is loaded.
    `parameters` are the defaults of every call.
    """
    if task is None and model is None:
        raise UserError(f"give a model, or a task: {', '.join(_PIPELINES)}")
    if task is not None and task not in _PIPELINES:
        raise UserError(f"there is no pipeline {task!r}. The pipelines: {', '.join(_PIPELINES)}.")
    kinds = [_PIPELINES[task]] if task else list(dict.fromkeys(_PIPELINES.values()))
    if task:
        kinds[0].parsed(parameters)  # so that a mistake is reported before a download
    name = _model_name(kinds[0].default_model if model is None else model, tokenizer, revision)
    with _in_callers_words(_LOADING_SETTINGS):
        on_device, ensemble = _device(device), _open(name, threads, precision)
        for kind in kinds:
            if isinstance(ensemble.task, kind.task_class):
                defaults = kind.parsed(parameters)
                with ensemble.loading_in_library(on_device) as gpu:
                    return kind(ensemble.load(gpu=gpu), defaults)
    raise UserError(
        f"{name}: is not a model for {' or '.join(kind.task for kind in kinds)}. "
        f"It is read as one for --task {ensemble.task.name}."
    )


def _open(name: str, threads: int | None, precision: str | None) -> Ensemble:
    """Open the models. One that names no precision takes the fastest, as training does."""
    models = Ensemble.open([name], {"threads": threads, "precision": precision}).models
    fastest = {} if precision else {"precision": "auto"}
    return Ensemble([x if x.files.own_settings else x.with_settings(fastest) for x in models])


def _model_name(model: object, tokenizer: object, revision: str | None) -> str:
    if not isinstance(model, (str, os.PathLike)):
        raise UserError(
            f"model must be a folder or a hub name, not a {type(model).__name__}. Save a model of "
            "transformers and its tokenizer with save_pretrained(folder), and give the folder."
        )
    name = os.fspath(model)
    if tokenizer is not None and str(getattr(tokenizer, "name_or_path", tokenizer)) != name:
        raise UserError(f"{name}: is read with its own tokenizer, so leave out tokenizer=")
    if revision is None:
        return name
    if "@" in name or os.path.exists(os.path.expanduser(name)):
        raise UserError(f"{name}: revision= is for a hub name that has no @REVISION")
    return f"{name}@{revision}"


def _device(device: object) -> Settings:
    """Read a device as PyTorch names it. A `torch.device` prints as its name."""
    name = "auto" if device is None else str(device)
    if name.isdigit() and not nvidia.listed_gpus():  # transformers refused only "cuda:N" then
        log.warning(f"device={name} is ignored, since nvidia-smi lists no GPU")
        name = "auto"
    if name in ("auto", "cpu", "-1"):
        return device_settings("auto" if name == "auto" else "cpu", None)
    gpu = re.fullmatch(r"(?:cuda:|gpu:)?(\d+)|cuda|gpu", name)
    if not gpu:
        raise UserError(f"device must be cpu, -1, cuda, cuda:N, a GPU's number or auto, not {name}")
    return device_settings("auto", int(gpu[1] or 0))


@contextmanager
def _in_callers_words(settings: Mapping[str, str]) -> Iterator[None]:
    """Name parameters in place of the flags of their `settings`, in errors and warnings."""
    try:
        with held_warnings() as warnings:
            yield
    except UserError as error:
        raise UserError(replies.reworded(str(error), settings)) from None
    finally:
        for warning in dict.fromkeys(warnings):
            log.warning(replies.reworded(warning, settings))


class Pipeline(ABC, Generic[InputT]):
    """A loaded model to call. Threads may share one. Use `pipeline`."""

    task: ClassVar[str]
    task_class: ClassVar[type]
    default_model: ClassVar[str | None]
    parsers: ClassVar[Mapping[str, values.Parser]]  # of its parameters
    settings: ClassVar[Mapping[str, str]]  # the parameters that replace a setting, and which

    def __init__(self, ensemble: Ensemble, defaults: Parameters) -> None:
        self._ensemble, self._defaults = ensemble, defaults

    @abstractmethod
    def __call__(self, *inputs: Any, **parameters: Any) -> Any: ...

    @classmethod
    def parsed(cls, given: Mapping[str, object]) -> Parameters:
        """Validate the parameters. None stands for one that is left out."""
        parsers, parsed = {**cls.parsers, "batch_size": values.count}, {}
        for name, value in given.items():
            if name not in parsers and name not in _WITHOUT_EFFECT:
                meant = likely_meant(name, parsers)
                hint = f"Did you mean {meant}?" if meant else f"It takes {', '.join(parsers)}."
                hint = _INSTEAD.get(name, hint)
                raise UserError(f"the {cls.task} pipeline has no parameter {name!r}. {hint}")
            if name in parsers and value is not None:
                text = str(value.value if isinstance(value, Enum) else value).lower()
                try:
                    parsed[name] = parsers[name](text)
                except ValueError as error:
                    raise UserError(f"{name}: {error}, not {value!r}") from None
        return parsed

    @abstractmethod
    def _input_in(self, row: object) -> InputT: ...

    @abstractmethod
    def _characters(self, one: InputT) -> int: ...

    @abstractmethod
    def _overrides(self, model: Model, parameters: Parameters) -> SettingValues:
        """Return what a call sets in place of the model's own settings."""

    @abstractmethod
    def _replies(self, ensemble: Ensemble, parameters: Parameters, inputs: list[InputT]) -> list:
        """Run the models, and make the result for each of the inputs."""

    def _apply(self, rows: Iterable[object], given: Parameters) -> Any:
        """Return a list of results for a list of rows, and for an iterator a generator."""
        parameters = {**self._defaults, **given}
        settings = {**self.settings, "batch_size": "micro_batch", "precision": "precision"}
        with _in_callers_words(settings):
            ensemble = self._with_parameters(parameters)

        def answer(inputs: list[InputT]) -> list:
            parts = groups(inputs, self._characters)
            with _in_callers_words(settings):
                return [x for part in parts for x in self._replies(ensemble, parameters, part)]

        inputs = self._checked(rows, numbered=not isinstance(rows, list) or len(rows) > 1)
        if isinstance(rows, list):
            return answer(list(inputs))
        # Reading further ahead would keep a live source waiting for its results.
        batches = iter(lambda: list(islice(inputs, parameters.get("batch_size", 1))), [])
        return (result for batch in batches for result in answer(batch))

    def _with_parameters(self, parameters: Parameters) -> Ensemble:
        batch = replies.overrides(parameters, {"batch_size": "micro_batch"})
        models = self._ensemble.models
        return Ensemble(
            [x.with_settings({**self._overrides(x, parameters), **batch}) for x in models]
        )

    def _checked(self, rows: Iterable[object], numbered: bool) -> Iterator[InputT]:
        for number, row in enumerate(rows):
            try:
                yield self._input_in(row)
            except UserError as error:
                raise UserError(f"input {number}: {error}" if numbered else str(error)) from None


class QuestionAnswering(Pipeline[Request]):
    task, task_class = "question-answering", ReadingTask
    default_model, settings = default_reader("english"), replies.READING_SETTINGS
    parsers: ClassVar = {
        **dict.fromkeys(
            ("top_k", "max_answer_len", "max_seq_len", "max_question_len"), values.count
        ),
        "doc_stride": values.whole,
        **dict.fromkeys(("handle_impossible_answer", "align_to_words", "overlap"), values.boolean),
    }

    def __call__(self, *inputs: Any, **parameters: Any) -> Any:
        """Answer `question=` from `context=`, or inputs that have those keys.

        An answer is a dict of score, start, end and answer, and with `top_k` above 1 a question
        has a list of them. One question gives its result alone, even from a list.
        """
        named = {name: parameters.pop(name) for name in QUESTION_FIELDS if name in parameters}
        inputs += tuple(parameters.pop(name) for name in ("X", "data") if name in parameters)
        results = self._apply(question_rows(inputs, named), self.parsed(parameters))
        return results[0] if isinstance(results, list) and len(results) == 1 else results

    @classmethod
    def parsed(cls, given: Mapping[str, object]) -> Parameters:
        return super().parsed({"top_k" if x == "topk" else x: given[x] for x in given})

    def _input_in(self, row: object) -> Request:
        return request_in(row)

    def _characters(self, one: Request) -> int:
        return one.characters()

    def _overrides(self, model: Model, parameters: Parameters) -> SettingValues:
        if model.files.own_settings is None:
            length = parameters.get(
                "max_seq_len", min(_LONGEST_WINDOW, model.config.longest_window)
            )
            theirs = {"max_seq_len": length, "doc_stride": min(_WINDOW_OVERLAP, length // 2)}
            parameters = {**theirs, "max_answer_len": _LONGEST_ANSWER, **parameters}
        changes = replies.overrides(parameters, self.settings)
        return replies.with_room_for_passage(changes, model.settings)

    def _replies(self, ensemble: Ensemble, parameters: Parameters, inputs: list[Request]) -> list:
        # A window's own probabilities have no place for a threshold, a temperature, yes or no.
        has_more = any(x.calibration or getattr(x.task, "yes_no", False) for x in ensemble.models)
        # A model that was trained here has learnt its data's edges, which may be inside words.
        is_foreign = not any(x.files.own_settings for x in ensemble.models)
        options = replies.AnswerOptions(
            top_k=parameters.get("top_k", 1),
            may_abstain=parameters.get("handle_impossible_answer", False),
            whole_words=parameters.get("align_to_words", is_foreign),
            overlap=parameters.get("overlap", False),
            by_window=not has_more,
        )
        found = replies.answers(inputs, ensemble.run(questions_of(inputs)), options)
        return [replies.describe_answers(each, options.top_k) for each in found]


class TextClassification(Pipeline["tuple[str, ...]"]):
    task, task_class = "text-classification", ClassifyTask
    default_model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    settings: ClassVar = {**replies.CLASSIFY_SETTINGS, "max_length": "max_seq_length"}
    parsers: ClassVar = {
        "top_k": values.count,
        "return_all_scores": values.boolean,
        "function_to_apply": values.one_of(*replies.SCORE_FUNCTIONS),
        "max_length": values.count,
    }

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """Label a text, a dict of `text` and `text_pair`, or several of those.

        A label is a dict of label and score. With `top_k`, each input has a list of them.
        """
        if not (isinstance(inputs, str) or is_row(inputs, "text")):
            return self._apply(rows_of(inputs), self.parsed(parameters))
        results = self._apply([inputs], self.parsed(parameters))
        return results if isinstance(inputs, str) and "top_k" not in parameters else results[0]

    @classmethod
    def parsed(cls, given: Mapping[str, object]) -> Parameters:
        every = {"top_k": _ALL_LABELS} if given.get("top_k", 1) is None else {}
        return super().parsed({**given, **every})

    def _input_in(self, row: object) -> tuple[str, ...]:
        return texts_in(row)

    def _characters(self, one: tuple[str, ...]) -> int:
        return sum(map(len, one))

    def _overrides(self, model: Model, parameters: Parameters) -> SettingValues:
        changes = replies.overrides({"top_k": _ALL_LABELS, **parameters}, self.settings)
        return {**_whole_window(model), **changes}

    def _replies(
        self, ensemble: Ensemble, parameters: Parameters, inputs: list[tuple[str, ...]]
    ) -> list:
        texts = [Text(str(number), parts) for number, parts in enumerate(inputs)]
        ranked = replies.labels(ensemble.run(texts), parameters.get("function_to_apply"))
        if "top_k" in parameters:
            return ranked
        if parameters.get("return_all_scores"):
            places = {label: place for place, label in enumerate(ensemble.task.labels)}
            return [sorted(listed, key=lambda each: places[each["label"]]) for listed in ranked]
        return [listed[0] for listed in ranked]


class TokenClassification(Pipeline[str]):
    task, task_class = "token-classification", NerTask
    default_model, settings = "dslim/bert-base-NER", replies.NER_SETTINGS
    parsers: ClassVar = {
        "aggregation_strategy": values.one_of("none", "simple", "first", "average", "max"),
        "grouped_entities": values.boolean,
        "ignore_labels": str,  # a list, which `parsed` reads itself
        "stride": values.whole,
    }

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        """List the tagged words of a text, or with an `aggregation_strategy` its whole entities.

        Several texts give a list for each.
        """
        if isinstance(inputs, str) or is_row(inputs, "text"):
            return self._apply([inputs], self.parsed(parameters))[0]
        return self._apply(rows_of(inputs), self.parsed(parameters))

    @classmethod
    def parsed(cls, given: Mapping[str, object]) -> Parameters:
        parsed, ignored = super().parsed(given), given.get("ignore_labels")
        if "grouped_entities" in parsed:
            parsed.setdefault(
                "aggregation_strategy", "simple" if parsed["grouped_entities"] else "none"
            )
        if ignored is None:
            return parsed
        if not isinstance(ignored, (list, tuple, set)):
            raise UserError(f"ignore_labels: expected a list, not {reprlib.repr(ignored)}")
        return {**parsed, "ignore_labels": tuple(ignored)}

    def _input_in(self, row: object) -> str:
        text, *pair = texts_in(row)
        if pair:
            raise UserError("entities are found in one text, so leave out text_pair")
        return text

    def _characters(self, one: str) -> int:
        return len(one)

    def _overrides(self, model: Model, parameters: Parameters) -> SettingValues:
        longer = _whole_window(model)
        replies.validate_stride(parameters.get("stride"), model.with_settings(longer).settings)
        return {**longer, **replies.overrides(parameters, self.settings)}

    def _replies(self, ensemble: Ensemble, parameters: Parameters, inputs: list[str]) -> list:
        sentences = [Sentence(str(n), text, None, "input") for n, text in enumerate(inputs)]
        results, ignored = ensemble.run(sentences), parameters.get("ignore_labels", ("O",))
        if parameters.get("aggregation_strategy", "none") == "none":
            return replies.tagged_words(results, ensemble.models[0].tokenizer, ignored)
        return replies.entities(results, ignored)


def _whole_window(model: Model) -> SettingValues:
    """Use all the positions of a model that does not say how many it was trained with."""
    return {} if model.files.own_settings else {"max_seq_length": model.config.longest_window}


_PIPELINES: Mapping[str, type[Pipeline]] = {
    **{each.task: each for each in (QuestionAnswering, TextClassification, TokenClassification)},
    "sentiment-analysis": TextClassification,
    "ner": TokenClassification,
}
