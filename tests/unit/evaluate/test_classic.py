import json
from types import SimpleNamespace

import numpy as np
import pytest

from evaluate import DRCD_output, cmrc2018_output
from evaluate.cmrc2018_evaluate import get_eval
from evaluate.reading.spans import decode, nbest_json
from mrc_base.errors import UserError
from mrc_base.files import read_json
from preprocess.reading.files import read_questions
from preprocess.reading.store import build_store
from preprocess.squad_preprocess import json2features
from preprocess.windows.shape import WindowShape
from tokenizations.official_tokenization import BertTokenizer

SHAPE = {"max_seq_length": 16, "doc_stride": 4, "max_query_length": 4}


@pytest.fixture(params=[False, True], ids=["answerable", "unanswerable"])
def script(request, tmp_path, tokenizer):
    """What a classic script holds once it has run its model."""
    where = [] if request.param else [{"text": "wood", "answer_start": 25}]
    qas = [
        {"id": "a", "question": "who", "answers": [{"text": "Fox", "answer_start": 8}]},
        {"id": "b", "question": "where", "answers": where},
    ]
    paragraphs = [{"context": "The red Fox lives in the wood", "qas": qas}]
    data = tmp_path / "dev.json"
    data.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}), encoding="utf-8")
    paths = [tmp_path / "examples.json", tmp_path / "features.json"]
    json2features(data, paths, BertTokenizer(tokenizer.vocab_file), **SHAPE)
    examples, features = map(read_json, paths)
    logits = np.random.RandomState(0).randn(len(features), SHAPE["max_seq_length"], 2)
    logits[:, 0] += 3  # [CLS] wins wherever it may
    results = [
        {"unique_id": feature["unique_id"], "start_logits": rows[:, 0], "end_logits": rows[:, 1]}
        for feature, rows in zip(features, logits)
    ]

    def write(results, module=DRCD_output):
        outputs = [tmp_path / "out/predictions.json", tmp_path / "out/nbest.json"]
        module.write_predictions(examples, features, results, 5, 6, True, *outputs)
        return [read_json(path) for path in outputs]

    return SimpleNamespace(data=data, logits=logits, results=results, write=write)


def test_the_classic_decoder_agrees_with_ours_however_results_come(script, tokenizer):
    questions = read_questions([script.data])
    null = not questions[1].answers
    store = build_store(
        questions, tokenizer, WindowShape(**SHAPE), training=False, unanswerable=null
    )
    decoded = decode(store, script.logits, n_best=5, max_ans_length=6, unanswerable=null)
    objects = [
        SimpleNamespace(**{key: np.array(value).tolist() for key, value in result.items()})
        for result in script.results
    ]
    expected = [decoded.answers(), nbest_json(decoded.nbest())]
    for listed in expected[1].values():  # the classic probabilities are shares among those listed
        total = sum(each["probability"] for each in listed)
        for each in listed:
            each["probability"] = pytest.approx(each["probability"] / total, rel=1e-12)
    assert script.write(script.results) == expected
    assert script.write(objects[::-1] + objects[:2], cmrc2018_output) == expected


def test_a_missing_result_is_named(script):
    missing = script.results.pop()["unique_id"]
    with pytest.raises(UserError, match=rf"no result .* unique_id {missing} \(question 'b'\)"):
        script.write(script.results)


def test_logits_of_the_wrong_shape_are_named(script):
    script.results[0]["end_logits"] = [0.0, 1.0]
    with pytest.raises(UserError, match=r"question 'a'.*\(2,\).*at least 16"):
        script.write(script.results)


def test_get_eval_gives_the_official_figures(public_data):
    scores = get_eval(
        public_data / "drcd/dev_part.json", public_data / "golden/drcd_predictions.json"
    )
    assert scores == {"AVERAGE": "54.898", "F1": "69.063", "EM": "40.734", "TOTAL": 518, "SKIP": 14}
