import csv
import io
import json
import shutil
import statistics
import subprocess
from dataclasses import replace

import pytest

from mrc.experiments.seed_table import closing_table
from mrc.runs.results import summarise
from mrc.settings import Settings
from mrc_base.files import sha256_of, write_json
from tests.toy import results, run_here
from tests.unit.experiments.runs import edit, question

QUESTIONS = 100


def write_gold(path, prefix="q"):
    rows = [question(f"{prefix}{n}", "red fox", ["fox"], "fox")[0] for n in range(QUESTIONS)]
    write_json(path, rows, indent=None)


def write_run(name, right, gold="dev.json", test=False, prefix="q", **changes):
    """A run whose seeds answer the first `right[seed]` questions well."""
    files = {"dev_file": [gold], "test_file": [gold] if test else []}
    settings = replace(Settings(task="squad", seed=tuple(range(len(right))), **files), **changes)
    inputs = {key: [sha256_of(each) for each in names] for key, names in files.items()}
    write_json(f"{name}/settings.json", {"format": 1, **settings.as_json(), "inputs": inputs})
    seeds = []
    for seed, count in enumerate(right):
        seeds.append({"seed": seed, "step": 1, "em": count, "f1": count})
        if test:
            seeds[-1].update(
                test={"em": count - 10, "f1": count - 10}, test_sha256=inputs["test_file"]
            )
        write_json(f"{name}/seed_{seed}/result.json", {"format": 1, **seeds[-1]})
        for file, kept in [("predictions", count), ("test_predictions", count - 10)][: 1 + test]:
            answers = {f"{prefix}{n}": "fox" if n < kept else "red" for n in range(QUESTIONS)}
            write_json(f"{name}/seed_{seed}/{file}.json", answers, indent=None)
    write_json(f"{name}/results.json", summarise(settings, ("em", "f1"), seeds))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_gold("dev.json")
    write_run("a", [40, 42, 44], test=True)
    write_run("b", [70, 71, 75], test=True, lr=1e-4)
    return tmp_path


def compared(capsys, *words):
    found = json.loads(run_here(capsys, "compare", *words, "--format", "json").out)
    rows = {(row["split"], row["run"]): row for row in found["scores"] if row["metric"] == "f1"}
    return rows, " ".join(found["notes"]), found["settings"]


def test_means_differences_and_settings(here, capsys):
    rows, notes, settings = compared(capsys, "a", "b")
    assert (settings, notes) == ({"lr": [3e-5, 1e-4]}, "")
    for split, mean in [("dev", 72), ("test", 62)]:
        row = rows[split, "b"]
        assert (row["seeds"], row["mean"], row["difference"]) == (3, mean, 30)
        assert row["std"] == pytest.approx(statistics.stdev([70, 71, 75]))
        assert 15 < row["low"] < 22 and 38 < row["high"] < 45
        assert (row["allows_for"], row["verdict"]) == (["seeds", "examples"], "better")
    assert compared(capsys, "b", "a")[0]["dev", "a"]["verdict"] == "worse"


def test_the_text_says_the_same(here, capsys):
    row = compared(capsys, "a", "b")[0]["dev", "b"]
    lines = [
        " ".join(line.split()) for line in run_here(capsys, "compare", "a", "b").out.split("\n")
    ]
    assert "dev F1 a 3 42.00 2.00 baseline" in lines
    assert f"dev F1 b 3 72.00 2.65 +30.00 +{row['low']:.2f} to +{row['high']:.2f} better" in lines
    assert lines[-3:] == ["setting a b", "lr 3e-05 0.0001", ""]


def test_seeds_that_agree_do_not_prove_a_gain_on_two_questions(here, capsys):
    write_run("c", [50, 50, 50])
    write_run("d", [52, 52, 52])
    assert compared(capsys, "c", "d")[0]["dev", "d"]["verdict"] == "no clear difference"


@pytest.mark.parametrize(
    "path, content, note",
    [
        ("b/seed_1/predictions.json", None, "b/seed_1/predictions.json is missing"),
        ("a/seed_1/predictions.json", "{", "not valid JSON"),
        ("b/seed_1/predictions.json", '{"q1": "fox"}', "no longer gives the scores"),
        ("b/seed_1/predictions.json", '{"other": "fox"}', "no longer gives the scores"),
        ("dev.json", None, "dev.json is no longer there. Name it with `--dev_file PATH`"),
        ("dev.json", "[]", "dev.json has changed since training"),
    ],
)
def test_what_is_gone_leaves_an_interval_over_seeds(here, capsys, path, content, note):
    (here / path).unlink()
    if content:
        (here / path).write_text(content)
    rows, notes, _ = compared(capsys, "a", "b")
    assert note in notes
    row = rows["dev", "b"]
    assert (row["difference"], row["allows_for"], row["verdict"]) == (30, ["seeds"], "unproven")
    assert "unproven (seeds only)" in run_here(capsys, "compare", "a", "b").out


