"""Run many commands of one copy of the project in one process, so that TensorFlow loads once.

`python worker.py ROOT` reads a JSON request a line, and writes a JSON reply a line. It knows
`run_mrc.py` and the public Python names, and nothing else of the code in ROOT.
"""

import contextlib
import gc
import glob
import io
import json
import os
import runpy
import shutil
import sys
import threading
import traceback
from pathlib import Path

ROOT = Path(sys.argv[1])
_traps = []


def _spring_trap(event, _):
    """Act just before a file is opened: a moment that is the same in every run, unlike a time."""
    if event == "open" and _traps and threading.current_thread() is threading.main_thread():
        pattern, act = _traps[0]
        if glob.glob(pattern):
            _traps.clear()
            act()


def _press_ctrl_c():
    raise KeyboardInterrupt


def command(words, once=None, copy_to=None):
    """Once a file matches `once`, copy the working folder as a kill would leave it, or stop."""
    if once:
        _traps.append((once, (lambda: shutil.copytree(".", copy_to)) if copy_to else _press_ctrl_c))
    sys.argv = [str(ROOT / "run_mrc.py"), *words]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        return end.code or 0
    finally:
        _traps.clear()


def call(function, arguments):
    program = runpy.run_path(str(Path(__file__).with_name("user_program.py")))
    return program[function](*arguments)


def _require_own_modules():
    """An editable install supplies any module that ROOT lacks, and would mix the two copies."""
    packages = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages and ROOT not in Path(module.__file__).parents:
            raise ImportError(f"{name} came from {module.__file__}, and not from {ROOT}")


def _serve(action, folder, cache, **request):
    os.chdir(folder)
    os.environ["MRC_CACHE"] = cache
    out, err, reply = io.StringIO(), io.StringIO(), {}
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            value = {"command": command, "call": call}[action](**request)
            _require_own_modules()
            reply["value"] = value
        except Exception:
            traceback.print_exc()
    return {**reply, "out": out.getvalue(), "err": err.getvalue()}


if __name__ == "__main__":
    sys.path[0] = str(ROOT)
    sys.addaudithook(_spring_trap)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what C code and child processes print must not pass for a reply
    for line in sys.stdin:
        print(json.dumps(_serve(**json.loads(line))), file=replies, flush=True)
        gc.collect()
        gc.freeze()  # else every collection walks all of TensorFlow's modules again
