"""`predict` and `Reader` over documents, with a model that points at the word "wrote"."""

import json
from dataclasses import asdict

import pytest

from mrc import Reader, UserError
from mrc.inference import predict
from mrc_base.files import read_json
from tests.toy import run_here
from tests.unit.inference.documents.test_index import write
from tests.unit.inference.word_spotter import write_spotter

FILES = {
    "ada.md": "# 𠮷\r\n\r\n" + "Nothing much. " * 30 + "\r\n\r\nAda Wrote notes on engines.",
    "bob.txt": "Bob WROTE letters on engines.",
    "more.jsonl": '{"text": "Other things."}\n{"text": "Cy wrote poems."}',
}
PLACE = ("text", "start", "end", "file", "record")


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    return write(tmp_path_factory.mktemp("documents"), FILES)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_spotter(tmp_path_factory.mktemp("spotter") / "model", task="squad")


@pytest.fixture(scope="module")
def reader(model, documents):
    return Reader.load(model, documents=documents, threads=1)


def test_an_answer_names_its_file_and_range(reader, documents):
    [best] = reader.answer("Whose notes?")
    assert (best.text, best.file, best.record) == ("Wrote", str(documents / "ada.md"), None)
    assert FILES["ada.md"][best.start : best.end] == "Wrote"
    assert FILES["ada.md"][best.context_start :] == best.context == "Ada Wrote notes on engines."
    [best] = reader.answer("Whose poems?")
    assert (best.text, best.record, best.start, best.end) == ("wrote", "line 2", 3, 8)


def test_the_likelier_piece_wins_where_the_model_is_as_sure_of_both(reader):
    first, second = reader.answer("Letters on engines?", top_k=2)
    assert (first.text, second.text, first.passage, second.passage) == ("WROTE", "Wrote", 0, 1)
    assert first.probability > 1.5 * second.probability


def test_questions_with_a_context_or_with_no_hit(reader):
    [own], [none], [found] = reader.answer_batch([("poems", "it wrote"), "zebra", ("poems", None)])
    assert (own.start, found.record) == (3, "line 2") and not hasattr(own, "file")
    assert (none.kind, none.file) == ("no_answer", None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"documents": 3}, "documents must be"), ({"documents": ".", "pieces": 0}, "pieces must be")],
)
def test_bad_arguments_are_refused(model, settings, message):
    with pytest.raises(UserError, match=message):
        Reader.load(model, **settings)


def test_one_question_is_answered_as_the_reader_does(model, documents, reader, capsys):
    words = ["--model", model, "--documents", documents, "--question", "Whose notes?"]
    said = run_here(capsys, "predict", *words)
    assert json.loads(said.out) == pytest.approx(asdict(reader.answer("Whose notes?")[0]))


def test_files_of_questions_in_shards(model, documents, reader, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(predict, "EXAMPLES_IN_SHARD", 2)
    questions = [
        "Letters on engines?",
        "zebra",
        "Whose poems?",
        "Nothing much on engines",
        "things",
    ]
    table = "id,question,answer\n" + "".join(f"{n},{x},wrote\n" for n, x in enumerate(questions))
    write(tmp_path, {"in.csv": table})
    words = ["--documents", documents, "--input", tmp_path / "in.csv", "--output_dir", tmp_path]
    said = run_here(capsys, "predict", "--model", model, model, *words, "--top_k", 2).err
    nbest = read_json(tmp_path / "nbest.json").values()
    for entries, answers in zip(nbest, reader.answer_batch(questions, top_k=2)):
        assert [[x[name] for name in PLACE] for x in entries] == [
            [getattr(x, name) for name in PLACE] for x in answers
        ]
    assert "EM 60.00" in said and "have none of their words: 1" in said
    assert "the answer is in the top 5 for 60.00% of 5 question(s), and first for 40.00%" in said
    assert len(nbest) == 5 and not (tmp_path / "mistakes.html").exists()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffNotes, of course?\r\n\r\nPoems?\r\n",
        "question\nNotes, of course\nPoems",
        '{"query": "notes"}\n{"query": "poems"}',
    ],
)
def test_questions_need_no_passages(model, documents, tmp_path, capsys, content):
    write(tmp_path, {"in": content})
    words = ["--documents", documents, "--input", tmp_path / "in", "--output_dir", tmp_path]
    assert "warning" not in run_here(capsys, "predict", "--model", model, *words).err.replace(
        "warning: input:",
        "",  # the tiny vocabulary lacks most words
    )
    assert list(read_json(tmp_path / "predictions.json").values()) == ["Wrote", "wrote"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--question who --context it --documents .", "give either"),
        ("--question who --context it --pieces 3", "needs --documents"),
        ("--input bob.txt --output_dir out --documents .", "no column named 'question'"),
    ],
)
def test_mistakes_get_a_message(model, documents, capsys, monkeypatch, words, message):
    monkeypatch.chdir(documents)
    assert message in run_here(capsys, "predict", "--model", model, *words.split(), expect=2).err


def test_a_context_that_names_a_file_is_refused(model, documents, capsys):
    words = ["predict", "--model", model, "--question", "who", "--context", "it wrote " * 999]
    assert "--documents" not in run_here(capsys, *words).err
    assert "give --documents" in run_here(capsys, *words, documents / "bob.txt", expect=2).err
