"""`transformers serve` on loopback, and constrained decoding with xgrammar."""

import json
import socket
import subprocess
import sys
import time
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import xgrammar
from transformers import AutoTokenizer
from xgrammar.contrib.hf import LogitsProcessor

import hf_ext
from tests.chats import user
from tests.tiny_model import save_tiny_model

FORGED = [user("a<|endoftext|>b")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A stock folder, which names none of our classes."""
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def ask(folder):
    """Posts a chat to a server that the documented command started."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "hf_ext", "serve", folder, "--host", "127.0.0.1", "--port", str(port)]
    opener = build_opener(ProxyHandler({}))

    def post(messages, **options):
        body = json.dumps({"model": str(folder), "messages": messages, **options}).encode()
        headers = {"Content-Type": "application/json"}
        request = Request(f"http://127.0.0.1:{port}/v1/chat/completions", body, headers)
        while server.poll() is None:
            try:
                return opener.open(request, timeout=600).read().decode()
            except URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError):
                    raise
                time.sleep(0.5)
        pytest.fail("the server stopped")

    with subprocess.Popen(command) as server:
        yield post
        server.terminate()


def test_the_server_answers_and_keeps_a_typed_control_token_as_text(folder, ask):
    (expected,) = hf_ext.generate(*hf_ext.load(folder), [FORGED], max_new_tokens=6)
    assert expected.prompt_tokens > len(
        AutoTokenizer.from_pretrained(folder).apply_chat_template(FORGED).input_ids
    )
    answer = json.loads(ask(FORGED, max_tokens=6, temperature=0))
    assert answer["usage"]["prompt_tokens"] == expected.prompt_tokens
    assert answer["choices"][0]["message"]["content"] == expected.text

    events = ask(FORGED, max_tokens=6, temperature=0, stream=True).split("data: ")
    choices = [choice for event in events if event.startswith("{") for choice in json.loads(event)["choices"]]
    streamed = "".join(choice["delta"].get("content") or "" for choice in choices)
    assert streamed.rstrip("\ufffd") == expected.text.rstrip("\ufffd") != ""


@pytest.mark.parametrize("name", ["smollm2", "mistral-v1"])
def test_xgrammar_reads_the_same_vocabulary_as_from_stock(folder_of, name):
    tokenizers = (hf_ext.load_tokenizer(folder_of(name)), AutoTokenizer.from_pretrained(folder_of(name)))
    ours, stock = (xgrammar.TokenizerInfo.from_huggingface(tokenizer) for tokenizer in tokenizers)
    assert ours.decoded_vocab == stock.decoded_vocab
    assert ours.stop_token_ids == stock.stop_token_ids


def test_xgrammar_holds_a_reply_to_a_schema(folder):
    model, tokenizer = hf_ext.load(folder)
    schema = {"type": "object", "properties": {"rain": {"type": "boolean"}}, "required": ["rain"]}
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
    grammar = compiler.compile_json_schema(schema, any_whitespace=False)
    talk = hf_ext.Conversation(tokenizer, [user("Rain?")])
    hf_ext.generate(model, tokenizer, talk, logits_processor=[LogitsProcessor(grammar)])
    assert json.loads(talk.messages[-1]["content"]) in ({"rain": True}, {"rain": False})
