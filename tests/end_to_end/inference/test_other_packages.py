"""A task of another package, with one float for each example, predicts, exports and is served."""

import json
from pathlib import Path

import numpy as np
import pytest

import mrc
from models.config import Head
from mrc.inference.export.tensorflow_files import run_saved_model
from mrc.inference.model import Ensemble
from mrc.registry import TASKS
from mrc.tasks.protocols import Servable
from mrc_base.files import read_json
from mrc_base.own_files import RECORD
from tests import cli
from tests.end_to_end.inference import test_bulk
from tests.end_to_end.inference.export.exports import export, network_of, random_batch
from tests.toy import run_here
from tests.unit.models import tiny_weights as tiny

small_shards = test_bulk.small_shards

PAIRS = [("who " * (1 + n % 4), "wrote it " * (1 + n % 3)) for n in range(11)]


@pytest.fixture(autouse=True)
def package(monkeypatch):
    monkeypatch.syspath_prepend(Path(cli.ROOT, "examples", "custom_task"))
    monkeypatch.setattr(TASKS, "registered", dict(TASKS.registered))
    import mrc_similarity

    mrc.register("similarity", mrc_similarity.SimilarityTask)
    return mrc_similarity


def register_servable(package, tag=None):
    class Served(package.SimilarityTask, Servable):
        pipeline_tag = tag

        def parse_input(self, inputs):
            if len(inputs["text"]) != 2:
                raise mrc.UserError("give two texts")
            return [package.Pair("", tuple(inputs["text"]), None, "--text")]

        def reply(self, examples, results):
            return {"score": self.decode(results).best[""]}

    mrc.register("served", Served)


def write_model(folder, seed=0, task="similarity"):
    config, random = tiny.tiny_config(layers=1), np.random.RandomState(seed)
    width = config.hidden_size
    shapes = {
        **{name: shape for name, shape in tiny.shapes_of(config).items() if name not in tiny.HEAD},
        "bert/pooler/dense/kernel": (width, width),
        "bert/pooler/dense/bias": (width,),
        "similarity/weights": (width, 1),
        "similarity/bias": (1,),
    }
    weights = {name: np.float32(random.normal(0, 0.5, shape)) for name, shape in shapes.items()}
    return tiny.write_tiny_folder(folder, config, weights, Head("ForSimilarity"), task=task)


def predicted(capsys, tmp_path, *models):
    rows = [
        {"id": f"p{n}", "sentence1": one, "sentence2": other, "score": n}
        for n, (one, other) in enumerate(PAIRS)
    ]
    (tmp_path / "in.json").write_text(json.dumps(rows))
    files = ["--input", tmp_path / "in.json", "--output_dir", tmp_path / "out"]
    assert "PEARSON" in run_here(capsys, "predict", "--model", *models, *files, "--top_k", 1).err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"predictions.json", RECORD}
    predictions = read_json(tmp_path / "out" / "predictions.json")
    assert list(predictions) == [row["id"] for row in rows]
    return np.array(list(predictions.values()))


def test_an_ensemble_predicts_the_mean_of_its_models(package, tmp_path, capsys, small_shards):
    models = [write_model(tmp_path / str(seed), seed) for seed in (0, 1)]
    examples = [package.Pair(str(n), texts, None, "") for n, texts in enumerate(PAIRS)]
    alone = [each.outputs["similarity"] for each in Ensemble.open(models).load().run(examples)]
    assert len(set(alone[0])) > 5 and not np.allclose(*alone, atol=0.01)
    np.testing.assert_allclose(predicted(capsys, tmp_path, *models), np.mean(alone, 0), atol=1e-6)


def test_a_saved_model_gives_the_sources_outputs(tmp_path):
    model, batch = write_model(tmp_path / "model"), random_batch(7, 16)
    [outputs] = run_saved_model(export(model, "saved_model", tmp_path / "saved"), [batch])
    assert list(outputs) == ["similarity"]
    expected = network_of(model)(batch)["similarity"]
    np.testing.assert_allclose(outputs["similarity"], expected, atol=1e-5)


@pytest.mark.parametrize(("flags", "tolerance"), [([], 1e-5), (["--quantize", "int8"], 0.02)])
def test_an_onnx_export_predicts_as_its_source(tmp_path, capsys, flags, tolerance):
    model = write_model(tmp_path / "model")
    actual = predicted(capsys, tmp_path, export(model, "onnx", tmp_path / "onnx", *flags))
    np.testing.assert_allclose(actual, predicted(capsys, tmp_path, model), atol=tolerance)


@pytest.mark.parametrize("words", [["predict", "--text", "who", "it"], ["serve", "--port", 0]])
def test_a_task_that_is_not_servable_predicts_only_for_files(tmp_path, capsys, words):
    said = run_here(capsys, *words, "--model", write_model(tmp_path / "model"), expect=2).err
    assert "is for --task similarity, which predicts only for files" in said


@pytest.mark.parametrize("tag", [None, "sentence-similarity", "text-classification"])
def test_a_servable_task_is_served_what_predict_prints(package, tmp_path, capsys, tag):
    from mrc.serving.app import _body_type
    from mrc.serving.contracts import contract_for
    from mrc.serving.limits import Refusal
    from mrc.serving.page import try_it_page
    from mrc.serving.service import Service

    register_servable(package, tag)
    model = write_model(tmp_path / "model", task="served")
    printed = json.loads(run_here(capsys, "predict", "--model", model, "--text", "who", "it").out)
    ensemble = Ensemble.open([model]).load()
    contract = contract_for(ensemble.models[0], None)
    service = Service(contract, ensemble, 8, lambda _: None)
    service.warm_up()

    def post(inputs):
        body = _body_type(contract).model_validate({"inputs": inputs})
        return service.answer(body.inputs, contract.Parameters())

    assert post(["who", "it"]) == (printed, []) and list(printed) == ["score"]
    for inputs, message in [("who", "give two texts"), ([], "give a text for each of: text")]:
        with pytest.raises(Refusal, match=message):
            post(inputs)
    assert 'data-contract="prediction"' in try_it_page(contract, has_token=False)
