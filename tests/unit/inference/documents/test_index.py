import gzip
import json
import os
import shutil

import pytest

from mrc.inference.documents import store
from mrc.inference.documents.index import Documents
from mrc.inference.documents.task import recalls
from mrc_base.errors import UserError
from preprocess.reading.examples import GoldAnswer, Question
from preprocess.reading.files import read_questions
from tests.toy import run_here

TEXTS = {
    "en.md": "[Ada](ada.md) was translating papers.\n\n| text | n |\n|---|---|\n| café | 1 |",
    "zh/simplified.txt": "船只沿着银溪驶来，市场上出售熏鱼。",
    "zh/traditional.txt": "這座圖書館建於清朝。",
    "ja.txt": "東京タワーは電波塔です。",
    "ko.txt": "서울은 한국의 수도이다.",
    "hi.txt": "किताब मेज़ पर है।",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("Who translated the paper?", "en.md"),
        ("ＣＡＦＥ?", "en.md"),
        ("市场出售什么？", "zh/simplified.txt"),
        ("图书馆", "zh/traditional.txt"),
        ("ﾀﾜｰとは何か", "ja.txt"),
        ("수도는 어디인가?", "ko.txt"),
        ("किताब कहाँ?", "hi.txt"),
    ],
)
def test_a_question_finds_its_file_in_any_script_and_spelling(tmp_path, question, name):
    [best] = Documents([write(tmp_path, TEXTS)], top_k=1).search(question).chunks
    assert best.file == str(tmp_path / name)


def test_scores_and_order_are_the_librarys(tmp_path):
    import bm25s

    texts = ["red fox red", "red hen", "blue fox fox jump high", "green frog", "hen red"]
    documents = Documents([write(tmp_path, {f"{n}.txt": x for n, x in enumerate(texts)})], 9)
    theirs = bm25s.BM25(k1=1.2, b=0.75)
    theirs.index([[str(n), *text.split()] for n, text in enumerate(texts)], show_progress=False)
    hits = documents.search("Is a red fox red?")
    assert [chunk.text for chunk in hits.chunks] == [texts[n] for n in (0, 1, 4, 2)]
    assert hits.scores == pytest.approx(theirs.get_scores(["red", "fox", "red"])[[0, 1, 4, 2]])
    assert documents.search("zebra?").chunks == []


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.txt", lambda text: text.encode("utf-8-sig")),
        ("a.TXT", lambda text: text.encode("utf-16")),
        ("a.md", lambda text: text.encode("big5")),
        ("a.md.gz", lambda text: gzip.compress(text.encode("big5"))),
    ],
)
def test_a_file_gives_the_same_range_however_it_was_saved(tmp_path, name, saved):
    text = "一些別的話。" * 30 + "\r\n\r\n圖書館建於清朝。\r\n"
    documents = Documents([write(tmp_path, {name: saved(text)})], encoding="big5")
    [chunk] = documents.search("圖書館").chunks
    assert (chunk.start, chunk.text) == (184, "圖書館建於清朝。")


def test_data_files_give_each_passage_once_with_its_record(tmp_path):
    paragraphs = [{"context": "hen", "qas": []}, {"context": "fox one", "qas": []}]
    files = {
        "a.json": json.dumps({"data": [{"paragraphs": paragraphs}]}),
        "b.jsonl": '{"context": "fox one", "question": "?"}\n{"text": "fox two \\ud83d"}\n',
        "c.csv": 'id,passage\n1,hen\n2,"fox, three"\n',
    }
    chunks = Documents([write(tmp_path, files)]).search("fox").chunks
    assert [(os.path.basename(each.file), each.record, each.text) for each in chunks] == [
        ("a.json", "data[0].paragraphs[1]", "fox one"),
        ("b.jsonl", "line 2", "fox two \ufffd"),
        ("c.csv", "line 3", "fox, three"),
    ]


