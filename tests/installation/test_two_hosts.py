"""Two hosts with no shared disk: network namespaces, each with its own folder and cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests import cli
from tests.integration.training import test_two_hosts as in_integration
from tests.toy import assert_same_losses
from tests.unit.horovod_build.stand_ins import program

hosts = in_integration.hosts


@pytest.fixture
def ssh_key(hosts, tmp_path, monkeypatch):
    """Opens an sshd on port 2222 of the second host. The user's own ssh files are left alone."""
    sshd = shutil.which("sshd", path="/usr/sbin")
    if not sshd:
        pytest.skip("needs openssh-server")
    for name in ("host_key", "key"):
        subprocess.run(
            ["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", tmp_path / name], check=True
        )
    client = f'{shutil.which("ssh")} -F /dev/null -o UserKnownHostsFile="{tmp_path}/known"'
    program(tmp_path / "bin/ssh", f'exec {client} "$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    Path("/run/sshd").mkdir(exist_ok=True)
    options = [
        f"-oListenAddress={hosts[1].address}:2222",
        f"-oAuthorizedKeysFile={tmp_path}/key.pub",
        *("-oPasswordAuthentication=no", "-oStrictModes=no", "-oPidFile=none"),
    ]
    words = [*hosts[1].enter, sshd, "-De", "-f", "/dev/null", "-h", tmp_path / "host_key", *options]
    with subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            assert "Server listening" in server.stderr.readline()
            yield tmp_path / "key"
        finally:
            server.terminate()


def test_horovodrun_reaches_the_other_host_by_ssh(hosts, ssh_key, toy, toy_run, tmp_path):
    places = ",".join(f"{host.address}:1" for host in hosts)
    launcher = [cli.HOROVODRUN, "-np", "2", "-H", places, "-p", "2222", "-i", ssh_key]
    training = cli.command(*toy, "--output_dir", tmp_path / "run")
    patient = ["--disable-cache", "--start-timeout", "300"]
    subprocess.run([*hosts[0].enter, *launcher, *patient, *training], check=True, timeout=600)
    assert_same_losses(tmp_path / "run", toy_run)
    assert hosts[1].address in (tmp_path / "known").read_text()
