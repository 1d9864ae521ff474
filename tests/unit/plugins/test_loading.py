"""--plugins, and the hashes that a run keeps of a user's code."""

import json
import sys
from pathlib import Path

import pytest

import mrc
from mrc.experiments.sweep.plan import Plan
from mrc.experiments.sweep.space import read_space
from mrc.plugins.loading import load_plugins, source_hashes
from mrc.plugins.sources import hash_of, hash_of_module
from mrc.registry import LOSSES
from mrc.runs.resume import differences
from mrc.settings import Settings
from tests.toy import run_here

PLUGIN = """
import mrc

def doubled(outputs, inputs, loss):
    import own_helper
    return own_helper.FACTOR * loss

mrc.register("doubled", doubled)
"""
NOTEBOOK = """
import argparse, functools, logging, mrc, numpy as np
args, weights, unused = argparse.Namespace(share=0.1), np.array([1, 2]), 7
logger, kinds = logging.getLogger("own"), {"a", "b", "c"}

def helper(x, power=2):
    return x**power + len(kinds)

def own(outputs, inputs, loss, scale=1):
    logger.info("a comment")
    return helper(loss) * args.share * weights * scale

class Own(mrc.Callback):
    every = 5
    def on_step_end(self, state):
        super().on_step_end(state)
        state.log(x=helper(self.every))

item = [functools.partial(own, scale=3), Own]
"""


def test_a_file_registers_and_finds_the_files_beside_it(tmp_path):
    (tmp_path / "own").mkdir()
    Path("own/mine.py").write_text(PLUGIN)
    Path("own/own_helper.py").write_text("FACTOR = 2\n")
    load_plugins(["own/mine.py", str(tmp_path / "own/mine.py")])
    assert LOSSES["doubled"]({}, {}, 4) == 8


def test_a_file_named_as_another_module_does_not_replace_it():
    Path("json.py").write_text(PLUGIN)
    load_plugins(["json.py"])
    assert "doubled" in LOSSES and sys.modules["json"] is json


def test_the_hash_follows_imports_and_ignores_other_files_and_the_place(tmp_path):
    for folder in ("own_a", "own_b"):
        Path(folder).mkdir()
        Path(folder, "__init__.py").write_text("def f():\n    from . import head\n")
        Path(folder, "head.py").write_text("from .deep import X\n")
        Path(folder, "deep.py").write_text("X = 1\n")
    load_plugins(["own_a/__init__.py", "own_b/__init__.py"])
    first, second = sys.modules["own_a"], sys.modules["own_b"]
    Path("own_b/unrelated.py").write_text("Y = 1\n")
    assert hash_of_module(first) == hash_of_module(second)
    Path("own_b/deep.py").write_text("X = 2\n")
    assert hash_of_module(first) != hash_of_module(second)
    with pytest.raises(mrc.UserError, match=r"own_b/__init__\.py: its source has changed"):
        source_hashes(Settings())


@pytest.mark.parametrize(
    "old, new, counts",
    [
        ("share=0.1", "share=0.2", True),
        ("[1, 2]", "[1, 3]", True),
        ("power=2", "power=3", True),
        ("x**power", "x*power", True),
        ("scale=3", "scale=4", True),
        ("every = 5", "every = 6", True),
        ('"c"', '"d"', True),
        ("), 7", "), 8", False),
        ("def helper", "# moved down\n\ndef helper", False),
    ],
)
def test_a_notebooks_code_is_hashed_with_the_values_that_it_uses(old, new, counts):
    def hashes(cell):
        namespace = {"__name__": "__main__"}
        exec(cell, namespace)
        return [hash_of(each, is_copy=True) for each in namespace["item"]]

    assert old in NOTEBOOK
    assert (hashes(NOTEBOOK) != hashes(NOTEBOOK.replace(old, new))) == counts


def test_a_cell_may_be_run_again_but_another_function_cannot_take_its_name():
    for factor in (2, 3):
        exec(PLUGIN.replace("own_helper.FACTOR", str(factor)).replace("import own_helper", ""), {})
    assert LOSSES["doubled"]({}, {}, 1) == 3
    with pytest.raises(mrc.UserError, match="is taken"):
        mrc.register("doubled", lambda outputs, inputs, loss: loss)


