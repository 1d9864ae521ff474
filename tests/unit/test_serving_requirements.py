"""requirements/serving.txt is setup.cfg without what only training and exporting need."""

from configparser import ConfigParser

from packaging.requirements import Requirement

from tests.cli import ROOT

NOT_FOR_SERVING = {"absl-py", "gast", "keras", "onnx", "tensorflow", "tf2onnx", "wrapt"}


def bounds_in(text):
    listed = [Requirement(line) for line in text.splitlines() if line and line[0] != "#"]
    apply = (x for x in listed if not x.marker or x.marker.evaluate({"python_version": "3.10"}))
    return {each.name: each.specifier for each in apply}


def test_serving_has_the_bounds_of_setup_cfg():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", "utf-8")
    extras = [setup["options.extras_require"][name] for name in ("onnx", "serve", "documents")]
    whole = bounds_in("\n".join([setup["options"]["install_requires"], *extras]))
    assert whole.keys() >= NOT_FOR_SERVING
    assert bounds_in((ROOT / "requirements/serving.txt").read_text("utf-8")) == {
        name: bounds for name, bounds in whole.items() if name not in NOT_FOR_SERVING
    }
