"""Read multiple-choice questions: C3's and DREAM's lists, RACE's files, and any table."""

from __future__ import annotations

import reprlib
from collections import Counter
from functools import lru_cache, partial
from typing import Iterable, Iterator, NamedTuple, Sequence

from mrc_base.errors import UserError
from mrc_base.files import PathLike
from mrc_base.log import log, warn_once
from preprocess.choice.answers import STATED_COLUMNS, Answered, answer_in, right_options
from preprocess.choice.examples import ChoiceQuestion
from preprocess.choice.options import are_of_one_series, option_columns, options_in
from preprocess.files.annotations import BOOKKEEPING, accepted
from preprocess.files.examples import flattened, read_examples, records_in, with_unique_ids
from preprocess.files.opening import DataFile
from preprocess.files.read_once import read_once
from preprocess.files.records import (
    BadRecord,
    Fields,
    Record,
    as_list,
    as_object,
    as_spelling,
    check_passage_length,
    missing,
    normalize_name,
    structure_in,
    warn_of,
    without_surrogates,
)
from preprocess.files.tables import find_table

# Where a record has several of a field's names, the earliest counts.
_SYNONYMS = {
    "question": "question question_text question_stem query stem sent2 ctx goal sentence "
    "问题 問題 题目 題目 text",
    "context": "context passage article paragraph document documents dialogue story premise "
    "sent1 text 文章 段落",
    "options": "options choices choice endings candidates 选项 選項",
    "answer": f"{' '.join(STATED_COLUMNS)} correct_answer correct_option answer answer_key "
    "answer_index answer_idx label correct gold 答案",
    "id": "id qid question_id idx 编号 編號",
    "passage_id": "example_id document_id",
}
_ADVICE = "Name other columns with --text_columns PASSAGE QUESTION OPTIONS... and --label_column."
_NO_PASSAGE = "-"
_RACE_LETTERS = ("A", "B", "C", "D")


class Columns(NamedTuple):
    """The names of a record's fields. Names that the user leaves out are detected."""

    context: str | None = None  # empty if the user wants no passage read
    question: str | None = None
    options: tuple[str, ...] = ()  # one that lists them, or one for each
    answer: str | None = None
    id: str | None = None
    passage_id: str | None = None

    @property
    def names(self) -> list[str]:
        context, question, options, *others = self
        return list(filter(None, [context, question, *options, *others]))


def named_columns(text_columns: Sequence[str], label_column: str | None) -> Columns:
    """Read the flags as passage, question and options. A single name is the question's."""
    if len(text_columns) < 2:
        columns = Columns(question=next(iter(text_columns), None), answer=label_column)
    else:
        context, question, *options = text_columns
        passage = "" if context == _NO_PASSAGE else context
        columns = Columns(passage, question, tuple(options), label_column)
    if len(set(columns.names)) < len(columns.names):
        raise UserError("--text_columns and --label_column name one column twice")
    return columns


def read_choices(
    paths: Sequence[PathLike], asked: Columns, encoding: str | None = None
) -> list[ChoiceQuestion]:
    """Read the files in order. Ids come back unique."""

    def in_file(file: DataFile) -> list[ChoiceQuestion]:
        records = records_in(file, partial(_table_records, asked))
        return _questions_in(accepted(_with_passages_apart(records), asked.names), file, asked)

    def read() -> list[ChoiceQuestion]:
        return with_unique_ids(read_examples(paths, encoding, in_file, "questions"), "questions")

    return read_once(paths, ("choices", encoding, asked), read)


