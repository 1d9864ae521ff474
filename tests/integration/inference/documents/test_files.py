"""PDF and Word files as pdfTeX, Chromium, ReportLab and python-docx write them."""

import io
import os
import re
import shutil
import signal
import subprocess
import threading
import zipfile
from contextlib import closing

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph

from benchmarks.document_files import WRITERS
from mrc.inference.documents.formats import pdf_text, word_text
from mrc.inference.documents.index import Documents
from mrc_base.files import read_json
from tests.unit.inference.documents.test_index import write

CLAIMS = "Staff who travel officially may claim reimbursement for accommodation and telephones."


def pdf(*pages, **options):
    """Each page is a list of lines, or None for a picture."""
    file = io.BytesIO()
    canvas = Canvas(file, **options)
    for lines in pages:
        if lines is None:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 500, 700)
        for number, line in enumerate(lines or ()):
            canvas.drawString(72, 760 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def found(folder, question):
    return Documents([folder], top_k=99).search(question).chunks


def page_of(chunk, words):
    return chunk.page_at(chunk.text.index(words))


def test_pdftexs_hyphens_ligatures_headings_and_page_numbers(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    paper = (
        r"\documentclass{article}\setlength{\textwidth}{4.4cm}\hyphenpenalty=-100\begin{document}"
        rf"\section{{Travel}} {f'{CLAIMS} ' * 3} Receipts\newpage\noindent are kept for a year."
        r"\section{Parking} Permits are free.\end{document}"
    )
    write(tmp_path, {"paper.tex": paper})
    subprocess.run(["pdflatex", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)
    raw = pdf_text.PdfReader()
    assert "-\n" in raw.read(str(tmp_path / "paper.pdf")).passages[0].text
    raw.close()

    [chunk] = found(tmp_path / "paper.pdf", "reimbursement")
    assert chunk.text == f"1 Travel\n\n{f'{CLAIMS} ' * 3}Receipts are kept for a year."
    assert (page_of(chunk, "Receipts"), page_of(chunk, "are kept")) == (1, 2)
    assert [x.heading for x in found(tmp_path / "paper.pdf", "permits")] == ["2 Parking"]


def test_a_page_that_chromium_prints_reads_as_its_html_does(tmp_path, tab):
    page = (
        f"<title>Rules</title><h1>Handbook</h1><h2>Travel</h2><p>{f'{CLAIMS} ' * 4}</p>"
        '<h2 style="break-before: page">Visits</h2><p>Bring these:</p><ol><li>a hat<li>boots</ol>'
    )
    tab.set_content(page)
    write(tmp_path, {"a.html": page, "a.pdf": tab.pdf()})
    for question in ("reimbursement", "boots"):
        [printed], [shown] = (found(tmp_path / name, question) for name in ("a.pdf", "a.html"))
        words = [[x for x in each.text.split() if x[0].isalpha()] for each in (printed, shown)]
        assert words[0] == words[1]
        assert (printed.subject, printed.heading) == (shown.subject, shown.heading)
    assert (printed.subject, page_of(printed, "boots")) == ("a. Rules. Handbook", 2)


@pytest.mark.parametrize(("suffix", "write_article"), WRITERS)
def test_a_real_article_comes_back_whole_with_its_pages_or_headings(
    public_data, tmp_path, suffix, write_article
):
    article = read_json(public_data / "squad2" / "train_part.json")["data"][2]
    paragraphs = [" ".join(each["context"].split()) for each in article["paragraphs"]]
    place_of = write_article(tmp_path / f"engines{suffix}", "Steam", paragraphs)
    chunks = found(tmp_path, "engines")
    whole = " ".join(each.text for each in sorted(chunks, key=lambda each: each.start))
    assert re.sub(r"Part \d+\n", "", whole).split() == " ".join(["Steam", *paragraphs]).split()
    for number, paragraph in enumerate(paragraphs):
        for offset, words in [(0, paragraph[:70]), (len(paragraph) - 70, paragraph[-70:])]:
            [chunk] = [each for each in chunks if words in each.text]
            assert (page_of(chunk, words) or chunk.heading) == place_of(number, offset)


def test_running_headers_go_but_what_pages_only_have_in_common_stays(tmp_path):
    names = ("Kettle", "Toaster", "Mixer")
    pages = [["Acme Ltd", x, "It lasts a year.", f"Page {n} of 9"] for n, x in enumerate(names, 7)]
    prices = [["Tea costs", "42"], ["Soup costs", "17"]]
    write(tmp_path, {"a.pdf": pdf(*pages), "b.pdf": pdf(*prices)})
    [chunk] = found(tmp_path, "kettle")
    expected = "Acme Ltd " + " ".join(f"{name} It lasts a year." for name in names)
    assert chunk.text.split() == expected.split()
    assert found(tmp_path, "tea")[0].text == "Tea costs 42 Soup costs 17"


def test_word_is_read_with_its_changes_accepted(tmp_path):
    document = docx.Document()
    document.add_heading("Toaster", 1)
    document.add_paragraph(CLAIMS)
    document.add_heading("Warranty", 2)
    paragraph = document.add_paragraph("It lasts ")
    for change in (
        "<w:del {}><w:r><w:delText>two</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>five</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    paragraph.add_run(" or six").font.hidden = True
    paragraph.add_run(" or ten").font.strike = True
    paragraph.add_run(" years, for:").font.hidden = False
    document.add_paragraph("parts, 10", "List Bullet").add_run("3").font.superscript = True
    cells = [cell for row in document.add_table(2, 2).rows for cell in row.cells]
    for cell, text in zip(cells, ["Part", "Price", "Tray", "4"]):
        cell.text = text
    [chunk] = found(write(tmp_path, {"a.docx": word(document)}), "tray")
    assert (
        chunk.text == "Warranty\n\nIt lasts five years, for:\n- parts, 10^3\n\nPart; Price\nTray; 4"
    )
    assert (chunk.subject, chunk.heading) == ("a. Toaster", "Warranty")


def test_each_odd_file_is_named_with_its_cause_and_the_rest_are_read(tmp_path):
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(word_text.MAX_XML_BYTES + 1))
    odd = {
        "scan.pdf": (pdf(None, None), "is a scan"),
        "part.pdf": (pdf(["A fox."], None), "1 page(s) are pictures with no text (2)"),
        "blank.pdf": (pdf([]), "has no text"),
        "locked.pdf": (pdf(["A fox."], encrypt="secret"), "is encrypted"),
        "cut.pdf": (pdf(["A fox."])[:300], "is damaged"),
        "long.pdf": (pdf(*[[]] * (pdf_text.MAX_PAGES + 1)), "5,001 pages, and the limit is 5,000"),
        "large.pdf": (b"", "larger than the limit of 256 MiB"),
        "cut.docx": (word(docx.Document())[:999], "is damaged"),
        "locked.docx": (b"\xd0\xcf\x11\xe0", "needs a password"),
        "bomb.docx": (bomb.getvalue(), "more than the limit of 64 MiB"),
        "old.doc": (b"\xd0\xcf\x11\xe0", "Save it as .docx"),
    }
    write(tmp_path, {"z.pdf": pdf(["The last fox."]), **{x: odd[x][0] for x in odd}})
    with open(tmp_path / "large.pdf", "wb") as sparse:
        sparse.truncate(1 << 36)
    documents = Documents([tmp_path])
    causes = dict(documents.skipped)
    assert len(causes) == len(odd)
    for name, (_, cause) in odd.items():
        assert cause in causes[str(tmp_path / name)]
    assert {x.text for x in documents.search("fox").chunks} == {"A fox.", "The last fox."}


def test_the_next_pdf_is_read_after_one_has_stopped_the_reader(tmp_path):
    path, reader = str(write(tmp_path, {"a.pdf": pdf(["A fox."])}) / "a.pdf"), pdf_text.PdfReader()
    reader.read(path)
    reader._process.send_signal(signal.SIGSEGV)
    with pytest.raises(pdf_text.UserError, match="stopped the PDF reader"):
        reader.read(path)
    assert reader.read(path).passages[0].text == "A fox."
    reader.close()


def test_a_pdf_whose_reader_was_killed_is_read_the_next_time(tmp_path, monkeypatch):
    write(tmp_path, {"a.pdf": pdf(["A fox."]), "b.pdf": pdf(["Another fox."])})
    read = pdf_text.PdfReader.read

    def killing(reader, path):
        if path.endswith("b.pdf"):
            reader._process.kill()
        return read(reader, path)

    with monkeypatch.context() as patch:
        patch.setattr(pdf_text.PdfReader, "read", killing)
        [(file, cause)] = Documents([tmp_path]).skipped
    assert file.endswith("b.pdf") and "the PDF reader was killed" in cause
    assert {x.text for x in found(tmp_path, "fox")} == {"A fox.", "Another fox."}


def test_a_pdfs_time_limit_counts_work_and_not_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(pdf_text, "MAX_SECONDS", 0.2)
    slow, pipe = tmp_path / "slow.pdf", tmp_path / "pipe.pdf"
    slow.write_bytes(pdf(*[["A fox. " * 12] * 50] * 2000))
    os.mkfifo(pipe)  # the reader waits to open it, as it would for a slow disk
    writer = threading.Timer(1.5, pipe.write_bytes, [b""])
    writer.start()
    with closing(pdf_text.PdfReader()) as reader:
        with pytest.raises(OSError):  # it got as far as seeking, which a pipe cannot
            reader.read(str(pipe))
        with pytest.raises(pdf_text.UserError, match="took longer"):
            reader.read(str(slow))


@pytest.mark.parametrize("angle", [0, 90, 270])
def test_a_pdf_keeps_its_headings_and_powers_however_its_page_is_turned(tmp_path, angle):
    canvas = Canvas(str(tmp_path / "a.pdf"), (600, 600))
    canvas.setPageRotation(angle)
    canvas.translate(300, 300)
    canvas.rotate(angle)
    canvas.setFontSize(18)
    canvas.drawString(0, 110, "Fans")
    text = f"{CLAIMS} It lasts 10^6 turns, or 1,200.5 at 10^-3 bar since 1990.^2 WOW, MUM. {CLAIMS}"
    paragraph = Paragraph(re.sub(r"\^(\S+)", r"<super rise=3 size=7>\1</super>", text))
    paragraph.drawOn(canvas, 0, 90 - paragraph.wrap(200, 200)[1])
    canvas.save()
    [chunk] = found(tmp_path, "turns")
    assert (chunk.heading, chunk.text) == ("Fans", f"Fans\n\n{text}")


def test_words_notes_and_own_styles_give_the_right_heading(tmp_path):
    document = docx.Document()
    own = document.styles.add_style("Product", WD_STYLE_TYPE.PARAGRAPH)
    own.base_style = document.styles["Heading 1"]
    document.add_paragraph("Kettle", own)
    paragraph = document.add_paragraph("It lasts.")
    for mark in ("<w:r {}>{}</w:r>", "<w:del {}><w:r>{}</w:r></w:del>"):
        cited = f'<w:footnoteReference w:id="{len(paragraph._p)}"/>'
        paragraph._p.append(parse_xml(mark.format(nsdecls("w"), cited)))
    document.add_heading("Toaster", 1)
    document.add_paragraph("It breaks.")
    note = '<w:footnote w:id="{}"><w:p><w:r><w:t>{}</w:t></w:r></w:p></w:footnote>'
    notes = note.format(1, "Five years.") + note.format(2, "Two years.")
    xml = f"<w:footnotes {nsdecls('w')}>{notes}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, xml)
    document.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    [chunk] = found(write(tmp_path, {"a.docx": word(document)}), "years")
    assert (chunk.heading, chunk.text) == ("Kettle", "Kettle\n\nIt lasts.\n\nFive years.")


def test_what_word_holds_that_is_no_text_is_marked_and_counted(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Take ")
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    ruby = (
        "<w:rt><w:r><w:t>みず</w:t></w:r></w:rt><w:rubyBase><w:r><w:t>水</w:t></w:r></w:rubyBase>"
    )
    for xml in (
        "<m:oMath {}><m:r><m:t>n=5</m:t></m:r></m:oMath>",
        '<w:r {}><w:sym w:font="Symbol" w:char="F06D"/><w:t>g in </w:t></w:r>',
        f"<m:oMath {{}}>{half}</m:oMath>",
        f"<w:r {{}}><w:ruby>{ruby}</w:ruby></w:r>",
    ):
        paragraph._p.append(parse_xml(xml.format(nsdecls("w", "m"))))
    documents = Documents([write(tmp_path, {"a.docx": word(document)})])
    assert documents.search("take").chunks[0].text == "Take n=5\ufffdg in \ufffd水"
    assert documents.skipped[0].cause.startswith("2 formula(s) or symbol(s)")


def test_a_form_is_named_if_it_is_filled_in(tmp_path):
    for name, value in [("filled.pdf", "Ada"), ("blank.pdf", "")]:
        canvas = Canvas(str(tmp_path / name))
        canvas.drawString(72, 760, f"The applicant of {name}:")
        canvas.acroForm.textfield(name="applicant", value=value, x=300, y=750)
        canvas.acroForm.checkbox(name="agrees", x=300, y=700)
        canvas.save()
    [(file, cause)] = Documents([tmp_path]).skipped
    assert file.endswith("filled.pdf") and "typed into its form is not read" in cause
