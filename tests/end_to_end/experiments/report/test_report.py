import json
import re
import shutil
import subprocess
import sys
from math import nan

import pytest

from mrc.commands import main
from mrc.experiments.report import write_report
from mrc.experiments.seed_table import closing_table
from mrc_base.files import sha256_of, write_json
from mrc_base.own_files import RECORD
from tests import cli
from tests.unit.experiments.runs import (
    edit,
    mistakes_of,
    question,
    words_of,
    write_answers,
    write_run,
)

TOWN = "Boats come up the Silver River to Ashford."
QUESTIONS = [
    question("right", TOWN, ["Ashford"], "Ashford", probability=1.0),
    question("apart", TOWN, ["Ashford"], "Boats", probability=0.9),
    question("short", TOWN, ["Silver River to Ashford"], "Silver River", probability=0.25),
    question("declined", TOWN, [], "", probability=0.21),
]


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "runs" / "toy", QUESTIONS)


@pytest.fixture
def trained(sample_run, tmp_path):
    ignored = shutil.ignore_patterns("best", "report.html")
    return shutil.copytree(sample_run, tmp_path / "trained", ignore=ignored)


def said(folder, *flags):
    assert main(["report", str(folder), *map(str, flags)]) == 0
    return words_of((folder / "report.html").read_text(encoding="utf-8"))


