"""Search, early stopping and ranking, on a real study with scores from a formula."""

import json
import math
import statistics
from functools import partial

import pytest

from mrc.experiments.sweep.folder import TrialFolder, bind_to_study
from mrc.experiments.sweep.plan import Halving, make_plan
from mrc.experiments.sweep.scheduler import Scheduler, update_record
from mrc.experiments.sweep.space import Search, read_space
from mrc.experiments.sweep.storage import Storage
from mrc.experiments.sweep.study import (
    FAILED,
    FINISHED,
    STOPPED,
    Study,
    best_of,
    ranked,
    steps_saved,
)
from mrc.experiments.sweep.summary import sweep_page, trial_rows, write_best_settings
from mrc.registry import TASKS, load_task
from mrc.runs.config_file import read_config
from mrc_base.errors import UserError

RATES = "lr=loguniform(1e-6,1e-2)"


def plan_of(*space, task="squad", metric=None, halving=None, **given):
    return make_plan(task, given, read_space(space or [RATES]), metric, halving)


def study_in(folder, plan, sampler="random", seed=0):
    storage = Storage(None, folder / "study.db")
    return Study(storage, "sweep", plan, Search(sampler, seed), plan.identity())


def play(study, curve_of, count):
    """Trials with an evaluation every 10 steps. Returns their points."""
    points = []
    for _ in range(count):
        trial = study.new_trial()
        curve, state = curve_of(trial), FINISHED
        trial.record.planned_steps = 10 * len(curve)
        for index, score in enumerate(curve, start=1):
            trial.record.steps, trial.record.score = 10 * index, score
            if trial.report(10 * index, score) and index < len(curve):
                state = STOPPED
                break
        trial.end(state)
        points.append(trial.point)
    return points


def nearness(trial, peak=-3):
    return [100 - 20 * abs(math.log10(trial.point["lr"]) - peak)]


def test_the_seed_fixes_the_draws_and_a_restart_repeats_none(tmp_path):
    plan = plan_of(RATES, "dropout=uniform(0,0.3)", "n_batch=int(8,32,8)")
    whole = play(study_in(tmp_path / "a", plan), nearness, 4)
    parts = [point for _ in range(2) for point in play(study_in(tmp_path / "b", plan), nearness, 2)]
    assert parts == whole and len({point["lr"] for point in whole}) == 4
    assert all(point["n_batch"] in (8, 16, 24, 32) and point["dropout"] <= 0.3 for point in whole)
    assert play(study_in(tmp_path / "c", plan, seed=1), nearness, 1) != whole[:1]


def test_a_grid_tries_each_point_once_across_a_restart(tmp_path):
    plan = plan_of("lr=choice(1e-4,1e-3)", "n_batch=int(8,24,8)")
    assert [Search("grid", 0).trials(plan.space, asked) for asked in (None, 4, 9)] == [6, 4, 6]
    points = [p for _ in range(2) for p in play(study_in(tmp_path, plan, "grid"), nearness, 3)]
    assert sorted((point["lr"], point["n_batch"]) for point in points) == [
        (lr, n_batch) for lr in (1e-4, 1e-3) for n_batch in (8, 16, 24)
    ]


@pytest.mark.parametrize("peak", [-5, -3])
def test_tpe_closes_in_on_the_peak(tmp_path, peak):
    points = play(study_in(tmp_path, plan_of(), "tpe"), partial(nearness, peak=peak), 20)
    late = statistics.median(math.log10(point["lr"]) for point in points[10:])
    assert abs(late - peak) < 0.5  # random draws centre on -4


@pytest.mark.parametrize(
    ("halving", "steps"),
    [
        (None, [40, 40, 40, 40, 40]),
        (Halving(1, 2), [40, 10, 40, 10, 20]),
        (Halving(2, 2), [40, 20, 40, 20, 20]),
        (Halving(1, 4), [40, 10, 40, 10, 10]),
    ],
)
def test_halving_follows_its_flags(tmp_path, halving, steps):
    curves = [[5, 6, 7, 8], [1, 2, 3, 4], [6, 7, 8, 9], [2, 3, 4, 5], [5.5, 1, 1, 1]]
    study = study_in(tmp_path, plan_of(halving=halving))
    play(study, lambda trial: curves[trial.number], len(curves))
    outcomes = study.outcomes()
    assert [each.record.steps for each in outcomes] == steps
    assert steps_saved(outcomes) == (200 - sum(steps), 200)
    assert [each.number for each in ranked(outcomes)][:2] == [2, 0]


@pytest.mark.parametrize("task", TASKS)
def test_a_trials_score_is_that_of_the_step_that_its_run_keeps(tmp_path, task):
    first, *others = load_task(task).metrics
    plan = plan_of(task=task, metric=first.upper(), halving=Halving(1, 2))
    trial, folder = study_in(tmp_path, plan).new_trial(), TrialFolder(tmp_path, 0)
    (folder.path / "seed_1").mkdir(parents=True)
    stored = {**plan.settings.as_json(), "format": 1, "seed": [1], "inputs": {}}
    (folder.path / "settings.json").write_text(json.dumps(stored))
    lines = [
        {"step": 2, first: 30, **dict.fromkeys(others, 90)},
        {"step": 4, first: 40, **dict.fromkeys(others, 10)},
        {"step": 5, "loss": 1.0},
    ]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    for written in (text[:-40], text + '{"step": 6, "'):
        (folder.path / "seed_1" / "metrics.jsonl").write_text(written)
        update_record(plan, trial, folder)
    assert trial.record.curve == [[2, 30], [4, 40]]
    assert (trial.record.score, trial.record.steps) == (30 if others else 40, 5)


