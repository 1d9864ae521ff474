"""What is read of Markdown, HTML, plain text and data files, and where it lies in them."""

import errno
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc.inference.documents import store
from mrc.inference.documents.chunks import chunks_of
from mrc.inference.documents.formats.markdown_text import read_markdown
from mrc.inference.documents.index import Documents
from mrc.inference.documents.passages import Passage
from preprocess.files import opening
from tests.unit.inference.documents.test_index import write

FILLER = "This guide explains how to unpack, place and clean it. " * 6


def best(folder, files, question):
    return Documents([write(folder, files)]).search(question).chunks[0]


def manual(name, years):
    return f"# {name}\n\n{FILLER}\n\n## Warranty\n\nThe warranty lasts {years} years."


@pytest.mark.parametrize(
    "files",
    [
        {"a.md": manual("Brisa kettle", 2), "b.md": manual("Tolvo toaster", 5)},
        {"brisa-kettle.txt": "It lasts 2 years.", "tolvo_toaster.txt": "It lasts 5 years."},
        {"kettle/care.txt": "It lasts 2 years.", "toaster/care.txt": "It lasts 5 years."},
        {"a.csv": "title,text\nBrisa kettle,It lasts 2 years.\nTolvo toaster,It lasts 5 years."},
        {"a.txt": "It lasts 2 years.", "b.html": "<title>Toaster</title><p>It lasts 5 years."},
        {"a.txt": "It lasts 2 years.", "b.md": "---\ntitle: Toaster\n---\nIt lasts 5 years."},
        {"a.txt": "It lasts 2 years.", "faq.csv": "question,answer\nMy toaster?,It lasts 5 years."},
    ],
)
def test_a_chunk_is_found_by_its_subject_which_is_not_its_text(tmp_path, files):
    chunk = best(tmp_path, files, "How many years does the toaster's warranty last?")
    assert "5 years" in chunk.text and "toaster" not in chunk.text.lower()
    assert "toaster" in chunk.subject.lower()


@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_a_superscript_does_not_change_a_number(tmp_path, name):
    saved = "The 4<sup>th</sup> fan lasts 10<sup>6</sup> turns since 1990.<sup>2</sup>"
    assert best(tmp_path, {name: saved}, "fan").text == "The 4th fan lasts 10^6 turns since 1990.^2"


def test_a_superscript_may_hold_other_tags(tmp_path):
    saved = "The 4<sup><span>th</span></sup> fan, 10<sup><i>6</i></sup> and 7<sup></sup>0"
    assert best(tmp_path, {"a.html": saved}, "fan").text == "The 4th fan, 10^6 and 70"


def test_an_accordion_is_read_and_other_buttons_are_not(tmp_path):
    saved = '<p><button aria-expanded="false">How long?</button><p hidden="until-found">A year.'
    chunk = best(tmp_path, {"a.html": f"{saved}<button>Buy</button>"}, "year")
    assert chunk.text.split() == ["How", "long?", "A", "year."]


def test_one_accent_does_not_make_a_file_foreign(tmp_path):
    files = {"a.txt": "Café opening hours\nMonday 9-5", "b.txt": "Le café était fermé hier à midi."}
    languages = Documents([write(tmp_path, files)]).languages
    assert list(languages.values()) == ["terse", "other"]


def test_a_heading_ends_at_the_next_of_its_level():
    text = "# Shop\n\n## Kettle\n\n### Care\n\nDescale.\n\n## Toaster\n\n### Care\n\nShake."
    text += "\n\n### Price\n\nNine."
    chunks = list(chunks_of(read_markdown(text), "list"))
    assert [chunk.heading for chunk in chunks] == ["Care", "Care", "Price"]
    assert chunks[-1].with_subject == "list. Shop. Toaster.\n\nPrice\n\nNine."


