"""What the inspecting commands and the playground ask of the Hub."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

import hf_ext
from hf_ext.playground.shelf import Shelf
from hf_ext.playground.views import Views


@pytest.fixture
def old(hub, tmp_path):
    """At this commit `a` is id 3 and is like `b`. On main there is a `!` before it, and it is like `c`."""

    def commit(alphabet, twin):
        folder = tmp_path / twin
        tokenizer = hf_ext.CharTokenizer.train([alphabet])
        tokenizer.save_pretrained(folder)
        table = np.random.default_rng(0).normal(size=(len(tokenizer), 8)).astype(np.float32)
        table[tokenizer.convert_tokens_to_ids(twin)] = table[tokenizer.convert_tokens_to_ids("a")]
        save_file({"wte.weight": table}, folder / "model.safetensors")
        return hub.commit("me/model", {path.name: path.read_bytes() for path in folder.iterdir()})

    first = commit("abc", "b")
    commit("!abc", "c")
    return first


def test_each_command_follows_the_revision(run, old, tmp_path):
    for revision, id_, twin in ((["--revision", old], 3, "b"), ([], 4, "c")):
        explained, similar, mapped = (
            json.loads(run(command, "me/model", *rest, "--json", *revision).out)
            for command, *rest in (("explain", "a"), ("similar", "a"), ("map", "-o", tmp_path / "map.html"))
        )
        assert explained["ids"][1] == id_
        assert similar["neighbours"][0]["text"] == twin
        assert mapped["tokens"][mapped["tokens"][id_]["neighbours"][0]]["text"] == twin
    assert hf_ext.stats("me/model", {"text": ["a"]}, revision=old).rows[0].vocabulary_size == 6


def test_a_loaded_tokenizer_is_paired_with_the_table_of_its_own_commit(old):
    assert hf_ext.similar(hf_ext.load_tokenizer("me/model", revision=old), "a").neighbours[0].text == "b"


def test_the_playground_asks_before_it_downloads_weights_and_then_needs_no_hub(hub, old):
    views = Views(Shelf({"me/model": old}))
    assert "<small>3</small>" in views.tokens("me/model", "", "a")
    assert "Download the weights" in views.neighbours("me/model", 3)
    assert not [path for _, path in hub.requests if path.endswith(".safetensors")]
    found = views.neighbours("me/model", 3, download=True)
    assert found.split("</thead>")[1].split("<code>")[1].startswith("b<")

    hub.requests.clear()
    assert Views(Shelf({"me/model": old})).neighbours("me/model", 3) == found
    assert hub.requests == []


def test_typing_does_not_ask_again_for_a_name_that_is_not_there(hub):
    views = Views(Shelf({}))
    assert "no such repository" in views.tokens("me/absent", "", "a")
    hub.requests.clear()
    assert "no such repository" in views.tokens("me/absent", "", "ab")
    assert hub.requests == []
