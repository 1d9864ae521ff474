"""Horovod's source, as pip fetches it, and our edits to it."""

import tarfile

import pytest

from mrc.horovod_build import edits
from mrc.horovod_build.install import SHA256, Recipe, fetch_source
from mrc.horovod_build.steps import Steps
from mrc_base.errors import UserError


def test_every_edit_applies_to_the_published_source_and_only_once(tmp_path):
    source = fetch_source(tmp_path, Steps(tmp_path / "log"))
    edits.apply_edits(source)
    assert "xla_mpi_ops" not in (source / "horovod/tensorflow/CMakeLists.txt").read_text("utf-8")
    with pytest.raises(UserError, match=r"gloo_run\.py does not apply.* 0 times.*loopback"):
        edits.apply_edits(source)


def test_another_archive_is_refused_before_its_code_runs(tmp_path, monkeypatch):
    mirror, folder, ran = tmp_path / "mirror", tmp_path / "folder", tmp_path / "ran"
    mirror.mkdir()
    folder.mkdir()
    (tmp_path / "setup.py").write_text(f"open({str(ran)!r}, 'w')")
    with tarfile.open(mirror / "horovod-0.28.1.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "horovod-0.28.1/setup.py")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(mirror))
    with pytest.raises(UserError, match=r"(?s)could not fetch Horovod's source.*DO NOT MATCH"):
        fetch_source(folder, Steps(tmp_path / "log"))
    assert f"Expected sha256 {SHA256}" in (tmp_path / "log").read_text("utf-8")
    assert not ran.exists()


def test_a_wheel_is_named_by_its_choices_and_its_edits(monkeypatch):
    assert len({Recipe(nccl, mpi).key() for nccl in (False, True) for mpi in (False, True)}) == 4
    key, (first, *rest) = Recipe(False, False).key(), edits.EDITS
    monkeypatch.setattr(edits, "EDITS", (first._replace(reason="reworded"), *rest))
    assert Recipe(False, False).key() == key
    monkeypatch.setattr(edits, "EDITS", (first._replace(new="changed"), *rest))
    assert Recipe(False, False).key() != key
