"""--task pretrain through every verb."""

import json
import shutil
import signal

import numpy as np
import pytest

from mrc.tasks.pretrain.filling import filled
from mrc.training.step import Stepper
from mrc_base.errors import Interrupted
from mrc_base.files import read_json, write_json
from tests.end_to_end.inference.export.exports import export
from tests.stacks.tasks.pretrain import test_task as in_stacks
from tests.toy import assert_same_bits, losses, results, run_here
from tests.unit.preprocess.pretraining.shards import write_shard

run = in_stacks.run
best = in_stacks.best

BLANKED = "Every Monday the Ashford [MASK] kneads [MASK]. Soon ten loaves leave the bakery by cart."


@pytest.fixture(scope="module")
def dev(run):
    return read_json(run / "settings.json")["dev_file"][0]


def test_evaluate_gives_the_scores_of_the_run(run, dev, capsys, tmp_path):
    flags = ["evaluate", "--task", "pretrain", "--predictions", run / "seed_123/predictions.json"]
    scores = json.loads(run_here(capsys, *flags, "--dev_file", dev).out)
    assert scores.items() <= results(run)["seeds"][0].items() and scores["total"] == 300

    (tmp_path / "other").write_text("Other text.")
    assert (
        "is not a window of"
        in run_here(capsys, *flags, "--dev_file", tmp_path / "other", expect=2).err
    )
    write_json(tmp_path / "answers", {"1": "Paris"})
    said = run_here(capsys, *flags[:-1], tmp_path / "answers", "--dev_file", dev, expect=2)
    assert "the prediction for '1' needs masked, predicted" in said.err


def test_compare_resamples_the_windows(run, capsys, tmp_path):
    said = run_here(capsys, "compare", run, shutil.copytree(run, tmp_path / "copy"))
    assert "mlm_accuracy" in said.out.lower() and "leaves out the choice" not in said.out + said.err


def test_predict_fills_in_a_typed_text(run, capsys):
    flags = ["predict", "--model", run, "--threads", 1, "--n_best", 3, "--text"]
    answer = json.loads(run_here(capsys, *flags, BLANKED).out)
    assert answer["text"] == filled(BLANKED, ["baker", "dough"])
    assert [len(listed) for listed in answer["nbest"]] == [3, 3]
    assert answer["nbest"][0][0]["probability"] > answer["nbest"][0][1]["probability"]


def test_predict_fills_in_files_with_models_that_vote(best, capsys, tmp_path):
    lines = [
        "每天东镇陶工揉[MASK]。两批瓦罐由车运走。",
        "",
        "No mask.",
        "[MASK] " + "by cart. " * 99 + "[MASK]",
    ]
    (tmp_path / "lines").write_text("\n".join(lines), "utf-8")
    write_json(tmp_path / "objects", [{"id": "mine", "text": BLANKED}])
    flags = ["predict", "--model", best, best, "--threads", 1, "--output_dir", tmp_path, "--input"]
    said = run_here(capsys, *flags, tmp_path / "lines", tmp_path / "objects")
    assert "1 text(s) have no [MASK]" in said.err
    found = read_json(tmp_path / "predictions.json")
    assert (found["0"], found["1"]) == (lines[0].replace("[MASK]", "泥"), "No mask.")
    assert "[MASK]" not in found["2"] and "dough" in found["mine"]
    assert [len(masks) for masks in read_json(tmp_path / "nbest.json").values()] == [1, 0, 2, 2]

    (tmp_path / "lines").write_text("No mask.")
    assert "has no [MASK]" in run_here(capsys, *flags, tmp_path / "lines", expect=2).err


def test_a_piece_of_a_word_joins_it():
    assert filled("[MASK] is walk [MASK].", ["he", "##ing"]) == "he is walking."


@pytest.mark.parametrize("kind", ["onnx", "tf1_checkpoint"])
def test_an_export_predicts(best, kind, capsys, tmp_path):
    exported = export(best, kind, tmp_path / kind)
    capsys.readouterr()
    said = run_here(capsys, "predict", "--model", exported, "--threads", 1, "--text", BLANKED)
    assert json.loads(said.out)["text"] == filled(BLANKED, ["baker", "dough"])


def test_the_folder_is_a_model_for_another_task(best, capsys, tmp_path):
    (tmp_path / "train.csv").write_text("text,label\nbaker,bread\nsmith,iron\n")
    said = run_here(
        capsys,
        *("--task", "classify", "--model", best, "--train_file", tmp_path / "train.csv"),
        *("--num_layers", 1, "--max_steps", 1, "--seed", 1, "--threads", 1),
        *("--output_dir", tmp_path / "run"),
    )
    assert "new: output_bias, output_weights\n" in said.err


def test_shards_made_of_a_dump_score_alike_and_resume_exactly(
    run, best, dev, capsys, tmp_path, monkeypatch
):
    flags = ["--task", "pretrain", "--model", best, "--dev_file", dev, "--output_dir", tmp_path]
    run_here(capsys, "preprocess", *flags)
    dump = np.load(tmp_path / "dev.npy")
    assert dump["id"].tolist() == list(read_json(run / "seed_123/predictions.json"))
    for name, part in [("a.hdf5", dump[:100]), ("b.hdf5", dump[100:])]:
        write_shard(tmp_path / "shards" / name, {key: part[key] for key in dump.dtype.names[3:]})

    flags = [
        *("--task", "pretrain", "--model", best, "--train_file", tmp_path / "shards"),
        *("--dev_file", tmp_path / "shards", "--lr", 0, "--seed", 1, "--threads", 1),
        *("--max_steps", 4, "--log_interval", 1, "--keep_overlap"),
        *("--precision", read_json(run / "settings.json")["precision"]),
    ]
    run_here(capsys, *flags, "--output_dir", tmp_path / "whole")
    ours, theirs = (results(each)["seeds"][0] for each in (tmp_path / "whole", run))
    assert ours["masked_loss"] == pytest.approx(theirs["masked_loss"], abs=1e-4)

    def stopping(stepper, progress, advance=Stepper.advance):
        if progress.step == 2:
            raise Interrupted(signal.SIGTERM)
        return advance(stepper, progress)

    flags += ["--output_dir", tmp_path / "stopped"]
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "advance", stopping)
        run_here(capsys, *flags, expect=128 + signal.SIGTERM)
    assert "Resuming seed 1 at step 2" in run_here(capsys, *flags).err
    assert_same_bits(tmp_path / "stopped", tmp_path / "whole")
    assert len(set(losses(tmp_path / "whole"))) == 4
