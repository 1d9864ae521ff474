import subprocess
import sys

import pytest

from tests import cli
from tests.unit.inference.word_spotter import write_spotter


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return write_spotter(tmp_path_factory.mktemp("spotter") / "model", task="squad")


def test_the_callers_tensorflow_is_left_alone(spotter):
    script = """
import sys, mrc
assert not {"numpy", "tensorflow"} & set(sys.modules)
import tensorflow.compat.v1 as tf
state = lambda: (tf.executing_eagerly(), tf.get_default_graph(), tf.get_default_session())
ask = lambda: mrc.Reader.load(sys.argv[1]).answer("who", "it wrote")[0].text
before = state()
assert ask() == "wrote" and state() == before and not before[1].get_operations()
with tf.Graph().as_default() as graph, tf.variable_scope("theirs"):
    graph.finalize()
    assert ask() == "wrote" and tf.get_default_graph() is graph
"""
    subprocess.run([sys.executable, "-c", script, str(spotter)], cwd=cli.ROOT, check=True)
