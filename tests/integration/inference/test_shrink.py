"""`shrink`: every family against transformers, and what becomes of a pruned model."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

import mrc
from models.config import BertConfig, LayerSize
from mrc.inference.model import Model
from mrc.inference.shrink import sample_batches, write_pruned
from mrc.inference.shrink.graph import BlockGraph
from mrc.inference.shrink.pruner import Pruner
from mrc_base.errors import UserError
from tests import cli
from tests.end_to_end.models.families.test_against_transformers import run_ours
from tests.toy import losses, run_here, value_of
from tests.unit.models.families import tiny
from tests.unit.models.tiny_weights import VOCABULARY

READER, CLASSIFIER = "ForQuestionAnswering", "ForSequenceClassification"


def save_with_tokenizer(folder, family, architecture, **changes):
    theirs = tiny.save_theirs(folder, family, architecture, **changes)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return theirs


def silence_units(theirs):
    """Cut off the first head of the first layer, and every second neuron of each layer."""
    import torch

    linear = {name: x for name, x in theirs.named_modules() if isinstance(x, torch.nn.Linear)}
    ends = ("attention.output.dense", "attn.Wo", "out_lin")
    with torch.no_grad():
        next(x for name, x in linear.items() if name.endswith(ends)).weight[:, :4] = 0
        for layer in linear.values():
            if layer.in_features == 12:
                layer.weight[:, ::2] = 0


@pytest.mark.parametrize(
    ("family", "architecture"),
    [
        *((name, READER) for name in ("distilbert", "electra", "deberta-v2", "deberta-v3")),
        *((name, CLASSIFIER) for name in ("roberta", "modernbert")),
        ("bert", "ForTokenClassification"),
    ],
)
def test_units_that_do_nothing_go_and_the_logits_stay(tmp_path, family, architecture):
    source, pruned = tmp_path / "source", tmp_path / "pruned"
    changes = {"n_layers": 2} if family == "distilbert" else {"num_hidden_layers": 2}
    if architecture == "ForTokenClassification":
        changes["id2label"] = {0: "O", 1: "B-X"}
    theirs = save_with_tokenizer(source, family, architecture, **changes)
    silence_units(theirs)
    theirs.save_pretrained(source)

    model = Model.open(source, {"max_seq_length": 32})
    batches = [tiny.random_batch(*range(first, 30)) for first in (3, 4, 5)]
    with closing(BlockGraph(model, 1, None)) as graph:
        pruner = Pruner(graph, model.config, batches)
        speedup = pruner._cost([8, 12, 8, 12]) / pruner._cost([4, 6, 8, 6]) - 1e-6
        config, weights = pruner.prune(speedup)
    assert config.layer_sizes == (LayerSize(1, 6), LayerSize(2, 6))

    pruned.mkdir()
    write_pruned(pruned, model, config, weights)
    assert BertConfig.from_json_file(pruned / "config.json") == config
    batch = tiny.random_batch(21, 9, 18)
    expected = tiny.their_logits(theirs, batch).detach().numpy()
    real = batch["input_mask"][:, :, None] if expected.ndim == 3 else 1
    logits, _ = run_ours(pruned, config, architecture, batch)
    np.testing.assert_allclose(logits * real, expected * real, atol=1e-3)


@pytest.fixture(scope="module")
def shrunk(sample_run, tmp_path_factory):
    """The sample's reader at half its cost, its data, and what the command printed."""
    folder = tmp_path_factory.mktemp("shrunk")
    mrc.registry.load_task("squad2").write_sample(folder)
    flags = ("--model", sample_run, "--input", folder / "train.json", "--threads", 1)
    done = cli.run("shrink", *flags, "--output_dir", folder / "model")
    return folder / "model", folder / "dev.json", json.loads(done.stdout)


def test_it_keeps_the_score(shrunk):
    model, _, summary = shrunk
    assert summary["before"]["f1"] > 80
    assert summary["after"]["f1"] > summary["before"]["f1"] - 10
    assert summary["agreement"] > 80
    assert sum(summary["widths"]) < 2 * 128 and not summary["opens_in_transformers"]
    assert json.loads((model / "mrc_settings.json").read_bytes())["format"] == 2
    card = (model / "README.md").read_text()
    assert "### Pruning" in card and "library_name: transformers" not in card


def test_it_predicts_exports_and_trains_on(shrunk, tmp_path, capsys):
    model, dev, summary = shrunk
    export = ("export", "--model", model, "--output_dir", tmp_path / "int8", "--format")
    assert "pruned" in run_here(capsys, *export, "tf1_checkpoint", expect=2).err
    run_here(capsys, *export, "onnx", "--quantize", "int8")
    answers = []
    for each in (model, tmp_path / "int8"):
        run_here(capsys, "predict", "--model", each, "--input", dev, "--output_dir", tmp_path / "a")
        answers.append(json.loads((tmp_path / "a/predictions.json").read_bytes()))
    assert np.mean([answers[0][key] == answers[1][key] for key in answers[0]]) > 0.9

    training = ("--model", model, "--train_file", dev, "--seed", 1, "--threads", 1)
    training += ("--max_steps", 2, "--log_interval", 1, "--lr", 1e-4, "--layers", 1)
    run_here(capsys, *training, "--output_dir", tmp_path / "run")
    assert np.isfinite(losses(tmp_path / "run")).all()
    config = BertConfig.from_json_file(tmp_path / "run/seed_1/best/config.json")
    assert config.sizes == ((summary["heads"][1], summary["widths"][1]),)


