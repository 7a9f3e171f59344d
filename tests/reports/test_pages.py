"""The pages in headless Chromium, offline."""

import numpy as np
import pytest

import hf_ext

MARKUP = """</script><img src=x onerror=alert(1)>"'&amp;<b>{{ 7 * 7 }}<!--"""


@pytest.fixture
def marked_up(make_folder):
    """Markup is id 256, and nearest to `a`."""
    table = np.random.default_rng(0).normal(size=(257, 16))
    table[256] = table[ord("a")] + 0.01
    return make_folder(special=[MARKUP], table=table, pad_token=MARKUP, eos_token=MARKUP)


def test_hebrew_chinese_and_emoji_show_as_themselves(open_page, pair_of):
    text = "בוקר 世界 👩\u200d💻 Wikipedia"
    ours, reference = pair_of("smollm2")
    page = open_page(hf_ext.explain(ours, text).to_html())
    assert page.inner_text(".text") == text
    assert page.locator(".token .id").all_inner_texts() == list(map(str, reference.encode(text).ids))
    assert page.locator(".token .face").all_inner_texts()[:5] == ["ב", "ו", "ק", "ק", "ר"]
    assert "\ufffd" not in page.inner_text("body")
    bet, vav = (page.locator(".text span").nth(at).bounding_box()["x"] for at in (0, 1))
    assert bet > vav


def test_a_tree_stands_on_its_halves_and_the_merges_unfold(open_page, pair_of):
    page = open_page(hf_ext.explain(pair_of("smollm2")[0], " Wikipedia is").to_html())
    root, left, right = (
        page.locator(f".node:has(> bdi:text-is('{label}'))").bounding_box()
        for label in ("ĠWikipedia", "ĠW", "ikipedia")
    )
    assert root["y"] < left["y"] == right["y"]
    assert root["x"] == left["x"] < right["x"]
    assert not page.locator(".state").first.is_visible()
    page.get_by_text("9 merges, in order").click()
    assert page.locator(".state:visible .new").all_inner_texts()[-1] == "ĠWikipedia"


def test_a_chat_shows_its_turns_and_mask(open_page, smollm2):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]
    page = open_page(hf_ext.explain(smollm2, chat).to_html())
    assert page.locator(".turns th").all_inner_texts() == ["(template)", "user", "assistant"]
    assert page.locator(".turns .masked").all_inner_texts() == ["Hello", "!", "<|im_end|>"]


@pytest.mark.parametrize("form", ["to_html", "_repr_html_"])
def test_markup_stays_text(open_page, marked_up, form):
    for report in (
        hf_ext.explain(marked_up, f"{MARKUP} <b>bold</b>"),
        hf_ext.stats(marked_up, {MARKUP: ["text"]}),
        hf_ext.similar(marked_up, "a"),
        hf_ext.check(marked_up, ["auto-tokenizer"]),
    ):
        page = open_page('<meta charset="utf-8">' * (form != "to_html") + getattr(report, form)())
        assert MARKUP in page.inner_text("body").replace("␣", " ")
        assert page.locator("img, b, script").count() == 0


def test_stats_has_a_row_for_each_tokenizer(open_page, make_folder):
    page = open_page(
        hf_ext.stats([make_folder([("a", "b")]), hf_ext.CharTokenizer()], {"t": ["abab"]}).to_html()
    )
    assert page.locator("tbody td:nth-child(3)").all_inner_texts() == ["2", "4"]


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
