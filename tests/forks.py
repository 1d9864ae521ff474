"""Clean Python processes that start at once, forked from a server that has imported TensorFlow.

`Popen`, `run` and `python` take what `subprocess` takes, and make a real launch whenever a fork
could differ from one. A fork has a pid, signals, streams and an exit code of its own. But its
parent and the command line that `ps` shows are the server's, and all forks share one hash seed.
"""

import inspect
import os
import re
import shlex
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import sendfds
from pathlib import Path
from subprocess import PIPE
from subprocess import Popen as RealPopen
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parent.parent
HOROVODRUN = Path(sys.executable).with_name("horovodrun")
NUMBER = struct.Struct("i")  # the server sends a pid, and later an exit code

# None of these may start a thread, or read a variable that tests change, as huggingface_hub does.
_LIBRARIES = ("tensorflow.compat.v1", "filelock", "nltk", "safetensors.numpy", "tokenizers", "tqdm")
_READ_WHILE_LOADING = re.compile(
    r"PYTHON(?!UNBUFFERED|IOENCODING)|LANG|(LC|LD|TF|CUDA|NVIDIA|OMP|ONEDNN|KERAS)_"
)
_BEYOND_A_FORK = ("executable", "preexec_fn", "pass_fds", "shell", "uid", "gid", "gids")
_ABOUT_IMPORTS = re.compile(r"sys\.(modules|path\.)")  # code that asks what loads, or changes it
_PRODUCTS_RUN = re.compile(
    r"import sys\W+sys\.path\[.*(from mrc\.commands|import tensorflow; facts = \{\})", re.DOTALL
)

_environment = {}  # the servers'; empty when there is to be no forking
_addresses = {}  # by whether the server has Horovod, which a lone process must do without
_servers = []


class Popen(RealPopen):
    _server = None  # the connection, if this is a fork
    _tethered = False  # whether the fork is killed when this process ends

    def _may_fork(self, command):
        return True

    def _execute_child(self, *arguments):
        call = inspect.signature(super()._execute_child).bind(*arguments).arguments
        command = call["args"] if isinstance(call["args"], (list, tuple)) else [call["args"]]
        command = list(map(os.fsdecode, command))
        given = os.environ if call["env"] is None else call["env"]
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        cwd = os.path.abspath(call["cwd"] or os.curdir)
        plain = not any(call.get(option) for option in _BEYOND_A_FORK)
        if not (plain and self._may_fork(command) and _is_alike_forked(command, env, cwd)):
            return super()._execute_child(*arguments)

        by_horovodrun = command[0] == str(HOROVODRUN)
        address = _address_of_server(with_horovod=by_horovodrun or "HOROVOD_SIZE" in env)
        words = command[1:]
        if by_horovodrun:
            at = command.index(sys.executable) + 1
            words = [*command[:at], "-I", __file__, address, *command[at:]]
        request = SimpleNamespace(words=words, env=env, cwd=cwd, cores=os.sched_getaffinity(0))
        request.new_session, request.tethered = call["start_new_session"], self._tethered
        pipes = [("p2cread", "p2cwrite"), ("c2pwrite", "c2pread"), ("errwrite", "errread")]
        return self._fork(address, request, [(call[its], call[ours]) for its, ours in pipes])

    def _fork(self, address, request, ends):
        """`ends` has the child's end and ours of each standard stream, or -1 for none."""
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(address)
        sendfds(self._server, [number if its < 0 else its for number, (its, _) in enumerate(ends)])
        with Connection(os.dup(self._server.fileno())) as connection:
            connection.send(request)
        self.pid = self._receive(socket.MSG_WAITALL)
        for its, ours in ends:
            if ours >= 0:
                os.close(its)
        if hasattr(self, "_devnull"):
            os.close(self._devnull)

    def _receive(self, flags):
        message = self._server.recv(NUMBER.size, flags)
        assert message, "the fork server has died"
        return NUMBER.unpack(message)[0]

    def _exit_code(self, timeout):
        if self.returncode is None and wait([self._server], timeout):
            self.returncode = self._receive(socket.MSG_PEEK)  # other threads may be waiting too
        return self.returncode

    def poll(self):
        return self._exit_code(0) if self._server else super().poll()

    def wait(self, timeout=None):
        if not self._server:
            return super().wait(timeout)
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):  # the server reaps a fork as soon as it ends
                os.kill(self.pid, number)

    def __del__(self):
        if self._server:
            self._server.close()
        super().__del__()