def test_one_width_opens_in_transformers_and_needs_no_labels(sample_run, shrunk, tmp_path, capsys):
    import transformers

    rows = json.loads(shrunk[1].read_bytes())
    bare = [{key: row[key] for key in ("id", "question", "context")} for row in rows]
    (tmp_path / "bare.json").write_text(json.dumps(bare))
    folder = shutil.copytree(shrunk[0], tmp_path / "model")  # an earlier result is replaced
    flags = ("--model", sample_run, "--input", tmp_path / "bare.json", "--output_dir", folder)
    said = run_here(capsys, "shrink", *flags, "--speedup", 1.2, "--same_width", "--threads", 1)
    summary = json.loads(said.out)
    assert summary["opens_in_transformers"] and summary["agreement"] > 80 and not summary["after"]
    assert json.loads((folder / "mrc_settings.json").read_bytes())["format"] == 1

    theirs = transformers.AutoModelForQuestionAnswering.from_pretrained(folder).eval()
    assert [theirs.config.intermediate_size] * 2 == summary["widths"] != [128] * 2
    batch, config = tiny.random_batch(9, 9), BertConfig.from_json_file(folder / "config.json")
    expected = tiny.their_logits(theirs, batch).detach().numpy()
    np.testing.assert_allclose(run_ours(folder, config, READER, batch)[0], expected, atol=1e-4)


def test_what_is_refused(shrunk, tmp_path, capsys):
    model, dev, _ = shrunk
    save_with_tokenizer(tmp_path / "albert", "albert", READER)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/README.md").write_text("Notes")
    (tmp_path / "one.json").write_text(json.dumps(json.loads(dev.read_bytes())[:1]))
    usual = ["--model", model, "--input", dev, "--output_dir", tmp_path / "out"]
    for flags, message in [
        (("--model", tmp_path / "albert", "--max_seq_length", 32), "is ALBERT, whose layers"),
        (("--output_dir", model), "holds the model itself"),
        (("--output_dir", tmp_path / "theirs"), "holds README.md"),
        (("--input", tmp_path / "one.json"), "at least two different texts"),
        (("--speedup", 1), "a number above 1"),
        (("--speedup", 50), "the most for this model is"),
        (("--same_width",), "all of one size"),
    ]:
        assert message in run_here(capsys, "shrink", *usual, *flags, expect=2).err
    assert not list(value_of(usual, "--output_dir").glob("*"))
    assert (tmp_path / "theirs/README.md").read_text() == "Notes"


@pytest.mark.parametrize("task", ["classify", "ner", "choice", "spans", "pretrain"])
def test_the_other_tasks(task, tmp_path, capsys):
    mrc.registry.load_task(task).write_sample(tmp_path)
    [data] = tmp_path.glob("dev.*")
    common = ("--threads", 1, "--output_dir")
    run_here(capsys, "--task", task, "--seed", 1, "--max_steps", 2, *common, tmp_path / "run")
    flags = ("--model", tmp_path / "run", "--input", data, "--speedup", 1.3)
    expected = 2 if task == "pretrain" else 0
    said = run_here(capsys, "shrink", *flags, *common, tmp_path / "out", expect=expected)
    if task == "pretrain":
        assert "is for --task pretrain" in said.err
    else:
        summary = json.loads(said.out)
        assert summary["before"].keys() == summary["after"].keys() != set()
        assert Model.open(tmp_path / "out").task == Model.open(tmp_path / "run/seed_1/best").task


def test_the_sample_is_limited_in_tokens(shrunk):
    model = Model.open(shrunk[0])
    examples = model.task.read([str(shrunk[1])], model.settings)
    tokens = sum(each["input_mask"].sum() for each in sample_batches(model, examples, 500))
    assert 500 <= tokens < 500 + model.settings.max_seq_length


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ([[1, 4], [1, 4]], "must be a list of objects"),
        (3, "must be a list of objects"),
        ([{"num_attention_heads": 1, "intermediate_size": 4}], "has 1 entries"),
        ([{"num_attention_heads": 3, "intermediate_size": 4}] * 2, "from 1 to 2, not 3"),
    ],
)
def test_wrong_layer_sizes_in_a_config(sizes, message):
    with pytest.raises(UserError, match=message):
        BertConfig.from_dict({**tiny.CONFIGS["deberta-v3"], "layer_sizes": sizes})
