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


def test_the_advised_max_length_is_in_sight_and_within_the_models_limit(open_page, folder_of):
    page = open_page(hf_ext.stats(folder_of("t5"), {"long": ["word " * 700]}).to_html())
    cells = dict(
        zip(*(page.locator(f"{part} .figure").all_inner_texts() for part in ("thead", "tbody")), strict=True)
    )
    assert [cells[name] for name in ("length p99", "model's limit", "advised max_length")] == [
        "701",
        "512",
        "512",
    ]
    assert "would truncate 1 of 1" in page.inner_text(".note")
    assert page.locator(".scroll").evaluate("(box) => box.scrollWidth <= box.clientWidth")
