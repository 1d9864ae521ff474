"""With no data and no model, a task learns its built-in sample."""

from tests.toy import results


def test_squad2_learns_to_answer_and_to_decline(sample_run):
    for seed in results(sample_run)["seeds"]:
        assert seed["em"] > 90  # a fifth of the questions have no answer
        assert "no_answer_threshold" in seed["tuned"]
