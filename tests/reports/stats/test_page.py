"""The page of `stats`, in headless Chromium."""

import hf_ext


def test_stats_has_a_row_for_each_tokenizer(open_page, make_folder):
    page = open_page(
        hf_ext.stats([make_folder([("a", "b")]), hf_ext.CharTokenizer()], {"t": ["abab"]}).to_html()
    )
    assert page.locator("tbody td:nth-child(3)").all_inner_texts() == ["2", "4"]


def test_a_tokenizer_that_loses_the_text_gets_no_bar(open_page, pair_of):
    page = open_page(hf_ext.stats([pair_of("t5")[0], pair_of("smollm2")[0]], {"zh": ["世界你好"]}).to_html())
    lossy, whole = page.locator("tbody tr").all()
    assert lossy.locator("td").all_inner_texts()[:4] == ["not ranked", "2", "100.0%", "-"]
    assert (lossy.locator(".bar").count(), whole.locator(".bar").count()) == (0, 1)
    assert "over 1% is not ranked" in page.inner_text(".note")