def test_moved_gold_files_can_be_named_but_not_replaced(here, capsys):
    before = compared(capsys, "a", "b")
    shutil.move("dev.json", "moved.json")
    assert (
        compared(capsys, "a", "b", "--dev_file", "moved.json", "--test_file", "moved.json")
        == before
    )
    write_gold("other.json", prefix="r")
    said = run_here(capsys, "compare", "a", "b", "--dev_file", "other.json", expect=2)
    assert "other.json: not the data that a was scored on" in said.err


@pytest.mark.parametrize(
    "changes", [{"gold": "other.json", "prefix": "r"}, {"task": "squad2"}, {"max_dev_examples": 50}]
)
def test_other_data_gives_no_difference(here, capsys, changes):
    write_gold("other.json", prefix="r")
    write_run("c", [90, 91], **changes)
    rows, notes, _ = compared(capsys, "a", "c", "b")
    row = rows["dev", "c"]
    assert (row["mean"], row["difference"], row["verdict"]) == (90.5, None, "not comparable")
    assert "c and a were scored on different dev data" in notes and "c has no test scores" in notes
    assert rows["dev", "b"]["verdict"] == "better"


def test_one_seed_proves_nothing(here, capsys):
    write_run("c", [90], seed=(0, 1))
    rows, notes, settings = compared(capsys, "a", "c")
    row = rows["dev", "c"]
    assert (row["std"], row["allows_for"], row["verdict"]) == (None, ["examples"], "unproven")
    assert "c has one seed" in notes and "unfinished seeds are left out: 1" in notes
    assert settings["seed"] == [[0, 1, 2], [0]]


def test_refusals(here, capsys):
    for path in here.glob("b/**/result*.json"):
        path.unlink()
    for words, message in [
        (["a"], "RUN_B"),
        (["a", "./a"], "a: is named twice"),
        (["a", "c"], "c: not a run folder"),
        (["a", "b"], "b: has no scores to compare: no seed has finished"),
        (["a", "b", "--format", "xls"], "expected one of text, markdown, latex, csv, json"),
    ]:
        assert message in run_here(capsys, "compare", *words, expect=2).err


def test_csv_cells_stay_text_and_figures_stay_numbers(here, capsys):
    shutil.move("a", "=1+1")
    shutil.move("b", "1e-4")
    edit(here / "1e-4/settings.json", model=' @SUM(1);"x"\n=2')
    out = run_here(capsys, "compare", "1e-4", "=1+1", "--format", "csv").out
    first, second, *_ = csv.DictReader(io.StringIO(out), quoting=csv.QUOTE_NONNUMERIC)
    assert (first["run"], first["model"]) == ("'1e-4", '\' @SUM(1);"x"\\n=2')
    assert (second["run"], second["difference"], second["lr"]) == ("'=1+1", -30, 3e-5)


def test_markdown_cells_stay_text(here, capsys):
    from xml.etree import ElementTree

    from markdown_it import MarkdownIt

    name, model = "1. <b>_x_|`y`", "![a](b) *c* ~~d~~ &amp; \\| 模型"
    shutil.move("b", name)
    edit(here / name / "settings.json", model=model, sample=True)
    out = run_here(capsys, "compare", "a", name, "--format", "markdown").out
    html = MarkdownIt().enable(["table", "strikethrough"]).render(out)
    page = ElementTree.fromstring(f"<div>{html}</div>")
    assert ["model", "none", model] in [[cell.text for cell in row] for row in page.iter("tr")]
    assert [cell.text for cell in page.iter("td")].count(name) == 4
    assert page.find("ul/li").text.startswith(f"{name} was trained on")


@pytest.fixture
def two_data_sets(here):
    """The words that name models A and B on both."""
    write_gold("other.json", prefix="r")
    write_run("c", [20, 22], gold="other.json", prefix="r")
    write_run("d=1", [90], gold="other.json", prefix="r")
    return ["A=a", "B=b", "A=c", "B=d=1"]


def test_runs_are_compared_within_each_data_set(two_data_sets, capsys):
    out = run_here(capsys, "compare", *two_data_sets, "--metric", "F1", "--format", "json").out
    rows = [(x["data"], x["split"], x["run"], x["difference"]) for x in json.loads(out)["scores"]]
    assert rows == [
        ("squad: dev.json", "dev", "A", None),
        ("squad: dev.json", "dev", "B", 30),
        ("squad: dev.json", "test", "A", None),
        ("squad: dev.json", "test", "B", 30),
        ("squad: other.json", "dev", "A", None),
        ("squad: other.json", "dev", "B", 69),
    ]
    assert "A: names several runs" in run_here(capsys, "compare", "A=a", "A=b", expect=2).err
    assert "They have" in run_here(capsys, "compare", "a", "b", "--metric", "f2", expect=2).err


