import numpy as np
import pytest

from evaluate.labels import tally_labels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def scikit_learns(golds, predicted):
    from sklearn import metrics

    macro = metrics.f1_score(golds, predicted, average="macro")
    binary = {*golds, *predicted} == {"0", "1"}
    scores = {
        "accuracy": metrics.accuracy_score(golds, predicted),
        "f1": metrics.f1_score(golds, predicted, pos_label="1") if binary else macro,
        "mcc": metrics.matthews_corrcoef(golds, predicted),
        "macro_f1": macro,
    }
    return {name: 100 * value for name, value in scores.items()}


@pytest.mark.parametrize("labels", ["01", "ab", "012", "abcdefghijklmnop"])
@pytest.mark.parametrize("size", [1, 3, 20, 500])
def test_scores_equal_scikit_learns(labels, size):
    random = np.random.RandomState(size)
    golds, guesses = random.choice(list(labels), (2, size)).tolist()
    skilled = np.where(random.rand(size) < 0.6, golds, guesses).tolist()
    for predicted in (golds, guesses, skilled, [labels[0]] * size, ["stranger"] * size):
        scores = tally_labels(golds, predicted).scores()
        assert (scores.pop("total"), scores.pop("unanswered")) == (size, 0)
        assert scores == pytest.approx(scikit_learns(golds, predicted), abs=1e-9)


def test_a_missing_prediction_is_wrong():
    scores = tally_labels("abcab", [*"aba", None, None]).scores()
    expected = scikit_learns(list("abcab"), list("aba--"))
    assert (scores["unanswered"], scores["accuracy"]) == (2, 40)
    assert scores["mcc"] == pytest.approx(expected["mcc"])


def test_resampled_counts_score_as_the_resampled_examples_do():
    random = np.random.RandomState(0)
    golds, predicted = random.choice(list("abcdef"), (2, 12))
    counts, draws = tally_labels(golds.tolist(), predicted.tolist()), random.randint(0, 12, (9, 12))
    scores = counts.rates(counts.by_example()[draws].sum(axis=1))
    for row, draw in enumerate(draws):
        expected = scikit_learns(golds[draw], predicted[draw])
        assert {name: scores[name][row] for name in scores} == pytest.approx(expected, abs=1e-9)
