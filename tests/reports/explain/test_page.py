"""The page of `explain`, in headless Chromium."""

import pytest

import hf_ext
from tests.reports.conftest import as_seen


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


def test_each_line_follows_its_first_strong_letter(open_page, pair_of):
    text = "התקנתי Windows על MacBook ישן\nI said שלום עולם לכולם!\n12 אב cd"
    lines = open_page(hf_ext.explain(pair_of("smollm2")[0], text).to_html()).locator(".text > div").all()
    assert list(map(as_seen, lines)) == [
        "↵ןשי MacBook לע Windows יתנקתה",
        "I said םלוכל םלוע םולש!↵",
        "cd בא 12",
    ]


def test_control_tokens_keep_their_shape_in_a_hebrew_chat(open_page, smollm2):
    chat = [{"role": "system", "content": "ענה בקצרה ובעברית, בבקשה."}]
    lines = open_page(hf_ext.explain(smollm2, chat).to_html()).locator(".text > div").all()
    assert list(map(as_seen, lines[:2])) == ["<|im_start|>system↵", "↵<|im_end|>.השקבב ,תירבעבו הרצקב הנע"]


def test_the_letters_of_a_control_token_do_not_set_the_direction(open_page, make_folder):
    page = open_page(hf_ext.explain(make_folder(special=["[INST]"]), "[INST]אב!").to_html())
    assert as_seen(page.locator(".text > div")) == "!בא[INST]"


def test_the_halves_of_a_rule_keep_their_letters(open_page, make_folder):
    merges = [(b"\xd7", b"\x91"), (b"\xd7", b"\x95"), (" ", "ב"), ("ו", "ב"), (" ב", "ו"), (" ב", b"\xd7")]
    page = open_page(hf_ext.explain(make_folder(merges), " בוב בק").to_html())
    rule = page.locator(".reasons .rule", has_text="Ġב ו")
    assert as_seen(rule) == "בĠ ו"
    assert as_seen(page.locator(".node > bdi", has_text="Ġב<D7>")) == "<D7>בĠ"


def test_only_what_is_trained_on_is_underlined(open_page, smollm2):
    chat = [{"role": "user", "content": "ק🦒"}, {"role": "assistant", "content": "ok"}]
    page = open_page(hf_ext.explain(smollm2, chat).to_html())
    underlined = page.locator(".text span").evaluate_all("""(spans) => spans.filter((span) => {
        const style = getComputedStyle(span);
        return style.textDecorationLine.includes("underline") || style.borderBottomStyle !== "none";
    }).map((span) => span.textContent)""")
    assert page.locator(".text .split").count() == 2
    assert underlined == ["ok", "<|im_end|>"]


@pytest.mark.parametrize(
    ("name", "text", "marks"),
    [
        ("bert", "a[MASK] 😀 \u200b", {"added", "unknown", "lost", "escaped"}),
        ("smollm2", "ק", {"split"}),
        ("smollm2", [{"role": "assistant", "content": "a"}], {"added", "masked", "unmasked"}),
        ("t5", "a zebra", set()),
    ],
)
def test_the_legend_has_the_marks_of_the_text_and_no_others(open_page, pair_of, name, text, marks):
    page = open_page(hf_ext.explain(pair_of(name)[0], text).to_html())
    for part in (".text span", ".legend .sample span"):
        classes = page.locator(part).evaluate_all("(spans) => spans.flatMap((span) => [...span.classList])")
        assert {name for name in classes if name.isalpha()} == marks


@pytest.mark.parametrize("name", ["smollm2", "mistral-v1"])
def test_a_long_text_is_folded_and_says_each_thing_once(open_page, pair_of, corpus, name):
    report = hf_ext.explain(pair_of(name)[0], "".join(corpus("zh")[:100])[:3000])
    html = report.to_html()
    page = open_page(html)
    assert len(report.text) == 3000
    assert len(html.encode()) < 1_000_000
    assert page.evaluate("document.documentElement.scrollHeight") < 5000
    assert page.text_content(".ids") == " ".join(map(str, report.ids))
    assert sorted(map(int, page.locator(".token .id").all_text_contents())) == sorted(set(report.ids))
    words = page.locator(".word > summary > bdi").all_text_contents()
    assert len(set(words)) == len(words) == len(report.stories())
    told = page.locator(".word > p:not(.state)").all_text_contents()
    assert len(set(told)) == len(told) >= len({gap.reason for _, gaps in report.stories() for gap in gaps})


def from_the_left(locator):
    """The texts of some elements, in the order in which they stand on the screen."""
    return locator.evaluate_all("""(all) => all
        .sort((a, b) => a.getBoundingClientRect().x - b.getBoundingClientRect().x)
        .map((element) => element.textContent)""")


def test_the_tokens_bytes_and_merges_of_a_hebrew_word_all_run_from_the_right(open_page, pair_of):
    page = open_page(hf_ext.explain(pair_of("smollm2")[0], " שלום").to_html())
    in_bytes = ["Ġ", *(f"<{byte:02X}>" for byte in "שלום".encode())]
    assert from_the_left(page.locator(".node:only-child > bdi")) == in_bytes[::-1]
    assert as_seen(page.locator(".tree > .node > bdi").first) == "<D7>Ġ"
    row = page.locator(".word tbody tr").last
    assert from_the_left(row.locator(".rule > code")) == ["<9C>", "<D7>"]
    assert from_the_left(row.locator(".state code")) == ["<9D>", "<D7>", "ו", "ל", "<A9>", "Ġ<D7>"]


@pytest.mark.parametrize("word", ["ב-Python", "ב-1234567"])
def test_a_hebrew_word_with_latin_letters_or_digits_runs_from_the_left(open_page, pair_of, word):
    ours, reference = pair_of("xlm-roberta")
    page = open_page(hf_ext.explain(ours, word).to_html())
    assert (
        from_the_left(page.locator(".node > bdi")) == reference.encode(word, add_special_tokens=False).tokens
    )


def test_a_token_with_no_shape_of_its_own_can_be_read(open_page, pair_of):
    page = open_page(hf_ext.explain(pair_of("smollm2")[0], "❤\ufe0fב\u05b8").to_html())
    assert page.inner_text(".text") == "❤\ufe0fב\u05b8"
    assert page.locator(".token .face").all_inner_texts()[-3:] == [r"\ufe0f", "ב", "◌\u05b8"]
    assert page.locator(".token i").all_inner_texts()[-2:] == ["variation selector-16", "hebrew point qamats"]
    assert "combining mark" in page.inner_text(".legend")


@pytest.mark.parametrize(
    ("name", "text", "struck_out"),
    [
        ("bert", "co\xadop a\u200db", [r"\xad", r"\u200d"]),
        ("bert", "ב\u05b8 x", ["◌\u05b8"]),
        ("smollm2", "a\x04b a\x1db", [r"\x04", r"\x1d"]),
        ("xlm-roberta", "cafe\u0301  e\u0301", []),  # composed with its letter, not dropped
    ],
)
def test_just_the_dropped_characters_are_struck_out_also_inside_a_token(
    open_page, pair_of, name, text, struck_out
):
    page = open_page(hf_ext.explain(pair_of(name)[0], text).to_html())
    assert page.locator(".text .lost").all_inner_texts() == struck_out


def test_the_unknown_token_has_no_score(open_page, pair_of):
    page = open_page(hf_ext.explain(pair_of("t5")[0], "the世").to_html())
    known, unknown, _ = page.locator(".token").all_inner_texts()
    assert "score -" in known
    assert "<unk>" in unknown
    assert "score" not in unknown
