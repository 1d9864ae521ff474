import subprocess
import sys

from mrc_base.files import atomic_path, write_text
from tests import cli

WRITER = """
import sys
from mrc_base.files import atomic_path
with atomic_path(sys.argv[1]) as draft:
    draft.write_text("whole")
    print(flush=True)
    input()
"""

RIVAL = """
import sys
from pathlib import Path
from mrc_base.files import atomic_files
for _ in range(40):
    with atomic_files(Path(sys.argv[1])) as draft:
        for name in "abc":
            (draft / name).write_text(sys.argv[2])
"""


def start(program, *arguments):
    words = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(words, cwd=cli.ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_next_writer_clears_a_killed_writers_draft_and_leaves_a_live_ones(tmp_path):
    with start(WRITER, tmp_path / "killed") as killed, start(WRITER, tmp_path / "live") as live:
        for writer in (killed, live):
            writer.stdout.readline()
        killed.kill()
        killed.wait()
        assert len(names_in(tmp_path)) == 2
        write_text(tmp_path / "next", "")
        assert len(list(tmp_path.glob(".*"))) == 1
        live.communicate(b"\n")
    assert live.returncode == 0
    assert names_in(tmp_path) == ["live", "next"]


def test_the_first_releases_drafts_go_too_and_nothing_of_the_users(tmp_path):
    write_text(tmp_path / ".hidden" / "notes", "")
    (tmp_path / ".train.npy.0123abcd.mrc-draft").write_text("half")
    (tmp_path / ".best.0123abcd.mrc-draft").mkdir()
    (tmp_path / ".link.0123abcd.mrc-draft").symlink_to(tmp_path / ".hidden")
    write_text(tmp_path / "next", "")
    assert names_in(tmp_path) == [".hidden", "next"]
    assert names_in(tmp_path / ".hidden") == ["notes"]


def test_rivals_for_one_folder_all_succeed_and_leave_one_set(tmp_path):
    rivals = [start(RIVAL, tmp_path, number) for number in range(3)]
    for rival in rivals:
        rival.communicate()
        assert rival.returncode == 0
    assert names_in(tmp_path) == ["a", "b", "c"]
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def test_only_its_owner_can_reach_a_draft(tmp_path):
    with atomic_path(tmp_path / "weights") as draft:
        draft.write_text("private")
        [hidden] = tmp_path.iterdir()
        assert hidden in draft.parents and hidden.stat().st_mode & 0o077 == 0
