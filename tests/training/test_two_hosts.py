"""Two hosts with no shared disk: network namespaces, each with its own folder and cache."""

import os
import shutil
import signal
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest

from tests import cli, ranks
from tests.horovod_build.stand_ins import program
from tests.toy import assert_same_losses, saved_steps, value_of

pytestmark = [pytest.mark.horovod, pytest.mark.drill]

Host = namedtuple("Host", ["name", "address", "enter", "folder", "variables"])


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def entering(namespace, address):
    """Gloo announces the address that the host's own name resolves to."""
    naming = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', address]
    return ["ip", "netns", "exec", namespace, *naming]


@pytest.fixture
def hosts(toy, tmp_path):
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    bridge, subnet = f"mrc{os.getpid()}", f"198.18.{os.getpid() % 256}"  # a range kept for tests
    names = [f"{bridge}h{number}" for number in range(2)]
    try:
        ip(f"link add {bridge} up type bridge")
        ip(f"address add {subnet}.1/24 dev {bridge}")
        for number, name in enumerate(names):
            ip(f"netns add {name}")
            ip(f"link add {name} up master {bridge} type veth peer name wire netns {name}")
            ip(f"-n {name} address add {subnet}.{number + 2}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
            shutil.copytree(value_of(toy, "--train_file").parent, tmp_path / name)
        variables = {
            "HOROVOD_GLOO_RENDEZVOUS_ADDR": f"{subnet}.1",
            "HOROVOD_GLOO_IFACE": "wire",
            "MRC_CACHE": "cache",
        }
        yield [
            Host(name, address, entering(name, address), tmp_path / name, variables)
            for name, address in zip(names, (f"{subnet}.2", f"{subnet}.3"))
        ]
    finally:
        for words in [
            *(f"{kind} delete {name}" for name in names for kind in ("link", "netns")),
            f"link delete {bridge}",
        ]:
            subprocess.run(["ip", *words.split()], check=False)


@pytest.fixture
def flags(toy):
    return [*(word.name if isinstance(word, Path) else word for word in toy), "--output_dir", "run"]


@pytest.mark.parametrize("held_up", [1, pytest.param(120, marks=pytest.mark.slow)])
def test_two_hosts_train_and_resume(hosts, flags, toy_run, held_up):
    run = hosts[0].folder / "run"
    with ranks.started(flags, 2, hosts=hosts) as job:
        assert job.wait_until(lambda: saved_steps(run)), job.said()
        job.signal(signal.SIGKILL)

    with ranks.started(flags, 2, hosts=hosts) as job:
        assert job.wait_until(lambda: "Resuming seed 1" in job.said()), job.said()
        job.processes[0].send_signal(signal.SIGSTOP)  # Horovod's own thread falls silent too
        time.sleep(held_up)
        job.processes[0].send_signal(signal.SIGCONT)
        job.finish()
    assert_same_losses(run, toy_run)
    assert not (hosts[1].folder / "run").exists()


def test_hosts_whose_data_differ_are_caught_before_training(hosts, flags):
    stale = hosts[1].folder / "train.json"
    stale.write_text(stale.read_text().replace("train-1", "train-x", 1))
    assert "rank 1 and rank 0 differ in train_file" in ranks.run(flags, 2, expect=2, hosts=hosts)
    assert not (hosts[0].folder / "run").exists()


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


@pytest.mark.installation
def test_horovodrun_reaches_the_other_host_by_ssh(hosts, ssh_key, toy, toy_run, tmp_path):
    places = ",".join(f"{host.address}:1" for host in hosts)
    launcher = [cli.HOROVODRUN, "-np", "2", "-H", places, "-p", "2222", "-i", ssh_key]
    training = cli.command(*toy, "--output_dir", tmp_path / "run")
    patient = ["--disable-cache", "--start-timeout", "300"]
    subprocess.run([*hosts[0].enter, *launcher, *patient, *training], check=True, timeout=600)
    assert_same_losses(tmp_path / "run", toy_run)
    assert hosts[1].address in (tmp_path / "known").read_text()
