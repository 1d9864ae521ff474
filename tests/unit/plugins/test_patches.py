"""`mrc.train` stops at a patch that its own process would not have."""

import functools
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import mrc
from models.heads import span
from mrc.plugins.loading import load_plugins
from mrc.plugins.patches import refuse_patches


class Own(span.SpanNetwork):
    pass


@functools.wraps(span.cross_entropy)
def disguised(logits, labels):
    return 0


@pytest.mark.parametrize(
    "target, value",
    [
        ("models.heads.span.cross_entropy", disguised),
        ("models.heads.span.cross_entropy", mock.Mock()),
        ("models.heads.span.SpanNetwork.losses", lambda self, outputs, inputs: 0),
        ("models.heads.span.SpanNetwork", Own),
        ("models.heads.tagging._FORBIDDEN", -5.0),
    ],
)
def test_a_patch_is_refused_with_the_way_that_works(monkeypatch, target, value):
    monkeypatch.setattr(target, value)
    with pytest.raises(mrc.UserError, match=f"{target} is patched.*mrc.register"):
        mrc.train(train_file="absent.json")


def test_nothing_of_our_own_is_taken_for_a_patch():
    import mrc.training.trainer

    for name in mrc.registry.TASKS.registered:
        mrc.registry.TASKS[name].task_class  # noqa: B018
    refuse_patches([])


def test_a_constant_that_was_set_beside_a_registered_loss_is_refused():
    Path("mine.py").write_text(
        "import mrc\nSHARE = 0.1\ndef f(o, i, loss): return SHARE\nmrc.register('mine', f)\n"
    )
    load_plugins(["mine.py"])
    refuse_patches([sys.modules["mine"].f])
    sys.modules["mine"].SHARE = 0.2
    with pytest.raises(mrc.UserError, match=r"mine\.SHARE is not what .*mine\.py says"):
        mrc.train(train_file="absent.json", loss="mine")


def test_so_is_one_in_a_module_that_a_scripts_loss_reads():
    Path("knobs.py").write_text("SHARE = 0.1\n")
    load_plugins(["knobs.py"])
    script = {"__name__": "__main__"}
    exec("import knobs\ndef f(o, i, loss): return knobs.SHARE", script)
    refuse_patches([script["f"]])
    script["knobs"].SHARE = 0.2
    with pytest.raises(mrc.UserError, match=r"knobs\.SHARE is not what"):
        refuse_patches([script["f"]])


KNOBS = """
import enum
smoothing = 0.1
SHARE: float = 0.1
MODE = "start"
LIMIT = None
count = 0
class Kind(enum.IntEnum):
    one = 1
class Stop:
    enough = 90
    seen = 0
    def watch(self):
        global count
        count += 1
        Stop.seen += 1
"""


@pytest.mark.parametrize("name", ["smoothing", "SHARE", "MODE", "LIMIT", "Stop.enough"])
def test_so_is_any_plain_value_that_the_file_itself_never_changes(monkeypatch, name):
    Path("knobs.py").write_text(KNOBS)
    load_plugins(["knobs.py"])
    used = sys.modules["knobs"].Stop
    used().watch()
    refuse_patches([used])
    monkeypatch.setattr(f"knobs.{name}", np.float32(2))
    with pytest.raises(mrc.UserError, match=f"knobs.{name} is not what"):
        refuse_patches([used])
