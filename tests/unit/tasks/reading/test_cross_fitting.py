"""The dev scores and files of a reader that may decline, from logits that the test chooses."""

import numpy as np
import pytest

from mrc.pretrained import open_tokenizer
from mrc.registry import load_task
from mrc.settings import Settings
from mrc.tasks.sample_model import write_small_model
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.negatives import for_calibration
from preprocess.reading.store import build_store
from preprocess.windows.shape import WindowShape

TASK, SETTINGS = load_task("squad2"), Settings(task="squad2")
ANSWERED = [
    Question(str(n), f"when {n}", f"{1900 + n // 2} saw ships", (GoldAnswer(str(1900 + n // 2)),))
    for n in range(40)
]
MIXED = [each._replace(answers=each.answers * (n % 2)) for n, each in enumerate(ANSWERED)]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_small_model(folder, [f"{each.text} {each.context}" for each in ANSWERED])
    return open_tokenizer(Settings(vocab_file=str(folder / "vocab.txt")), None)


def store_of(tokenizer, questions):
    return build_store(
        questions, tokenizer, WindowShape(16, 4, 4), training=False, unanswerable=True
    )


def outputs_with(store, odds):
    """Each passage's first word is its best span, with these no-answer scores."""
    logits = np.full((len(store), 16), -50.0)
    logits[np.arange(len(store)), store.owned_begin], logits[:, 0] = 0, np.asarray(odds) / 2
    return {"start_logits": list(logits), "end_logits": list(logits)}


def evaluated(*arguments):
    evaluation = TASK.evaluate(*arguments)
    return evaluation.scores, evaluation.calibration, evaluation.predictions.files()


def at_random(store, seed):
    return outputs_with(store, np.random.RandomState(seed).normal(0, 3, len(store)))


def test_the_headline_of_random_scores_is_chance_and_the_files_give_it(tokenizer):
    store, headlines, saved = store_of(tokenizer, MIXED), [], []
    for seed in range(100):  # one headline is noisy
        outputs = at_random(store, seed)
        scores, tuned, files = evaluated(store, outputs, SETTINGS)
        answers = files["predictions.json"]
        assert TASK.score(MIXED, answers).items() <= scores.items()
        assert {key: spans[0]["text"] for key, spans in files["nbest.json"].items()} == answers

        of_model = TASK.evaluate(store, outputs, SETTINGS, tuned)
        assert of_model.scores["f1"] == scores["f1_at_saved"] == pytest.approx(scores["best_f1"])
        assert of_model.predictions.files()["null_odds.json"] == files["null_odds.json"]
        as_before = TASK.evaluate(store, outputs, Settings(task="squad2", defaults=2))
        assert (as_before.calibration, as_before.predictions) == (tuned, of_model.predictions)
        assert "f1_at_saved" not in as_before.scores
        headlines.append(scores["f1"])
        saved.append(scores["f1_at_saved"])
    assert np.mean(saved) > 57 and np.mean(headlines) == pytest.approx(50, abs=3)


def test_a_negative_is_held_out_with_its_question(tokenizer):
    """One question and its negative score far above the rest, where only they could vouch."""
    store = for_calibration(store_of(tokenizer, ANSWERED), 1, tokenizer)
    ids = store.example_ids()
    for odd_one in map(str, range(0, 40, 3)):
        # Only its own negative would pull its fold's threshold down below it.
        odds = [0.0] * 40 + [10.0] * 40
        odds[ids.index(odd_one)], odds[ids.index(odd_one, 40)] = 0.9, 0.2
        scores, _, files = evaluated(store, outputs_with(store, odds), SETTINGS)
        assert (scores["f1"], scores["total"], scores["negatives_declined"]) == (100, 40, 97.5)
        assert all(list(file) == ids[:40] for file in files.values())


def test_negatives_do_not_flatter_the_headline_or_their_own_score(tokenizer):
    store = for_calibration(store_of(tokenizer, ANSWERED), 1, tokenizer)
    runs = [TASK.evaluate(store, at_random(store, seed), SETTINGS).scores for seed in range(20)]
    assert np.mean([x["f1"] + x["negatives_declined"] for x in runs]) == pytest.approx(100, abs=4)
    assert not any("best_f1" in x or "no_answer_f1" in x for x in runs)


def test_the_baselines_are_of_the_users_own_questions(tokenizer):
    with_negatives = for_calibration(store_of(tokenizer, ANSWERED), 1, tokenizer)
    for store, expected in [(store_of(tokenizer, MIXED), (25, 50)), (with_negatives, (50, 0))]:
        found = {name: scores["f1"] for name, scores in TASK.baselines(store).items()}
        assert found == dict(zip(["the whole passage", "always abstaining"], expected))
    assert list(load_task("squad").baselines(with_negatives.plain)) == ["the whole passage"]


def test_a_dev_set_of_answers_alone_leaves_the_model_able_to_abstain(tokenizer):
    store = store_of(tokenizer, ANSWERED)
    scores, tuned, files = evaluated(store, outputs_with(store, [-4, -4, -4, 4] * 10), SETTINGS)
    assert "no_answer_threshold" not in tuned and scores["em"] == 75
    assert list(files["predictions.json"].values()).count("") == 10
