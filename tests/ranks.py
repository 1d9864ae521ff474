"""Real Horovod ranks that a test holds itself, to signal them or to put them on several hosts."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

from tests import cli, forks

PATIENCE = 300  # seconds; only a hang takes this long


class Ranks:
    def __init__(self, processes, outputs):
        self.processes, self._outputs = processes, outputs

    def said(self, rank=0):
        descriptor = self._outputs[rank].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode("utf-8", "replace")

    def running(self):
        return any(process.poll() is None for process in self.processes)

    def wait_until(self, condition):
        """Whether `condition` came true before the ranks ended."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if not self.running():
                return False
            assert time.monotonic() < deadline, self.said()
            time.sleep(0.001)
        return True

    def signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def finish(self, expect=0):
        with suppress(subprocess.TimeoutExpired):
            for process in self.processes:
                process.wait(PATIENCE)
        codes = [process.poll() for process in self.processes]
        everything = "\n".join([f"exit codes {codes}", *map(self.said, range(len(codes)))])
        assert codes == (expect if isinstance(expect, list) else [expect] * len(codes)), everything
        return self.said()


@contextmanager
def started(arguments, ranks=1, script=cli.ROOT / "run_mrc.py", hosts=None):
    """`hosts` gives each rank a network namespace and a working folder of its own."""
    with _rendezvous(ranks, hosts) as variables:
        processes, outputs = [], []
        try:
            for rank in range(ranks):
                host = hosts[rank] if hosts else None
                outputs.append(tempfile.TemporaryFile())  # noqa: SIM115
                processes.append(
                    forks.Popen(
                        [*(host.enter if host else []), *cli.command(*arguments, script=script)],
                        env={**os.environ, **variables[rank]},
                        cwd=host.folder if host else None,
                        stdout=outputs[rank],
                        stderr=subprocess.STDOUT,
                    )
                )
            yield Ranks(processes, outputs)
        finally:
            for process, output in zip(processes, outputs):
                process.kill()
                process.wait()
                output.close()


def run(arguments, ranks=1, expect=0, **options):
    with started(arguments, ranks, **options) as job:
        return job.finish(expect)


@contextmanager
def _rendezvous(ranks, hosts):
    """Each rank's variables, as horovodrun sets them. Unlike it, this needs no ssh."""
    if ranks == 1:
        yield [{}]
        return
    from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
    from horovod.runner.gloo_run import create_slot_env_vars
    from horovod.runner.http.http_server import RendezvousServer

    machines = [HostInfo(host.name, 1) for host in hosts or []] or [HostInfo("localhost", ranks)]
    slots = get_host_assignments(machines, ranks)
    server = RendezvousServer()
    address = hosts[0].variables["HOROVOD_GLOO_RENDEZVOUS_ADDR"] if hosts else "127.0.0.1"
    port = server.start(host=address)
    server.init(slots)
    try:
        yield [
            {
                **create_slot_env_vars(slot),
                "HOROVOD_CONTROLLER": "gloo",
                "HOROVOD_CPU_OPERATIONS": "gloo",
                "HOROVOD_GLOO_RENDEZVOUS_ADDR": "127.0.0.1",
                "HOROVOD_GLOO_RENDEZVOUS_PORT": str(port),
                "HOROVOD_GLOO_IFACE": "lo",
                **(hosts[slot.rank].variables if hosts else {}),
            }
            for slot in slots
        ]
    finally:
        server.stop()
