"""A sheet with the user's own column names, from training to its report and predictions."""

import json

from mrc_base.files import read_json
from tests.toy import run_here, without, write_toy
from tests.unit.preprocess.samples import table


def test_a_run_and_its_model_remember_the_columns(capsys, tmp_path):
    flags = without(without(write_toy(tmp_path), "--dev_file"), "--max_steps")
    rows = json.loads((tmp_path / "dev.json").read_bytes())
    own = [
        {"id": row["id"], "body": row["context"], "asked": row["question"], "reply": row["answers"]}
        for row in rows
    ]
    sheet, run = tmp_path / "sheet.csv", tmp_path / "run"
    sheet.write_text(table(*own), encoding="utf-8")
    columns = ["--text_columns", "body", "asked", "--label_column", "reply"]
    run_here(
        capsys, *flags, *columns, "--dev_file", sheet, "--max_steps", 1, "--checkpoint_dir", run
    )

    (run / "report.html").unlink()
    run_here(capsys, "report", run)
    assert rows[0]["question"] in (run / "report.html").read_text(encoding="utf-8")

    said = run_here(capsys, "predict", "--model", run, "--input", sheet, "--output_dir", tmp_path)
    assert list(read_json(tmp_path / "predictions.json")) == [row["id"] for row in rows]
    assert "by the cmrc scorer" in said.err
