"""The model, limits, recipe and dev set that qa, classify and ner take from the data."""

import json
import math
import random

import pytest

from mrc import resolve
from mrc.commands import foreign, parser_for
from mrc.commands.flags import training_flags
from mrc.registry import task_for
from mrc.settings import Settings
from mrc.tasks import recipe
from mrc.tasks.sample_model import write_small_model
from mrc.tasks.scoring import score_examples
from mrc.tasks.splits import source_of
from mrc_base.errors import UserError
from mrc_base.files import read_json, sha256_of, write_json
from mrc_base.log import held_warnings
from preprocess.reading.files import read_questions
from tests.toy import run_here

READER, BARE = "deepset/tinyroberta-squad2", "google-bert/bert-base-uncased"
MULTILINGUAL_READER = "timpal0l/mdeberta-v3-base-squad2"
WORDS = "who wrote the note and when it came from that town"


@pytest.fixture(autouse=True)
def models_here(tmp_path, monkeypatch):
    """A folder wins over the hub's model of its name."""
    monkeypatch.chdir(tmp_path)
    for name in (READER, MULTILINGUAL_READER, "hfl/chinese-pert-base-mrc", "plain-reader", BARE):
        write_small_model(tmp_path / name, [WORDS, *map(str, range(1000))])
        config = tmp_path / name / "config.json"
        if name != BARE:
            write_json(config, {**read_json(config), "architectures": ["BertForQuestionAnswering"]})


def saved(name, rows):
    write_json(name, rows)
    return name


def questions(count, answer_words=1, question="who wrote the note", first=0):
    for number in range(first, first + count):
        answer = " ".join([str(number), *["town"] * (answer_words - 1)])
        yield {"question": question, "context": f"{WORDS} {answer} and that", "answers": [answer]}


def resolved(*words):
    arguments = parser_for("train").parse(list(map(str, words)))
    foreign.translate(arguments)
    return resolve.for_training(arguments.task, training_flags(arguments), arguments.config)


def test_a_hundred_questions_and_no_flag():
    settings = resolved("--train_file", saved("a.json", list(questions(100))))
    assert (settings.task, settings.model, settings.seed) == ("qa", READER, (123,))
    assert (settings.dev_share, settings.n_batch, settings.train_epochs) == (0.33, 8, 3)
    assert settings.unanswerable and settings.negatives == 0.25 and settings.bias_correction


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--model", "plain-reader"], (False, 0)),
        (["--model", BARE], (False, 0)),
        (["--unanswerable", "false"], (False, 0)),
        (["--negatives", 0.5], (True, 0.5)),
        (["--model", BARE, "--unanswerable"], (True, 0.25)),
    ],
)
def test_only_a_model_that_should_abstain_gets_negatives(flags, expected):
    settings = resolved("--train_file", saved("a.json", list(questions(40))), *flags)
    assert (settings.unanswerable, settings.negatives) == expected


def test_data_with_unanswerable_questions_needs_negatives_only_if_dev_has_none():
    rows = list(questions(40))
    rows[:10] = [{**row, "answers": [], "is_impossible": True} for row in rows[:10]]
    flags = ["--train_file", saved("a.json", rows)]
    assert (resolved(*flags).unanswerable, resolved(*flags).negatives) == (True, 0)
    assert resolved(*flags, "--dev_file", saved("b.json", list(questions(9)))).negatives == 0.25


@pytest.mark.parametrize(
    ("task", "row", "model"),
    [
        ("qa", {"question": "Qui a écrit?", "context": "Elle écrit.", "answers": "Elle"}, "mdeb"),
        ("classify", {"text": "這本書很好看", "label": "x"}, "bert-base-chinese"),
        ("classify", {"text": "Das Buch gefällt mir", "label": "x"}, "multilingual"),
        ("classify", {"text": "It is the best", "label": "x"}, "bert-base-uncased"),
        ("ner", {"tokens": list("北京很大"), "tags": ["B-L", "I-L", "O", "O"]}, "base-chinese"),
        ("ner", {"tokens": ["Ada", "and", "Bo"], "tags": ["B-P", "O", "B-P"]}, "base-uncased"),
    ],
)
def test_the_model_follows_the_language(task, row, model):
    assert model in resolved("--task", task, "--train_file", saved("a.json", [row])).model


