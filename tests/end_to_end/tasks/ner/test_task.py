"""--task ner through every verb."""

import json
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from mrc.settings import Settings
from mrc.tasks.scoring import review_seed
from mrc_base.errors import UserError
from tests.stacks.tasks.ner import test_task as in_stacks
from tests.stacks.tasks.ner.test_task import NER, flags_for, load, predict, training_flags
from tests.toy import metrics, results, run_here

sample = in_stacks.sample
run = in_stacks.run


def test_entities_are_slices_of_the_users_text(run, capsys):
    text = "😀 the  mayor thanked  MÁRY\tAlden and snow fell near Port Linton."
    said = run_here(capsys, "predict", "--model", run / "seed_1" / "best", "--text", text)
    entities = json.loads(said.out)["entities"]
    assert [(text[each["start"] : each["end"]], each["type"]) for each in entities] == [
        ("MÁRY\tAlden", "PER"),
        ("Port Linton", "LOC"),
    ]
    assert all(0 < each["probability"] <= 1 for each in entities)


def test_the_report_tells_mistakes_apart(run, tmp_path):
    assert "By kind of error" in (run / "report.html").read_text("utf-8")
    (tmp_path / "gold").write_text("a B-P\nb B-P\nc I-P\nd O\ne B-L\nf B-L\n")
    spans = [("L", 0, 1), ("P", 2, 3), ("P", 6, 7), ("L", 10, 11)]
    found = {"0": [dict(zip(("type", "start", "end"), span)) for span in spans]}
    (tmp_path / "predictions.json").write_text(json.dumps(found))
    review = review_seed(NER, [tmp_path / "gold"], tmp_path, Settings(), None)
    assert [row[1:4] for row in review.mistakes.rows] == [
        ("wrong type", "a (L)", "a (P)"),
        ("wrong edges", "b (P)", "b c (P)"),
        ("spurious", "d (P)", ""),
        ("missed", "", "e (L)"),
    ]


@pytest.mark.parametrize("kind", ["saved_model", "tf1_checkpoint", "onnx"])
def test_a_crf_is_exported_with_its_decoding(run, sample, tmp_path, capsys, kind):
    model, folder = run / "seed_1" / "best", tmp_path / kind
    run_here(capsys, "export", "--model", model, "--format", kind, "--output_dir", folder)
    if kind == "saved_model":  # which `export` has run, and `predict` does not read
        assert load(folder / "config.json")["id2label"] == load(model / "config.json")["id2label"]
    else:
        found = predict(capsys, tmp_path / "found", [folder], sample / "dev.conll")
        assert found == load(run / "seed_1" / "test_predictions.json")


def test_dumped_features_train_as_their_text_does(sample, tmp_path, capsys):
    short = ["--max_train_examples", 40, "--max_seq_length", 64]
    text = [*flags_for(sample, sample, "conll"), *short]
    run_here(capsys, "preprocess", *text, "--dump_format", "tfrecord", "--output_dir", tmp_path)
    ready = [*flags_for(sample, tmp_path, "tfrecord"), *short]
    for name, flags in {"text": text, "ready": ready}.items():
        steps = ["--max_steps", 8, "--output_dir", tmp_path / name]
        run_here(capsys, *flags, *training_flags(sample), *steps)
    assert metrics(tmp_path / "ready") == metrics(tmp_path / "text")
    assert results(tmp_path / "ready")["best"]["f1"] > 0
    seed = tmp_path / "ready" / "seed_1"
    found = predict(capsys, tmp_path / "found", [seed / "best"], tmp_path / "dev.tfrecord")
    assert found == load(seed / "predictions.json")


def test_the_labels_of_other_programs_features(tmp_path, caplog):
    fields = {
        "input_ids": [2, 5, 6, 7, 8, 3, 0],
        "input_mask": [1, 1, 1, 1, 1, 1, 0],
        "segment_ids": [0] * 7,
        "label_ids": [5, 2, 4, 3, 1, 6, 0],
    }
    example, files = tf.train.Example(), [str(tmp_path / "train.tf_record")]
    for name, values in fields.items():
        example.features.feature[name].int64_list.value.extend(values)
    with tf.io.TFRecordWriter(files[0]) as writer:
        writer.write(example.SerializeToString())

    (unnamed,), before = NER.read(files, Settings()), NER.fingerprint(files[0])
    assert [entity.type for entity in unnamed.entities] == ["2", "4", "3", "1"]
    assert "labels.txt is not there" in caplog.text
    (tmp_path / "labels.txt").write_text("[PAD]\nO\nB-P\nI-P\nX\n[CLS]\n[SEP]\n")
    assert NER.read(files, Settings())[0].entities == ((1, 4, "P"),)
    assert NER.fingerprint(files[0]) != before
    (tmp_path / "labels.txt").write_text("O\nB-P\n")
    with pytest.raises(UserError, match=r"record 1: has the label 6, and .* names only 2"):
        NER.read(files, Settings())


def test_faults_in_the_data_are_told(sample, tmp_path, capsys):
    shutil.copy(sample / "dev.conll", tmp_path / "train.conll")
    (tmp_path / "dev.conll").write_text("snow B-WEATHER\nnear O\nBay I-LOC\n")
    flags = ["preprocess", *flags_for(sample, tmp_path, "conll"), "--output_dir", tmp_path]
    assert "lacks their type: WEATHER" in run_here(capsys, *flags).err
    report = load(tmp_path / "report.json")["dev"]
    assert (report["unseen"], report["repaired_ids"]) == (1, ["0"])
    (row,) = np.load(tmp_path / "dev.npy")
    assert row["label_ids"].tolist() == [-100, 0, 0, report["labels"].index("B-LOC"), -100]
    assert row["offsets"][1:-1].tolist() == [[0, 4], [5, 9], [10, 13]]

    assert "dev.conll, line 1 (id 0): word 3" in run_here(capsys, *flags, "--strict", expect=2).err
    assert "no room" in run_here(capsys, *flags, "--max_seq_length", 2, expect=2).err
    for content, cause in {
        "snow O\n": "no sentence has an entity",
        "snow fell": "no labels",
    }.items():
        (tmp_path / "train.conll").write_text(content)
        assert cause in run_here(capsys, *flags, expect=2).err


def logits_of_both(name, words):
    """Our softmax model's and transformers', each from its own tokenizer; and what it missed."""
    import torch
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    from mrc.inference.model import Model
    from preprocess.ner.examples import from_words

    loaded = Model.open(name, {"crf": False, "max_seq_length": 64, "threads": 1}).load()
    _, store, outputs, *_ = loaded.run([from_words("", words, None, "")])
    (ours,) = outputs["logits"]
    model, info = AutoModelForTokenClassification.from_pretrained(name, output_loading_info=True)
    assert tuple(model.config.id2label[n] for n in range(ours.shape[1])) == store.labels
    inputs = AutoTokenizer.from_pretrained(name)(
        words, is_split_into_words=True, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = model(**inputs).logits[0].numpy()
    return ours[: store.lengths[0]], theirs, info, loaded


def test_transformers_opens_the_model_folder(run):
    words = ["the", "mayor", "thanked", "Mary", "Alden", "."]
    ours, theirs, info, _ = logits_of_both(str(run / "seed_1" / "best"), words)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert (list(info["missing_keys"]), list(info["unexpected_keys"])) == ([], ["crf.transitions"])
