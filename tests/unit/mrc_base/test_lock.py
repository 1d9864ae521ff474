import errno
import fcntl
import subprocess
import sys

import pytest

from mrc_base.lock import Lock


@pytest.mark.parametrize("name", ["", "file"])
def test_a_folder_or_file_has_one_holder_at_a_time(tmp_path, name):
    with Lock(tmp_path / name), pytest.raises(BlockingIOError):
        Lock(tmp_path / name, wait=False)
    Lock(tmp_path / name, wait=False).close()


def test_a_child_keeps_the_lock_until_it_ends(tmp_path):
    with Lock(tmp_path / "file") as lock:
        command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
        child = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[lock.fileno()])
    with child, pytest.raises(BlockingIOError):
        Lock(tmp_path / "file", wait=False)
    Lock(tmp_path / "file", wait=False).close()


def test_a_disk_without_flock_still_has_one_holder_at_a_time(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with Lock(tmp_path / "file"), pytest.raises(BlockingIOError):
        Lock(tmp_path / "file", wait=False)
    Lock(tmp_path / "file", wait=False).close()
