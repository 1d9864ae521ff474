"""Every block of the README and the quick start, as written, but for those that install.

The tests supply the files that the text names. A folder wins over the hub's model of its name, so
tiny models take the place of the default ones.
"""

import csv
import io
import json
import os
import re
import shutil

import pytest
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

from models.config import BertConfig
from mrc.pretrained import default_model, default_reader
from mrc.runs.folders import RunFolder
from mrc.runs.stored_run import read_run
from mrc_base.files import read_json, write_json
from tests import forks
from tests.manual import QUICK_START, README, WITH_MAKE, WITH_PIP, Terminal, blocks_of
from tests.toy import results
from tests.unit.models import tiny_weights as tiny

RESEARCHER, ENGINEER = "For a researcher", "For an engineer"
QUESTIONS = 100
PAGES = {
    "Elmholt": "Elmholt was founded in 1814. A fair is held every June.",
    "Ashford": "Its market sells fresh trout. Ashford was founded in 1710. "
    "Boats come up the Otter Canal.",
}


@pytest.fixture
def terminal(tmp_path):
    forks.write_programs(tmp_path / "bin")
    (tmp_path / "work").mkdir()
    path = os.pathsep.join([str(tmp_path / "bin"), os.environ["PATH"]])
    with Terminal(tmp_path / "work", {**os.environ, "PATH": path}) as opened:
        yield opened


def output_of(printed, beginning):
    (output,) = (text for command, text in printed.items() if command.startswith(beginning))
    return output


def supply_reader(folder, sample_run):
    shutil.copytree(RunFolder(sample_run).best_model(), folder / default_reader("english"))


def sheet_like(blocks, sample_run):
    """The header and the rows that the page shows, and then questions of the sample."""
    (shown,) = (block.text for block in blocks if block.language == "csv")
    run = read_run(sample_run)
    questions = run.task.read(run.files("dev"), run.as_settings())
    more = [[each.context, each.text, each.answers[0].text] for each in questions if each.answers]
    return [*csv.reader(io.StringIO(shown)), *more][: 1 + QUESTIONS]


def write_sheet(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def write_guide(path):
    styles, story = getSampleStyleSheet(), []
    for town, text in PAGES.items():
        story += [Paragraph(town, styles["Title"]), Paragraph(text), PageBreak()]
    path.parent.mkdir()
    SimpleDocTemplate(str(path)).build(story)


def test_every_block_is_one_that_a_test_runs():
    readme, quick_start = blocks_of(README), blocks_of(QUICK_START)
    assert {block.heading for block in readme if not block.installs} == {RESEARCHER, ENGINEER}
    assert [block.commands for block in readme if block.installs] == [WITH_MAKE, WITH_PIP]
    assert [block.commands for block in quick_start if block.installs] == [WITH_PIP]


@pytest.mark.parametrize(
    "block", ["```sh\ntrue\nfalse\n```", "```console\n$ true\n```", "- A\n\n      true"]
)
def test_a_block_that_fails_or_cannot_be_run_is_detected(block, tmp_path):
    (tmp_path / "page.md").write_text(block)
    with pytest.raises(AssertionError), Terminal(tmp_path, os.environ) as terminal:
        terminal.follow(blocks_of(tmp_path / "page.md"))


def test_the_researcher_gets_a_table_of_two_runs(terminal, public_data):
    download, *rest = blocks_of(README, RESEARCHER)
    data = terminal.folder / "data/cmrc2018"
    data.mkdir(parents=True)
    files = [data / f"cmrc2018_{split}.json" for split in ("train", "dev")]
    for file in files:
        shutil.copyfile(public_data / "cmrc2018" / file.name, file)
    # With the published files in place, it checks their hashes and needs no network.
    listed = output_of(terminal.follow([download]), "run-mrc download").split()
    assert [terminal.folder / name for name in listed] == files

    for file in files:  # the whole of them would take hours
        write_json(file, {"data": read_json(file)["data"][:1]})
    config = BertConfig(len(tiny.VOCABULARY), 8, 1, 2, 12, type_vocab_size=2)
    model = terminal.folder / default_model("simplified")
    model.parent.mkdir()
    tiny.write_tiny_folder(model, config, tiny.random_weights(config))
    printed = terminal.follow(rest)

    for name, ranks in [("base", 4), ("higher_lr", 1)]:
        run = terminal.folder / "runs" / name
        assert read_json(run / "settings.json")["ranks"] == ranks
        assert len(results(run)["seeds"]) == 5 and not results(run)["sample"]
        assert (run / "report.html").is_file()
    table = output_of(printed, "run-mrc compare")
    assert "\\begin{tabular}" in table and re.search(r"higher\\_lr.*\d\S* to \S*\d", table), table


def follow_the_engineer(terminal, sample_run):
    blocks = blocks_of(README, ENGINEER)
    supply_reader(terminal.folder, sample_run)
    write_sheet(terminal.folder / "questions.csv", sheet_like(blocks, sample_run))
    write_guide(terminal.folder / "pdfs/towns.pdf")
    printed = terminal.follow(blocks)

    assert "start" in results(terminal.folder / "runs/mine")["seeds"][0]
    reply = json.loads(output_of(printed, "curl"))
    assert (reply["answer"], reply["file"], reply["page"]) == ("1710", "pdfs/towns.pdf", 2)
    assert PAGES["Ashford"] in " ".join(reply["context"].split())
    assert output_of(printed, "import mrc") == "1710 pdfs/towns.pdf 2\n"


def test_the_engineer_gets_a_served_answer_with_its_page(terminal, sample_run):
    follow_the_engineer(terminal, sample_run)


def test_the_quick_start_finds_a_wrong_label_on_the_way_to_an_export(terminal, sample_run):
    blocks, runs = blocks_of(QUICK_START), terminal.folder / "runs"
    supply_reader(terminal.folder, sample_run)
    rows = sheet_like(blocks, sample_run)
    write_sheet(terminal.folder / "corrected.csv", rows)
    passage, question, _ = rows[8]
    wrong = " ".join(passage.split()[:9])
    rows[8] = [passage, question, wrong]
    write_sheet(terminal.folder / "questions.csv", rows)
    printed = terminal.follow(blocks)

    assert wrong in output_of(printed, "head").splitlines()[1]
    first, corrected = runs / "first", runs / "corrected"
    held_out = [read_json(run / "seed_123/predictions.json").keys() for run in (first, corrected)]
    assert held_out[0] == held_out[1] and 28 <= len(held_out[0]) <= 38
    assert "start" in results(first)["seeds"][0]
    assert "Mistakes" in (first / "report.html").read_text(encoding="utf-8")
    assert json.loads(output_of(printed, "run-mrc predict"))["text"] == "1710"
    assert output_of(printed, "import mrc") == "1710 23 27\n"
