"""A job on one machine opens no port to the network, and a Horovod that would is noticed."""

import ipaddress
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests import cli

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
