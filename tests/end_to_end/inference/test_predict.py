import json
import shutil

import pytest

from mrc.commands import main
from mrc_base.files import read_json
from tests import cli
from tests.saved_threshold import decided_otherwise
from tests.unit.experiments.runs import question, write_run
from tests.unit.inference.word_spotter import write_spotter

FILES = ("predictions.json", "nbest.json", "null_odds.json")


def predict(*words):
    return main(["predict", *map(str, words)])


def on_dev(run, output_dir):
    dev_files = read_json(run / "settings.json")["dev_file"]
    return ["--input", *dev_files, "--output_dir", output_dir, "--threads", 1]


@pytest.mark.parametrize("ranks", [None, 3])
def test_best_reproduces_the_runs_dev_files_where_the_thresholds_agree(sample_run, tmp_path, ranks):
    seed = sample_run / "seed_123"
    cli.run("predict", "--model", seed / "best", *on_dev(sample_run, tmp_path), ranks=ranks)
    assert (tmp_path / "null_odds.json").read_bytes() == (seed / "null_odds.json").read_bytes()
    for name in ("predictions.json", "nbest.json"):
        ours, theirs = (read_json(folder / name) for folder in (tmp_path, seed))
        assert list(ours) == list(theirs)
        assert {key for key in ours if ours[key] != theirs[key]} == decided_otherwise(seed), name


def test_training_stores_what_it_fitted_and_how_well(sample_run):
    for result in read_json(sample_run / "results.json")["seeds"]:
        saved = read_json(sample_run / f"seed_{result['seed']}/best/mrc_settings.json")
        assert result["tuned"].keys() == {"temperature", "no_answer_threshold"}
        assert saved.items() >= result["tuned"].items()
        assert 0 <= result["ece_before"] <= 1 and 0 <= result["ece_after"] <= 1


def test_a_run_folders_seeds_vote(sample_run, tmp_path):
    assert predict("--model", sample_run, *on_dev(sample_run, tmp_path)) == 0
    seeds = [read_json(sample_run / f"seed_{seed}/nbest.json") for seed in (123, 456)]
    predictions = read_json(tmp_path / "predictions.json")
    assert predictions.keys() == seeds[0].keys()
    apart = set().union(*(decided_otherwise(sample_run / f"seed_{seed}") for seed in (123, 456)))
    for key, [best, *_] in read_json(tmp_path / "nbest.json").items():
        votes = [s["probability"] for seed in seeds for s in seed[key] if s["text"] == best["text"]]
        assert key in apart or best["probability"] == pytest.approx(sum(votes) / 2, abs=1e-4)
        assert predictions[key] == best["text"]


def test_a_run_without_its_models_is_refused(sample_run, tmp_path, capsys):
    shutil.copytree(sample_run, tmp_path / "run", ignore=shutil.ignore_patterns("best"))
    assert predict("--model", tmp_path / "run", "--question", "who", "--context", "it") == 2
    assert "seed_123/best: is missing" in capsys.readouterr().err


def test_one_question_gives_one_json_object(tmp_path, capsys):
    model = write_spotter(tmp_path / "model")
    assert predict("--model", model, "--question", "who", "--context", "it", "谁 Wrote") == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer.pop("probability") > 0.9
    assert answer == {"text": "Wrote", "start": 2, "end": 7, "passage": 1}


def test_a_negative_threshold_may_have_an_exponent(tmp_path, capsys):
    words = ["--model", write_spotter(tmp_path / "model", task="squad2"), "--question", "who"]
    assert predict(*words, "--context", "wrote", "--no_answer_threshold", "-1e3") == 0
    assert json.loads(capsys.readouterr().out)["text"] == ""


def test_an_unlabelled_table_with_flags_over_the_folders_settings(tmp_path, capsys):
    model = write_spotter(tmp_path / "model", task="squad2", no_answer_threshold=-99)
    table, out = tmp_path / "questions.csv", tmp_path / "out"
    table.write_text(f"id,question,context\na,{'who ' * 40},it wrote it\n", encoding="utf-8")
    words = ["--model", model, "--input", table, "--output_dir", out]
    assert predict(*words) == 0
    assert read_json(out / "predictions.json") == {"a": ""}
    assert "1 question(s) are cut to --max_query_length 32" in capsys.readouterr().err

    assert predict(*words, "--task", "squad", "--max_ans_length", 1) == 0
    assert [span["text"] for span in read_json(out / "nbest.json")["a"]] == ["wrote", "it"]
    assert not (out / "null_odds.json").exists()