def test_models_by_data_sets(two_data_sets, capsys):
    words = ["compare", *two_data_sets, "--table", "means", "--metric", "f1"]
    lines = [" ".join(line.split()) for line in run_here(capsys, *words).out.split("\n")]
    assert lines[:3] == [
        "model squad: dev.json dev F1 squad: dev.json test F1 squad: other.json dev F1",
        "A 42.00 ± 2.00 32.00 ± 2.00 21.00 ± 1.41",
        "B 72.00 ± 2.65 62.00 ± 2.65 90.00",
    ]
    out = run_here(capsys, *words, "--split", "dev", "--format", "csv").out
    rows = list(csv.reader(io.StringIO(out), quoting=csv.QUOTE_NONNUMERIC))
    assert rows[1][:4] == ["A", 42, 2, 21] and rows[2][3:] == [90, ""]


def test_latex_compiles_and_names_stay_text(two_data_sets, here, capsys):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    name = r"""[1]* \undefined{x} a_b & 5% #$^~<>|"--"""
    words = ["compare", *(word.replace("A=", f"{name}=") for word in two_data_sets)]
    tables = [
        run_here(capsys, *words, "--format", "latex", "--table", table).out
        for table in ("differences", "means")
    ]
    assert r"B & 72.00 $\pm$ 2.65 &" in tables[1] and r"5\% \#\$" in tables[1]
    body = "\n\n".join(tables)
    paper = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (here / "paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True)
    assert done.returncode == 0 and (here / "paper.pdf").exists(), done.stdout


def add_to_seeds(run, **more):
    edit(run / "results.json", seeds=[{**seed, **more} for seed in results(run)["seeds"]])


def test_a_tuned_score_is_not_measured_against_a_cross_fitted_one(here, capsys):
    fitted = {"tuned": {"no_answer_threshold": 1.0}, "f1_at_zero": 30}
    add_to_seeds(here / "a", **fitted, f1_at_saved=80)
    add_to_seeds(here / "b", **fitted)
    rows, notes, _ = compared(capsys, "a", "b")
    assert [rows["dev", run]["tuned"] for run in "ab"] == [False, True] and "optimistic" in notes
    assert [rows[split, "b"]["verdict"] for split in ("dev", "test")] == [
        "not comparable",
        "better",
    ]
    said = run_here(capsys, "compare", "a", "b", "--metric", "f1_at_zero", "f1_at_saved").out
    assert "F1_AT_SAVED (tuned)" in said and "+0.00" in said and "ZERO (tuned)" not in said


def test_a_seed_that_falls_short_of_its_start_or_the_baseline_is_named(here, capsys):
    baseline = {"name": "the whole passage", "em": 42, "f1": 42}
    add_to_seeds(here / "a", baseline=baseline, start={"em": 41, "f1": 41})
    table = " ".join(closing_table(here / "a").split())
    assert "start 0 41.00 41.00 baseline 42.00 42.00" in table
    assert "The baseline is the whole passage." in table
    for words in (table, compared(capsys, "a", "b")[1]):
        assert [f"seed {seed} is untrained" in words for seed in range(3)] == [True, True, False]
        assert [f"seed {seed} does not beat" in words for seed in range(3)] == [True, False, False]


def test_one_seed_gets_an_interval_over_examples_and_no_deviation(here):
    write_run("c", [50])
    lines = [" ".join(line.split()) for line in closing_table(here / "c").splitlines()]
    low, high = map(float, next(x for x in lines if x.startswith("95%")).split()[2:5:2])
    assert (low, high) == pytest.approx((40.38, 59.62), abs=0.5)  # Wilson's, for 50 of 100
    assert not any(line.startswith("std") for line in lines)
    assert "std 2.00 2.00 2.00 2.00" in " ".join(closing_table(here / "a").split())


@pytest.mark.parametrize(
    "settings, inputs, comparable",
    [
        ({"lr": 1e-4, "dev_file": ["moved", "too"]}, {"weights": "other"}, True),
        ({"max_seq_length": 64}, {}, False),
        ({"max_predictions_per_seq": 5}, {}, False),
        ({"do_lower_case": False}, {}, False),
        ({}, {"vocabulary": "other"}, False),
        ({}, {"dev_file": ["two", "one"]}, False),
    ],
)
def test_pretraining_is_compared_only_on_the_same_masks(here, capsys, settings, inputs, comparable):
    usual = Settings(task="pretrain", seed=(0, 1), dev_file=("gone", "too"), do_lower_case=True)
    seeds = [{"seed": seed, "step": 1, "mlm_accuracy": 50 + seed} for seed in usual.seed]
    stored = {"format": 1, **usual.as_json()}
    hashes = {"dev_file": ["one", "two"], "vocabulary": "same"}
    write_json("a/settings.json", {**stored, "inputs": hashes})
    write_json("b/settings.json", {**stored, **settings, "inputs": {**hashes, **inputs}})
    for folder in list(here.glob("[ab]/seed_*")):
        shutil.rmtree(folder)
    for name in "ab":
        write_json(f"{name}/results.json", summarise(usual, ("mlm_accuracy",), seeds))
    found = json.loads(run_here(capsys, "compare", "a", "b", "--format", "json").out)
    assert found["scores"][1]["difference"] == (0 if comparable else None)
    assert ("examples depend on" in " ".join(found["notes"])) != comparable