def test_a_list_keeps_its_lead_in_however_long_it_is():
    items = "\n\n".join(f"- item {number}, with some more words" for number in range(80))
    chunks = list(chunks_of(Passage(f"{FILLER}Bring these:\n\n{items}\n\n{FILLER}"), "rules"))
    with_items = [chunk for chunk in chunks if "- item" in chunk.text]
    assert len(with_items) > 1 and all("Bring these" in x.with_subject for x in with_items)
    assert "Bring these" not in chunks[-1].with_subject


@pytest.mark.parametrize(
    ("saved", "read"),
    [
        ("claim reim-\nbursement now", "claim reimbursement now"),
        ("claim reim- \r\n  bursement now", "claim reimbursement now"),
        ("reim\xadburse\xad\nment now", "reimbursement now"),
        ("well-known, or well-\nknown now", "well-known, or well-known now"),
        ("Anglo-\nSaxon, 1914-\n1918 now", "Anglo-Saxon, 1914-1918 now"),
        ("US-\nbased x-\nray, REIM-\nBURSED now", "US-based x-ray, REIMBURSED now"),
        ("pre-\nand post-war now", "pre-\nand post-war now"),
        ("this -\nthat now", "this -\nthat now"),
    ],
)
def test_broken_words_are_joined_and_offsets_still_count_in_the_file(saved, read):
    [chunk] = chunks_of(Passage(saved), "a")
    assert chunk.text == read and saved[chunk.in_file(read.rindex("now")) :] == "now"


def test_markdown_is_read_without_markup_or_comments():
    source = (
        "---\nauthor: Ivo\n---\n\n# Canteen\n\n<!-- At nine. -->\n"
        "[Hale &amp; Sons](https://example.org/open) open at ~~six~~**seven**.<!-- or 8 -->\n\n"
        "| Dish | Price |\n|---|---|\n| `Soup` | 4 |\n"
    )
    [chunk] = chunks_of(read_markdown(source), "a")
    assert chunk.text == "Canteen\n\nHale & Sons open at seven.\nDish; Price\nSoup; 4"
    assert chunk.in_file(chunk.text.index("seven")) == source.index("seven")


MARKUP = [
    "{}",
    "**{}**",
    "`{}`",
    "[{}](http://w0/w1)",
    "<b>{}</b>",
    "<!-- w2 --> {}",
    "![w3](x) {}",
]
OPENINGS = [" ", "\n", "\n\n", "\r\n\r\n", "\n\n## ", "\n\n- ", "\n\n> ", "\n\n1. ", " &amp; "]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(OPENINGS), st.sampled_from(MARKUP)), max_size=12))
def test_each_word_of_markdown_is_read_once_and_knows_its_place(parts):
    source = "".join(gap + markup.format(f"x{n}y") for n, (gap, markup) in enumerate(parts))
    places = [
        chunk.in_file(word.start())
        for chunk in chunks_of(read_markdown(source), "a")
        for word in re.finditer(r"x\d+y", chunk.text)
    ]
    assert places == [word.start() for word in re.finditer(r"x\d+y", source)]


def test_html_is_read_as_a_browser_shows_it(tmp_path):
    page = (
        '<meta charset="iso-8859-1"><style>p {}</style><script>var opens = 12</script>'
        "<nav>Home</nav><h1>Caf\xe9</h1><p hidden>Old.</p><!-- Older. -->"
        "<p>Run by <b>Hale &amp;\n Sons</b> at&nbsp;\x804.<ul><li>Soup<li>Tea</ul>"
        "<table><tr><th>Day<th>Opens<tr><td><p>Monday</p><td>7</table>"
    )
    chunk = best(tmp_path, {"a.html": page.encode("latin-1")}, "soup")
    assert (
        chunk.text == "Café\n\nRun by Hale & Sons at €4.\n\n- Soup\n- Tea\n\nDay; Opens\nMonday; 7"
    )
    assert chunk.heading == "Café"


