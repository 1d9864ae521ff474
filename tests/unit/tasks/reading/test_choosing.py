"""Language, scorer and kinds of answer: what qa chooses, and the advice that other tasks give."""

import json
import re
from pathlib import Path

import pytest

from evaluate.reading.spans import Decoded, Found
from mrc.pretrained import default_model, default_reader
from mrc.registry import task_for
from mrc.resolve import with_defaults
from mrc.settings import Settings
from mrc.tasks.reading.decoding import fit
from mrc.tasks.reading.validation import mismatches
from mrc.tasks.sample_model import write_small_model
from mrc_base.errors import UserError
from mrc_base.files import read_json
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.toy import run_here

FILES = Path(__file__).with_name("files")
UNANSWERABLE, YES_NO = FILES / "chinese_unanswerable.jsonl", FILES / "yes_no_answers.json"


def write_rows(folder, *rows):
    (folder / "rows.json").write_text(json.dumps(rows))
    return folder / "rows.json"


def evaluate(capsys, name, *flags, expect=0):
    files = ["--dev_file", FILES / f"{name}.jsonl", "--predictions", FILES / f"{name}_pred.json"]
    said = run_here(capsys, "evaluate", *files, *flags, expect=expect)
    return json.loads(said.out or "{}"), said.err


def preprocess(capsys, folder, file, *flags, expect=0):
    write_small_model(folder, [each.context + each.text for each in read_questions([file])])
    files = ["--train_file", file, "--vocab_file", folder / "vocab.txt", "--output_dir", folder]
    said = run_here(capsys, "preprocess", *files, *flags, expect=expect)
    return {} if expect else read_json(folder / "report.json")["train"], said.err


def advised(said):
    """The flags that the errors tell to add."""
    return " ".join(re.findall(r"(?:Add|trained with) (--\w+(?: \w+)?)", said)).split()


@pytest.mark.parametrize(
    ("name", "flags", "scorer", "f1"),
    [
        ("chinese_unanswerable", "--task qa", "cmrc", 83.3),
        ("chinese_unanswerable", "--task cmrc2018 --unanswerable", "cmrc", 83.3),
        ("japanese_score", "--task qa", "jsquad", 88.9),
        ("japanese_score", "--task jsquad", "jsquad", 88.9),
        ("drcd_bag_of_characters", "--task drcd", "cmrc", 50),
        ("drcd_bag_of_characters", "--task drcd --scorer characters", "characters", 100),
        ("drcd_bag_of_characters", "--task qa --scorer characters", "characters", 100),
    ],
)
def test_a_score_names_its_scorer(capsys, name, flags, scorer, f1):
    scores, said = evaluate(capsys, name, *flags.split())
    assert (scores["scorer"], round(scores["f1"], 1)) == (scorer, f1)
    assert "warning" not in said


@pytest.mark.parametrize("task", ["squad", "cmrc2018", "korquad"])
def test_the_advice_on_a_scorer_works(capsys, task):
    _, said = evaluate(capsys, "japanese_score", "--task", task, expect=2)
    scores, said = evaluate(capsys, "japanese_score", "--task", task, *advised(said))
    assert round(scores["f1"], 1) == 88.9 and "warning" not in said


@pytest.mark.parametrize("task", ["squad", "squad2", "cmrc2018"])
def test_the_advice_on_chinese_without_answers_works(capsys, tmp_path, task):
    flags = advised(preprocess(capsys, tmp_path, UNANSWERABLE, "--task", task, expect=2)[1])
    report, said = preprocess(capsys, tmp_path, UNANSWERABLE, "--task", task, *flags)
    assert flags and (report["windows"], report["dropped"]) == (2, 0) and "warning" not in said


def test_the_advice_on_yes_and_no_works(capsys, tmp_path):
    files = ["--task", "cmrc2018", "--dev_file", YES_NO]
    train = FILES / "drcd_bag_of_characters.jsonl"
    flags = advised(preprocess(capsys, tmp_path, train, *files, expect=2)[1])
    report, said = preprocess(capsys, tmp_path, YES_NO, "--task", "cmrc2018", *flags)
    assert (report["windows"], report["ceiling"]["em"]) == (2, 100) and "warning" not in said


def test_a_file_of_only_yes_and_no_names_the_flag_that_it_needs(capsys, tmp_path):
    write_small_model(tmp_path, ["租客"])
    files = ["--task", "drcd", "--train_file", YES_NO, "--vocab_file", tmp_path / "vocab.txt"]
    assert (
        "--yes_no" in run_here(capsys, "preprocess", *files, "--output_dir", tmp_path, expect=2).err
    )


