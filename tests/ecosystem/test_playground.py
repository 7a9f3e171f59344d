"""`hf-ext play` as a process, and its page in headless Chromium."""

# ruff: noqa: F811 (the imported fixtures are also arguments)

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from safetensors.numpy import save_file

import hf_ext
from hf_ext.playground.examples import EXAMPLES
from tests.cli.conftest import run  # noqa: F401
from tests.conftest import HUB_NAMES
from tests.reports.conftest import MARKUP, as_seen, browser, is_dark  # noqa: F401

# The command, in a Python that stops and reports every attempt to reach out, and tells where it listens.
WATCHED = """
import sys
def watch(event, arguments):
    if event == "socket.bind" and arguments[1][0] != "::1":  # urllib3 tries that one, to look for IPv6
        print("bound", arguments[1][0], file=sys.stderr)
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("reached out", arguments, file=sys.stderr)
        raise OSError("there is no network")
sys.addaudithook(watch)
sys.modules.update(bokeh=None, openTSNE=None, scipy=None)  # the extra "map" is not installed
from hf_ext.cli import main
main()
"""
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("play")


@pytest.fixture(scope="module")
def address(folder_of, home):
    """A cached Hub model, a folder with a table in which `b` is like `a`, and a name that is wrong."""
    folder_of("smollm2")
    hf_ext.CharTokenizer().save_pretrained(home / "chars")
    table = np.random.default_rng(0).normal(size=(103, 8)).astype(np.float32)
    table[14] = 2 * table[13]
    save_file({"wte.weight": table}, home / "chars" / "model.safetensors")
    command = [sys.executable, "-c", WATCHED, "play", HUB_NAMES["smollm2"], "./chars", "./absent", "--port=0"]
    eager = {"GRADIO_SHARE": "True", "GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_ANALYTICS_ENABLED": "True"}
    with open(home / "errors", "w") as errors:
        server = subprocess.Popen(
            command, cwd=home, env=os.environ | eager, stdout=subprocess.PIPE, stderr=errors
        )
    try:
        yield re.search(r"http://\S+", server.stdout.readline().decode())[0]
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
    finally:
        server.kill()
    assert (home / "errors").read_text() == "bound 127.0.0.1\n"


