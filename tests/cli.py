"""Run the command line as users do, in a process of its own. forks.py says when that is a fork."""

import sys

from tests import forks
from tests.forks import HOROVODRUN, ROOT


def command(*arguments, ranks=None, script=ROOT / "run_mrc.py"):
    launcher = [HOROVODRUN, "-np", ranks] if ranks else []
    return [str(word) for word in (*launcher, sys.executable, script, *arguments)]


def run(*arguments, ranks=None, script=ROOT / "run_mrc.py", expect=0, **options):
    done = forks.run(command(*arguments, ranks=ranks, script=script), **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done
