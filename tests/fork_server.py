"""Import the slow libraries once, then fork a process for each request. forks.py is the client.

`python -m tests.fork_server SOCKET MODULE...` serves until its standard input closes, and then
kills what it started. The standard library's forkserver does not do: it runs the client's main
module again in each child, skips exit handlers, and cannot be reached from its own children.
"""

import atexit
import gc
import io
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import types
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recvfds

from tests import forks


def preload(names):
    """Import `names` as the command line would, and then forget our own modules."""
    import_module("mrc.machine").prepare_for_tensorflow()
    for name in names:
        if find_spec(name.partition(".")[0]):
            import_module(name)
    ours = {path.parent.name for path in forks.ROOT.glob("*/__init__.py")}
    for name in [name for name in sys.modules if name.partition(".")[0] in ours]:
        del sys.modules[name]
    gc.freeze()  # a collection in a child would otherwise copy every page


def serve(listener):
    """Return only in a child, with its request, its standard streams and its client's socket."""
    clients = {}  # by the child's pid
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = wait([listener, woken, sys.stdin])
        if sys.stdin in ready:
            shut_down(listener, clients)
        if woken in ready:
            woken.recv(4096)
            report_exits(clients)
        if listener not in ready:
            continue
        client, _ = listener.accept()
        streams = []
        try:
            streams = recvfds(client, 3)
            with Connection(os.dup(client.fileno())) as connection:
                request = connection.recv()
        except (EOFError, OSError):  # a test killed the client as it asked
            client.close()
        else:
            pid = os.fork()
            if not pid:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for each in (listener, woken, waker, *clients.values()):
                    each.close()
                return request, streams, client
            clients[pid] = client
            tell(client, pid)
        for stream in streams:
            os.close(stream)


def tell(client, number):
    with suppress(OSError):  # a child may outlive its client, as a real one does
        client.sendall(forks.NUMBER.pack(number))


def report_exits(clients):
    for pid in list(clients):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            killed = os.WIFSIGNALED(status)
            with clients.pop(pid) as client:
                tell(client, -os.WTERMSIG(status) if killed else os.WEXITSTATUS(status))


def shut_down(listener, clients):
    for pid in clients:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    shutil.rmtree(os.path.dirname(listener.getsockname()))
    os._exit(0)


def inherit(request, streams):
    """Take on what a new process would have from the client."""
    if request.new_session:
        os.setsid()
    os.sched_setaffinity(0, request.cores)
    os.chdir(request.cwd)
    os.environ.clear()
    os.environ.update(request.env)
    tempfile.tempdir = None
    sys.modules["numpy"].random.seed()

    encoding, _, errors = os.environ.get("PYTHONIOENCODING", "").partition(":")
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        os.dup2(streams[number], number)
        os.close(streams[number])
        unbuffered = number > 0 and bool(os.environ.get("PYTHONUNBUFFERED"))
        raw = open(number, "wb" if number else "rb", 0 if unbuffered else -1, closefd=False)  # noqa: SIM115
        stream = io.TextIOWrapper(
            raw,
            encoding or None,
            errors if errors and name != "stderr" else getattr(sys, name).errors,
            line_buffering=name == "stderr" or raw.isatty(),
            write_through=unbuffered,
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def die_with(client):
    with suppress(OSError):
        client.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


def run(words):
    """Do what `python WORDS` does, and return its exit code."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    isolated = words[0] == "-I"
    first, *rest = words[isolated:]
    if first == "-c":
        source, name, folder = rest.pop(0), "<string>", ""
    else:
        main.__file__ = name = os.path.abspath(first)
        folder = os.path.dirname(os.path.realpath(name))
        with open(name, "rb") as file:
            source = file.read()
    sys.argv = [first, *rest]
    sys.path[sys.path.index(str(forks.ROOT))] = folder
    if isolated:
        sys.path.remove(folder)
    invalidate_caches()
    try:
        exec(compile(source, name, "exec"), vars(main))
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return (end.code or 0) & 0xFF
        print(end.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.excepthook(*sys.exc_info())
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def exit_with(code):
    """End as Python does, but without taking TensorFlow's modules apart."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream and not stream.closed:
                stream.flush()
        except OSError:
            code = 120
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def main():
    listener, before = socket.socket(fileno=int(sys.argv[1])), set(os.environ)
    forks.use_server(listener.getsockname())
    preload(sys.argv[2:])
    set_by_imports = {name: os.environ[name] for name in os.environ.keys() - before}
    request, streams, client = serve(listener)
    request.env = {**set_by_imports, **request.env}
    inherit(request, streams)
    if request.tethered:
        threading.Thread(target=die_with, args=[client], daemon=True).start()
    else:
        client.close()
    exit_with(run(request.words))


if __name__ == "__main__":
    main()
