"""Two hosts with no shared disk: network namespaces, each with its own folder and cache."""

import os
import shutil
import signal
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest

from tests import ranks
from tests.toy import assert_same_losses, saved_steps, value_of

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


def test_two_hosts_train_and_resume(hosts, flags, toy_run):
    assert_trains_and_resumes(hosts, flags, toy_run, held_up=1)


def assert_trains_and_resumes(hosts, flags, toy_run, held_up):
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
