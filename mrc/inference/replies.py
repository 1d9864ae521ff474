"""Hugging Face's parameters and replies for each task, which `pipeline` and `serve` share."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from typing import Callable, Container, Mapping, NamedTuple, Sequence, cast

import numpy as np

from evaluate.labels import softmax
from evaluate.ner.tagging import by_word
from evaluate.reading.pooling import Words, pooled, spans_by_window
from evaluate.reading.spans import Span, ranked_by_mean, top
from mrc.settings import Settings, SettingValues
from mrc.tasks.base import Result
from mrc.tasks.classify.task import ClassifyTask
from mrc.tasks.ner.task import NerTask
from mrc.tasks.reading.decoding import may_abstain, normalised_readings
from mrc.tasks.reading.requests import Answer, Request, candidate_spans, placed
from mrc.tasks.reading.task import ReadingTask
from mrc_base.errors import UserError
from mrc_base.files import JsonObject
from preprocess.ner.build import tokenise
from preprocess.ner.store import TaggedStore
from tokenizations.tokenizer import Tokenizer

# The parameters that replace a setting, and which.
READING_SETTINGS = {
    "doc_stride": "window_overlap",
    "max_answer_len": "max_ans_length",
    "max_question_len": "max_query_length",
    "max_seq_len": "max_seq_length",
}
CLASSIFY_SETTINGS = {"top_k": "n_best"}
NER_SETTINGS = {"stride": "window_overlap"}


def overrides(parameters: Mapping[str, object], settings: Mapping[str, str]) -> SettingValues:
    """Turn those of the parameters that were given into the `settings` that they replace."""
    given = {setting: parameters.get(name) for name, setting in settings.items()}
    return {setting: value for setting, value in given.items() if value is not None}


def reworded(message: str, settings: Mapping[str, str]) -> str:
    """Replace the flags in a message by the parameters that the caller knows them as."""
    names = {setting: name for name, setting in settings.items()}
    return re.sub(r"--(\w+)", lambda flag: names.get(flag[1], flag[0]), message)


# Reading


class AnswerOptions(NamedTuple):
    top_k: int
    may_abstain: bool | None  # None leaves it to the model
    whole_words: bool
    overlap: bool
    by_window: bool = False  # scores of `spans_by_window`, for requests with one passage each


def with_room_for_passage(changes: SettingValues, own: Settings) -> SettingValues:
    """Keep the question to half of a new length of window, unless its limit is given too."""
    if "max_seq_length" not in changes:
        return changes
    half = max(1, changes["max_seq_length"] // 2)
    return {"max_query_length": min(own.max_query_length, half), **changes}


def answers(
    requests: Sequence[Request], results: Sequence[Result], options: AnswerOptions
) -> list[list[Answer]]:
    """Rank each request's answers, from each model's result for `questions_of` the requests."""
    if options.may_abstain is not None:
        results = [
            x._replace(task=replace(cast(ReadingTask, x.task), unanswerable=options.may_abstain))
            for x in results
        ]
    options = options._replace(overlap=options.overlap or options.top_k == 1)
    if options.by_window:
        ranked = list(map(ranked_by_mean, zip(*(_by_window(x, options) for x in results))))
    else:  # with some to spare, since two spans may widen to the same word
        ranked = candidate_spans(requests, results, 2 * options.top_k, options.overlap)
        if options.whole_words:
            ranked = [pooled(spans, Words(x.passages)) for x, spans in zip(requests, ranked)]
    return [
        [placed(span, request) for span in top(spans, options.top_k, options.overlap)]
        for request, spans in zip(requests, ranked)
    ]


def _by_window(result: Result, options: AnswerOptions) -> list[list[Span]]:
    return [
        spans_by_window(
            reading,
            options.top_k,
            result.settings.max_ans_length,
            unanswerable=may_abstain(result),
            whole_words=options.whole_words,
            overlap=options.overlap,
        )
        for reading in normalised_readings(result)
    ]


def describe_answers(
    found: Sequence[Answer], top_k: int, more: Sequence[str] = ()
) -> JsonObject | list[JsonObject]:
    """Make the reply to one question: a list if `top_k` is above 1. `more` names other fields."""
    listed = [
        {
            "score": each.probability,
            "start": each.start,
            "end": each.end,
            "answer": each.text,
            **{name: getattr(each, name) for name in more},
        }
        for each in found
    ]
    return listed if top_k > 1 else listed[0]


# Classification

SCORE_FUNCTIONS: Mapping[str, Callable[[Sequence[np.ndarray]], np.ndarray]] = {
    "softmax": softmax,
    "sigmoid": lambda logits: (1 + np.tanh(np.array(logits, np.float64) / 2)) / 2,
    "none": lambda logits: np.array(logits, np.float64),
}


def labels(results: Sequence[Result], function: str | None) -> list[list[JsonObject]]:
    """List each text's `n_best` labels, best first."""
    task = cast(ClassifyTask, results[0].task)
    ranked = task.ranked(results, SCORE_FUNCTIONS[function or "softmax"])
    return [
        [{"label": each["label"], "score": each["probability"]} for each in ranked.candidates(key)]
        for key in ranked.best
    ]


# Named entities


def validate_stride(stride: int | None, own: Settings) -> None:
    # These windows are copies of their tokens, so tiny steps would fill the memory.
    if (stride or 0) > own.max_seq_length // 2:
        raise UserError(f"stride may be half a window at most: {own.max_seq_length // 2}")


def entities(results: Sequence[Result], ignored: Container[str]) -> list[list[JsonObject]]:
    """List each text's whole entities, but for those of the `ignored` types."""
    predictions, found = cast(NerTask, results[0].task).decode(results), []
    for key, kept in predictions.best.items():
        scores = {
            (each["start"], each["end"], each["type"]): each["probability"]
            for each in predictions.candidates(key)
        }
        found.append(
            [
                {
                    "entity_group": each["type"],
                    "score": scores[each["start"], each["end"], each["type"]],
                    "word": each["text"],
                    "start": each["start"],
                    "end": each["end"],
                }
                for each in kept
                if each["type"] not in ignored
            ]
        )
    return found


def tagged_words(
    results: Sequence[Result], tokenizer: Tokenizer, ignored: Container[str]
) -> list[list[JsonObject]]:
    """List each text's words with their tags, but for the `ignored` tags.

    The words and their indices are those of the first model, whose `tokenizer` this is.
    """
    tags, sentences = results[0].task.labels, results[0].features.examples
    by_model = defaultdict(list)
    for result in results:
        store = cast(TaggedStore, result.features)
        logits, numbers = by_word(store, result.outputs["logits"])
        shares = softmax(logits)[:, [result.task.labels.index(tag) for tag in tags]]
        starts = store.arrays["offsets"][store.arrays["owned"], 0]
        for number, start, row in zip(numbers.tolist(), starts.tolist(), shares):
            by_model[number, start].append(row)

    found: list[list[JsonObject]] = [[] for _ in sentences]
    for number, words in enumerate(tokenise(sentences, tokenizer)):
        for first, (start, end) in zip(words.firsts.tolist(), words.ranges.tolist()):
            mean = np.mean(by_model[number, start], axis=0)
            tag, word = tags[mean.argmax()], sentences[number].text[start:end]
            if tag not in ignored:
                about = {"entity": tag, "score": float(mean.max()), "index": first + 1}
                found[number].append({**about, "word": word, "start": start, "end": end})
    return found
