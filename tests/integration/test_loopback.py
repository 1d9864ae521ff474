"""A job on one machine opens no port to the network, and a Horovod that would is noticed."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from mrc.commands.doctor.probes import probe
from mrc.horovod_build import install
from mrc.horovod_build.edits import EDITS
from mrc.horovod_build.steps import Steps
from mrc_base.errors import UserError
from tests import cli


@pytest.fixture
def unedited_horovod(tmp_path, monkeypatch):
    """Children find a copy of Horovod without the loopback edits. Its launcher is never run."""
    copy = tmp_path / "site"
    shutil.copytree(Path(find_spec("horovod").origin).parent, copy / "horovod")
    for edit in EDITS:
        if "rendezvous" in edit.reason:
            text = (copy / edit.file).read_text("utf-8")
            assert edit.new in text
            (copy / edit.file).write_text(text.replace(edit.new, edit.old), "utf-8")
    monkeypatch.syspath_prepend(copy)
    return copy


def test_doctor_and_setup_notice_a_horovod_without_the_edits(unedited_horovod, tmp_path):
    facts = probe("from mrc.cluster import horovod_build; facts = horovod_build()").facts
    assert (facts["gloo"], facts["loopback"]) == (True, False)
    with pytest.raises(UserError, match="listens on every interface"):
        install._check_loading(Steps(tmp_path / "log"))


def test_ranks_warn_of_a_horovod_without_the_edits(unedited_horovod, tmp_path):
    script = tmp_path / "join.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {os.fspath(unedited_horovod)!r})\n"
        "from mrc.cluster import Cluster; Cluster()\n"
    )
    said = cli.run(ranks=2, script=script).stderr
    assert "listens on every interface" in said and "`run-mrc setup` replaces it" in said