def test_records_are_read_under_their_usual_names_and_the_rest_are_counted(tmp_path):
    records = [{"content": "fox 1"}, {"body": "fox 2"}, {"text": ["fox 3"]}, {"prose": "fox 4"}]
    documents = Documents([write(tmp_path, {"a.jsonl": "\n".join(map(json.dumps, records))})])
    assert [x.text for x in documents.search("fox").chunks] == ["fox 1", "fox 2", "fox 3"]
    [(_, cause)] = documents.skipped
    assert cause.startswith("1 of its 4 records") and cause.endswith("(line 4)")


def test_every_unreadable_document_is_named_but_pictures_are_counted(tmp_path, caplog):
    files = {f"{number:02}.{kind}": "[" for number in range(30) for kind in ("json", "png", "doc")}
    Documents([write(tmp_path, {**files, "a.txt": "fox", "b.html": '<meta charset="hex">zebra'})])
    assert [caplog.text.count(f"{tmp_path}/29.{x}") for x in ("json", "doc", "png")] == [1, 1, 0]
    assert "19.png and 10 more" in caplog.text


def test_only_changed_files_are_read_again_and_the_index_equals_a_new_one(tmp_path, monkeypatch):
    files = {"a.txt": "red fox", "b.txt": "red hen", "c.txt": "old secret fox", "e.json": "["}
    folder = write(tmp_path / "docs", files)
    Documents([folder], cache_dir=tmp_path / "cache")
    write(folder, {"b.txt": "red cat", "d.txt": "fox and cat"})
    (folder / "c.txt").unlink()
    new = Documents([folder], cache_dir=tmp_path / "other")

    read, names = store.read_document, []
    monkeypatch.setattr(store, "read_document", lambda *x: names.append(x[0][-5:]) or read(*x))
    updated = Documents([folder], cache_dir=tmp_path / "cache")
    assert names == ["b.txt", "d.txt"] and updated.skipped == new.skipped != []
    for question in ("red fox", "cat", "hen", "secret"):
        assert updated.search(question) == new.search(question)
    kept = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert kept and not any(b"secret" in path.read_bytes() for path in kept)


@pytest.mark.parametrize(
    "saved",
    [
        "<!doctype html><title>Care</title><header>One</header><main><p>fox</p></main>",
        "<html><body><p>One</p></body></html>\n<p>fox</p>",
        "<html><body><p>One</body></html><html><head><title>Two</title></head><body><p>fox</html>",
    ],
)
def test_html_outside_the_body_is_read(tmp_path, saved):
    assert best(tmp_path, {"a.html": saved}, "fox").text == "One\n\nfox"


def test_a_heading_is_read_as_a_browser_shows_it(tmp_path):
    saved = '<meta charset="Shift_JIS"><h2>① Care<a class="headerlink">&para;</a></h2><p>fox'
    assert best(tmp_path, {"a.html": saved.encode("cp932")}, "fox").heading == "① Care"


@pytest.mark.parametrize(
    ("saved", "read"),
    [
        ("It costs <del>5</del>6, or <s>7</s><span>8</span>.", "It costs 6, or 8."),
        ("| Dish | Price |\n|-|-|\n| Soup | 4 |\n| | 5 |", "Dish; Price\nSoup; 4\n5"),
    ],
)
def test_markdown_runs_nothing_together(saved, read):
    assert read_markdown(saved).text == read


def test_a_file_that_the_disk_failed_to_give_is_read_the_next_time(tmp_path, monkeypatch):
    def failing(path, mode):
        if path.endswith("b.txt"):
            raise OSError(errno.EIO, "Input/output error")
        return open(path, mode)

    write(tmp_path, {"a.txt": "fox", "b.txt": "hen"})
    with monkeypatch.context() as patch:
        patch.setattr(opening, "open", failing, raising=False)
        assert Documents([tmp_path]).skipped
    assert Documents([tmp_path]).search("hen").chunks
