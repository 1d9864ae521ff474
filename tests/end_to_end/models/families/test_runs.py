"""From transformers' folder through training to answers, exports, and transformers again."""

import json
from contextlib import closing

import numpy as np
import pytest

from models.weights.folder import write_model_folder
from mrc import Reader
from mrc.inference.backends.onnx import OnnxBackend
from mrc.inference.backends.tensorflow import TensorFlowBackend
from mrc.inference.model import Model
from mrc_base.files import read_json, write_json
from tests.end_to_end.inference.export.exports import export, network_of
from tests.toy import metrics, run_here
from tests.unit.models.families import tiny
from tests.unit.models.tiny_weights import VOCABULARY
from tests.unit.tokenizations import published

ANSWERS = {"text": ["it"], "answer_start": [10]}
DATA = {
    "squad": ("jsonl", [{"question": "who", "context": "who wrote it", "answers": ANSWERS}]),
    "classify": ("jsonl", [{"text": text, "label": text} for text in ("who", "it")]),
    "pretrain": ("txt", ["who wrote it\nits who\nwrote its\n"] * 4),
}
TOKENIZERS = {  # the others are given WordPiece
    "roberta": published.ROBERTA,
    "albert": published.ALBERT,
    "modernbert": published.MODERNBERT,
}


def with_vocabulary(folder):
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", encoding="utf-8")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})
    return folder


@pytest.mark.parametrize(
    ("family", "task", "auto_class"),
    [
        ("roberta", "squad", "AutoModelForQuestionAnswering"),
        ("electra", "classify", "AutoModelForSequenceClassification"),
        ("modernbert", "pretrain", "AutoModelForMaskedLM"),
    ],
)
def test_transformers_opens_what_we_trained(tmp_path, capsys, family, task, auto_class):
    import transformers

    start, (suffix, records) = tmp_path / "start", DATA[task]
    tiny.save_theirs(start, family, "Model")
    data = tmp_path / f"data.{suffix}"
    data.write_text("\n".join(records if suffix == "txt" else map(json.dumps, records)))
    run_here(
        capsys,
        *("--task", task, "--model", with_vocabulary(start), "--output_dir", tmp_path / "run"),
        *("--train_file", data, "--dev_file", data, "--keep_overlap", "--max_seq_length", 24),
        *("--max_steps", 2, "--seed", 1, "--lr", 0.1, "--precision", "float32"),
    )
    best = tmp_path / "run/seed_1/best"
    model, info = getattr(transformers, auto_class).from_pretrained(best, output_loading_info=True)
    assert not any(info.values())
    assert read_json(best / "config.json")["architectures"] == [type(model).__name__]

    batch = {**tiny.random_batch(9, 9), "masked_lm_positions": np.tile(np.arange(9), (2, 1))}
    ours = list(network_of(best)(batch).values())
    theirs = tiny.their_logits(model, batch).detach().numpy()
    np.testing.assert_allclose(np.stack(ours, -1).squeeze(), theirs, atol=1e-4)
    if task == "squad":
        assert Reader.load(best).answer("who", "it")[0].text == "it"
    if task == "pretrain":
        assert metrics(tmp_path / "run")[-1].keys() & {"mlm_accuracy", "nsp_accuracy"} == {
            "mlm_accuracy"
        }
        run_here(capsys, "report", tmp_path / "run")


@pytest.mark.parametrize("family", [*tiny.CONFIGS, "distilbert"])
def test_transformers_opens_each_familys_reader_and_its_tokenizer(tmp_path, family):
    import transformers

    name, best = TOKENIZERS.get(family), tmp_path / "best"
    size = {"vocab_size": len(published.ours(name).vocabulary)} if name else {}
    original = tiny.save_theirs(tmp_path / "start", family, "ForQuestionAnswering", **size)
    source = Model.open(with_vocabulary(tmp_path / "start"))
    tokenizer = published.ours(name) if name else source.tokenizer
    with closing(TensorFlowBackend(source.files, source.config, source.task)) as live:
        write_model_folder(best, source.config, live.session.run(live.variables), tokenizer, {})

    auto_class = transformers.AutoModelForQuestionAnswering
    model, info = auto_class.from_pretrained(best, output_loading_info=True)
    assert type(model) is type(original) and not any(info.values())
    batch = tiny.random_batch(21, 9)
    actual, expected = (tiny.their_logits(each, batch).detach() for each in (model, original))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    pair = "who wrote it", "Its café, 北京"
    ids, _ = tokenizer.template.joined([tokenizer.ids_of(text) for text in pair])
    assert transformers.AutoTokenizer.from_pretrained(best)(*pair)["input_ids"] == ids.tolist()


@pytest.mark.parametrize(
    "family", ["albert", "deberta-v3", "modernbert", "deberta-v2", "electra", "ernie"]
)
def test_onnx_gives_their_logits_at_any_size(tmp_path, family):
    model = tiny.save_theirs(tmp_path / "model", family, "ForQuestionAnswering")
    folder = export(with_vocabulary(tmp_path / "model"), "onnx", tmp_path / "onnx")
    network = OnnxBackend(folder / "model.onnx", threads=1)
    for batch in (tiny.random_batch(1), tiny.random_batch(30, 3, 17)):
        real, expected = batch["input_mask"] == 1, tiny.their_logits(model, batch).detach().numpy()
        logits = np.stack(list(network.run_whole(batch).values()), 2)
        np.testing.assert_allclose(logits[real], expected[real], atol=1e-4)


def test_an_export_takes_a_task_and_googles_format_is_for_bert(tmp_path, capsys):
    tiny.save_theirs(tmp_path / "model", "roberta", "ForQuestionAnswering")
    source = with_vocabulary(tmp_path / "model")
    export(source, "tf1_checkpoint", tmp_path / "export", expect=2)
    assert "is RoBERTa, which Google's BERT code cannot run" in capsys.readouterr().err
    export(source, "saved_model", tmp_path / "export", "--task", "squad2")
    assert read_json(tmp_path / "export/mrc_settings.json")["task"] == "squad2"
