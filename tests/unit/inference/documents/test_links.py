"""Symbolic links in a folder of documents."""

import os

import pytest

from mrc.inference.documents.index import Documents
from mrc_base.errors import UserError
from tests.unit.inference.documents.test_index import write

FILES = {
    "docs/own.txt": "fox own",
    "docs/.store/linked.txt": "fox linked",
    "docs/.store/folder/deep.txt": "fox deep",
    "docs-private/secret.txt": "fox secret",
    "docs-private/folder/other.txt": "fox other",
}
INSIDE = {
    "linked.txt": ".store/linked.txt",
    "folder": ".store/folder",
    "out_and_back.txt": "../docs/own.txt",
    "loop": ".",
}
OUTSIDE = {
    "file.txt": "../docs-private/secret.txt",
    "private": "../docs-private",
    "parent": "..",
    "chain.txt": "file.txt",
    "through.txt": "private/folder/other.txt",
    "dangling.txt": "../absent.txt",
    "folder/nested.txt": "../../../docs-private/secret.txt",
}
OWN = {"own", "linked", "deep"}


@pytest.fixture
def docs(tmp_path):
    folder = write(tmp_path, FILES) / "docs"
    for name, target in {**INSIDE, **OUTSIDE}.items():
        (folder / name).symlink_to(target)
    return folder


def found_in(*paths):
    return {chunk.text.split()[1] for chunk in Documents(paths, 99).search("fox").chunks}


def test_links_that_lead_out_are_left_out_and_named_each_time(docs, caplog):
    for _ in range(2):
        caplog.clear()
        assert found_in(docs) == OWN
        [warning] = [each for each in caplog.messages if "left out" in each]
        named = warning.split(": ")[1].split(", ")
        assert sorted(named) == sorted(str(docs / name) for name in OUTSIDE)


def test_the_folder_may_itself_be_a_link_or_relative(docs, tmp_path, monkeypatch):
    (tmp_path / "alias").symlink_to(docs)
    monkeypatch.chdir(docs)
    assert found_in(tmp_path / "alias") == found_in(".") == OWN


def test_a_link_that_is_named_is_read(docs, caplog):
    assert found_in(docs / "file.txt") == {"secret"}
    assert found_in(docs / "private") == {"secret", "other"}
    assert found_in(docs, docs / "file.txt") == {*OWN, "secret"}
    assert str(docs / "file.txt") not in caplog.text


def test_a_cached_index_with_the_outside_text_is_not_used(tmp_path):
    folder = write(tmp_path, {"docs/a.txt": "fox own", "secret.txt": "fox secret"}) / "docs"
    (folder / "b.txt").symlink_to(tmp_path / "secret.txt")
    # These are the files, and so the entry, of a release that followed every link.
    assert found_in(folder / "a.txt", folder / "b.txt") == {"own", "secret"}
    assert found_in(folder) == {"own"}


def test_a_folder_of_nothing_but_such_links_is_refused_with_the_cause(tmp_path):
    os.mkdir(write(tmp_path, {"secret.txt": "fox"}) / "docs")
    for number in range(100):
        (tmp_path / "docs" / f"{number:02}.txt").symlink_to(tmp_path / "secret.txt")
    with pytest.raises(UserError, match=r"19\.txt and 80 more: is a symbolic link"):
        Documents([tmp_path / "docs"])
