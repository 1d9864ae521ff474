"""A job on one machine opens no port to the network, and a Horovod that would is noticed."""

import ipaddress
import os
import shutil
import subprocess
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from mrc.commands.doctor.probes import probe
from mrc.horovod_build import install
from mrc.horovod_build.edits import EDITS
from mrc.horovod_build.steps import Steps
from mrc_base.errors import UserError
from tests import cli

pytestmark = pytest.mark.horovod

# Gloo listens only until its peer connects, so rank 1 waits until rank 0's port has been seen.
HELD_BACK = """
import os, sys, time
from mrc.commands import main
while os.environ["HOROVOD_RANK"] == "1" and not os.path.exists(__file__ + ".seen"):
    time.sleep(0.01)
sys.exit(main(sys.argv[1:]))
"""


class Socket(NamedTuple):
    owner: str  # a rank's number, or "launcher"
    listening: bool
    address: str


def sockets_of(launcher):
    """The TCP and UDP sockets of a process and of all its descendants."""
    import psutil  # it comes with Horovod, which one stack lacks

    found, root = set(), psutil.Process(launcher.pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):  # it may end at any moment
            owner = process.environ().get("HOROVOD_RANK", "launcher")
            for each in process.net_connections("inet"):
                if each.laddr:  # else not yet bound
                    found.add(Socket(owner, each.status == psutil.CONN_LISTEN, each.laddr.ip))
    return found


def test_every_socket_of_horovodrun_and_its_ranks_is_on_loopback(toy, tmp_path):
    script, said, seen = tmp_path / "held_back.py", tmp_path / "said.txt", set()
    script.write_text(HELD_BACK)
    flags = [*toy, "--max_steps", 3, "--output_dir", tmp_path / "run"]
    with said.open("wb") as output:
        launcher = subprocess.Popen(
            cli.command(*flags, ranks=2, script=script), stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 300
        while launcher.poll() is None and time.monotonic() < deadline:
            seen |= sockets_of(launcher)
            if any(each.owner == "0" and each.listening for each in seen):
                Path(f"{script}.seen").touch()
            time.sleep(0.1)
    finally:
        launcher.terminate()
        launcher.wait()

    assert launcher.returncode == 0, said.read_text("utf-8")
    assert {each.owner for each in seen if each.listening} >= {"launcher", "0"}
    assert {each.owner for each in seen} == {"launcher", "0", "1"}
    assert [each for each in seen if not ipaddress.ip_address(each.address).is_loopback] == []
    assert "every interface" not in said.read_text("utf-8")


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


@pytest.mark.main_stack
@pytest.mark.lengthy
def test_doctor_and_setup_notice_a_horovod_without_the_edits(unedited_horovod, tmp_path):
    facts = probe("from mrc.cluster import horovod_build; facts = horovod_build()").facts
    assert (facts["gloo"], facts["loopback"]) == (True, False)
    with pytest.raises(UserError, match="listens on every interface"):
        install._check_loading(Steps(tmp_path / "log"))


@pytest.mark.main_stack
@pytest.mark.lengthy
def test_ranks_warn_of_a_horovod_without_the_edits(unedited_horovod, tmp_path):
    script = tmp_path / "join.py"
    script.write_text(
        f"import sys; sys.path.insert(0, {os.fspath(unedited_horovod)!r})\n"
        "from mrc.cluster import Cluster; Cluster()\n"
    )
    said = cli.run(ranks=2, script=script).stderr
    assert "listens on every interface" in said and "`run-mrc setup` replaces it" in said
