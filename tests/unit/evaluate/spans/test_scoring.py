"""The scores are those of MultiSpanQA's own script."""

import json
import random

import pytest

from evaluate.spans.scoring import read_spans, tally_spans
from mrc_base.errors import UserError
from preprocess.reading.files import read_questions
from tests.unit.preprocess.toy import ask

WORDS = [
    *("the", "The", "a", "an", "mill", "Mill", "miller", "river", "Rivers", "1,820", "1820"),
    *(",", "``", "-", "n't", "–", "café", "İ", "the-mill", "磨坊", "of", "theatre", "(", "U.S."),
]
NAMES = [
    f"{kind}_{rate}" for kind in ("exact", "overlap") for rate in ("precision", "recall", "f1")
]
# What src/eval_script.py of haonan-li/MultiSpanQA (commit 39f1c25) gives for each seed's files.
OFFICIAL = {
    1: [32.22222222, 18.58974359, 23.57723577, 51.68856731, 32.53540666, 39.93420111],
    2: [31.91489362, 20.68965517, 25.10460251, 48.80563285, 30.76025419, 37.73661624],
    3: [41.12149533, 28.75816993, 33.84615385, 53.8106473, 33.54791767, 41.3293228],
}


def write_files(folder, seed):
    """Make up gold tags and predictions: empty, repeated, near misses and over 200 characters."""
    chance, rows, predictions = random.Random(seed), [], {}
    for number in range(60):
        words = chance.choices(WORDS, k=chance.choice([3, 12, 150]))
        tags = [
            chance.choices("OBI", [6, 1, 1] if len(words) < 99 else [1, 0, 40])[0] for _ in words
        ]
        rows.append({"id": f"q{number}", "question": ["which"], "context": words, "label": tags})
        starts = [n for n, tag in enumerate(tags) if tag != "O" or chance.random() < 0.1]
        predictions[f"q{number}"] = [
            " ".join(words[start : start + chance.choice([0, 1, 1, 1, 2, 90])])
            for start in chance.sample(starts, min(len(starts), chance.randint(0, 4)))
        ]
    (folder / "gold.json").write_text(json.dumps({"version": 1.0, "data": rows}))
    (folder / "predictions.json").write_text(json.dumps(predictions))
    return folder / "gold.json", folder / "predictions.json"


@pytest.mark.parametrize("seed", OFFICIAL)
def test_scores_equal_the_official_scripts(tmp_path, seed):
    gold, predictions = write_files(tmp_path, seed)
    scores = tally_spans(read_questions([gold]), read_spans(predictions)).scores()
    assert [scores[name] for name in NAMES] == pytest.approx(OFFICIAL[seed], abs=1e-6, rel=0)


def test_a_missing_prediction_is_wrong_even_where_there_is_no_answer():
    assert tally_spans([ask("a")], {"q": []}).scores()["exact_f1"] == 100
    scores = tally_spans([ask("a")], {}).scores()
    assert (scores["exact_f1"], scores["overlap_f1"], scores["unanswered"]) == (0, 0, 1)


def test_a_readers_answer_is_one_span_and_anything_else_is_refused(tmp_path):
    path = tmp_path / "predictions.json"
    path.write_text('{"1": "the mill", "2": "", "3": ["x", "y"]}')
    assert read_spans(path) == {"1": ["the mill"], "2": [], "3": ["x", "y"]}
    for content, cause in {"[]": "holds", '{"1": [{"text": "x"}]}': "prediction for '1'"}.items():
        path.write_text(content)
        with pytest.raises(UserError, match=cause):
            read_spans(path)
