import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from mrc import Reader
from mrc.inference.backends.onnx import OnnxBackend
from mrc_base.errors import UserError
from mrc_base.files import read_json
from mrc_base.optional import require
from tests import cli
from tests.end_to_end.inference.export import exports
from tests.end_to_end.inference.export.exports import (
    assert_same_logits,
    export,
    network_of,
    random_batch,
    write_random_model,
)

WITHOUT_TENSORFLOW = """
import sys
from mrc import Reader
from mrc.commands import main
model, dev_file, output_dir = sys.argv[1:]
assert main(["predict", "--model", model, "--input", dev_file, "--output_dir", output_dir]) == 0
assert main(["predict", "--model", model, "--question", "When?", "--context", "In 1710."]) == 0
assert Reader.load(model).answer("When?", "In 1710.")
assert not {"tensorflow", "tf2onnx", "onnx"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def best(sample_run):
    return sample_run / "seed_123/best"


@pytest.fixture(scope="module")
def source_answers(best, sample_run):
    return exports.dev_answers(best, sample_run)


@pytest.fixture(scope="module")
def float32(best, tmp_path_factory):
    return export(best, "onnx", tmp_path_factory.mktemp("float32"))


@pytest.fixture(scope="module")
def int8(best, tmp_path_factory):
    return export(best, "onnx", tmp_path_factory.mktemp("int8"), "--quantize", "int8")


def test_it_gives_the_sources_answers(float32, source_answers, sample_run):
    answers = exports.dev_answers(float32, sample_run)
    assert [(a.text, a.start) for a in answers] == [(a.text, a.start) for a in source_answers]
    expected = [answer.probability for answer in source_answers]
    assert [answer.probability for answer in answers] == pytest.approx(expected, abs=1e-3)


def test_predict_and_reader_never_import_tensorflow(float32, source_answers, sample_run, tmp_path):
    words = [sys.executable, "-c", WITHOUT_TENSORFLOW, float32, exports.dev_file(sample_run)]
    subprocess.run([*words, tmp_path], check=True, cwd=cli.ROOT, timeout=600)
    predictions = read_json(tmp_path / "predictions.json")
    assert list(predictions.values()) == [answer.text for answer in source_answers]


def test_int8_is_smaller_and_answers_nearly_alike(int8, float32, source_answers, sample_run):
    answers = exports.dev_answers(int8, sample_run)
    assert np.mean([a.text == b.text for a, b in zip(answers, source_answers)]) >= 0.98
    assert (int8 / "model.onnx").stat().st_size < 0.7 * (float32 / "model.onnx").stat().st_size
    assert read_json(int8 / "mrc_export.json")["quantize"] == "int8"


def test_int8_logits_do_not_depend_on_the_rest_of_the_batch(int8):
    network, batch = OnnxBackend(int8 / "model.onnx", threads=1), random_batch(24, 24, 5)
    alone = network.run_whole({name: value[:1] for name, value in batch.items()})
    for name, together in network.run_whole(batch).items():
        np.testing.assert_allclose(alone[name], together[:1], atol=1e-5)


def test_threads_that_run_their_own_windows_give_the_same_logits(float32):
    batch = random_batch(*np.random.RandomState(0).randint(1, 25, 11))
    expected = OnnxBackend(float32 / "model.onnx", threads=1).run_whole(batch)
    network = OnnxBackend(float32 / "model.onnx", threads=4, bulk=True)
    assert_same_logits(network(batch), expected, batch)


def test_int8_products_neither_saturate_nor_divide_by_zero():
    from mrc.inference.export.onnx_layers import OPSET, Layers
    from tests.unit.models.tiny_weights import tiny_config

    onnx, layers = require("onnx", "ONNX"), Layers(tiny_config(), int8=True)
    kernel = np.tile(np.float32([1, -1, 0]), (64, 1))
    x = np.tile(np.float32([[1], [-1e4], [1e-3], [0]]), 64)
    layers.dense("x", "y", "layer", kernel, np.zeros(3, np.float32))
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"
    ]
    constants = [onnx.numpy_helper.from_array(v, name) for name, v in layers.constants.items()]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(layers.nodes, "dense", *ends, constants),
        opset_imports=[
            onnx.helper.make_opsetid(*each) for each in [("", OPSET), ("com.microsoft", 1)]
        ],
    )
    [y] = (
        require("onnxruntime", "ONNX")
        .InferenceSession(model.SerializeToString())
        .run(None, {"x": x})
    )
    np.testing.assert_allclose(y, x @ kernel, rtol=1e-5)


def test_the_graph_is_standard_and_onnxruntime_fuses_it(float32, int8, tmp_path):
    onnx, runtime = require("onnx", "ONNX"), require("onnxruntime", "ONNX")
    onnx.checker.check_model(str(float32 / "model.onnx"), full_check=True)
    assert {node.domain for node in onnx.load(float32 / "model.onnx").graph.node} == {""}
    options = runtime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    runtime.InferenceSession(int8 / "model.onnx", options)
    ops = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    assert (ops["MatMulIntegerToFloat"], ops["BiasGelu"], ops["LayerNormalization"]) == (8, 2, 5)


@pytest.mark.parametrize(
    "changes",
    [
        {"type_vocab_size": 0},
        {"hidden_act": "gelu_new"},
        {"hidden_act": "relu", "layer_norm_eps": 0.1},
    ],
    ids=["distilbert", "gelu_new", "relu"],
)
def test_other_models_give_their_sources_logits_at_any_size(changes, tmp_path):
    source = write_random_model(tmp_path / "model", **changes)
    network = OnnxBackend(export(source, "onnx", tmp_path / "export") / "model.onnx", threads=1)
    expected = network_of(source)
    for batch in (random_batch(1), random_batch(16, 3, *[9] * 40, 2)):
        assert_same_logits(network(batch), expected(batch), batch)
        assert_same_logits(network.run_whole(batch), expected(batch), batch)


def test_weights_beyond_one_files_limit_lie_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr("mrc.inference.export.onnx_file.LARGEST_SINGLE_FILE", 1000)
    source, batch = write_random_model(tmp_path / "model", intermediate_size=64), random_batch(5)
    folder = export(source, "onnx", tmp_path / "export").rename(tmp_path / "moved")
    assert (folder / "model.onnx.data").stat().st_size > 4000
    logits = OnnxBackend(folder / "model.onnx")(batch)
    assert_same_logits(logits, network_of(source)(batch), batch)


def test_a_damaged_export_is_refused_and_so_is_exporting_an_export(float32, tmp_path, capsys):
    export(float32, "saved_model", tmp_path / "again", expect=2)
    assert "is an ONNX export" in capsys.readouterr().err
    folder = shutil.copytree(float32, tmp_path / "cut")
    (folder / "model.onnx").write_bytes((float32 / "model.onnx").read_bytes()[:5000])
    with pytest.raises(UserError, match=r"model\.onnx: cannot be loaded"):
        Reader.load(folder)
