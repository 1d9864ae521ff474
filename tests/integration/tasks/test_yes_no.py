"""One model learns the cjrc sample, and its yes and no go wherever its spans do."""

from collections import Counter

import numpy as np
import pytest

from evaluate.reading.search import Window
from evaluate.reading.spans import Reading, decode_readings
from mrc import Reader
from mrc_base.files import read_json
from preprocess.reading.files import read_questions
from tests.end_to_end.inference.export.exports import dev_answers, dev_file, export
from tests.saved_threshold import decided_otherwise
from tests.toy import results


@pytest.fixture(scope="module")
def run(shared_run):
    return shared_run("cjrc_run", "--task", "cjrc", "--seed", 123, "--threads", 1)


@pytest.fixture(scope="module")
def best(run):
    (folder,) = run.glob("*/best")
    return folder


def test_all_four_kinds_are_learnt_and_reported(run):
    (seed,) = results(run)["seeds"]
    assert min(seed[f"{kind}_f1"] for kind in ("has_answer", "no_answer", "yes", "no")) > 70
    assert results(run)["scorer"] == "cjrc"
    assert "By kind of answer" in (run / "report.html").read_text(encoding="utf-8")


def test_a_reader_and_an_ensemble_answer_as_training_did(run, best):
    questions, stored = read_questions([dev_file(run)]), read_json(best.parent / "predictions.json")
    pairs = [(each.text, each.context) for each in questions]
    for models in ([best], [best, best]):
        lists = Reader.load(*models, threads=1).answer_batch(pairs, top_k=20)
        unlike = {key for key, each in zip(stored, lists) if each[0].text != stored[key]}
        assert len(lists) == len(stored) and unlike == decided_otherwise(best.parent)
        assert set(Counter(each[0].kind for each in lists)) == {"span", "yes", "no", "no_answer"}
        assert all(sum(a.probability for a in each) == pytest.approx(1) for each in lists)


@pytest.mark.parametrize("more", [(), ("--quantize", "int8")])
def test_an_onnx_export_says_yes_and_no(run, best, tmp_path, more):
    answers = dev_answers(export(best, "onnx", tmp_path / "onnx", *more), run)
    stored = read_json(best.parent / "predictions.json").values()
    assert np.mean([a.text == text for a, text in zip(answers, stored)]) > 0.98


def test_transformers_opens_the_folder(best):
    from transformers import AutoModelForQuestionAnswering

    _, found = AutoModelForQuestionAnswering.from_pretrained(best, output_loading_info=True)
    assert not found["missing_keys"]
    assert set(found["unexpected_keys"]) == {"yes_no.weight", "yes_no.bias"}


@pytest.mark.parametrize(
    ("yes", "null", "expected"),
    [
        (5, 0, ["YES", "a", "NO", ""]),
        (3, 0, ["a", "YES", "NO", ""]),
        (5, 3, ["", "YES", "a", "NO"]),
    ],
)
def test_a_verdict_competes_from_its_best_window(yes, null, expected):
    def window(*verdicts):
        logits = np.array([[null, null], [2, 2], [0, 0]], float)
        return Window(logits, range(1, 2), np.array([[0, 1]]), np.array(verdicts, float))

    reading = Reading("q", "a", [window(-9, 1), window(yes, -9)])
    decoded = decode_readings([reading], n_best=9, max_ans_length=9, unanswerable=True)
    assert [span.text for span in decoded.nbest()["q"]] == expected
