"""The commands of docs/walkthrough.md, as they stand, on the sample and a model that knows it."""

import csv
import json
import os
import re
import subprocess

from mrc.runs.stored_run import read_run
from tests import cli
from tests.toy import results


def write_sheet(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("id", "context", "question", "answer"), *rows])


def test_a_wrong_label_is_found_and_mended_on_the_way_to_an_export(sample_run, tmp_path):
    run = read_run(sample_run)
    questions = run.task.read(run.files("dev"), run.as_settings())
    rows = [(q.id, q.context, q.text, q.answers[0].text) for q in questions if q.answers][:60]
    write_sheet(tmp_path / "mended.csv", rows)
    key, passage, question, _ = rows[7]
    rows[7] = (key, passage, question, " ".join(passage.split()[:9]))
    write_sheet(tmp_path / "my questions.csv", rows)

    page = (cli.ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8")
    script = "\n".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page))
    names = {"FILE": "my questions.csv", "MENDED": "mended.csv", "MODEL": str(sample_run)}
    path = os.pathsep.join([str(cli.HOROVODRUN.parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=tmp_path,
        env={**os.environ, **names, "PATH": path},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr

    with (tmp_path / "runs/folds/doubtful_labels.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["id"] == key
    first, mended = (tmp_path / "runs" / name for name in ("first", "mended"))
    held_out = [json.loads((x / "seed_1/predictions.json").read_bytes()) for x in (first, mended)]
    assert held_out[0].keys() == held_out[1].keys() and 9 <= len(held_out[0]) <= 15
    assert "start" in results(first)["seeds"][0] and "95% interval" in done.stdout
    assert "Mistakes" in (first / "report.html").read_text(encoding="utf-8")
    answer = json.loads(done.stdout.splitlines()[-1])
    assert "Ada wrote it in 1843."[answer["start"] : answer["end"]] == answer["text"]