def _with_passages_apart(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the items of a file's list, with C3's [lines, questions, id] as objects."""
    for place, value in records:
        if isinstance(value, dict) and isinstance(value.get("data"), list):
            value = value["data"]
        whole = Record(place, value)
        for record in [whole] if _is_nested(value) else flattened([whole]):
            if _is_nested(record.value):
                fields = dict(zip(["context", "questions", "id"], record.value))
                record = record._replace(value=fields)
            yield record


def _is_nested(value: object) -> bool:
    if not (isinstance(value, list) and len(value) in (2, 3) and isinstance(value[1], list)):
        return False
    return all(isinstance(question, dict) for question in value[1])


def _questions_in(
    records: Iterable[Record], file: DataFile, asked: Columns
) -> list[ChoiceQuestion]:
    questions: list[ChoiceQuestion] = []
    answers: dict[int, Answered] = {}
    layouts: set[tuple[str, ...]] = set()
    on_passage: Counter[str] = Counter()
    for place, value in records:
        source = place
        try:
            for source, fields in _rows(as_object(value, "a record"), place):
                layouts.add(tuple(fields))
                question, answered = _question(fields, asked, source, on_passage)
                if answered:
                    answers[len(questions)] = answered
                questions.append(question)
        except BadRecord as error:
            raise UserError(f"{source}: {error}") from None
    _warn_of_rival_columns(file, layouts, asked)  # first, since it may explain a refusal
    for index, label in zip(answers, right_options(list(answers.values()))):
        questions[index] = questions[index]._replace(label=label)
    _warn_of_unused_columns(file, layouts, asked)
    for lacking, sources in [
        ("a passage", [each.source for each in questions if not each.context]),
        ("a text", [each.source for each in questions if not each.text]),
    ]:
        if len(sources) < len(questions):
            warn_of(f"questions without {lacking}, unlike the rest of their file", sources)
    return questions


def _rows(fields: Fields, place: str) -> Iterator[Record]:
    """Yield a flat record for each question of a passage, or the record itself if it is one."""
    if "questions" not in fields:
        own = fields.get("question")  # ARC's is an object, with the stem and the choices
        if isinstance(own, dict):
            fields = _merged({key: fields[key] for key in fields if key != "question"}, own)
        yield Record(place, fields)
        return
    shared = {("example_id" if key == "id" else key): fields[key] for key in fields}
    listed = shared.pop("questions")
    if isinstance(listed, list) and not all(isinstance(each, dict) for each in listed):
        listed = _race_lists(listed, shared.pop("options", None), shared.pop("answers", None))
    if isinstance(listed, dict):  # a list for each field
        counts = {key: len(as_list(each, key)) for key, each in listed.items()}
        if len(set(counts.values())) > 1:
            raise BadRecord(f"its lists must have an entry for each question, but have {counts}")
        listed = [dict(zip(listed, row)) for row in zip(*listed.values())]
    for number, own in enumerate(as_list(listed, "questions")):
        yield Record(f"{place}, questions[{number}]", _merged(shared, own))


def _merged(outer: Fields, own: Fields) -> Fields:
    """Add a question's own fields to those around it. If both have a text, one is the passage."""
    passage = {"context": outer["text"]} if "text" in outer and "text" in own else {}
    return {**passage, **outer, **own}


def _race_lists(questions: object, options: object, answers: object) -> Fields:
    """Name RACE's lists. Its files are too short to show that "B" is no option's text."""
    has_letters = isinstance(answers, list) and all(each in _RACE_LETTERS for each in answers)
    lists = {"options": options, "answer_letter" if has_letters else "answer": answers}
    return {"question": questions, **{key: x for key, x in lists.items() if x is not None}}


def _question(
    fields: Fields, asked: Columns, source: str, on_passage: Counter[str]
) -> tuple[ChoiceQuestion, Answered | None]:
    keys = _columns_among(tuple(fields), asked)
    if not _is_complete(keys, asked):
        raise BadRecord(_lacking(list(fields), asked))
    text, context = _text(fields, keys.question), _passage(fields, keys.context)
    check_passage_length(context)
    if not (text or context):
        raise BadRecord("has neither a question nor a passage")
    options = options_in(fields, keys.options)
    id_, passage = _text(fields, keys.id).strip(), _text(fields, keys.passage_id).strip()
    if passage and not id_:
        id_ = f"{passage}-{on_passage[passage]}"
        on_passage[passage] += 1
    question = ChoiceQuestion(id_, text, context, [each.text for each in options], None, source)
    return question, answer_in(fields, keys.answer, options, source)


def _text(fields: Fields, key: str | None) -> str:
    """Read a field. White space alone counts as no text."""
    text = without_surrogates(as_spelling(fields.get(key), str(key)))
    return text if text.strip() else ""


def _passage(fields: Fields, key: str | None) -> str:
    """Read a text, or a list of its lines, which a table's cell may spell out."""
    lines = structure_in(fields.get(key))
    if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
        return _text({key: "\n".join(lines)}, key)
    return _text(fields, key)


@lru_cache(maxsize=256)
def _columns_among(names: tuple[str, ...], asked: Columns) -> Columns:
    """Find each field: under the name that the user gave or, without one, under a usual name."""
    known = {**{normalize_name(name): name for name in names}, **{name: name for name in names}}

    def spelt(word: str | None) -> str | None:
        return known.get(word) or known.get(normalize_name(word) or word) if word else None

    named = tuple(filter(None, map(spelt, asked.options)))
    taken = set(filter(None, map(spelt, asked.names)))

    def first_of(field: str) -> str | None:
        usual = (name for name in map(spelt, _SYNONYMS[field].split()) if name not in taken)
        found = next(filter(None, usual), None)
        taken.add(found or "")
        return found

    question = spelt(asked.question) if asked.question else first_of("question")
    context = first_of("context") if asked.context is None else spelt(asked.context)
    if asked.options:
        options = named if len(named) == len(asked.options) else ()
    else:
        series = option_columns(tuple(name for name in names if name not in taken))
        options = series or tuple(filter(None, [first_of("options")]))
    answer = spelt(asked.answer) if asked.answer else first_of("answer")
    return Columns(context, question, options, answer, first_of("id"), first_of("passage_id"))


def _is_complete(keys: Columns, asked: Columns) -> bool:
    return bool(keys.question and keys.options and (keys.context or not asked.context))


def _lacking(names: Sequence[str], asked: Columns) -> str:
    keys = _columns_among(tuple(names), asked)
    if not keys.question:
        absent = asked.question or "question"
    elif not keys.options:
        absent = ", ".join(asked.options) or "options"
    else:
        absent = str(asked.context)
    return f"{missing(absent, names)}. {_ADVICE}"


def _warn_of_unused_columns(file: DataFile, layouts: set[tuple[str, ...]], asked: Columns) -> None:
    found = [_columns_among(names, asked) for names in layouts]
    used = {name for keys in found for name in keys.names}
    unused = sorted({name for names in layouts for name in names if name} - used - BOOKKEEPING)
    has_passage = asked.context is not None or any(keys.context for keys in found)
    for is_there, what, flag in [
        (has_passage, "passages", "--text_columns"),
        (any(keys.answer for keys in found), "answers", "--label_column"),
    ]:
        if unused and not is_there:
            log.warning(
                f"{file.name}: found no {what}. If they are in one of {reprlib.repr(unused)}, "
                f"name it with {flag}."
            )


def _warn_of_rival_columns(file: DataFile, layouts: set[tuple[str, ...]], asked: Columns) -> None:
    """Say which columns were detected where others could also hold the options or the answer."""
    for names in sorted(layouts):
        keys = _columns_among(names, asked)
        unused = [name for name in names if name not in keys.names]
        options = [
            x for x in unused if _is_usual(x, "options") or are_of_one_series(x, keys.options[0])
        ]
        answers = [x for x in unused if _is_usual(x, "answer")]
        if options and not asked.options:
            warn_once(
                f"{file.name}: the options are read from {list(keys.options)}, and not from "
                f"{options}. To change that, give --text_columns PASSAGE QUESTION OPTIONS..."
            )
        if answers and not asked.answer:
            warn_once(
                f"{file.name}: the answers are read from {keys.answer!r}, and not from {answers}. "
                "To change that, give --label_column."
            )


def _is_usual(name: str, field: str) -> bool:
    return normalize_name(name) in map(normalize_name, _SYNONYMS[field].split())


def _table_records(asked: Columns, file: DataFile) -> Iterator[Record]:
    table = find_table(file, lambda names: _is_complete(_columns_among(names, asked), asked))
    if not table:
        near = find_table(file, lambda names: _columns_among(names, asked).question)
        first = near or find_table(file, bool)
        names = first.names if first else [file.head()[:30]]
        raise UserError(f"{file.name}: the header row {_lacking(names, asked)}")
    table.refuse_duplicate_columns(_columns_among(table.names, asked).names)
    return table.records(table.likely_quoting())