class _ProductsPopen(Popen):
    """Forks the runs that the product starts: `mrc.train`, a sweep's trials, `doctor --check`.

    A sweep's check that TensorFlow imports is forked too.
    """

    def _may_fork(self, command):
        if command[2:3] and command[2].endswith("keeper.py"):
            command = command[4:]
        return command[:2] == [sys.executable, "-c"] and _PRODUCTS_RUN.match(command[2])


def run(command, input=None, timeout=600, real=False, **options):
    """As `subprocess.run`, with the output captured as text. `real` asks for a real launch."""
    pipes = {"stdin": None if input is None else PIPE, "stdout": PIPE, "stderr": PIPE}
    launch = RealPopen if real else Popen
    with launch(command, **{**pipes, "encoding": "utf-8", **options}) as process:
        try:
            out, err = process.communicate(input, timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def python(*words, expect=0, **options):
    """Run `python WORDS`: a script or `-c CODE`, and its arguments."""
    done = run([sys.executable, *map(str, words)], **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


@contextmanager
def enabled():
    """Each server starts when it is first needed, with the variables that are set now."""
    _environment.update(os.environ)
    subprocess.Popen = _ProductsPopen
    try:
        yield
    finally:
        subprocess.Popen = RealPopen
        _environment.clear()
        _addresses.clear()
        while _servers:
            _servers.pop().communicate()


@contextmanager
def disabled():
    """Every launch is real, for a test that reads the tree of processes or their command lines."""
    held = dict(_environment)
    _environment.clear()
    try:
        yield
    finally:
        _environment.update(held)


def use_server(address):
    """For a process that a test has started: its own children come from the same server."""
    _environment.update(os.environ)
    _addresses.update({False: address, True: address})
    subprocess.Popen = _ProductsPopen


def write_programs(folder):
    """Write `python`, `run-mrc` and `horovodrun` for a shell's PATH. Each forks the real one."""
    alone, in_job = (shlex.quote(_address_of_server(horovod)) for horovod in (False, True))
    by_launcher = f'"$([ "$HOROVOD_SIZE" ] && echo {in_job} || echo {alone})"'
    relay = f"{shlex.quote(sys.executable)} -I {shlex.quote(__file__)}"
    folder.mkdir()
    for name, words in {
        "python": alone,
        "run-mrc": f"{by_launcher} {shlex.quote(str(HOROVODRUN.with_name('run-mrc')))}",
        "horovodrun": f"{in_job} {shlex.quote(str(HOROVODRUN))}",
    }.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {relay} {words} "$@"\n', encoding="utf-8")
        (folder / name).chmod(0o755)


def _is_alike_forked(command, env, cwd):
    """Whether this is `python [-I] (SCRIPT | -c CODE) ...`, and would not notice being a fork."""
    if not _environment or _read_while_loading(env) != _read_while_loading(_environment):
        return False
    if command[0] == str(HOROVODRUN) and sys.executable in command:
        command = command[command.index(sys.executable) :]
    words = command[2:] if command[1:2] == ["-I"] else command[1:]
    if command[0] != sys.executable or not words:
        return False
    if words[0] == "-c":
        return not _ABOUT_IMPORTS.search(words[1])
    script = Path(cwd, words[0])
    return os.path.isfile(script) and not _ABOUT_IMPORTS.search(script.read_text("latin-1"))


def _read_while_loading(env):
    return {name: value for name, value in env.items() if _READ_WHILE_LOADING.match(name)}


def _address_of_server(with_horovod):
    if with_horovod not in _addresses:
        modules = [*_LIBRARIES, *(["horovod.tensorflow"] if with_horovod else [])]
        _addresses[with_horovod] = _start_server(modules)
    return _addresses[with_horovod]


def _start_server(modules):
    address = os.path.join(tempfile.mkdtemp(prefix="forks-"), "socket")  # for this user alone
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()  # so that requests wait while the server imports
        server = RealPopen(
            [sys.executable, "-m", "tests.fork_server", str(listener.fileno()), *modules],
            stdin=PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            cwd=ROOT,
            env=_environment,
            start_new_session=True,  # Ctrl-C must leave it to tidy up
        )
    _servers.append(server)
    return address


def _relay(address, *words):
    """Fork `python WORDS` for a shell, such as the one in which horovodrun starts a rank."""
    use_server(address)
    Popen._tethered = True
    fork = Popen([sys.executable, *words])
    signal.signal(signal.SIGTERM, lambda *_: fork.terminate())
    code = fork.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_relay(*sys.argv[1:]))