def test_a_trained_run_is_reported_as_it_was_scored_and_without_tensorflow(trained):
    script = (
        "import sys; from mrc.commands import main; main(['report', sys.argv[1]]);"
        "assert not {'tensorflow', 'matplotlib'} & set(sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, trained], cwd=cli.ROOT)
    assert output.decode() == f"{trained / 'report.html'}\n"
    words = words_of((trained / "report.html").read_text(encoding="utf-8"))
    results = json.loads((trained / "results.json").read_bytes())
    for line in closing_table(trained).splitlines()[:-1]:  # the scorer stands elsewhere
        assert " ".join(line.split()) in words
    best = results["best"]
    assert f"on 250 dev questions. EM {best['em']:.2f}, F1 {best['f1']:.2f}." in words
    for seed in results["seeds"]:
        figures = (seed["tuned"]["temperature"], seed["ece_before"], seed["ece_after"])
        assert " ".join(f"{figure:.4f}" for figure in figures) in words
    assert "questions 3,000 250" in words and "made-up sample" in words
    assert not any(sign in words for sign in ("unfinished", "Nothing was logged", "missing"))


def test_the_headline_stands_beside_other_thresholds_with_warnings_and_cuts(trained):
    edit(trained / "settings.json", num_layers=1, max_train_examples=3000)
    (trained / "warnings.json").write_text('{"format": 1, "warnings": ["<b>mind this</b>"]}')
    words, table = said(trained), " ".join(closing_table(trained).split())
    seeds = json.loads((trained / "results.json").read_bytes())["seeds"]
    for label, pattern in [
        ("all", "{}"),
        ("all, threshold 0", "{}_at_zero"),
        (r"all, saved threshold \(optimistic\)", "{}_at_saved"),
        ("with an answer", "has_answer_{}"),
        ("with no answer", "no_answer_{}"),
    ]:
        em, f1 = (sum(seed[pattern.format(name)] for seed in seeds) / 2 for name in ("em", "f1"))
        assert all(re.search(rf"{label} \d+ {em:.2f} {f1:.2f}", text) for text in (words, table))
    assert "(tuned)" not in words and "from the other folds of dev" in words
    assert "Warnings <b>mind this</b>" in words
    assert "first 1 layer(s) (--num_layers); at most 3,000 train questions" in words


def test_an_unfinished_run_shows_what_it_has(trained):
    (trained / "results.json").unlink()
    (trained / "seed_123/result.json").unlink()
    shutil.rmtree(trained / "seed_456")
    metrics = trained / "seed_123/metrics.jsonl"
    with metrics.open("a") as file:
        file.write(
            '{"step": 999, "loss": NaN, "loss_scale": 0}\n{"step": null}\n{"step": 1000, "lo'
        )
    words = said(trained)
    assert "unfinished: seed 123 has logged step 999; seed 456 has logged nothing" in words
    assert "No seed has finished yet" in words and "metrics.jsonl left out: 2" in words
    assert "the best so far, on 250 dev questions" in words


def test_an_earlier_releases_score_is_marked_as_tuned_and_has_no_baseline(run):
    (seed,) = json.loads((run / "results.json").read_bytes())["seeds"]
    edit(run / "results.json", seeds=[{**seed, "tuned": {"no_answer_threshold": 1.0}}])
    words = said(run)
    assert "Dev F1 (tuned)" in words and "Tuned scores are optimistic" in words
    assert "baseline" not in words and "untrained" not in words


@pytest.mark.parametrize(("competes", "step"), [(True, 0), (False, 2)])
def test_an_unfinished_run_has_its_starts_answers_only_if_that_competes(run, competes, step):
    for name in ("results.json", "seed_1/result.json"):
        (run / name).unlink()
    lines = [{"step": 0, "em": 90, "f1": 90}, {"step": 2, "em": 10, "f1": 20}]
    (run / "seed_1/metrics.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
    plan = {"format": 1, "steps": 9, **({"start_competes": True} if competes else {})}
    write_json(run / "seed_1/planned.json", plan)
    assert f"seed 1 at step {step}, the best so far" in said(run)


def test_a_nan_is_told_of_beside_its_curve(run):
    records = [{"step": step, "loss": loss} for step, loss in enumerate([2.0, nan, nan, 1.0], 1)]
    (run / "seed_1/metrics.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    assert "Loss of seed 1 is NaN or infinite at 2 step(s), first at 2." in said(run)


def test_scores_by_kind_length_and_confidence(run):
    words = said(run)
    assert "no overlap apart from every gold answer 1 0.00 25.00" in words
    assert "too short a part of a gold answer 1 66.67 8.33" in words
    assert "no answer 1 100.00 100.00 1 2 50.00 50.00 3 to 4 1 0.00 66.67" in words
    assert "20% to 30% 2 23.0% 50.0% 90% to 100% 2 95.0% 50.0%" in words
    assert "Calibration" not in words


@pytest.mark.parametrize(
    "answer", ["「NASA 的1969年登月」", "二〇〇八年", "𠮷𠮷家的店", "A、B、C和D"]
)
def test_chinese_answers_are_measured_in_characters(tmp_path, answer):
    run = write_run(tmp_path / "run", [question("q", answer, [answer], answer)], "drcd")
    words = said(run)
    assert "5 to 8 1 100.00" in words and "None: all 1 answers match" in words


def test_test_scores_calibration_and_repairs_are_shown(run):
    (seed,) = json.loads((run / "results.json").read_bytes())["seeds"]
    test = {"em": 31.0, "f1": 42.0}
    seed.update(test=test, ece_before=0.125, ece_after=0.025, tuned={"temperature": 1.5})
    edit(run / "results.json", seeds=[seed], test={"mean": test, "std": {"em": 0, "f1": 0}})
    ids = [f"q{number}" for number in range(205)]
    report = {"format": 1, "train": {"repaired": 205, "repaired_ids": ids}}
    (run / "report.json").write_text(json.dumps(report))
    words = said(run)
    assert "test EM test F1" in words and "1 2 10.00 20.00 31.00 42.00" in words
    assert "ECE after 1 1.5000 0.1250 0.0250" in words
    assert "repaired 205" in words and "q199 and 5 more" in words


def test_other_tasks_counts_are_shown_as_they_are(run):
    counts = {"sentences_cut": 7, "types": {"per": 1200, "PER": 3}, "ceiling": {"f1": 99.5}}
    write_json(run / "report.json", {"format": 1, "train": counts})
    words = said(run)
    assert "sentences cut 7 types per 1,200 types PER 3 ceiling F1 99.50" in words
    assert "None was repaired" not in words


def test_a_run_with_no_dev_file(run, capsys):
    seed = {"seed": 1, "step": 2, "tuned": {}, "train_seconds": 1.0, "tokens_per_second": 1.0}
    edit(run / "results.json", seeds=[seed], mean={}, std={}, best={})
    edit(run / "settings.json", dev_file=[], inputs={"dev_file": []})
    shutil.rmtree(run / "seed_1")
    assert "mistakes. This run has no dev file." in said(run)
    assert not capsys.readouterr().err
    assert main(["report", str(run), "--dev_file", str(run.parent / "dev.json")]) == 2
    assert "no dev predictions" in capsys.readouterr().err


def test_a_run_that_has_only_begun(run):
    (run / "results.json").unlink()
    shutil.rmtree(run / "seed_1")
    words = said(run)
    assert "No seed has been evaluated yet" in words and "report.json is missing" in words


def test_finished_seeds_stay_finished_without_results_json(run):
    before = said(run)
    (run / "results.json").unlink()
    assert said(run) == before


def test_a_deleted_seed_is_named_and_a_stray_folder_is_no_seed(run):
    (seed,) = json.loads((run / "results.json").read_bytes())["seeds"]
    edit(run / "results.json", seeds=[{**seed, "seed": 5}, seed])
    (run / "seed_9").mkdir()
    words = said(run)
    assert "Seeds finished 2 of 2" in words and "no metrics.jsonl to draw: 5." in words
    assert "unfinished" not in words


def test_missing_answer_files_are_named(run):
    (run / "seed_1/nbest.json").unlink()
    assert "There is no nbest.json" in said(run)
    assert len(mistakes_of(run / "report.html")) == 2
    (run / "seed_1/predictions.json").unlink()
    assert "predictions.json is missing" in said(run)


def test_questions_that_max_dev_examples_left_out_are_not_missed(run, capsys):
    edit(run / "settings.json", max_dev_examples=2)
    write_json(run / "seed_1/predictions.json", {"right": "Ashford", "short": "Silver River"})
    words = said(run)
    assert "on 2 dev questions. EM 50.00" in words and "lack of a prediction" not in words
    assert not capsys.readouterr().err


def test_a_relative_dev_file_is_found_from_anywhere(run, tmp_path, monkeypatch):
    edit(run / "settings.json", dev_file=["runs/dev.json"])
    (tmp_path / "elsewhere/runs").mkdir(parents=True)
    (tmp_path / "elsewhere/runs/dev.json").write_text("a namesake")
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert len(mistakes_of(write_report(run))) == 2


def test_a_moved_dev_file_is_asked_for(run, tmp_path, capsys):
    (run.parent / "dev.json").rename(tmp_path / "moved.json")
    assert "dev.json is no longer there" in said(run)
    assert "--dev_file" in capsys.readouterr().err
    assert "on 4 dev questions" in said(run, "--dev_file", tmp_path / "moved.json")
    assert not capsys.readouterr().err


def test_dev_files_named_in_another_order_keep_their_examples_numbers(tmp_path):
    run, files = tmp_path / "run", [tmp_path / "good.json", tmp_path / "bad.json"]
    for file in files:
        write_json(file, [{"text": f"It was {file.stem}.", "label": file.stem}])
    write_answers(run, files[0], {"0": "good", "1": "bad"}, "classify")
    for name in ("results.json", "seed_1/result.json"):
        (run / name).unlink()
    scores = {"step": 2, "accuracy": 100, "f1": 100, "mcc": 100}
    write_json(run / "seed_1/metrics.jsonl", scores, indent=None)
    hashes = {"dev_file": list(map(sha256_of, files))}
    edit(run / "settings.json", dev_file=list(map(str, files)), inputs=hashes)
    assert "Mistakes None." in said(run, "--dev_file", *reversed(files))
    page = (run / "report.html").read_text(encoding="utf-8")
    assert '<span class="words">label</span></th><th scope="col">examples</th>' in page


def test_a_changed_dev_file_is_used_only_when_named(run):
    dev = run.parent / "dev.json"
    edited = [question(key, f"Slow {TOWN}", ["Silver River"], "")[0] for key in ("apart", "new")]
    dev.write_text(json.dumps(edited))
    words = said(run)
    assert "has changed since training" in words and "By kind of error" not in words
    words = said(run, "--dev_file", dev)
    assert "is not the dev data of training" in words and "lack of a prediction: 1" in words
    (mistake,) = mistakes_of(run / "report.html")
    assert mistake["predicted"] == {"text": "Boats", "place": [5, 10]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("settings.json", '{"format": 99}', "Upgrade"),
        ("settings.json", '{"format": 1}', 'has no "task"'),
        ("results.json", "{", "not valid JSON"),
        ("settings.json", {"seed": 1}, '"seed" holds 1'),
        ("settings.json", {"inputs": {}}, 'has no "inputs.dev_file"'),
        ("results.json", {"seeds": []}, "best seed is not among"),
        ("results.json", {"seeds": [{"seed": 1, "step": 2}]}, 'has no "seeds.em"'),
        ("seed_1/nbest.json", '{"apart": [1]}', "is damaged"),
        ("seed_1/nbest.json", {"apart": [{**QUESTIONS[1][1], "start": None}]}, "is damaged"),
        ("seed_1/nbest.json", {"apart": [{**QUESTIONS[1][1], "probability": nan}]}, "is damaged"),
        ("../dev.json", json.dumps([question("other", TOWN, [], "")[0]]), "none of the question"),
    ],
)
def test_bad_files_are_named_and_the_last_page_stays(run, capsys, name, content, cause):
    before = write_report(run).read_bytes()
    if isinstance(content, dict):
        edit(run / name, **content)
    else:
        (run / name).write_text(content)
    assert main(["report", str(run), "--dev_file", str(run / "../dev.json")]) == 2
    message = capsys.readouterr().err
    assert name in message and cause in message
    assert (run / "report.html").read_bytes() == before


def test_only_an_unedited_page_of_ours_is_replaced(run, capsys):
    page = write_report(run)
    page.write_bytes(page.read_bytes() + b"<p>My remark")
    assert main(["report", str(run)]) == 2
    assert "report.html, which has changed" in capsys.readouterr().err
    (run / RECORD).unlink()  # an earlier release's page is known by its footer
    assert b"My remark" not in write_report(run).read_bytes()
    (run / RECORD).unlink()
    page.write_text("mine")
    assert main(["report", str(run)]) == 2 and page.read_text() == "mine"


def test_a_folder_that_is_not_a_run(run, tmp_path, capsys):
    for near in (run.parent, run / "seed_1"):
        assert main(["report", str(near)]) == 2
        assert f"it has no settings.json. Did you mean {run}?" in capsys.readouterr().err
    assert main(["report", str(tmp_path / "absent")]) == 2
    assert "no such folder" in capsys.readouterr().err