@pytest.fixture(scope="module")
def window(browser, address):
    """One page for all the tests. They fail on any error, dialog or request to another place."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.route(lambda url: not url.startswith(address), lambda r: (faults.append(r.request.url), r.abort()))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type != "error" or faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.set_default_timeout(PATIENCE)
    page.goto(address)
    expect(page.locator("#tokens-1 h3")).to_contain_text(f"for {len(EXAMPLES['English'].text)} characters")
    yield page, faults
    page.close()


@pytest.fixture
def tab(window):
    page, faults = window
    yield lambda name: (page.get_by_role("tab", name=name).click(), page)[1]
    page.keyboard.press("Escape")
    assert not faults


def expect_ids(page, column, ids):
    expect(page.locator(f"#tokens-{column} .chip small")).to_have_text(list(map(str, ids)))


def enter(page, label, name):
    page.get_by_label(label).fill(name)
    page.get_by_label(label).press("Enter")


def test_tokens_follow_the_typing_in_each_column(tab, pair_of):
    page, text = tab("Tokens"), "Olá, 世界 row  7"
    page.fill("#text textarea", "")
    page.locator("#text textarea").press_sequentially(text)
    expect_ids(page, 1, pair_of("smollm2")[1].encode(text).ids)
    expect(page.locator("#tokens-2 [role=alert]")).to_contain_text("'á' (U+00E1) is not in the vocabulary")
    page.fill("#text textarea", "baba")
    expect_ids(page, 2, [1, 14, 13, 14, 13, 2])


def test_each_language_has_an_example(tab, pair_of):
    page = tab("Tokens")
    for language in ("English", "Chinese", "Portuguese", "Hebrew"):
        page.get_by_role("button", name=language).click()
        expect_ids(page, 1, pair_of("smollm2")[1].encode(EXAMPLES[language].text).ids)
    page.fill("#text textarea", "על MacBook ישן")
    expect(page.locator("#tokens-1 .text")).to_have_text("על MacBook ישן")
    assert as_seen(page.locator("#tokens-1 .text > div")) == "ןשי MacBook לע"


def test_a_chosen_token_shows_its_bytes_tree_and_neighbours(tab):
    page = tab("Tokens")
    page.fill("#text textarea", "a Wikipedia")
    expect(page.locator("#tokens-2 .chip")).to_have_count(13)
    page.locator("#tokens-1 .text span", has_text="Wikipedia").click()
    expect(page.locator("#story .bytes")).to_have_text("20 57 69 6B 69 70 65 64 69 61")
    assert page.locator("#story .node > bdi").all_inner_texts()[:2] == ["ĠWikipedia", "ĠW"]
    page.locator("#tokens-2 .chip").nth(1).press("Enter")
    expect(page.locator("#neighbours tbody tr").first).to_have_text(re.compile(r"b\s+14\s+1\.000"))


def test_late_neighbours_of_another_model_are_dropped(tab):
    page, held = tab("Tokens"), []
    page.fill("#text textarea", "a")
    expect_ids(page, 1, [81])
    expect_ids(page, 2, [1, 13, 2])

    def is_slow(request):
        return all(part in (request.post_data or "") for part in ('"neighbours"', "SmolLM2"))

    def hold(route):
        held.append(route) if is_slow(route.request) else route.fallback()

    page.route("**/component_server/**", hold)
    with page.expect_request(is_slow):
        page.locator("#tokens-1 .chip").click()
    page.locator("#tokens-2 .chip").nth(1).click()
    expect(page.locator("#neighbours h3")).to_have_text("Nearest to a in ./chars")
    with page.expect_request_finished(is_slow):
        held.pop().continue_()
    page.unroute("**/component_server/**", hold)
    page.fill("#text textarea", "b")  # its answer comes after the page has handled the late one
    expect_ids(page, 2, [1, 14, 2])
    assert page.inner_text("#neighbours h3") == "Nearest to a in ./chars"
    assert page.inner_text("#story h3") == "Token 13 of ./chars"


def test_enter_opens_the_name_as_typed_and_reads_its_folder_again(tab, home):
    page = tab("Tokens")
    page.fill("#text textarea", "ab")
    expect(page.locator("#tokens-3 [role=alert]")).to_have_text("./absent: no such file or folder")
    enter(page, "Tokenizer 3", "./char")  # the start of a name that is suggested
    expect(page.locator("#tokens-3 [role=alert]")).to_have_text("./char: no such file or folder")
    for tokenizer in (hf_ext.CharTokenizer(), hf_ext.CharTokenizer.train(["ba"])):
        tokenizer.save_pretrained(home / "char")
        page.get_by_label("Tokenizer 3").press("Enter")
        expect_ids(page, 3, tokenizer.encode("ab"))
    enter(page, "Tokenizer 3", " ./chars/tokenizer.json ")
    expect_ids(page, 3, [1, 13, 14, 2])


def test_typed_text_comes_back_after_examples_and_a_reload(tab):
    page = tab("Tokens")
    box = page.locator("#text textarea")
    box.fill("baba")
    for language in ("Hebrew", "Chinese"):
        page.get_by_role("button", name=language).click()
        expect(box).to_have_value(EXAMPLES[language].text)
    page.get_by_role("button", name="Back to my text").click()
    expect(box).to_have_value("baba")
    enter(page, "Tokenizer 3", "./chars/")
    expect_ids(page, 3, [1, 14, 13, 14, 13, 2])
    tab("Chat").fill("#chat textarea", "user: zebra")
    expect(page.locator("#rendered")).to_contain_text("zebra")
    page.reload()
    expect_ids(page, 3, [1, 14, 13, 14, 13, 2])
    expect(page.get_by_label("Tokenizer 3")).to_have_value("./chars/")
    expect(tab("Chat").locator("#rendered")).to_contain_text("zebra")


def test_the_tokens_are_one_tab_stop_and_the_arrow_keys_move_within_them(tab):
    page, focused = tab("Tokens"), "document.activeElement.dataset.place"
    page.fill("#text textarea", "ab" * 20)
    expect(page.locator("#tokens-2 .chip")).to_have_count(42)
    page.get_by_label("Tokenizer 2").focus()
    page.keyboard.press("Tab")  # to its suggestions
    for key, place in (("Tab", 0), ("ArrowLeft", 0), ("End", 41), ("Home", 0), ("ArrowRight", 1)):
        page.keyboard.press(key)
        assert page.evaluate(focused) == str(place), key
    page.keyboard.press("ArrowDown")
    above, below = (
        page.locator("#tokens-2 .chip").nth(1).bounding_box(),
        page.locator(":focus").bounding_box(),
    )
    assert above["height"] <= below["y"] - above["y"] < 2 * above["height"]
    page.keyboard.press("Enter")
    expect(page.locator("#story h3")).to_contain_text("of ./chars")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Tokenizer 3")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#story")).to_be_hidden()


def test_markup_and_template_code_stay_text(tab):
    page, text = tab("Tokens"), MARKUP + "${alert(1)} `x` @children"
    page.fill("#text textarea", text)
    expect(page.locator("#tokens-1 .text")).to_have_text(text)
    tab("Chat").get_by_label("Tokenizer with").wait_for()
    page.fill("#chat textarea", '[{"role": "user", "content": "${7 * 7} <img src=x onerror=alert(1)>"}]')
    expect(page.locator("#rendered")).to_contain_text("${7 * 7} <img src=x onerror=alert(1)>")
    assert page.locator(".hf-ext img").count() == 0


def test_a_chat_shows_what_is_trained_on_or_what_is_wrong(tab):
    page = tab("Chat")
    page.fill("#chat textarea", '[{"role": "user"}]')
    expect(page.locator("#rendered [role=alert]")).to_contain_text("has no content")
    page.fill("#chat textarea", "user: Hi\nassistant: Hello!")
    expect(page.locator("#rendered .text .masked")).to_have_text(["Hello", "!", "<|im_end|>"])
    page.fill("#chat textarea", "user: Hi\n assistant \uff1aa")
    expect(page.locator("#rendered .chip.masked small")).to_have_text(["81", "2"])


def test_a_chat_in_json_keeps_its_tools(tab, home):
    page = tab("Chat")
    template = "{{ tools[0].function.name }}{% for m in messages %} {{ m.content }}{% endfor %}"
    hf_ext.CharTokenizer(chat_template=template).save_pretrained(home / "agent")
    tool = {"type": "function", "function": {"name": "weather", "parameters": {}}}
    page.fill(
        "#chat textarea", json.dumps({"messages": [{"role": "user", "content": "Hi"}], "tools": [tool]})
    )
    expect(page.locator("#rendered .note")).to_contain_text("leaves out the tools")
    enter(page, "Tokenizer with", "./agent")
    expect(page.locator("#rendered .turns")).to_contain_text("weather Hi")
    enter(page, "Tokenizer with", HUB_NAMES["smollm2"])  # the next tests share this page
    expect(page.locator("#rendered .note")).to_contain_text("leaves out the tools")


def test_a_late_answer_does_not_undo_what_was_typed_since(tab):
    page, held = tab("Chat"), []

    def is_slow(request):
        return "tortoise" in (request.post_data or "")

    def hold(route):
        held.append(route) if is_slow(route.request) else route.fallback()

    page.route("**/gradio_api/**", hold)
    with page.expect_request(is_slow):
        page.fill("#chat textarea", "user: tortoise")
    page.fill("#chat textarea", "user: hare")
    page.wait_for_timeout(2000)  # an answer to this would come now, if it could overtake
    assert "hare" not in page.inner_text("#rendered")
    held.pop().continue_()
    expect(page.locator("#rendered")).to_contain_text("hare")
    page.unroute("**/gradio_api/**", hold)


def test_the_chunks_of_a_pasted_document_follow_the_sliders(tab):
    page, lines = tab("Chunks"), ["One <b>cat</b> sat.", "Two dogs ran.", "A bird sang."]
    enter(page, "Tokenizer to count with", "./chars")  # a token for each character, and two special ones
    page.fill("#document textarea", " ".join(lines))
    limit, chunks = page.locator("#limit input[type=range]"), page.locator("#chunks .passage")
    limit.fill("100")
    expect(chunks).to_have_text([" ".join(lines)])
    limit.fill("21")
    expect(chunks).to_have_text(lines)
    expect(page.locator("#chunks .count")).to_have_text([f"{len(line) + 2} tokens" for line in lines])
    limit.fill("36")
    page.locator("#overlap input[type=range]").fill("14")
    expect(page.locator("#chunks mark")).to_have_text([lines[1]])
    limit.fill("2")
    expect(page.locator("#chunks [role=alert]")).to_contain_text("no room for text")


def test_the_slider_goes_through_the_merges_of_a_pasted_text(tab):
    page = tab("Train a BPE")
    slider, tokens = page.locator("#merges input[type=range]"), page.locator("#step .text span")
    page.get_by_label("bytes").check()
    page.fill("#corpus textarea", "aaabdaaabac")
    expect(slider).to_have_attribute("max", "7")
    for count, cut in ((1, "aa a b d aa a b a c"), (3, "aaab d aaab a c"), (0, "a a a b d a a a b a c")):
        slider.fill(str(count))
        expect(tokens).to_have_text(cut.split())
    slider.fill("7")
    expect(tokens).to_have_text(["aaabdaaabac"])
    page.fill("#corpus textarea", "abc")
    expect(page.locator("#step h3").first).to_have_text("1 token for 3 bytes, after 2 merges")
    expect(slider).to_have_value("2")


def test_your_own_bpe_is_the_one_of_the_train_tab(tab):
    page = tab("Train a BPE")
    page.get_by_label("characters").check()
    page.fill("#corpus textarea", "low lower lowest")
    expect(page.locator("#step h3").first).to_contain_text("for 16 bytes")
    page.locator("#merges input[type=range]").fill("1")
    expect(page.locator("#step .text .stressed")).to_have_text(["lo"] * 3)
    tab("Tokens").fill("#text textarea", "low")
    page.get_by_label("Suggestions").nth(2).select_option("your own BPE")
    expect(page.locator("#tokens-3 .text span")).to_have_text(["lo", "w"])
    expect(page.locator("#tokens-3")).to_contain_text("characters, after 1 merge.")


def test_it_fits_a_dark_phone_with_the_chosen_token_in_sight(tab):
    page = tab("Tokens")
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body.dark")).to_be_attached()
    page.fill("#text textarea", "On Monday")
    expect(page.locator("#tokens-1 .text")).to_have_text("On Monday")
    chip = page.locator("#tokens-1 .chip").last
    chip.click()
    expect(page.locator("#story .token")).to_be_in_viewport(ratio=1)
    box = chip.bounding_box()
    assert 0 <= box["y"] <= page.locator(".panel").bounding_box()["y"] - box["height"]
    for name, view in (("Tokens", "#tokens-1"), ("Chat", "#rendered"), ("Train a BPE", "#step")):
        page.get_by_role("tab", name=name).click()
        text = page.locator(f"{view} .text").first
        expect(text).to_be_visible()
        assert is_dark(page, f"{view} .text")
        assert (box := text.bounding_box())["x"] + box["width"] <= 390
    page.set_viewport_size({"width": 1200, "height": 900})


def test_it_answers_only_to_its_own_name(address):
    for host, status in (("localhost", 200), ("other.invalid", 400)):
        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        connection.request("GET", "/", headers={"Host": host})
        assert connection.getresponse().status == status
        connection.close()


def test_bad_arguments_get_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, reason in (
            (["a", "b", "c", "d"], "room for 3 tokenizers"),
            (["--revision", "v1"], "the models that are named"),
            (["--port", taken.getsockname()[1]], "choose another with --port"),
        ):
            status, out, err = run("play", *arguments)
            assert (status, out, err.count("\n")) == (1, "", 1)
            assert reason in err


def test_without_gradio_the_error_names_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    status, _, err = run("play")
    assert status == 1
    assert 'pip install "hf-ext[play]"' in err


@pytest.mark.parametrize("path", ["/gradio_api/upload", "/gradio_api/process_recording"])
def test_an_upload_is_refused(address, path):
    body = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\ndata\r\n--b--\r\n'
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("POST", path, body, {"Content-Type": "multipart/form-data; boundary=b"})
    assert connection.getresponse().status == 403
