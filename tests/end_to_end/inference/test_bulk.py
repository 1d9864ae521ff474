"""However it is cut into shards or stopped, a prediction has the same bytes."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from mrc.inference import predict
from mrc.inference.model import Model
from mrc.inference.shards import UNFINISHED, missing_shards, new_shard, shards_folder
from mrc.runs.files import join_predictions, write_predictions
from mrc_base.errors import UserError
from mrc_base.files import read_json
from mrc_base.own_files import RECORD
from tests.toy import run_here
from tests.unit.inference.word_spotter import write_spotter

FILES = ("predictions.json", "nbest.json")
OF_LABELS = ("doubtful_labels.csv", "mistakes.html")


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(predict, "WINDOWS_IN_SHARD", 5)
    monkeypatch.setattr(predict, "EXAMPLES_IN_SHARD", 3)


def contents(folder):
    return [(folder / name).read_bytes() for name in FILES]


def on_dev(run, folder):
    dev_files = read_json(run / "settings.json")["dev_file"]
    files = ["--input", *dev_files, "--output_dir", folder]
    return ["predict", "--model", run / "seed_1" / "best", *files, "--threads", 1]


def spotting(tmp_path, passages):
    rows = [{"id": f"q{n}", "question": "who", "context": text} for n, text in enumerate(passages)]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    model = write_spotter(tmp_path / "model", task="squad")
    return ["predict", "--model", model, "--input", tmp_path / "in.json", "--output_dir", tmp_path]


def test_shards_give_the_bytes_of_a_runs_own_evaluation(toy_run, tmp_path, capsys, small_shards):
    run_here(capsys, *on_dev(toy_run, tmp_path))
    assert contents(tmp_path) == contents(toy_run / "seed_1")
    assert sorted(os.listdir(tmp_path)) == sorted([*FILES, *OF_LABELS, RECORD])


def flip_a_bit(path, _):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


def swap(one, other):
    aside = one.with_name("aside")
    for source, target in [(one, aside), (other, one), (aside, other)]:
        source.rename(target)


DAMAGES = {  # each gets a file of one shard, and the same file of another
    "flipped": flip_a_bit,
    "cut short": lambda path, _: os.truncate(path, path.stat().st_size // 2),
    "missing": lambda path, _: path.unlink(),
    "no checksums": lambda path, _: path.with_name("checksums.json").write_text("{"),
    "swapped files": swap,
    "swapped shards": lambda one, other: swap(one.parent, other.parent),
}


@pytest.mark.parametrize("kind", DAMAGES)
@pytest.mark.parametrize("other", ["job/model/1", "job/other_model/0", "other_job/model/0"])
def test_each_kind_of_damage_is_detected(tmp_path, kind, other):
    shards = [tmp_path / "job/model/0", tmp_path / other, tmp_path / "job/model/2"]
    for number, shard in enumerate(shards):
        with new_shard(shard) as draft:
            (draft / "outputs.npy").write_bytes(bytes([number]) * 20)
    DAMAGES[kind](*(shard / "outputs.npy" for shard in shards[:2]))
    assert missing_shards(shards) == shards[: 2 if "swapped" in kind else 1]


def test_damaged_shards_are_computed_again(tmp_path, capsys, monkeypatch, small_shards):
    def stop(*_):
        raise KeyboardInterrupt

    words = spotting(tmp_path, ["it " * (n % 9) + "wrote" for n in range(24)])
    run_here(capsys, *words)
    whole = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(predict, "join_predictions", stop)
        run_here(capsys, *words, expect=130)
    for pattern in ("*/answers-all/*/nbest.json", "*/outputs-1/*/outputs.npy"):
        swap(*sorted((tmp_path / UNFINISHED).glob(pattern))[:2])
    assert run_here(capsys, *words).err.count("2 stored shard(s) are damaged") == 2
    assert contents(tmp_path) == whole


def test_a_file_that_comes_during_a_prediction_is_kept_with_the_work(tmp_path, capsys, monkeypatch):
    def join_while_the_user_works(parts, whole):
        (tmp_path / "predictions.json").write_text("mine")
        join_predictions(parts, whole)

    words = spotting(tmp_path, ["it wrote"])
    with monkeypatch.context() as patch:
        patch.setattr(predict, "join_predictions", join_while_the_user_works)
        assert "would be lost" in run_here(capsys, *words, expect=2).err
    assert (tmp_path / "predictions.json").read_text() == "mine"
    (tmp_path / "predictions.json").unlink()
    assert "Resuming" in run_here(capsys, *words).err


@pytest.mark.parametrize("other", ["input", "settings", "weights"])
def test_shards_of_another_prediction_are_not_used(other, tmp_path, capsys, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    words = spotting(tmp_path, ["it wrote" if other == "input" else "wrote it"])
    with monkeypatch.context() as patch:
        patch.setattr(predict, "join_predictions", stop)
        assert "again to resume" in run_here(capsys, *words, expect=130).err
    (tmp_path / UNFINISHED / ".left.mrc-draft").mkdir()
    spotting(tmp_path, ["wrote it"])
    if other == "weights":
        weights = load_file(tmp_path / "model/model.safetensors")
        weights["qa_outputs.bias"] += 1
        save_file(weights, tmp_path / "model/model.safetensors")
    words += ["--max_ans_length", 1] if other == "settings" else []
    assert "starting afresh" in run_here(capsys, *words).err
    assert read_json(tmp_path / "nbest.json")["q0"][0]["start"] == 0
    assert not (tmp_path / UNFINISHED).exists()


def test_a_model_that_is_replaced_once_open_is_refused(tmp_path):
    model = Model.open(write_spotter(tmp_path / "best", task="squad", temperature=1))
    write_spotter(tmp_path / "best", task="squad", temperature=2)
    with pytest.raises(UserError, match="changed while being read"):
        model.load()


def test_a_second_prediction_to_one_folder_is_refused(tmp_path, capsys):
    with shards_folder(tmp_path, "first") as shards:
        shards.mkdir()
        said = run_here(capsys, *spotting(tmp_path, ["it wrote"]), expect=2)
        assert "another prediction is using this folder" in said.err
        assert shards.exists()


def test_top_k_cuts_the_lists_and_keeps_their_probabilities(tmp_path, capsys):
    words = spotting(tmp_path, ["who wrote it"])
    run_here(capsys, *words)
    whole = read_json(tmp_path / "nbest.json")["q0"]
    run_here(capsys, *words, "--top_k", 2)
    assert len(whole) > 2 and read_json(tmp_path / "nbest.json")["q0"] == whole[:2]


@settings(max_examples=20)
@given(st.lists(st.lists(st.text() | st.lists(st.dictionaries(st.text(), st.none())), max_size=2)))
def test_joined_parts_are_the_bytes_of_one_file(tmp_path, values):
    parts = [{f"{n}-{m}": value for m, value in enumerate(own)} for n, own in enumerate(values[:3])]
    whole = {key: value for part in parts for key, value in part.items()}
    for number, entries in enumerate([*parts, whole]):
        write_predictions(tmp_path / str(number), dict.fromkeys(FILES, entries))
    for name in FILES:
        join_predictions([tmp_path / str(n) / name for n in range(len(parts))], tmp_path / name)
    assert contents(tmp_path) == contents(tmp_path / str(len(parts)))
