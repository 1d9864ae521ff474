"""The page as headless Chromium shows it."""

import json
import shutil

import pytest

from mrc.experiments.html.page import page as make_page
from mrc.experiments.report import write_report
from mrc.experiments.report.review_sections import mistakes_section
from mrc.tasks.review import ShownTable
from tests.unit.experiments.runs import edit, question, write_run

CHINESE = "𠮷野😀鎮建於清朝。船隻沿著銀溪駛來，市場上出售燻魚。"
MARKUP = "</script><!--<script>document.title='ran'</script><img src=x.png>\"'&amp;\u2028"


@pytest.fixture
def visit(tab):
    """Open a run's report. No page may log an error or make a request."""
    opened, seen = [], []
    listeners = {
        "request": lambda request: seen.append(request.url),
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(str(error)),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_report(run):
        opened.append(write_report(run).as_uri())
        tab.goto(opened[-1])
        return tab

    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert seen == opened


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_trained_run_has_its_curves_in_light_and_dark_and_on_a_phone(visit, sample_run, tmp_path):
    ignored = shutil.ignore_patterns("best")
    page = visit(shutil.copytree(sample_run, tmp_path / "run", ignore=ignored))
    for title in ("Loss", "Learning rate", "Loss scale (used in float16 only)", "Dev EM", "Dev F1"):
        assert page.locator(f'svg[aria-label="{title}"] polyline').count() == 2
    assert page.get_by_role("img", name="Accuracy against confidence").is_visible()
    for scheme, is_dark in (("dark", True), ("light", False)):
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 128) == is_dark
    page.set_viewport_size({"width": 360, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_overlapping_spans_are_marked_after_wide_characters_and_a_wrong_offset(visit, tmp_path):
    golds = [("沿著銀溪", 0), "燻魚", ("鹹魚", 3)]
    page = visit(write_run(tmp_path / "run", [question("q", CHINESE, golds, "銀溪駛來")], "drcd"))
    assert texts(page, ".passage") == [CHINESE]
    assert texts(page, ".passage .gold") == ["沿著", "銀溪", "燻魚"]
    assert texts(page, ".passage .predicted") == ["銀溪", "駛來"]
    assert texts(page, ".mistake dd i") == ["not in the passage"]
    assert page.get_attribute(".passage", "lang") == "zh-Hant"


def test_markup_stays_text(visit, tmp_path):
    context, name = f"{MARKUP} and <b>bold</b>\r\n", "<img src=x.png>&amp;"
    asked = question(f"id{MARKUP}", context, ["<b>bold</b>"], MARKUP, text=MARKUP)
    run = write_run(tmp_path / name, [asked], dev_name=f"{name}.json")
    edit(run / "settings.json", model=MARKUP)
    (run / "report.json").write_text(json.dumps({"format": 1, "dev": {"dropped_ids": [MARKUP]}}))
    page = visit(run)
    assert page.title() == page.text_content("h1") == f"squad2 · {name}"
    assert texts(page, ".passage") == [context]
    assert texts(page, ".mistake h3, .passage .predicted, #data code") == [MARKUP] * 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)

    (tmp_path / f"{name}.json").unlink()
    assert f"{name}.json is no longer there" in visit(run).text_content("#errors .notice")


def test_filtering_ordering_and_paging_ten_thousand_mistakes(visit, tmp_path):
    questions = [
        question(
            f"q{n}",
            f"Boats come up the Silver River to 鎮{n // 10}號.",
            ["Silver River"],
            "Boats" if n % 4 else "River",
            text=f"Which (way) {n}?",
            probability=n / 10_000,
        )
        for n in range(10_000)
    ]
    page = visit(write_run(tmp_path / "run", questions))
    assert page.text_content("#count") == "10,000 of 10,000 mistakes"
    assert texts(page, ".mistake code") == [f"q{n}" for n in range(9999, 9979, -1)]
    page.click("#more")
    assert page.locator(".mistake").count() == 40

    page.fill("#filter", "WHICH (way) 123?")
    assert texts(page, ".mistake code") == ["q123"] and page.is_hidden("#more")
    page.fill("#filter", "鎮42號")
    page.select_option("#kind", "too short")
    page.select_option("#order", "file")
    assert texts(page, ".mistake code") == ["q420", "q424", "q428"]
    page.fill("#filter", "nowhere")
    assert page.text_content("#count") == "0 of 10,000 mistakes"


def test_a_very_long_passage_is_stored_once_and_folded(visit, tmp_path):
    context = "word " * 200 + "Ashford " + "word " * 200_000 + "Elmwick."
    run = write_run(tmp_path / "run", [question(k, context, ["Ashford"], "Elmwick") for k in "abc"])
    passage = visit(run).locator(".passage").first
    assert (run / "report.html").stat().st_size < 1.1 * len(context)
    assert texts(passage, "mark") == ["Ashford", "Elmwick"]
    assert texts(passage, ".fold") == ["… 840 characters …", "… 999,681 characters …"]
    passage.locator(".fold").first.click()
    assert passage.text_content().startswith(context[:1100])
    assert len(passage.text_content()) < 2000


def test_the_list_follows_its_controls_after_back(tab, tmp_path):
    questions = [question(x, "Silver River boats", ["Silver River"], x) for x in ("River", "boats")]
    tab.goto(write_report(write_run(tmp_path / "run", questions)).as_uri())
    tab.fill("#filter", "silver")
    tab.select_option("#kind", "too short")
    tab.goto("about:blank")
    tab.go_back()
    tab.wait_for_selector("#count:text-is('1 of 2 mistakes')", timeout=5000)
    assert tab.input_value("#kind") == "too short" and texts(tab, ".mistake code") == ["River"]


def test_a_phone_hides_no_mark_breaks_no_score_and_shows_what_scrolls(visit, tmp_path):
    context = "Ashford " + "a long way " * 40 + "Elmwick " + "further on " * 40 + "Oakham."
    run = write_run(tmp_path / "run", [question("q", context, ["Oakham", context], "Ashford")])
    shutil.copytree(run / "seed_1", run / "seed_2")
    edit(run / "seed_2/result.json", seed=2, em=30.0)
    edit(run / "settings.json", seed=[1, 2])
    (run / "results.json").unlink()
    page = visit(run)
    page.set_viewport_size({"width": 360, "height": 720})
    clipped = "all => all.filter(each => each.scrollHeight > each.clientHeight + 1).length"
    assert page.eval_on_selector_all(".passage, .mistake dd, .table", clipped) == 0

    spread = page.locator(".headlines small", has_text="±").first
    for width in range(70, 150, 8):  # the line ends at each place in the score
        spread.evaluate(f"small => small.parentNode.style.width = '{width}px'", timeout=5000)
        assert spread.bounding_box()["height"] < 28  # one line

    def has_shadow(table):
        return table.screenshot() != table.screenshot(style=".table { background: none }")

    seeds = page.locator("#seeds .table")
    assert not has_shadow(page.locator("#confidence .table").first)
    seeds.evaluate("table => table.style.width = '200px'")
    assert has_shadow(seeds)


def test_a_table_of_mistakes_gives_each_cell_a_labelled_line_on_a_phone(tab, tmp_path):
    header = ["id", "question", "missed", "spurious", MARKUP, "passage"]
    rows = [["5726a" * 8, *["antidisestablishmentarianism " * 5] * 5]] * 3
    section = mistakes_section(ShownTable("Worst first", header, rows), 3)
    (tmp_path / "page.html").write_text(make_page("Mistakes", "", [section]), encoding="utf-8")
    tab.goto((tmp_path / "page.html").as_uri())
    tab.set_viewport_size({"width": 360, "height": 720})
    hidden = (
        "table => [table.scrollWidth - table.clientWidth, table.scrollHeight - table.clientHeight]"
    )
    assert tab.eval_on_selector(".table", hidden) == [0, 0]
    label = "cell => getComputedStyle(cell, '::before').content"
    assert tab.eval_on_selector("td:last-child > div", label) == '"passage"'
