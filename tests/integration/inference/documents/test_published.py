"""Answers from documents with the published readers and reranker, as a user gets them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mrc import Reader, UserError
from mrc.inference.documents import defaults
from mrc.inference.documents.index import Documents
from mrc.inference.model import Ensemble
from tests.integration.inference.documents.test_files import pdf
from tests.toy import run_here
from tests.unit.inference.documents.test_index import write

FAULTS = Path(__file__).with_name("faults")
DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"

WARRANTY, OPENING = "How long is the warranty of the Tolvo toaster?", "When does the canteen open?"
CASES = [
    *((name, WARRANTY, "five years") for name in ("heading", "title_column", "file_name")),
    *((name, OPENING, "seven") for name in ("skipped_records", "faq", "content_field")),
    *((name, OPENING, "seven") for name in ("markdown", "stray_json")),
    ("hyphen", "What is the deadline for reimbursement?", "30 days"),
    ("soft_hyphen", "What is the deadline for reimbursement?", "30 days"),
    ("list", "What must be brought to every site inspection?", "a yellow hard hat"),
    ("html", "Who runs the canteen?", "Hale & Sons"),
]
OTHER_SUBJECTS = [
    "Who is the owner of the railway station?",
    "On which day is the swimming pool cleaned?",
]
OTHER_FACTS = ["How much does the Tolvo toaster cost?", "What colour is the Brisa kettle?"]


@pytest.fixture(scope="module")
def default():
    return Reader.load(documents=FAULTS)


@pytest.fixture(scope="module")
def always_answers():
    return Ensemble.open([DISTILBERT]).load()


def over(folder, default, ensemble=None):
    """Make a reader of other documents, without loading the weights again."""
    documents = Documents([folder])
    documents.reranking = default._documents.reranking
    return Reader(ensemble or default._ensemble, documents)


@pytest.mark.parametrize(("name", "question", "right"), CASES)
def test_both_readers_give_the_right_answer(default, always_answers, name, question, right):
    for ensemble in (None, always_answers):
        [best] = over(FAULTS / name, default, ensemble).answer(question)
        assert re.sub("^within |^at | o'clock$", "", best.text) == right
        assert best.context[best.start - best.context_start :].startswith(best.text)


def test_it_abstains_by_the_reader_or_else_by_the_reranker(default, always_answers):
    for ensemble, questions in [(None, OTHER_FACTS), (always_answers, OTHER_SUBJECTS)]:
        reader = over(FAULTS / "heading", default, ensemble)
        assert [best.text for [best] in reader.answer_batch(questions)] == ["", ""]
    assert defaults.can_abstain(always_answers.task, reader._documents)
    assert not defaults.can_abstain(always_answers.task, Documents([FAULTS]))
    assert all(reader._documents.search(x, may_abstain=False).chunks for x in OTHER_SUBJECTS)


def test_the_reranker_scores_as_transformers_does(default):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    texts = ["The library opens at ten.", "The canteen opens at seven. " * 9]
    pairs = AutoTokenizer.from_pretrained(defaults.RERANKER)(
        [OPENING] * 2, texts, padding=True, return_tensors="pt"
    )
    theirs = AutoModelForSequenceClassification.from_pretrained(defaults.RERANKER)(**pairs).logits
    ours = default._documents.reranking.score(OPENING, texts)
    assert ours.tolist() == pytest.approx(theirs[:, 0].tolist(), abs=1e-3)


def test_chinese_beside_english_is_not_judged_by_the_english_reranker(default, tmp_path):
    files = {"a.txt": "The canteen opens at seven.", "b.txt": "图书馆建于清朝。", "c.txt": "清朝。"}
    reranked = over(write(tmp_path, files), default)._documents.search("图书馆建于哪个朝代？")
    assert reranked == Documents([tmp_path]).search("图书馆建于哪个朝代？") and reranked.chunks


def test_one_foreign_file_stops_nothing_if_its_reader_is_missing(tmp_path, monkeypatch, caplog):
    english, missing = defaults.default_reader("english"), str(tmp_path / "missing")
    monkeypatch.setattr(defaults, "default_reader", lambda x: missing if x == "other" else english)
    write(tmp_path, {"b.txt": "图书馆建于清朝。"})
    with pytest.raises(UserError, match=r"(?s)not all are in English.*b\.txt.*--model"):
        defaults.open_default_reader(Documents([tmp_path]), {})
    opened = defaults.open_default_reader(Documents([FAULTS, tmp_path]), {"no_answer_threshold": 1})
    assert opened.name == english and "b.txt" in caplog.text
    assert opened.models[0].calibration["no_answer_threshold"] == 1


def test_predict_needs_no_model_and_names_the_page_and_the_scan(tmp_path, capsys):
    pages = ["Staff may park behind the gate."], ["The canteen opens at seven."]
    write(tmp_path, {"handbook.pdf": pdf(*pages), "scan.pdf": pdf(None)})
    said = run_here(capsys, "predict", "--documents", tmp_path, "--question", OPENING)
    found = json.loads(said.out)
    assert (found["text"], found["page"]) == ("seven", 2) and "scan.pdf: is a scan" in said.err
    assert found["file"] == str(tmp_path / "handbook.pdf")


def test_searching_imports_no_jax_which_would_turn_on_tensorflows_notices():
    program = (
        "import sys; from mrc.inference.documents.index import Documents;"
        "Documents(sys.argv[1:]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, FAULTS / "html"]).split()
    assert b"Stemmer" in loaded and b"jax" not in loaded
