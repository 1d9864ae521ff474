"""From transformers' folder through training to answers, exports, and transformers again."""

import signal

import pytest

from mrc.registry import load_task
from mrc_base.files import read_json, write_json
from tests import ranks
from tests.end_to_end.inference.export.exports import export
from tests.end_to_end.models.families.test_runs import with_vocabulary
from tests.toy import assert_same_bits, assert_same_losses, run_here, saved_steps
from tests.unit.models.families import tiny


@pytest.mark.parametrize("architecture", ["ForQuestionAnswering", "ForSequenceClassification"])
@pytest.mark.parametrize("family", ["roberta", "electra", "albert", "deberta-v3", "modernbert"])
def test_the_other_exports_pass_their_checks(tmp_path, family, architecture):
    tiny.save_theirs(tmp_path / "model", family, architecture)
    source = with_vocabulary(tmp_path / "model")
    for kind, *more in (["saved_model"], ["onnx", "--quantize", "int8"]):
        check = read_json(export(source, kind, tmp_path / kind, *more) / "mrc_export.json")["check"]
        assert (check["relative_error"] > 1e-4) == bool(more)


@pytest.mark.parametrize("family", ["albert", "deberta-v3", "modernbert"])
def test_a_run_resumes_exactly_and_two_ranks_match_one(tmp_path, capsys, family):
    train, _ = load_task("squad").write_sample(tmp_path)
    sizes = {"vocab_size": read_json(tmp_path / "config.json")["vocab_size"]}
    sizes["max_position_embeddings"] = 384
    write_json(tmp_path / "config.json", {**tiny.CONFIGS[family], **sizes})
    flags = [
        *("--task", "squad", "--train_file", train, "--max_train_examples", 50, "--recompute"),
        *("--bert_config_file", tmp_path / "config.json", "--vocab_file", tmp_path / "vocab.txt"),
        *("--seed", 1, "--lr", 1e-2, "--precision", "float32", "--threads", 1, "--n_batch", 12),
        *("--micro_batch", 4, "--max_steps", 30, "--log_interval", 1, "--save_steps", 2),
    ]
    whole, killed, shared = (tmp_path / name for name in ("whole", "killed", "shared"))
    run_here(capsys, *flags, "--output_dir", whole)  # with another hash seed than the forks'
    with ranks.started([*flags, "--output_dir", killed]) as job:
        assert job.wait_until(lambda: len(saved_steps(killed)) == 3), job.said()
        job.signal(signal.SIGKILL)
    assert "Resuming seed 1" in ranks.run([*flags, "--output_dir", killed])
    assert_same_bits(killed, whole)
    ranks.run([*flags, "--output_dir", shared], 2)
    assert_same_losses(shared, whole)
