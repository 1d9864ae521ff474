"""However it is cut into shards or stopped, a prediction has the same bytes."""

import json
import os
import resource
import shutil
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from mrc.inference import bulk, computed
from mrc.inference.loaded import LoadedModel
from mrc.inference.shards import UNFINISHED, lacking_among, new_shard, unfinished_in
from mrc.inference.trained import open_trained
from mrc.runs.predictions import join_predictions, write_predictions
from mrc_base.errors import UserError
from mrc_base.files import read_json
from mrc_base.own_files import RECORD, OwnFiles
from tests import cli, ranks
from tests.inference.word_spotter import write_spotter
from tests.toy import run_here, value_of

FILES = ("predictions.json", "nbest.json")
OF_LABELS = ("doubtful_labels.csv", "mistakes.html")

KILLED_IN_A_SHARD = """
import os, sys
from mrc import machine
machine.prepare_for_tensorflow()
from mrc.commands import main
from mrc.inference import bulk, computed

computed.WINDOWS_IN_SHARD, bulk.EXAMPLES_IN_SHARD = 5, 3
name, calls = sys.argv.pop(), []
module = bulk if hasattr(bulk, name) else computed
write = getattr(module, name)
def dying(*arguments):
    if calls:
        os.kill(os.getpid(), 9)
    calls.append(write(*arguments))
setattr(module, name, dying)
sys.exit(main())
"""


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(computed, "WINDOWS_IN_SHARD", 5)
    monkeypatch.setattr(bulk, "EXAMPLES_IN_SHARD", 3)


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


@pytest.mark.main_stack
@pytest.mark.parametrize("task", ["classify", "ner", "pretrain"])
@pytest.mark.lengthy
def test_shards_change_no_other_tasks_files(task, tmp_path, capsys, request):
    run = tmp_path / "run"
    untrained = ["--seed", 1, "--max_steps", 0, "--max_dev_examples", 8, "--threads", 1]
    run_here(capsys, "--task", task, *untrained, "--output_dir", run)
    words = on_dev(run, tmp_path / "whole")
    if task == "pretrain":  # its second shard has no mask, and so no window
        texts = ["[MASK] a [MASK]", "a [MASK]", "[MASK]", "a", "a a", "a a a", "a a [MASK]"] * 2
        (tmp_path / "texts.txt").write_text("\n".join(texts))
        words += ["--input", tmp_path / "texts.txt"]
    run_here(capsys, *words, "--top_k", 1)
    request.getfixturevalue("small_shards")
    run_here(capsys, *words, "--top_k", 1, "--output_dir", tmp_path / "cut")
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
    lists = list(read_json(tmp_path / "cut" / "nbest.json").values())
    if task == "pretrain":
        assert [list(map(len, masks)) for masks in lists[:2]] == [[1, 1], [1]]
    else:
        assert max(map(len, lists)) == 1


@pytest.mark.drill
@pytest.mark.horovod
def test_kills_and_a_full_disk_keep_the_old_files_and_the_work_done(toy, toy_run, tmp_path, capsys):
    script, out = tmp_path / "killed.py", tmp_path / "out"
    script.write_text(KILLED_IN_A_SHARD)
    with OwnFiles(out).replacing() as draft:
        for name in (*FILES, "null_odds.json"):
            (draft / name).write_text("old")
    (out / "notes.txt").write_text("mine")
    words = on_dev(toy_run, out)

    ranks.run([*words, "write_outputs"], 2, [-signal.SIGKILL, 1], script=script)
    killed = [-signal.SIGKILL, 0]  # the second rank has no part in finding the answers
    moved = shutil.copy(value_of(toy, "--dev_file"), tmp_path / "moved.json")
    said = ranks.run([*words, "--input", moved, "write_predictions"], 2, killed, script=script)
    assert "Resuming model 1 of 1 at batch" in said
    kept = {path: path.stat().st_ino for path in out.glob(f"{UNFINISHED}/*/*/[!.]*")}
    assert len([path for path in kept if path.parent.name == "reviewed-all"]) == 1

    def fill_the_disk():  # there is room for each shard, and not for the whole
        most = (toy_run / "seed_1" / "nbest.json").stat().st_size // 2
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    done = cli.run(*words, "write_outputs", script=script, preexec_fn=fill_the_disk, expect=1)
    assert f"{out}: File too large" in done.stderr
    assert contents(out) == [b"old", b"old"]
    assert all(path.stat().st_ino == number for path, number in kept.items())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(computed, "WINDOWS_IN_SHARD", 5)
        patch.setattr(bulk, "EXAMPLES_IN_SHARD", 3)
        assert "Resuming" in run_here(capsys, *words).err
    assert contents(out) == contents(toy_run / "seed_1")
    assert sorted(os.listdir(out)) == sorted([*FILES, *OF_LABELS, "notes.txt", RECORD])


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
    assert lacking_among(shards) == shards[: 2 if "swapped" in kind else 1]


