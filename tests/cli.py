"""Run the command line as users do."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOROVODRUN = Path(sys.executable).with_name("horovodrun")


def command(*arguments, ranks=None, script=ROOT / "run_mrc.py"):
    launcher = [HOROVODRUN, "-np", ranks] if ranks else []
    return [str(word) for word in (*launcher, sys.executable, script, *arguments)]


def run(*arguments, ranks=None, script=ROOT / "run_mrc.py", expect=0, **options):
    done = subprocess.run(
        command(*arguments, ranks=ranks, script=script),
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **options,
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done