def test_a_default_reader_that_fails_names_the_bare_encoder(tmp_path):
    (tmp_path / READER / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(UserError, match=f"(?s)default reader .* give --model {BARE}"):
        resolved("--train_file", saved("a.json", list(questions(3))))


@pytest.mark.parametrize(("count", "share"), [(100, 0.33), (1000, 0.2), (5000, 0.1), (40000, 0.05)])
def test_enough_is_held_out_and_a_new_head_gets_200_updates(count, share):
    rows = [{"text": f"the note {n}", "label": n % 2} for n in range(count)]
    settings = resolved("--task", "classify", "--train_file", saved("a.json", rows))
    assert (settings.dev_share, settings.seed) == (share, (123,))
    assert math.ceil(count * (1 - share) / settings.n_batch) * settings.train_epochs >= 200
    if count >= 5000:
        assert (settings.n_batch, settings.train_epochs, settings.bias_correction) == (32, 2, False)


def test_any_size_gets_enough_updates_and_few_evaluations():
    chance = random.Random(0)
    for windows in (round(10 ** chance.uniform(1.7, 6)) for _ in range(300)):
        chosen = {**Settings().as_json(), **recipe.schedule(windows, False, {})}
        assert math.ceil(windows / chosen["n_batch"]) * chosen["train_epochs"] >= 200
        assert chosen["train_epochs"] / chosen["eval_epochs"] <= 6


def test_too_few_examples_to_score_are_all_trained_on():
    with held_warnings() as said:
        assert resolved("--train_file", saved("a.json", list(questions(20)))).dev_share is None
    assert "nothing is held out of these 20 examples" in said[0]


def test_unlabelled_rows_do_not_count_towards_the_recipe():
    rows = [{"text": f"the note {n}", "label": n % 2 if n < 60 else None} for n in range(4000)]
    settings = resolved("--task", "classify", "--train_file", saved("a.json", rows))
    assert (settings.dev_share, settings.n_batch, settings.train_epochs) == (0.33, 8, 34)


def test_one_large_passage_never_gives_dev_most_of_the_file():
    shares = set()
    for first in range(0, 40, 4):
        large, *small = questions(4, first=first)
        rows = [{**large, "question": f"who {n}"} for n in range(30)] + small
        settings = resolved("--train_file", saved("a.json", rows))
        source = source_of(["a.json"], settings, "train")
        assert len(source.chosen(read_questions(["a.json"]))) >= 30
        assert settings.unanswerable and not settings.negatives
        shares.add(settings.dev_share)
    assert shares == {None, 0.33}


def test_questions_of_yes_and_no_alone_get_no_negatives():
    rows = [{**row, "answers": ["yes"]} for row in questions(40)]
    settings = resolved("--train_file", saved("a.json", rows))
    assert (settings.yes_no, settings.negatives) == (True, 0)


def test_dev_must_suit_what_qa_chose_for_training():
    flags = ["--model", BARE, "--train_file", saved("a.json", list(questions(40))), "--dev_file"]
    rows = list(questions(8, first=50))
    rows[:4] = [{**row, "answers": [], "is_impossible": True} for row in rows[:4]]
    settings = resolved(*flags, saved("b.json", rows))
    assert (settings.unanswerable, settings.negatives) == (True, 0.25)
    saved("c.json", [{"question": "誰寫的", "context": "這是她寫的書", "answers": "她"}])
    with pytest.raises(UserError, match=r"(?s)c\.json: does not suit.*Add --scorer cmrc"):
        resolved(*flags, "c.json")


def test_hidden_answers_are_not_scored_as_no_answer():
    rows = [{**row, "answers": []} for row in questions(3)]
    task = task_for(Settings(task="squad2"))
    hidden = read_questions([saved("a.json", rows)])
    assert score_examples(task, hidden, dict.fromkeys((each.id for each in hidden), "town")) == {}


def test_an_earlier_run_keeps_what_qa_chose_though_markers_are_now_read(tmp_path):
    rows = list(questions(40))
    rows[:3] = [{**row, "answers": ["N/A"]} for row in rows[:3]]
    flags = ["--task", "qa", "--model", BARE, "--train_file", saved("a.json", rows)]
    then = resolved(*flags, "--defaults", 2, "--unanswerable", "false").as_json()
    del then["defaults"]
    inputs_then = {"train_file": [sha256_of("a.json")]}
    write_json("runs/qa/old/settings.json", {"format": 1, **then, "inputs": inputs_then})
    write_json("runs/qa/old/seed_123/result.json", {"format": 1, "seed": 123, "step": 2})
    assert resolved(*flags).as_json() == {**then, "defaults": 2}
    assert resolved(*flags, "--overwrite").unanswerable


def test_flags_win_and_a_run_that_held_nothing_out_is_repeated_so():
    flags = ["--train_file", saved("a.json", list(questions(100))), "--dev_share", 0]
    settings = resolved(*flags, "--n_batch", 32, "--train_epochs", 1, "--seed", 1, 2)
    assert (settings.dev_share, settings.n_batch, settings.train_epochs) == (None, 32, 1)
    assert settings.seed == (1, 2)
    write_json("settings.json", {"format": 1, "inputs": {}, **settings.as_json()})
    assert resolved("--config", "settings.json") == settings


def test_a_published_preset_keeps_its_recipe():
    settings = resolved("--task", "squad", "--train_file", saved("a.json", list(questions(100))))
    usual = Settings(task="squad", max_seq_length=384, model=BARE, train_file=("a.json",))
    assert settings == usual and len(settings.seed) == 5


def test_another_scripts_command_line_keeps_its_recipe():
    file = saved("a.json", list(questions(100)))
    settings = resolved("--model_name_or_path", READER, "--train_file", file, "--do_train")
    assert (settings.dev_share, settings.negatives, settings.unanswerable) == (None, 0, False)
    assert (settings.n_batch, settings.train_epochs, settings.max_ans_length) == (8, 3, 30)


@pytest.mark.parametrize(
    ("answer", "question", "expected"),
    [(3, 4, (384, 64, 30, 96)), (120, 80, (384, 80, 121, 121)), (200, 4, (512, 64, 201, 201))],
)
def test_the_limits_put_every_answer_within_reach(answer, question, expected, capsys, tmp_path):
    rows = list(questions(8, answer, " ".join(["who"] * question)))
    for number, row in enumerate(rows):  # so that answers fall across the windows' edges
        row["context"] = "the note " * 40 * number + row["context"] + " it came" * 200
    settings = resolved("--train_file", saved("a.json", rows))
    names = ("max_seq_length", "max_query_length", "max_ans_length", "window_overlap")
    assert tuple(getattr(settings, name) for name in names) == expected
    run_here(capsys, "preprocess", "--train_file", "a.json", "--output_dir", "out")
    report = read_json("out/report.json")["train"]
    assert (report["ceiling"]["em"], report["truncated_questions"]) == (100, 0)


def test_evaluate_with_no_task_scores_english_as_english(capsys):
    row = {
        "id": "a",
        "question": "Who wrote it?",
        "context": "It is by the Queen",
        "answers": "Queen",
    }
    saved("found.json", {"a": "the Queen"})
    flags = ["--dev_file", saved("a.json", [row]), "--predictions", "found.json"]
    assert json.loads(run_here(capsys, "evaluate", *flags).out)["em"] == 100
    assert "--scorer squad" in run_here(capsys, "evaluate", *flags, "--task", "drcd", expect=2).err
    typed = run_here(capsys, "evaluate", *flags, "--task", "drcd", "--scorer", "cmrc")
    assert json.loads(typed.out)["scorer"] == "cmrc"


@pytest.mark.parametrize(("lacking", "stops"), [(1, False), (2, True)])
def test_a_task_that_would_drop_over_one_in_a_hundred_stops(lacking, stops, capsys):
    rows = list(questions(100))
    rows[:lacking] = [{**row, "answers": [], "is_impossible": True} for row in rows[:lacking]]
    flags = ["preprocess", "--task", "squad", "--train_file", saved("a.json", rows)]
    said = run_here(capsys, *flags, "--output_dir", "out", expect=2 if stops else 0).err
    assert ("a.json: does not suit" in said and "Add --unanswerable" in said) == stops
    run_here(capsys, *flags, "--unanswerable", "false", "--output_dir", "typed")
    assert read_json("typed/report.json")["train"]["dropped"] == lacking


@pytest.mark.parametrize(
    ("train_labels", "dev_labels", "cause"),
    [
        (["ok", "OK", "bad"], ["ok"], "'OK' and 'ok'"),
        (["not ok", "ok"], ["not  ok"], "b.json: labels are spelled almost alike"),
        (["0.5", "1.5", "2"], ["2"], "look like scores"),
    ],
)
def test_doubtful_classes_stop_unless_meant(train_labels, dev_labels, cause, capsys):
    flags = ["preprocess", "--task", "classify", "--model", BARE, "--output_dir", "out"]
    for split, name, labels in [("train", "a.json", train_labels), ("dev", "b.json", dev_labels)]:
        rows = [{"text": f"{split} {n}", "label": x} for n, x in enumerate(labels * 2)]
        flags += [f"--{split}_file", saved(name, rows)]
    said = run_here(capsys, *flags, expect=2).err
    assert cause in said and "--labels_as_written" in said
    run_here(capsys, *flags, "--labels_as_written")
    assert sorted(read_json("out/report.json")["train"]["labels"]) == sorted(train_labels)


def test_one_of_our_readers_on_a_new_file_gets_the_recipe_and_limits_of_that_file(tmp_path):
    stored = Settings(task="squad2", max_seq_length=400).saved_with_model()
    write_json(tmp_path / "plain-reader" / "mrc_settings.json", {"format": 1, **stored})
    file = saved("a.json", list(questions(100, answer_words=70)))
    settings = resolved("--model", "plain-reader", "--train_file", file)
    assert (settings.task, settings.max_seq_length, settings.max_ans_length) == ("qa", 400, 71)
    assert (settings.seed, settings.n_batch, settings.unanswerable) == ((123,), 8, True)


def test_each_file_is_parsed_once(capsys, monkeypatch):
    from preprocess.files import examples

    opened, open_data = [], examples.open_data
    monkeypatch.setattr(examples, "open_data", lambda *x: opened.append(x[0]) or open_data(*x))
    files = ["--train_file", saved("a.json", list(questions(9)))]
    files += ["--dev_file", saved("b.json", list(questions(5, first=7)))]
    run_here(capsys, "inspect", *files)
    assert sorted(opened) == ["a.json", "b.json"]
    assert len(read_questions(["a.json"])) == 9 and len(opened) == 3  # nothing is kept after it
