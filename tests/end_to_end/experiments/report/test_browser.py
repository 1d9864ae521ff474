"""The page as headless Chromium shows it."""

import json
import shutil

import pytest

from mrc.experiments.report import write_report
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