@pytest.mark.main_stack
def test_damaged_shards_are_computed_again(tmp_path, capsys, monkeypatch, small_shards):
    def stop(*_):
        raise KeyboardInterrupt

    words = spotting(tmp_path, ["it " * (n % 9) + "wrote" for n in range(24)])
    run_here(capsys, *words)
    whole = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(bulk, "join_predictions", stop)
        run_here(capsys, *words, expect=130)
    for pattern in ("*/answers-all/*/nbest.json", "*/outputs-1/*/outputs.npy"):
        swap(*sorted((tmp_path / UNFINISHED).glob(pattern))[:2])
    assert run_here(capsys, *words).err.count("2 stored shard(s) are damaged") == 2
    assert contents(tmp_path) == whole


@pytest.mark.main_stack
def test_a_file_that_comes_during_a_prediction_is_kept_with_the_work(tmp_path, capsys, monkeypatch):
    def join_while_the_user_works(parts, whole):
        (tmp_path / "predictions.json").write_text("mine")
        join_predictions(parts, whole)

    words = spotting(tmp_path, ["it wrote"])
    with monkeypatch.context() as patch:
        patch.setattr(bulk, "join_predictions", join_while_the_user_works)
        assert "would be lost" in run_here(capsys, *words, expect=2).err
    assert (tmp_path / "predictions.json").read_text() == "mine"
    (tmp_path / "predictions.json").unlink()
    assert "Resuming" in run_here(capsys, *words).err


@pytest.mark.main_stack
@pytest.mark.parametrize("other", ["input", "settings", "weights"])
def test_shards_of_another_prediction_are_not_used(other, tmp_path, capsys, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    words = spotting(tmp_path, ["it wrote" if other == "input" else "wrote it"])
    with monkeypatch.context() as patch:
        patch.setattr(bulk, "join_predictions", stop)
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


@pytest.mark.main_stack
def test_a_model_that_is_replaced_once_open_is_refused(tmp_path):
    model = open_trained(write_spotter(tmp_path / "best", task="squad", temperature=1))
    write_spotter(tmp_path / "best", task="squad", temperature=2)
    with pytest.raises(UserError, match="changed while being read"):
        LoadedModel(model)


@pytest.mark.main_stack
def test_a_second_prediction_to_one_folder_is_refused(tmp_path, capsys):
    with unfinished_in(tmp_path, "first") as shards:
        shards.mkdir()
        said = run_here(capsys, *spotting(tmp_path, ["it wrote"]), expect=2)
        assert "another prediction is using this folder" in said.err
        assert shards.exists()


@pytest.mark.main_stack
def test_top_k_cuts_the_lists_and_keeps_their_probabilities(tmp_path, capsys):
    words = spotting(tmp_path, ["who wrote it"])
    run_here(capsys, *words)
    whole = read_json(tmp_path / "nbest.json")["q0"]
    run_here(capsys, *words, "--top_k", 2)
    assert len(whole) > 2 and read_json(tmp_path / "nbest.json")["q0"] == whole[:2]


@pytest.mark.main_stack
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
