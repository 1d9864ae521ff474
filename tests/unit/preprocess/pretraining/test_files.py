"""Documents and their sentences, from text and from the reading tasks' files."""

import gzip
import json

import pytest

from preprocess.pretraining.files import read_documents, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["It rained.", "Did it?", '"Yes!"', "1990 was wet."],
        ["Dr. J. Smith of the U.S. Navy paid 3.5 dollars, i.e. little.", "He left."],
        ['"Why?" she asked.', "No mark ends this"],
        ["他说：“下雨了。”", "真的吗？！", "是3.5元!", "好"],
    ],
)
def test_sentences(sentences):
    assert split_sentences((" " if sentences[0].isascii() else "").join(sentences)) == sentences


def test_plain_text_and_the_passages_of_reading_files(tmp_path):
    rows = [{"context": "Both. Ask this.", "question": question} for question in ("Who?", "Why?")]
    files = {
        "text": gzip.compress(b"[1] One. Two.\r\nThree\r\n \r\n\r\nFour"),
        "chinese": "一。二。\n".encode("gb18030"),
        "json": json.dumps(rows).encode(),
        "table": b'"question",context\nWho?,Both. Ask this.\nHow?,Last.\n',
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert list(read_documents([tmp_path / name for name in files], "gb18030")) == [
        ["[1] One.", "Two.", "Three"],
        ["Four"],
        ["一。", "二。"],
        ["Both.", "Ask this."],
        ["Last."],
    ]