@pytest.mark.parametrize(("task", "em"), [("squad", "100.00"), ("squad2", "50.00")])
def test_empty_answers_are_labels_only_for_squad2_and_beside_others(tmp_path, capsys, task, em):
    table, rows = tmp_path / "questions.csv", "id,question,context,answer\na,who,it wrote it,\n"
    table.write_text(rows, encoding="utf-8")
    model = write_spotter(tmp_path / "model", task=task)
    assert predict("--model", model, "--input", table, "--output_dir", tmp_path) == 0
    assert read_json(tmp_path / "predictions.json") == {"a": "wrote"}
    assert "EM " not in capsys.readouterr().err

    table.write_text(rows + "b,who,it wrote,wrote\n", encoding="utf-8")
    assert predict("--model", model, "--input", table, "--output_dir", tmp_path) == 0
    assert f"EM {em}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--question who", "give either"),
        ("--input predictions.json", "give either"),
        ("--input predictions.json --output_dir out --question who --context it", "give either"),
        ("--input absent.json --output_dir out", "absent.json"),
        ("--input predictions.json --output_dir predictions.json", "cannot be the --output_dir"),
        ("--input predictions.json --output_dir .", "is an --input"),
        ("--question who --context it --doc_stride 0", "doc_stride: expected a whole number"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    record = {"id": "a", "question": "who", "context": "it"}
    (tmp_path / "predictions.json").write_text(json.dumps(record), encoding="utf-8")
    assert predict("--model", write_spotter(tmp_path / "model"), *words.split()) == 2
    assert message in capsys.readouterr().err
    assert read_json(tmp_path / "predictions.json") == record


@pytest.mark.parametrize("name", FILES)
def test_a_folder_with_a_prediction_files_name_is_kept(tmp_path, capsys, name):
    (tmp_path / name).mkdir()
    (tmp_path / "in.json").write_text('{"id": "a", "question": "who", "context": "it"}')
    words = ["--model", write_spotter(tmp_path / "model"), "--input", tmp_path / "in.json"]
    assert predict(*words, "--output_dir", tmp_path) == 2
    assert f"{name}: is a folder" in capsys.readouterr().err
    assert (tmp_path / name).is_dir()


@pytest.mark.parametrize("name", [*FILES, "mistakes.html", "doubtful_labels.csv"])
def test_the_users_own_file_stops_it_before_a_model_is_opened(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    (tmp_path / "model").mkdir()
    assert predict("--model", tmp_path / "model", "--input", "a", "--output_dir", tmp_path) == 2
    assert f"holds {name}, which run-mrc has no record" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("--question who --context file.txt", "--documents"),
        ("--question who --context it ~/file.txt", "--documents"),
        ("--question who --context data", "--documents"),
        ("--question who --context .", "--documents"),
        ("--question file.txt --context it", "--input"),
        ("--text file.txt", "--input"),
        ("--text data/", "--input"),
        ("--text data", None),
        ("--text . / ~", None),
        ("--question data --context it", None),
    ],
)
def test_a_files_name_is_not_taken_for_its_text(tmp_path, monkeypatch, capsys, words, flag):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "file.txt").write_text("it wrote")
    (tmp_path / "data").mkdir()
    assert predict("--model", tmp_path / "data", *words.split()) == 2
    said = capsys.readouterr().err
    assert f"give {flag}" in said if flag else "config.json" in said  # it went on to the model


def test_passages_that_no_path_could_be_are_read(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it").touch()
    passages = ["it ", "a" * 5000, "a/" * 20 + "a" * 300, "~nobody wrote"]
    model = write_spotter(tmp_path / "model", task="squad")
    assert predict("--model", model, "--question", "who", "--context", *passages) == 0
    assert json.loads(capsys.readouterr().out)["text"] == "wrote"


def test_a_seeds_dev_predictions_are_not_written_over(tmp_path, capsys):
    run = write_run(tmp_path / "run", [question("a", "it wrote", ["it"], "it", text="who")])
    words = ["--model", write_spotter(tmp_path / "model"), "--input", tmp_path / "dev.json"]
    assert predict(*words, "--output_dir", run / "seed_1") == 2
    assert "is a seed's folder" in capsys.readouterr().err
    assert read_json(run / "seed_1/predictions.json") == {"a": "it"}


def test_an_onnx_export_answers_without_tensorflow(tmp_path):
    model, onnx = write_spotter(tmp_path / "model", task="squad"), tmp_path / "onnx"
    assert main(["export", f"--model={model}", "--format=onnx", f"--output_dir={onnx}"]) == 0
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {str(cli.ROOT)!r})\n"
        "import mrc.commands\n"
        "assert mrc.commands.main() == 0\n"
        f"assert mrc.Reader.load({str(onnx)!r}).answer('who', 'it wrote')[0].start == 3\n"
        "assert 'tensorflow' not in sys.modules\n",
        encoding="utf-8",
    )
    words = ["predict", "--model", onnx, "--question", "who", "--context", "wrote it"]
    assert json.loads(cli.run(*words, script=script).stdout)["text"] == "wrote"