@pytest.mark.parametrize(
    "source, said",
    [
        (None, "--plugins mine.py: no such file"),
        ("\nx = y\n", "--plugins mine.py: line 2: NameError"),
        ("def f(:\n", "SyntaxError"),
        ("import mrc\nmrc.register('x', lambda a, b: a)", "line 2: <lambda>: a loss must take"),
        (PLUGIN, "there is no loss 'dubled'. The losses: doubled."),
    ],
)
def test_a_mistake_is_named(capsys, source, said):
    if source:
        Path("mine.py").write_text(source)
    words = ["--loss", "dubled", "--train_file", "absent.json", "--plugins", "mine.py"]
    assert said in run_here(capsys, *words, expect=2).err


def test_a_settings_file_cannot_run_code(capsys):
    Path("mine.py").write_text("open('ran', 'w').close()")
    Path("settings.json").write_text(json.dumps({"plugins": ["mine.py"]}))
    assert "--plugins too" in run_here(capsys, "--config", "settings.json", expect=2).err
    assert not Path("ran").exists()


@pytest.mark.parametrize("folder", ["theirs", "./theirs/"])
def test_a_runs_folder_after_the_flag_is_not_taken_for_a_package(capsys, folder):
    Path("mine.py").write_text(PLUGIN)
    Path("theirs").mkdir()
    Path("theirs/__init__.py").write_text("open('ran', 'w').close()")
    said = run_here(capsys, "compare", "--plugins", "mine.py", folder, expect=2).err
    assert "Put a run's folder before --plugins" in said and not Path("ran").exists()


def test_settings_never_load_a_plugin():
    Path("mine.py").write_text("open('ran', 'w').close()")
    with pytest.raises(mrc.UserError, match="but --plugins does not"):
        source_hashes(Settings(plugins=("mine.py",)))
    assert not Path("ran").exists()


def test_a_run_without_own_code_has_no_new_hash_and_an_older_one_resumes():
    assert source_hashes(Settings()) == {}
    stored = {"callbacks": ["timer"], "folds": None, "inputs": {}}
    asked = {"callbacks": ["timer"], "loss": None}
    assert not differences(stored, asked, {"callbacks source": ["1"]})
    stored["inputs"] = {"callbacks source": ["0"], "plugins source": ["0"]}
    assert len(differences(stored, asked, {"callbacks source": ["1"]})) == 2


def test_a_sweep_hashes_every_loss_that_it_may_draw():
    Path("mine.py").write_text(PLUGIN)
    load_plugins(["mine.py"])
    mrc.register("same", lambda outputs, inputs, loss: loss)

    def hashes(names):
        plan = Plan({}, Settings(loss="same"), read_space([f"loss=choice({names})"]), "f1", None)
        return plan._source_hashes()["loss source"]

    assert len(set(hashes("same,doubled"))) == 2
    with pytest.raises(mrc.UserError, match="no loss 'typo'"):
        hashes("same,typo")


def test_a_helper_behind_a_decorator_counts_in_the_hash():
    def hashed(share):
        script = {"__name__": "__main__"}
        helper = f"import functools\n@functools.lru_cache()\ndef share(): return {share}\n"
        exec(helper + "def f(o, i, loss): return share()", script)
        return hash_of(script["f"], is_copy=True)

    assert hashed(0.1) == hashed(0.1) != hashed(0.2)


def hash_of_loss(cell):
    script = {"__name__": "__main__"}
    exec(cell, script)
    return hash_of(script["f"], is_copy=True)


@pytest.mark.parametrize(
    "cell",
    [
        "class C: __slots__ = ('a', 'unset')\nknob = C()\nknob.a = {}",
        "import functools\nclass knob:\n @functools.cached_property\n def a(self): return {}",
        "def knob(): pass\nknob.a = {}",
        "import fractions\nknob = fractions.Fraction(1, {})",
        "import decimal\nknob = decimal.Decimal({})",
        "import datetime\nknob = datetime.timedelta(hours={})",
        "import collections\nknob = collections.deque([{}])",
        "import re\nknob = re.compile('layer_{}')",
    ],
)
def test_a_value_counts_in_the_hash_wherever_it_is_kept(cell):
    one, same, other = (hash_of_loss(f"{cell.format(n)}\ndef f(): knob") for n in (1, 1, 2))
    assert one == same != other


@pytest.mark.parametrize("line", ["import own.knobs", "from own import knobs"])
def test_a_file_that_a_notebooks_function_imports_as_it_runs_counts_in_the_hash(tmp_path, line):
    def hashed(share):
        Path("own/knobs.py").write_text(f"SHARE = {share}\n")
        return hash_of_loss(f"def f():\n def inner():\n  import numpy\n  {line}")

    sys.path.append(str(tmp_path))
    Path("own").mkdir()
    assert hashed(0.1) == hashed(0.1) != hashed(0.2)
