import json

import pytest

from tests.toy import run_here, value_of


@pytest.mark.parametrize(("limit", "warned"), [(1, True), (2, False)])
def test_a_limit_that_keeps_no_unanswerable_question_is_told(toy, tmp_path, capsys, limit, warned):
    rows = [
        {"id": key, "question": "who", "context": "it wrote", "answers": answers}
        for key, answers in [("a", [{"text": "it", "answer_start": 0}]), ("b", [])]
    ]
    (tmp_path / "dev.json").write_text(json.dumps(rows))
    flags = ["--task", "squad2", "--vocab_file", value_of(toy, "--vocab_file")]
    flags += ["--dev_file", tmp_path / "dev.json", "--max_dev_examples", limit]
    said = run_here(capsys, "preprocess", *flags, "--output_dir", tmp_path / "out")
    assert ("that --max_dev_examples has kept has an answer" in said.err) == warned
