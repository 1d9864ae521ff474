"""However it is cut into shards or stopped, a prediction has the same bytes."""

import os
import resource
import shutil
import signal

import pytest

from mrc.inference import predict
from mrc.inference.shards import UNFINISHED
from mrc_base.files import read_json
from mrc_base.own_files import RECORD, OwnFiles
from tests import cli, ranks
from tests.end_to_end.inference import test_bulk as in_end_to_end
from tests.end_to_end.inference.test_bulk import FILES, OF_LABELS, contents, on_dev
from tests.toy import run_here, value_of

small_shards = in_end_to_end.small_shards

KILLED_IN_A_SHARD = """
import os, sys
from mrc import machine
machine.prepare_for_tensorflow()
from mrc.commands import main
from mrc.inference import predict

predict.WINDOWS_IN_SHARD, predict.EXAMPLES_IN_SHARD = 5, 3
name, calls = sys.argv.pop(), []
write = getattr(predict, name)
def dying(*arguments):
    if calls:
        os.kill(os.getpid(), 9)
    calls.append(write(*arguments))
setattr(predict, name, dying)
sys.exit(main())
"""


@pytest.mark.parametrize("task", ["classify", "ner", "pretrain"])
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
        patch.setattr(predict, "WINDOWS_IN_SHARD", 5)
        patch.setattr(predict, "EXAMPLES_IN_SHARD", 3)
        assert "Resuming" in run_here(capsys, *words).err
    assert contents(out) == contents(toy_run / "seed_1")
    assert sorted(os.listdir(out)) == sorted([*FILES, *OF_LABELS, "notes.txt", RECORD])
