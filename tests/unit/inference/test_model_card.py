"""Cards are read with the hub's own parser, and rendered by another's Markdown parser."""

import re
import shlex
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from models.weights.folder import describe_model
from mrc.inference.model_card import Stage, model_card
from mrc.registry import load_task
from mrc_base.files import read_json, write_json
from mrc_base.model_files import find_model
from tests.cli import ROOT
from tests.unit.inference.word_spotter import CONFIG, write_spotter
from tokenizations.tokenizer import Tokenizer

TASK = load_task("squad")
TRAINING = Stage("Training", "Trained.", {"f1": 81.256}, relation="finetune", datasets=["a/b"])
EXPORT = Stage("Export", "Exported.", same_outputs=True)
INT8 = Stage("Export", "Quantised.", relation="quantized")


@pytest.fixture
def local(tmp_path):
    return find_model(str(write_spotter(tmp_path / "alice")))


@pytest.fixture
def from_hub(local):
    return replace(local, name="us/reader@secret-branch", revision="1" * 40)


def with_card(files, text):
    (files.config.parent / "README.md").write_bytes(text.encode())
    return find_model(files.name)


def test_the_hub_reads_the_metadata(from_hub):
    text = model_card(TASK, CONFIG, from_hub, TRAINING)
    data = ModelCard(text).data
    assert (data.base_model, data.base_model_relation) == ("us/reader", "finetune")
    assert (data.pipeline_tag, data.library_name) == ("question-answering", "transformers")
    assert (data.datasets, data.license) == (["a/b"], None)
    assert [(x.metric_type, x.metric_value) for x in data.eval_results] == [("f1", 81.26)]
    assert "1" * 40 in text and "secret" not in text


def test_an_export_carries_on_the_history_but_int8_claims_no_scores(local, from_hub):
    edited = model_card(TASK, CONFIG, from_hub, TRAINING).replace("Trained.", "By us.")
    source = with_card(local, "\ufeff" + edited.replace("\n", "\r\n") + "## Private notes\n")
    exact, int8 = (ModelCard(model_card(TASK, CONFIG, source, x, "onnx")) for x in (EXPORT, INT8))
    for card in (exact, int8):
        assert (card.data.base_model, card.data.base_model_relation) == ("us/reader", "finetune")
        assert re.findall("### (.*)", card.text) == ["Training", "Export"]
        assert "By us." in card.text and "81.26" in card.text and "Private" not in card.text
    assert exact.data.eval_results and not int8.data.eval_results
    direct = ModelCard(model_card(TASK, CONFIG, from_hub, INT8, "onnx"))
    assert direct.data.base_model_relation == "quantized"


@pytest.mark.parametrize("metadata", ["license: mit", "tags: [run-mrc", "tags: 3", "- run-mrc"])
def test_nothing_is_taken_from_another_readme_or_a_local_path(local, metadata):
    source = with_card(local, f"---\n{metadata}\n---\n## How it was made\nBy alice.\n")
    text = model_card(TASK, CONFIG, source, EXPORT)
    assert "alice" not in text and "a local model" in text
    assert ModelCard(text).data.base_model is ModelCard(text).data.license is None


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x>",
        "[a](b) *c* | d",
        "`",
        "`` <b> `",
        " a ",
        "no",
        "a: b #c",
        "正面😀",
        "\\",
        "\n---\nlicense: mit\n---\n## a",
        "\x1b[2J\u202e\x85\udcff",
    ],
)
def test_a_users_text_stays_text(local, text):
    def card_with(words):
        task = replace(load_task("classify"), labels=(words, "other"))
        card = ModelCard(model_card(task, CONFIG, local, TRAINING._replace(scored_on=words)))
        blocks = MarkdownIt("commonmark").enable("table").parse(card.text)
        return card.data, [token for block in blocks for token in block.children or [block]]

    (data, tokens), (usual_data, usual_tokens) = card_with(text), card_with("usual")
    shown = text if text.isprintable() else ascii(text)[1:-1]
    assert [(x.type, x.content) for x in tokens] == [
        (x.type, shown if x.content == "usual" else x.content) for x in usual_tokens
    ]
    assert data.to_dict().keys() == usual_data.to_dict().keys()
    assert data.eval_results[0].dataset_name == shown


def test_a_setting_that_could_be_a_path_is_not_shown(local):
    settings = {"lr": 3e-5, "callbacks": ["mine", "/home/alice/a.py:B"], "to": "host.example:80"}
    text = model_card(TASK, CONFIG, local, EXPORT._replace(settings=settings))
    assert "| `lr` | 3e-05 |\n| `callbacks` | mine, (not shown) |\n| `to` | (not shown) |" in text


def test_the_paths_in_a_tokenizers_config_are_not_saved(local, tmp_path):
    folder = local.config.parent
    paths = dict.fromkeys(["name_or_path", "special_tokens_map_file", "cache_dir"], "/home/alice")
    write_json(folder / "tokenizer_config.json", {"strip_accents": False, **paths})
    tokenizer = Tokenizer(find_model(str(folder)).tokenizer, do_lower_case=True)
    assert tokenizer.saved_config.keys() >= paths.keys()
    describe_model(tmp_path, CONFIG, tokenizer, {})
    saved = read_json(tmp_path / "tokenizer_config.json")
    assert saved["strip_accents"] is False and "alice" not in str(saved)


def test_the_hubs_command_takes_the_manuals_words():
    from click import Context
    from huggingface_hub.cli.hf import app

    manual = (ROOT / "docs/models.md").read_text("utf-8")
    (line,) = re.findall(r"(?m)^hf upload (.*)", manual)
    name, command, words = app.resolve_command(Context(app), ["upload", *shlex.split(line)])
    given = command.make_context(name, words).params
    assert (given["repo_id"], given["local_path"]) == ("OWNER/NAME", "RUN/seed_123/best")
    assert (given["path_in_repo"], given["private"]) == (".", True)