def test_trials_that_keep_their_start_have_its_score_and_the_nearest_leads(tmp_path):
    plan = plan_of(metric="f1")
    study = study_in(tmp_path, plan)
    for number, trained in enumerate([30, 60, 95]):
        trial, folder = study.new_trial(), TrialFolder(tmp_path, number)
        folder.seed(1).write_plan(2, start_competes=True)
        for step, score in [(0, 90), (2, trained)]:
            folder.seed(1).append_metrics({"step": step, "em": score, "f1": score})
        update_record(plan, trial, folder)
        assert trial.record.curve == [[2, trained]]  # the pruner hears only of training
        trial.end(FINISHED)
    rows = trial_rows(plan, study.outcomes())[1:]
    assert [(row[1], row[3], "does not beat its start" in row[-1]) for row in rows] == [
        ("2", "95.00", False),
        ("1", "90.00", True),
        ("0", "90.00", True),
    ]


def test_only_a_trial_that_nobody_holds_is_resumed(tmp_path):
    plan = plan_of()

    def sweep_in(name):
        return Scheduler(plan, study_in(tmp_path, plan), tmp_path / name, None, trials=2)

    first, _, claim = sweep_in("here").take()
    second, _, other_claim = sweep_in("here").take()
    assert (first.number, second.number, sweep_in("here").take()) == (0, 1, None)
    claim.close()
    assert sweep_in("elsewhere").take() is None
    again, _, claim = sweep_in("here").take()
    assert (again.number, again.point) == (0, first.point)
    claim.close()
    other_claim.close()


def test_another_space_other_settings_or_other_data_are_refused(tmp_path):
    dev = tmp_path / "dev.json"
    sample = plan_of().settings
    files = {
        name: getattr(sample, name) for name in ("train_file", "vocab_file", "bert_config_file")
    }
    files["dev_file"] = (str(dev),)
    dev.write_text("[]")
    first = study_in(tmp_path, plan_of(**files))
    assert study_in(tmp_path, plan_of(threads=1, **files)).id == first.id
    for plan, message in [
        (plan_of("lr=uniform(0,1)", **files), 'space: was "lr=loguniform'),
        (plan_of(n_batch=8, **files), "n_batch: was 32, now 8"),
        (plan_of(metric="em", **files), 'metric: was "em\\+f1", now "em"'),
    ]:
        with pytest.raises(UserError, match=message):
            study_in(tmp_path, plan)
    dev.write_text("[ ]")
    with pytest.raises(UserError, match="dev_file: the content differs"):
        study_in(tmp_path, plan_of(**files))


def test_a_newer_study_or_another_studys_folder_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr("mrc.experiments.sweep.study.FORMAT", 2)
        bind_to_study(tmp_path, study_in(tmp_path, plan_of()).id, "the first")
    with pytest.raises(UserError, match="Upgrade run-mrc"):
        study_in(tmp_path, plan_of())
    with pytest.raises(UserError, match="trials of another study"):
        bind_to_study(tmp_path, "another id", "the second")


def test_the_table_the_page_and_the_best_settings(tmp_path):
    space = [RATES, "label_column=choice(<img>,b)", "n_batch=int(8,16)"]
    plan = plan_of(*space, metric="f1", halving=Halving(1, 2), seed=(7, 8), threads=1)
    study = study_in(tmp_path, plan)
    points = play(study, lambda trial: [[5, 6], [7, 8], [1, 2]][trial.number], 3)
    failed = study.new_trial()
    failed.record.error = "<script>boom"
    failed.end(FAILED)
    outcomes = study.outcomes()

    assert [(row[1], row[5], *row[-2:]) for row in trial_rows(plan, outcomes)] == [
        ("trial", "F1", "steps", "state"),
        ("1", "8.00", "20/20", "finished"),
        ("0", "6.00", "20/20", "finished"),
        ("2", "1.00", "10/20", "stopped early"),
        ("3", "", "", "failed"),
    ]
    page = sweep_page("title", plan, outcomes)
    assert page.count("<svg") == 4 and "saved 10 of 60 steps" in page
    assert "&lt;script&gt;boom" in page and "<script" not in page and "<img" not in page
    assert "No trial has finished" in sweep_page("title", plan, outcomes[3:])

    write_best_settings(tmp_path / "best.json", plan, best_of(outcomes))
    read = read_config(str(tmp_path / "best.json"), {})
    assert read == {"task": "squad", "seed": (7, 8), "defaults": 3, **points[1]}
    assert plan.trial_settings(points[1])["seed"] == 7
