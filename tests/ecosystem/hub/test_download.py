"""`revision`, `subfolder`, `cache_dir` and offline mode on every loader, and a cache shared with stock."""

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer, TokenizersBackend

import hf_ext
from tests.ecosystem.kinds import TEXTS, trained
from tests.tiny_model import save_tiny_model

LOADERS = {
    "load_tokenizer": hf_ext.load_tokenizer,
    "from_pretrained": hf_ext.ByteBPETokenizer.from_pretrained,
    "AutoTokenizer": AutoTokenizer.from_pretrained,
    "TokenEmbedding": lambda name, **where: hf_ext.TokenEmbedding.from_pretrained(name, **where).tokenizer,
    "load": lambda name, **where: hf_ext.load(name, **where)[1],
}


def files_of(folder, prefix=""):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def model_files(folder, mark, prefix=""):
    """A model whose tokenizer's template says where it came from."""
    save_tiny_model(folder)
    hf_ext.load_tokenizer(folder, chat_template=mark).save_pretrained(folder)
    return files_of(folder, prefix)


@pytest.mark.parametrize("load", LOADERS.values(), ids=LOADERS)
def test_every_loader_follows_revision_subfolder_and_cache_dir(load, hub, go_offline, tmp_path):
    old = hub.commit("me/model", model_files(tmp_path / "old", "old"))
    hub.commit("me/model", model_files(tmp_path / "main", "main"))
    hub.commit("me/model", model_files(tmp_path / "inner", "inner", "a/b/"), branch="next")
    cache = {"cache_dir": tmp_path / "cache"}
    places = {"main": {}, "old": {"revision": old}, "inner": {"revision": "next", "subfolder": "a/b"}}

    def marks(**options):
        return [load("me/model", **where, **cache, **options).chat_template for where in places.values()]

    assert marks() == list(places)
    assert not list((tmp_path / "default-cache").glob("*/snapshots/*/*"))
    with pytest.raises((OSError, ValueError)):
        load("me/model", revision="absent", **cache)

    hub.requests.clear()
    assert marks(local_files_only=True) == list(places)
    # Older releases of transformers look for a PEFT adapter in spite of local_files_only.
    assert [path for _, path in hub.requests if not path.endswith("adapter_config.json")] == []
    go_offline()
    assert marks() == list(places)
    with pytest.raises((OSError, ValueError)):
        load("me/model")


def test_loading_a_tokenizer_fetches_no_weights(hub, tmp_path):
    hub.commit("me/model", model_files(tmp_path / "model", "main"))
    hf_ext.load_tokenizer("me/model")
    assert [path for _, path in hub.requests if path.endswith("tokenizer.json")]
    assert not [path for _, path in hub.requests if path.endswith(".safetensors")]


@pytest.fixture(params=["a model", "a tokenizer alone", "named templates", "vocab and merges"])
def repository(request, hub, tmp_path):
    """Stock files at me/stock, beside one that no loader fetches. Returns their folder."""
    folder = tmp_path / "stock"
    if request.param == "a model":
        save_tiny_model(folder)
    elif request.param == "vocab and merges":
        folder.mkdir()
        trained("byte-bpe").backend_tokenizer.model.save(str(folder))
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    else:
        tokenizer = TokenizersBackend(
            tokenizer_object=trained("byte-bpe").backend_tokenizer, eos_token="<eos>"
        )
        tokenizer.chat_template = (
            {"default": "a", "tools": "b"} if request.param == "named templates" else "a"
        )
        tokenizer.save_pretrained(folder)
    hub.commit("me/stock", files_of(folder) | {"README.md": b"Stock."})
    return folder


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (AutoTokenizer.from_pretrained, hf_ext.load_tokenizer),
        (hf_ext.load_tokenizer, AutoTokenizer.from_pretrained),
    ],
    ids=["stock fills it", "we fill it"],
)
@pytest.mark.filterwarnings("ignore:.*no token for")
def test_a_cache_serves_both_us_and_stock_offline(first, second, repository, go_offline, tmp_path):
    first("me/stock")
    second("me/stock", cache_dir=tmp_path / "its-own")
    go_offline()
    if second is not hf_ext.load_tokenizer:
        try:
            second("me/stock", cache_dir=tmp_path / "its-own")
        except OSError:
            pytest.skip("offline, this release of transformers cannot load it from its own cache either")
    cached, local = second("me/stock"), second(repository)
    assert type(cached) is type(local)
    assert cached(TEXTS) == local(TEXTS)
    assert (cached.eos_token, cached.chat_template) == (local.eos_token, local.chat_template)


def test_a_model_that_stock_cached_in_shards_loads_offline(hub, go_offline, tmp_path):
    hub.commit("me/stock", files_of(save_tiny_model(tmp_path / "stock", max_shard_size="40KB")))
    stock = AutoModelForCausalLM.from_pretrained("me/stock").get_input_embeddings().weight
    AutoTokenizer.from_pretrained("me/stock")
    go_offline()
    assert torch.equal(hf_ext.load("me/stock")[0].get_input_embeddings().weight, stock)
    assert torch.equal(hf_ext.TokenEmbedding.from_pretrained("me/stock").weight, stock)


def test_a_whole_snapshot_loads_offline(repository, go_offline):
    snapshot_download("me/stock")
    go_offline()
    assert hf_ext.load_tokenizer("me/stock").get_vocab() == hf_ext.load_tokenizer(repository).get_vocab()


@pytest.mark.parametrize("name", ["me/absent", "me/empty"])
def test_a_repository_without_a_tokenizer_is_named_in_the_error(name, hub):
    hub.commit("me/empty", {"README.md": b""})
    with pytest.raises(OSError, match=name):
        hf_ext.load_tokenizer(name)