def test_what_is_left_out_is_named_each_time(tmp_path, caplog):
    files = {"a.txt": "fox", "copy.md": "fox", "empty.txt": "\ufeff\n", "package.json": "{}"}
    write(tmp_path, {**files, "scan.pdf": b"%PDF\xff", ".git/b.txt": "fox too", "._a.txt": b"\xff"})
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.txt")
    for _ in range(2):
        caplog.clear()
        assert len(Documents([tmp_path, tmp_path / "a.txt"])) == 1
        for name in ("copy.md", "empty.txt", "package.json", "scan.pdf", "pipe.txt"):
            assert caplog.text.count(name) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no such folder"),
        ({"a.png": "x"}, "has no such file"),
        ({"a.csv": "x,y\n1,2"}, "no words to search"),
        ({"b.txt": "圖書館建於清朝".encode("big5")}, "b.txt: line 1.*--encoding"),
        ({"a.json": '{"text": '}, "a.json: line 1"),
    ],
)
def test_bad_documents_are_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        Documents([write(tmp_path / "docs", files)])


MANY = {f"{number:03}.txt": f"fox {number}" for number in range(300)}


@pytest.mark.parametrize(
    ("name", "content"), [("150.txt", b"caf\xe9 au lait"), ("150.json", "[{"), ("150.md", b"BZh9")]
)
def test_one_bad_file_among_many_is_named_and_stops_nothing(tmp_path, name, content, caplog):
    documents = Documents([write(tmp_path, {**MANY, name: content})])
    assert [each.file for each in documents.skipped] == [str(tmp_path / name)]
    assert len(documents) == len({*MANY} - {name})
    assert caplog.text.count(str(tmp_path)) == caplog.text.count(name) == 1


def test_an_error_about_all_of_many_documents_counts_them(tmp_path):
    with pytest.raises(UserError, match=r"002\.txt and 297 more: no words"):
        Documents([write(tmp_path / "empty", dict.fromkeys(MANY, ""))])
    write(tmp_path / "scans", {f"{number:03}/a.png": "" for number in range(300)})
    with pytest.raises(UserError, match="002 and 297 more: has no such file"):
        Documents(sorted((tmp_path / "scans").iterdir()))


def test_the_cache_lists_many_documents_in_a_short_line(tmp_path, capsys):
    Documents([write(tmp_path / "docs", MANY)], cache_dir=tmp_path / "cache")
    assert (
        "002.txt and 297 more\n" in run_here(capsys, "cache", "--cache_dir", tmp_path / "cache").out
    )


def test_the_index_is_cached_by_content(tmp_path, monkeypatch):
    read, calls = store.read_document, []
    monkeypatch.setattr(store, "read_document", lambda *given: calls.append(1) or read(*given))
    first, moved = write(tmp_path / "first", {"a.txt": "red fox"}), tmp_path / "moved"
    Documents([first], cache_dir=tmp_path / "cache")
    shutil.move(first, moved)
    [chunk] = Documents([moved], cache_dir=tmp_path / "cache").search("fox").chunks
    assert chunk.file == str(moved / "a.txt") and len(calls) == 1
    write(moved, {"a.txt": "red hen"})
    assert Documents([moved], cache_dir=tmp_path / "cache").search("hen").chunks


def test_recall_tells_the_answer_from_the_passage(tmp_path):
    texts = ["The fox lives in the Old\nWood by the river.", "A fox fox was seen in the old wood."]
    documents = Documents([write(tmp_path, {"a.txt": texts[0], "b.txt": texts[1]})])
    gold = (GoldAnswer("old wood"),)
    questions = [
        Question("second", "fox", " ".join(texts[0].split()), gold),
        Question("missed", "river", texts[1], (GoldAnswer("was seen"),)),
        Question("bare", "seen", "", gold),
        Question("unlabelled", "fox", "", None),
    ]
    found = recalls(questions, [documents.search(each.text) for each in questions])
    assert found == {"answer": (200 / 3, 200 / 3, 3), "passage": (0, 50, 2)}


@pytest.mark.parametrize(
    ("asked", "among"),
    [("squad1/dev_500.json", "squad1/dev-v1.1.json"), ("drcd/dev_part.json",) * 2],
)
def test_real_questions_find_their_passages(public_data, asked, among):
    questions, documents = read_questions([public_data / asked]), Documents([public_data / among])
    assert recalls(questions, [documents.search(x.text) for x in questions])["passage"].any >= 90
