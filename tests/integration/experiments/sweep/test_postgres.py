"""Sweeps that share a study on a real PostgreSQL server, and keep its password to themselves."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from mrc.experiments.sweep.plan import make_plan
from mrc.experiments.sweep.scheduler import Scheduler
from mrc.experiments.sweep.space import Search, read_space
from mrc.experiments.sweep.storage import Storage
from mrc.experiments.sweep.study import Study
from tests import ranks
from tests.toy import run_here

SECRET = "tr0ub4dor"
PASSWORD = f"{SECRET}@%/{SECRET}"
SPACE = [  # the first trial trains, and the second fails: patience needs evaluations
    *("--space", "eval_epochs=choice(1,0)", "--sampler", "grid", "--search_seed", 1),
    *("--patience", 1, "--max_steps", 1),
]


def said_by(trial):
    output = trial / "output.txt"
    return output.read_text("utf-8") if output.exists() else ""


@pytest.fixture(scope="module")
def address():
    debians = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    initdb = shutil.which("initdb", path=os.pathsep.join([*debians, os.environ["PATH"]]))
    if not initdb:
        pytest.skip("PostgreSQL's server programs are not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    # The server refuses to run as root, and other users cannot enter pytest's folders.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, **user)

        def run(program, *flags):
            command = [Path(initdb).with_name(program), "-D", "data", *flags]
            subprocess.run(command, cwd=folder, check=True, **user)

        run("initdb", "-U", "mrc", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "-o", options, "-l", "log.txt", "--wait", "start")
        try:
            yield f"postgresql://mrc:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "--wait", "stop")


def test_sweeps_that_start_at_once_take_each_trial_once(address, tmp_path):
    plan = make_plan("squad", {}, read_space(["lr=uniform(0,1)"]), None, None)
    identity = plan.identity()

    def sweep(name):
        study = Study(Storage(address, tmp_path), "race", plan, Search("random", 0), identity)
        return list(iter(Scheduler(plan, study, tmp_path / name, None, trials=7).take, None))

    with ThreadPoolExecutor() as pool:
        taken = [each for share in pool.map(sweep, "abc") for each in share]
    assert sorted(trial.number for trial, _, _ in taken) == list(range(7))
    assert len({trial.point["lr"] for trial, _, _ in taken}) == 7
    for _, _, claim in taken:
        claim.close()


@pytest.mark.usefixtures("real_launches")
def test_two_sweeps_work_on_one_study(address, toy, tmp_path, monkeypatch):
    import psutil

    monkeypatch.setenv("DATABASE_URL", address)
    flags = ["sweep", *toy, *SPACE, "--storage", address, "--output_dir"]
    here, there = tmp_path / "here", tmp_path / "there"
    with ranks.started([*flags, here]) as first:
        assert first.wait_until(lambda: "Text is" in said_by(here / "trial_0")), first.said()
        first.signal(signal.SIGSTOP)  # so that it still holds its trial when the other looks
        children = psutil.Process(first.processes[0].pid).children(recursive=True)
        assert children and SECRET not in str([(c.cmdline(), c.environ()) for c in children])
        other = ranks.run([*flags, there], expect=1)
        first.signal(signal.SIGCONT)
        said = first.finish()

    assert "unfinished" in other and "Trial 1 failed" in other
    assert "1/1  finished" in said and "Trial 1 failed" in said
    assert [path.name for path in there.glob("trial_*")] == ["trial_1"]
    assert not list(tmp_path.glob("*/study.db"))

    said += other
    assert "mrc:***@127.0.0.1" in said and SECRET not in said
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert SECRET.encode() not in path.read_bytes(), path


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: url.replace("mrc:", "mrc:wrong"), "password authentication failed"),
        (lambda url: f"{url}_absent", "does not exist"),
        (lambda url: f"{url}?password={SECRET}&bad_option=1", "bad_option"),
        (lambda url: url.replace("%40", "@"), "as %40"),
        (lambda url: url.replace("@", ""), "expected postgresql://"),
        (lambda url: url.replace("postgresql:", "mysql:"), "expected postgresql://"),
        (lambda url: url.replace("://", ":"), "expected postgresql://"),
    ],
)
def test_no_error_shows_the_password(address, toy, tmp_path, capsys, spoil, message):
    flags = ["sweep", *toy, *SPACE, "--storage", spoil(address), "--output_dir", tmp_path]
    said = run_here(capsys, *flags, expect=2)
    assert message in said.err and SECRET not in said.out + said.err


def test_trials_do_not_inherit_pgpassword(address, tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    storage = Storage(f"postgresql://mrc@{address.partition('@')[2]}", tmp_path)
    with storage.exclusive():  # which connects
        assert os.environ.keys() - storage.environment_for_trials().keys() == {"PGPASSWORD"}


def test_a_variable_that_is_kept_from_the_trials_is_named(tmp_path, monkeypatch, caplog):
    address = f"postgresql://mrc:{SECRET}@127.0.0.1"  # nothing connects to it
    monkeypatch.setenv("PGPASSWORD", SECRET)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{address}/mlflow")
    kept = Storage(f"{address}/studies", tmp_path).environment_for_trials()
    (warning,) = caplog.messages
    assert warning.startswith("MLFLOW_TRACKING_URI holds") and SECRET not in f"{warning}{kept}"
