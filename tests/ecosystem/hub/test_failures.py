"""Loading from a Hub that is busy, silent or closed, or whose branch moves."""

import itertools
import warnings

import pytest
import torch
from huggingface_hub import constants, hf_hub_download
from transformers import AutoModelForCausalLM, AutoTokenizer

import hf_ext
from tests.ecosystem.hub.server import Refusal
from tests.ecosystem.hub.test_download import LOADERS, files_of
from tests.tiny_model import CHAT_TEMPLATE, save_tiny_model

API, ALL = "^/api/", ""
OURS = {name: load for name, load in LOADERS.items() if name != "AutoTokenizer"}
each_loader = pytest.mark.parametrize("load", OURS.values(), ids=OURS)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return files_of(save_tiny_model(tmp_path_factory.mktemp("model")))


@pytest.fixture(autouse=True)
def commit(hub, files):
    return hub.commit("me/model", files)


def is_whole(tokenizer):
    return (tokenizer.eos_token, tokenizer.chat_template) == ("<|endoftext|>", CHAT_TEMPLATE)


def fill_by_stock(name):
    AutoTokenizer.from_pretrained(name)
    AutoModelForCausalLM.from_pretrained(name)


@each_loader
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("cached", [(), ("tokenizer.json",)], ids=["cold", "tokenizer.json"])
def test_a_busy_api_does_not_stop_the_files(hub, load, status, cached):
    for name in cached:
        hf_hub_download("me/model", name)
    hub.refuse(status, API)
    with pytest.warns(UserWarning, match="did not list its files, so any additional_chat_templates"):
        assert is_whole(load("me/model"))


@pytest.mark.parametrize("pattern", [ALL, API, "config.json", "tokenizer.json", "chat_template"])
@pytest.mark.filterwarnings("ignore:.*did not list")
def test_a_few_429s_anywhere_do_not_fail_a_load(hub, pattern):
    hub.refuse(429, pattern, times=3)
    assert is_whole(hf_ext.load_tokenizer("me/model"))


def test_named_templates_come_after_one_429(hub, files):
    hub.commit("me/model", files | {"additional_chat_templates/tools.jinja": b"{{ tools }}"})
    hub.refuse(429, API, times=1)
    assert hf_ext.load_tokenizer("me/model").chat_template.keys() == {"default", "tools"}


@pytest.mark.parametrize("pattern", [ALL, "/resolve/"], ids=["all is down", "files are down"])
@pytest.mark.parametrize("cached", [("tokenizer.json",), ("tokenizer.json", "tokenizer_config.json")])
def test_a_part_of_a_tokenizer_is_never_loaded(hub, pattern, cached):
    for name in cached:
        hf_hub_download("me/model", name)
    hub.refuse(503, pattern)
    with pytest.raises(OSError, match=r"me/model: the cache lacks .*503.*try again later"):
        hf_ext.load_tokenizer("me/model")


@each_loader
@pytest.mark.parametrize("fill", [hf_ext.load, fill_by_stock], ids=["our cache", "stock's cache"])
@pytest.mark.parametrize("failure", ["silent", "down"])
def test_the_cache_answers_for_a_hub_that_does_not(hub, monkeypatch, load, fill, failure):
    fill("me/model")
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    hub.fall_silent() if failure == "silent" else hub.refuse(503, ALL)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert is_whole(load("me/model"))
    if failure == "silent":
        # Older releases of transformers look for a PEFT adapter in spite of local_files_only.
        assert len([path for _, path in hub.requests if "adapter_config" not in path]) == 1


@each_loader
def test_a_pinned_commit_in_the_cache_makes_no_request(hub, load, commit):
    load("me/model", revision=commit)
    hub.requests.clear()
    assert is_whole(load("me/model", revision=commit))
    assert [path for _, path in hub.requests if "adapter_config" not in path] == []


@each_loader
@pytest.mark.parametrize(
    ("name", "revision", "words"),
    [
        ("me/gated", None, "is gated. Ask for access at http.*/me/gated, then run `hf auth login`"),
        ("me/modle", None, "no such repository on the Hub. Check the spelling; if it is private"),
        ("me/modle", "a" * 40, "no such repository"),
        ("me/model", "v2", "no revision 'v2'; see"),
        ("me/model", "a" * 40, "no revision 'aaaa"),
    ],
)
def test_a_refusal_gives_its_cause_and_what_to_do(hub, files, load, name, revision, words):
    hub.commit("me/gated", files)
    hub.gated.add("me/gated")
    with pytest.raises(OSError, match=f"^{name}: .*{words}"):
        load(name, revision=revision)


def test_a_mirrors_bare_404_is_not_taken_for_a_passing_fault(hub):
    hub.refuse(404, ALL)
    with pytest.raises(FileNotFoundError, match="no such file or folder, nor such a repository or revision"):
        hf_ext.load_tokenizer("me/model")


@pytest.mark.parametrize("load", [hf_ext.load, hf_ext.TokenEmbedding.from_pretrained], ids=["model", "table"])
def test_the_tokenizer_and_the_weights_are_of_one_commit(hub, files, load, tmp_path):
    """The branch moves after the first request, then after the second, and so on."""
    other = files_of(save_tiny_model(tmp_path / "other", rows=512)) | {"chat_template.jinja": b"{{ 512 }}"}
    seen = set()
    for moment in itertools.count():
        hub.commit("me/model", files)
        hub.requests.clear()
        hub.on_request = lambda _, at=moment: len(hub.requests) == at + 1 and hub.commit("me/model", other)
        loaded = load("me/model", cache_dir=tmp_path / f"cache-{moment}")
        table = loaded if isinstance(loaded, torch.nn.Embedding) else loaded[0].get_input_embeddings()
        seen.add((table.num_embeddings, table.tokenizer.chat_template))
        if moment >= len(hub.requests):
            break
    assert seen == {(400, CHAT_TEMPLATE), (512, "{{ 512 }}")}


def test_chat_follows_the_revision(hub, files, run):
    hub.commit("me/model", files | {"chat_template.jinja": b"{{ raise_exception('of v2') }}"}, branch="v2")
    assert run("chat", "me/model", "Hi", "--max-new-tokens", 1).status == 0
    assert "of v2" in run("chat", "me/model", "Hi", "--revision", "v2").err


@pytest.mark.filterwarnings("ignore:.*did not list")
def test_a_repository_without_a_config_loads_past_a_busy_api_and_then_offline(hub, files, go_offline):
    hub.commit("me/bare", {"tokenizer.json": files["tokenizer.json"]})
    hub.refuse(429, API)
    vocabulary = hf_ext.load_tokenizer("me/bare").get_vocab()
    go_offline()
    assert hf_ext.load_tokenizer("me/bare").get_vocab() == vocabulary


def test_what_came_from_a_mirror_loads_offline_without_doubts(hub, files, go_offline):
    """A mirror's 404 has no error code, so the client does not cache that a file is absent."""

    def as_a_mirror(path):
        if "/resolve/" in path and path.rpartition("/")[2] not in files:
            raise Refusal(404, "")

    hub.on_request = as_a_mirror
    hf_ext.load_tokenizer("me/model")
    go_offline()
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert is_whole(hf_ext.load_tokenizer("me/model"))


def test_an_offline_load_follows_the_branch_to_where_it_was_last_seen(hub, files, go_offline):
    hf_ext.load_tokenizer("me/model")
    hub.commit("me/model", files | {"chat_template.jinja": b"{{ 2 }}"})
    hf_ext.load_tokenizer("me/model")
    go_offline()
    assert hf_ext.load_tokenizer("me/model").chat_template == "{{ 2 }}"
