"""Small tokenizers and tables whose right answers can be worked out by hand, and a browser."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from hf_ext.core.models.bpe.alphabet import ALPHABET, to_printable

MARKUP = """</script><img src=x onerror=alert(1)>"'&amp;<b>{{ 7 * 7 }}<!--"""


def is_dark(page, selector=".hf-ext"):
    """Whether the letters are light."""
    colour = page.locator(selector).first.evaluate("(element) => getComputedStyle(element).color")
    return int(colour[4:].split(",")[0]) > 128


def as_seen(locator):
    """The characters of one line as they stand on the screen, from left to right."""
    return locator.evaluate("""(element) => {
        const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        const range = new Range(), seen = [];
        while (walker.nextNode()) {
            [...walker.currentNode.data].forEach((char, at) => {
                range.setStart(walker.currentNode, at);
                range.setEnd(walker.currentNode, at + 1);
                const { left, right } = range.getBoundingClientRect();
                seen.push([left + right, char]);
            });
        }
        return seen.sort((a, b) => a[0] - b[0]).map(([, char]) => char).join("");
    }""")


@pytest.fixture
def make_folder(tmp_path):
    """A byte-level BPE: ids 0 to 255 are the bytes, then come the merges' tokens, `extra` and `special`."""

    def make(merges=(), extra=(), special=(), table=None, stages=None, model=None, **config):
        merges = [
            tuple(to_printable(side if isinstance(side, bytes) else side.encode()) for side in merge)
            for merge in merges
        ]
        tokens = [*ALPHABET, *map("".join, merges), *(to_printable(token.encode()) for token in extra)]
        vocab = {token: id_ for id_, token in enumerate(tokens)}
        backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges, **model or {}))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = tokenizers.decoders.ByteLevel()
        backend.add_special_tokens(list(special))
        for stage, value in (stages or {}).items():
            setattr(backend, stage, value)
        backend.save(str(tmp_path / "tokenizer.json"))
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
        if table is not None:
            save_file({"embed_tokens.weight": np.asarray(table, np.float32)}, tmp_path / "model.safetensors")
        return tmp_path

    return make


@pytest.fixture
def marked_up(make_folder):
    """Markup is id 256, and nearest to `a`."""
    table = np.random.default_rng(0).normal(size=(257, 16))
    table[256] = table[ord("a")] + 0.01
    return make_folder(special=[MARKUP], table=table, pad_token=MARKUP, eos_token=MARKUP)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML offline. The test fails on any request, error or dialog."""
    context = browser.new_context(offline=True, viewport={"width": 1100, "height": 700})
    page, file, faults = context.new_page(), tmp_path / "page.html", []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type != "error" or faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def open_(html, width=1100, scheme="light"):
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        file.write_bytes(html.encode())
        page.goto(file.as_uri())
        return page

    yield open_
    context.close()
    assert not faults
