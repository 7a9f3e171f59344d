"""The map, in headless Chromium."""

import numpy as np
import pytest

import hf_ext
from tests.reports.conftest import MARKUP, as_seen, is_dark

WIDTH = "xRange.end - xRange.start"


@pytest.fixture(scope="module")
def drawn():
    return {}


@pytest.fixture
def open_map(open_page, make_folder, drawn):
    """Of 261 tokens, the last two are not mapped."""
    if not drawn:
        table = np.random.default_rng(0).normal(size=(261, 16))
        folder = make_folder(extra=[" the", "the", " של", " Monday", " th"], table=table)
        drawn["html"] = hf_ext.token_map(folder, 259).to_html()

    def open_(**how):
        page = open_page(drawn["html"], **how)
        page.wait_for_selector("body[data-ready]")
        return page

    return open_


def test_the_map_searches_hovers_selects_and_zooms(open_page, marked_up):
    page = open_page(hf_ext.token_map(marked_up).to_html())
    page.wait_for_selector("body[data-ready]")
    label = MARKUP.replace(" ", "␣")
    whole = page.locator("#plot").screenshot()

    page.fill("#search", "ONERROR")
    assert page.locator("#matches bdi").all_inner_texts() == [label]
    page.fill("#search", "a")
    page.press("#search", "Enter")
    assert page.inner_text("#chosen bdi") == "a"
    assert page.locator("#neighbours bdi").first.inner_text() == label
    assert page.locator("#plot").screenshot() != whole

    page.locator("#neighbours button").first.click()
    page.hover("#plot")  # its middle, where the chosen token now is
    assert page.inner_text("#hover") == f"{label} #256"
    assert page.locator("img, b").count() == 0

    page.evaluate("choose(0)")
    page.click("#plot")
    assert page.inner_text("#chosen bdi") == label

    width = page.evaluate("xRange.end - xRange.start")
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"() => xRange.end - xRange.start < {width * 0.9}")
    page.fill("#search", "no such token")
    assert page.inner_text("#matches") == "No token holds that text."


def test_the_map_runs_inside_a_notebook_frame(open_page, marked_up):
    page = open_page('<meta charset="utf-8">' + hf_ext.token_map(marked_up)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("body[data-ready]").wait_for()
    frame.locator("#search").fill("#97")
    assert frame.locator("#matches bdi").all_inner_texts() == ["a"]


def test_the_search_takes_any_spelling_and_knows_tokens_that_are_not_mapped(open_map):
    page = open_map()
    for query, id_ in {"Ġthe": 256, "▁the": 256, "Ġ×©×ľ": 258, "Ġשל": 258, "Ċ": 10}.items():
        page.fill("#search", query)
        assert page.locator("#matches small").first.inner_text() == f"#{id_}", query
    page.fill("#search", "של")
    assert as_seen(page.locator("#matches button > bdi")) == "לש␣"
    page.press("#search", "Enter")
    assert "among the mapped tokens alone" in page.inner_text("#selection")
    page.fill("#search", "Monday")
    assert page.inner_text("#matches small") == "#259, not mapped"
    assert "raise --max-tokens" in page.inner_text("#matches")


def test_a_selection_is_cleared_and_keys_and_the_wheel_zoom_by_one_step(open_map):
    page = open_map()
    for clear in (
        lambda: page.keyboard.press("Escape"),
        lambda: page.click("#clear"),
        lambda: (page.click("#whole"), page.click("#plot", position={"x": 3, "y": 3})),
    ):
        page.fill("#search", "a")
        page.press("#search", "Enter")
        assert page.is_visible("#chosen")
        clear()
        assert not page.is_visible("#chosen")
        assert page.evaluate("links.data.x.length") == 0

    whole = page.evaluate(WIDTH)
    for key, zoom in (("+", 1.25), ("-", 1), ("-", 0.8), ("0", 1)):
        page.keyboard.press(key)
        assert whole / page.evaluate(WIDTH) == pytest.approx(zoom)
    page.hover("#plot")
    page.mouse.wheel(0, -1000)
    page.wait_for_function(f"() => {WIDTH} < {whole * 0.99}")
    assert whole / page.evaluate(WIDTH) == pytest.approx(1.25)


def test_on_a_dark_phone_the_map_has_the_whole_width(open_map):
    page = open_map(width=390, scheme="dark")
    assert page.locator("#plot").bounding_box()["width"] == page.evaluate("document.body.scrollWidth") == 390
    assert is_dark(page)
    assert set(page.evaluate("[...names.data.colour]")) == {"#e8ebf0"}


def test_a_click_on_a_name_chooses_that_token(open_map):
    page = open_map()
    for id_ in (256, 257, 258):
        for nth in (0, 3):  # its own name, and a neighbour's
            page.evaluate(f"visit({id_})")
            text, x, y = page.evaluate(
                """(nth) => {
                    const { left, top, width, height } = element("plot").getBoundingClientRect();
                    const pen = document.createElement("canvas").getContext("2d");
                    pen.font = "12px sans-serif";
                    const { text, x, y, offset } = names.data;
                    return text.map((name, at) => [
                        name,
                        left + width * (x[at] - xRange.start) / (xRange.end - xRange.start)
                            + offset[at] + Math.sign(offset[at]) * 0.8 * pen.measureText(name).width,
                        top + height * (yRange.end - y[at]) / (yRange.end - yRange.start),
                    ]).filter(([, x, y]) => x > left && x < left + width && y > top && y < top + height)[nth];
                }""",
                nth,
            )
            page.evaluate("clearTimeout(waiting); chosen = null")  # a redraw now would move the names
            page.mouse.click(x, y)
            assert page.evaluate("chosen !== null && captionOf(labels[chosen])") == text


def test_enter_goes_to_the_first_hit_that_is_mapped(open_map):
    page = open_map()
    page.fill("#search", "th")
    assert page.locator("#matches small").all_inner_texts()[:2] == ["#260, not mapped", "#256"]
    page.press("#search", "Enter")
    assert page.inner_text("#chosen") == "␣the #256"
