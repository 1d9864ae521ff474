import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from mrc_base.errors import NewerFormat, UserError
from mrc_base.files import write_text
from mrc_base.own_files import RECORD, OwnFiles

NAMES = ("first", "second", "best")


def write_set(folder, text, made=("first", "second", "best/weights")):
    with OwnFiles(folder).replacing(NAMES) as draft:
        for name in made:
            write_text(draft / name, text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_our_files_are_replaced_or_removed_and_the_others_stay(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write_set(tmp_path, "old")
    OwnFiles(tmp_path).write_json("of another command", 1)
    (tmp_path / "best" / ".DS_Store").touch()
    write_set(tmp_path, "new", ["first", "best/other"])
    OwnFiles(tmp_path).write_json("of another command", 2)
    found = contents(tmp_path)
    del found[RECORD]
    assert found == {
        "notes": "mine",
        "first": "new",
        "best/other": "new",
        "of another command": "2\n",
    }


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("first", "has changed"),
        ("second", "has changed"),  # it would be removed
        ("best/weights", "has changed"),
        ("best/.git/HEAD", "run-mrc has no record"),
    ],
)
def test_a_file_of_the_users_stops_the_check_and_the_whole_set(tmp_path, name, cause):
    write_set(tmp_path, "old")
    write_text(tmp_path / name, "mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=f"holds {name}, which {cause}"):
        OwnFiles(tmp_path).check(NAMES)
    with pytest.raises(UserError, match=f"holds {name}, which {cause}"):
        write_set(tmp_path, "new", ["first", "best/weights"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["first", "best"])
def test_a_link_is_the_users(tmp_path, name):
    write_set(tmp_path, "old")
    (tmp_path / name).rename(tmp_path / "moved")
    (tmp_path / name).symlink_to("moved")
    with pytest.raises(UserError, match=f"holds {name}"):
        write_set(tmp_path, "new")


def test_a_kill_at_any_moment_leaves_a_folder_that_can_be_written_again(tmp_path, monkeypatch):
    folder, moments, replace = tmp_path / "out", [], os.replace

    def replace_and_copy(*paths):
        replace(*paths)
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_and_copy)
        write_set(folder, "old")
        write_set(folder, "new", ["first", "best/other"])
    assert len(moments) > 10
    for moment in moments:
        OwnFiles(moment).check(NAMES)
        write_set(moment, "newest")
        assert (moment / "first").read_text() == "newest"


def test_writers_at_one_time_do_not_refuse_each_other(tmp_path):
    def work(number):
        OwnFiles(tmp_path).check(NAMES)
        write_set(tmp_path, str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))
    assert (tmp_path / "first").read_text() == (tmp_path / "best/weights").read_text()


@pytest.mark.parametrize("record", ["{", '{"format": 1}', '{"format": 1, "files": {"first": 1}}'])
def test_without_a_sound_record_only_the_same_content_may_replace_a_file(tmp_path, record):
    write_set(tmp_path, "old")
    (tmp_path / RECORD).write_text(record)
    with pytest.raises(UserError, match="no record"):
        write_set(tmp_path, "new")
    write_set(tmp_path, "old")
    write_set(tmp_path, "new")


def test_a_later_releases_record_is_left_alone(tmp_path):
    (tmp_path / RECORD).write_text('{"format": 2}')
    with pytest.raises(NewerFormat):
        write_set(tmp_path, "new")
