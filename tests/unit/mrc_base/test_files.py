import ctypes
import hashlib
import os
from pathlib import Path

import pytest

from mrc_base import files
from mrc_base.errors import UserError


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def write_folder(path, file_name):
    with files.atomic_path(path) as draft:
        files.write_text(draft / file_name, "text")


def test_a_file_appears_only_when_whole(tmp_path):
    target = tmp_path / "new/folder/file"
    with files.atomic_path(target) as draft:
        draft.write_bytes(b"whole")
        assert not target.exists()
    assert target.read_bytes() == b"whole"
    assert names_in(target.parent) == ["file"]


def test_an_interrupted_write_changes_nothing(tmp_path):
    files.write_text(tmp_path / "file", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic_path(tmp_path / "file") as draft:
        draft.write_bytes(b"half")
        raise KeyboardInterrupt
    assert (tmp_path / "file").read_bytes() == b"old"
    assert names_in(tmp_path) == ["file"]


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_replaces_the_old_one_whole(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(ctypes, "CDLL", lambda _: object())
    write_folder(tmp_path / "best", "old")
    write_folder(tmp_path / "best", "new")
    assert names_in(tmp_path) == ["best"]
    assert names_in(tmp_path / "best") == ["new"]


def test_what_was_private_stays_private(tmp_path):
    write_folder(tmp_path / "folder", "old")
    files.write_text(tmp_path / "file", "old")
    (tmp_path / "folder").chmod(0o700)
    (tmp_path / "file").chmod(0o600)
    write_folder(tmp_path / "folder", "new")
    files.write_text(tmp_path / "file", "new")
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("folder", "file")] == [
        0o700,
        0o600,
    ]


def test_a_link_lends_no_permissions(tmp_path):
    (tmp_path / "link").symlink_to("/dev/null")
    for name in ("link", "new"):
        files.write_text(tmp_path / name, "text")
    assert (tmp_path / "link").stat().st_mode == (tmp_path / "new").stat().st_mode


def test_remove_takes_a_link_and_not_what_it_points_to(tmp_path):
    write_folder(tmp_path / "folder", "file")
    (tmp_path / "link").symlink_to(tmp_path / "folder")
    files.remove(tmp_path / "link")
    assert names_in(tmp_path / "folder") == ["file"]
    files.remove(tmp_path / "folder")
    files.remove(tmp_path / "absent")
    assert names_in(tmp_path) == []


def write_set(folder, text, made=("first", "second", "best/weights")):
    with files.atomic_files(folder, ["first", "second", "third"]) as draft:
        for name in made:
            files.write_text(draft / name, text)


def texts_in(folder):
    paths = (path for name in ("[!.]*", "best/*") for path in folder.glob(name))
    return {path.name: path.read_text() for path in paths if path.is_file()}


def test_a_set_replaces_the_earlier_set_and_nothing_else(tmp_path):
    write_set(tmp_path, "old", ["first", "third", "best/stale", "notes"])
    write_set(tmp_path, "new")
    assert texts_in(tmp_path) == {"first": "new", "second": "new", "weights": "new", "notes": "old"}
    assert names_in(tmp_path) == ["best", "first", "notes", "second"]


def test_a_set_that_cannot_take_its_places_changes_nothing(tmp_path):
    write_set(tmp_path, "old", ["second", "third", "best/weights", "first/mine"])
    before = texts_in(tmp_path)
    with pytest.raises(IsADirectoryError) as raised:
        write_set(tmp_path, "new")
    assert raised.value.filename == str(tmp_path / "first")
    assert texts_in(tmp_path) == before
    assert names_in(tmp_path) == ["best", "first", "second", "third"]


def test_at_no_moment_do_two_sets_mix_or_is_the_first_file_without_the_rest(tmp_path, monkeypatch):
    made, seen, replace = ["first", "second", "third"], [], os.replace
    write_set(tmp_path, "old", made)
    monkeypatch.setattr(os, "replace", lambda *p: (replace(*p), seen.append(texts_in(tmp_path))))
    write_set(tmp_path, "new", made)
    assert seen[-1] == dict.fromkeys(made, "new")
    for texts in seen:
        assert len(set(texts.values())) <= 1
        assert "first" not in texts or len(texts) == 3


def test_json_is_readable_and_keeps_lone_surrogates(tmp_path):
    value = {"答案": "臺灣 \ud83d"}
    files.write_json(tmp_path / "a.json", value)
    assert "臺灣" in (tmp_path / "a.json").read_text(encoding="utf-8")
    assert files.read_json(tmp_path / "a.json") == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"a": "\xff"}', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1]", 'no "format"'),
        (b'{"format": "1"}', 'no "format"'),
        (b'{"format": 2}', "has format 2, and this release reads up to 1"),
    ],
    ids=["empty", "not UTF-8", "too deep", "a list", "text as version", "newer"],
)
def test_stored_json_that_cannot_be_read_is_named(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(UserError, match=f"a.json: .*{message}"):
        files.read_versioned(tmp_path / "a.json", 1)


@pytest.mark.parametrize("read", [files.read_json, files.sha256_of])
def test_a_missing_file_is_named(tmp_path, read):
    with pytest.raises(UserError, match="absent: cannot be read"):
        read(tmp_path / "absent")


def test_the_hash_covers_every_block(tmp_path):
    content = bytes(range(256)) * 5000
    (tmp_path / "file").write_bytes(content)
    assert files.sha256_of(tmp_path / "file") == hashlib.sha256(content).hexdigest()


def test_a_few_files_are_named_and_the_rest_are_counted():
    assert files.name_files([Path("a"), "b", "c"]) == "a, b, c"
    assert (
        files.name_files([f"{n}.txt" for n in range(20_000)])
        == "0.txt, 1.txt, 2.txt and 19,997 more"
    )
