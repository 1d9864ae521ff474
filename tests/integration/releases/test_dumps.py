"""The public reader and decoder open the dumps that a release wrote."""

import numpy as np

import mrc
from tests.integration.releases.jobs import WINDOW, data_flags
from tests.integration.releases.likeness import read


def test_the_labels_of_a_dump_decode_to_the_gold_answers(release, data, tmp_path):
    """One format serves, since test_stored.py holds each one's bytes to today's."""
    flags = [*data_flags("squad2", data), *WINDOW, "--vocab_file", data / "vocab.txt"]
    release.run("preprocess", *flags, "--output_dir", tmp_path)
    dump, file = mrc.Dump(tmp_path / "dev.npy"), data / "dev_unanswerable.json"
    batch = dump.collate(list(dump))
    logits = [np.eye(32)[batch[name]] for name in ("start_positions", "end_positions")]
    answers = mrc.decode_answers(dump, *logits, file).best

    [article] = read(file)["data"]
    golds = {
        question["id"]: "".join(answer["text"] for answer in question["answers"])
        for paragraph in article["paragraphs"]
        for question in paragraph["qas"]
    }
    assert answers == {**golds, "q7": ""}  # whose answer is not in its passage
