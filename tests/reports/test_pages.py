"""What holds for every page, in headless Chromium, offline."""

import pytest

import hf_ext
from tests.reports.conftest import MARKUP, is_dark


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


def test_pages_fit_a_phone_and_follow_its_colour_scheme(open_page, marked_up, smollm2):
    chat = [{"role": "user", "content": "שלום " + "x" * 80}, {"role": "assistant", "content": "世界"}]
    for report in (
        hf_ext.explain(smollm2, "Supercalifragilisticexpialidocious" * 3 + " בוקר 🦒"),
        hf_ext.explain(smollm2, chat),
        hf_ext.stats(marked_up, {"t" * 80: ["text"]}),
        hf_ext.similar(marked_up, "a"),
        hf_ext.check(marked_up, ["auto-tokenizer"]),
    ):
        page = open_page(report.to_html(), width=390, scheme="dark")
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == 390, type(report)
        assert is_dark(page)
        page.emulate_media(color_scheme="light")
        assert not is_dark(page)
