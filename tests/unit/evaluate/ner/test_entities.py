import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluate.ner.entities import read_entities, scores_by_type, tally_entities
from evaluate.ner.tagging import Tagged, ensemble_files
from mrc_base.errors import UserError
from preprocess.ner.examples import Entity, Sentence, from_words

TAGS = st.sampled_from(["O", "O", *(f"{p}-{t}" for p in "BIMES" for t in ("PER", "work-of-art"))])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS, st.booleans()), min_size=1), min_size=1, max_size=4))
def test_scores_equal_seqevals(rows):
    from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

    gold = [[tag for tag, _, _ in row] for row in rows]
    guessed = [[tag if right else other for tag, other, right in row] for row in rows]
    sentences, answers = (
        [from_words(str(n), ["word"] * len(tags), tags, "") for n, tags in enumerate(side)]
        for side in (gold, guessed)
    )
    found = {answer.id: answer.entities for answer in answers}

    def theirs(average):  # seqeval knows M only as I
        sides = ([[t.replace("M-", "I-") for t in row] for row in side] for side in (gold, guessed))
        return precision_recall_fscore_support(*sides, average=average, zero_division=0)

    def ours(scores):
        return [*(scores[name] / 100 for name in ("precision", "recall", "f1")), scores["entities"]]

    assert ours(tally_entities(sentences, found).scores()) == pytest.approx(list(theirs("micro")))
    assert list(map(ours, scores_by_type(sentences, found).values())) == [
        pytest.approx(list(column)) for column in zip(*theirs(None))
    ]


def test_half_the_models_suffice_and_the_likelier_wins_an_overlap():
    sentence = Sentence("s", "New York Times", None, "")
    city, paper, last = Entity(0, 8, "LOC"), Entity(0, 14, "ORG"), Entity(9, 14, "PER")
    opinions = [{city: 0.5, last: 1.0}, {city: 0.5}, {paper: 0.75}, {paper: 0.75}]
    files = ensemble_files([[Tagged(sentence, each)] for each in opinions])
    assert files["predictions.json"] == {
        "s": [{"type": "ORG", "text": "New York Times", "start": 0, "end": 14}]
    }
    assert [each["probability"] for each in files["nbest.json"]["s"]] == [0.375, 0.25, 0.25]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("[]", "holds"),
        ('{"0": "Ann"}', "the prediction for '0'"),
        (json.dumps({"0": [{"type": "PER", "start": "0", "end": 3}]}), "the prediction for '0'"),
        ('{"0": [], "0": []}', "2 predictions for '0'"),
    ],
)
def test_a_bad_predictions_file_is_refused(tmp_path, content, cause):
    (tmp_path / "found.json").write_text(content)
    with pytest.raises(UserError, match=f"found.json: .*{cause}"):
        read_entities(tmp_path / "found.json")