@pytest.mark.parametrize(
    ("context", "answers", "kind"),
    [
        ("Form NO.5 was signed.", [{"text": "NO", "answer_start": -1}], "no"),
        ("Form NO.5 was signed.", [{"text": "NO", "answer_start": 5}], "span"),
        ("It lies north.", "no", "no"),
        ("It lies north.", {"text": ["Yes."], "answer_start": [-1]}, "yes"),
        ("She said yes.", "yes", "span"),
        ("甲乙", {"text": ["", "", "NO"], "answer_start": [-1, -1, -1]}, "no_answer"),
        ("甲乙", {"text": ["", "", "甲"], "answer_start": [-1, -1, 0]}, "span"),
        ("甲乙", {"text": ["", "NO", "甲"], "answer_start": [-1, -1, 0]}, "no"),
        ("甲乙", {"text": ["甲", "YES", "YES"], "answer_start": [0, -1, -1]}, "yes"),
    ],
)
def test_the_spellings_of_yes_and_no(tmp_path, context, answers, kind):
    file = write_rows(tmp_path, {"context": context, "question": "?", "answers": answers})
    assert [each.kind for each in read_questions([file])] == [kind]


def test_in_cjrc_the_answers_overrule_the_mark(tmp_path):
    span = {"context": "甲乙", "question": "谁", "answers": "甲", "is_impossible": "true"}
    verdict = {**span, "question": "是吗", "answers": [{"text": "YES", "answer_start": -1}]}
    assert [q.kind for q in read_questions([write_rows(tmp_path, span, verdict)])] == [
        "span",
        "yes",
    ]
    assert [q.kind for q in read_questions([write_rows(tmp_path, span)])] == ["no_answer"]


@pytest.mark.parametrize(
    ("file", "given", "expected"),
    [
        (UNANSWERABLE, {}, ("cmrc", True, False, "chinese")),
        (UNANSWERABLE, {"unanswerable": False}, ("cmrc", False, False, "chinese")),
        (YES_NO, {}, ("cjrc", False, True, "chinese")),
        (FILES / "japanese_score.jsonl", {"negatives": 1}, ("jsquad", True, False, "mdeberta")),
        (FILES / "vietnamese_nfd_answer.jsonl", {}, ("squad", False, False, "mdeberta")),
    ],
)
def test_what_qa_chooses_is_stored(file, given, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a folder wins over the hub's model of its name
    for language in ("simplified", "other"):
        write_small_model(tmp_path / (default_reader(language) or default_model(language)), ["a"])
    settings = with_defaults("qa", {"train_file": (str(file),), **given})
    for stored in (settings.as_json(), settings.saved_with_model()):
        task = task_for(Settings.from_json(stored))
        assert (task.scorer, task.unanswerable, task.yes_no) == expected[:3]
    assert expected[3] in settings.model


def test_settings_that_lack_the_new_ones_mean_the_preset():
    task = task_for(Settings.from_json({"task": "squad2"}))
    assert (task.scorer, task.unanswerable, task.yes_no) == ("squad", True, False)


def test_negatives_cannot_go_without_declining():
    with pytest.raises(UserError, match="--unanswerable false"):
        with_defaults("squad", {"negatives": 0.5, "unanswerable": False})


def test_an_answer_in_another_unicode_form_is_scored(capsys, tmp_path):
    (tmp_path / "found.json").write_text(json.dumps({"vi": "H\u00e0 N\u1ed9i"}))
    files = ["--dev_file", FILES / "vietnamese_nfd_answer.jsonl"]
    said = run_here(
        capsys, "evaluate", "--task", "qa", *files, "--predictions", tmp_path / "found.json"
    )
    assert json.loads(said.out)["em"] == 100


@pytest.mark.parametrize(("answer", "widened", "warned"), [("80", 0, 0), ("8", 1, 1), ("th", 1, 1)])
def test_widened_labels_are_counted(capsys, tmp_path, answer, widened, warned):
    context = "It is the 80 fox."
    gold = {"text": answer, "answer_start": context.index(answer)}
    row = {"context": context, "question": "Which?", "answers": [gold]}
    report, said = preprocess(capsys, tmp_path, write_rows(tmp_path, row), "--task", "squad")
    assert (report["widened"], said.count("lowers the ceiling by 100.00")) == (widened, warned)


@pytest.mark.parametrize("task", ["jsquad", "korquad", "squad --yes_no"])
def test_a_sample_is_within_reach(capsys, tmp_path, task):
    said = run_here(capsys, "preprocess", "--task", *task.split(), "--output_dir", tmp_path).err
    report = read_json(tmp_path / "report.json")["dev"]
    assert (report["ceiling"]["f1"], report["unknown_token_share"]) == (100, 0)
    assert "warning" not in said


def test_a_scorer_that_gives_no_f1_for_declining_still_learns_to():
    answers = [(GoldAnswer("서울"),), ()]
    questions = [
        Question(str(n), "어디입니까", "수도는 서울입니다", x) for n, x in enumerate(answers)
    ]
    found = {key: [Found("서울", 4, 6, 1.0)] for key in "01"}
    odds = {"0": -3.0, "1": 5.0}
    nulls = {key: 1 + odds[key] for key in odds}
    decoded = Decoded(2, found, nulls, dict.fromkeys("01", "서울"), odds)
    task = task_for(Settings(task="korquad", unanswerable=True))
    calibration, _ = fit(questions, decoded, task.rules, task.unanswerable)
    assert decoded.answers(calibration["no_answer_threshold"]) == {"0": "서울", "1": ""}
    [advice] = mismatches(questions, "korquad", {"unanswerable": True, "yes_no": False})
    assert "--scorer characters" in advice
