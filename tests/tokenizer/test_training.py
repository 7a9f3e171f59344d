"""`train_new_from_iterator`, held against the stock method."""

import json

import pytest
import tokenizers
from tokenizers import processors
from transformers import BertTokenizer, RobertaTokenizer, T5Tokenizer

import hf_ext
from hf_ext.spec.stages import STAGES
from hf_ext.tokenizer.kinds import KINDS
from tests.ecosystem.kinds import trained
from tests.stock_classes import build
from tests.tiny_model import invented_text

TEXT = invented_text()
LINES = [TEXT[at : at + 400] for at in range(0, min(len(TEXT), 20_000), 400)]


def batches():
    return (LINES[at : at + 7] for at in range(0, len(LINES), 7))


@pytest.mark.parametrize(
    ("cls", "size"),
    [(RobertaTokenizer, 330), (BertTokenizer, 120), (T5Tokenizer, 170)],
)
def test_the_pipeline_the_special_tokens_and_the_size_are_stocks(cls, size):
    old = build(cls)
    options = {"new_special_tokens": ["<new>"], "special_tokens_map": {old.unk_token: "<what>"}}
    ours = hf_ext.from_stock(old).train_new_from_iterator(batches(), size, **options)
    stock = old.train_new_from_iterator(batches(), size, show_progress=False, **options)
    assert (len(ours), ours.unk_token, ours.padding_side) == (len(stock), "<what>", old.padding_side)
    assert ours.get_added_vocab() == stock.get_added_vocab()
    assert "<new>" in ours.all_special_tokens
    new, before = (json.loads(tok.backend_tokenizer.to_str()) for tok in (ours, old))
    assert all(new[stage] == before[stage] for stage in STAGES if stage != "post_processor")
    assert ours.tokenize("", add_special_tokens=True) == old.tokenize("", add_special_tokens=True)
    assert ours.encode("") == ours.convert_tokens_to_ids(old.tokenize("", add_special_tokens=True))
    assert len(ours.encode(LINES[0])) == pytest.approx(len(stock.encode(LINES[0])), rel=0.1)


def test_byte_level_merges_are_those_of_our_trainer(smollm2):
    new = smollm2.train_new_from_iterator(LINES, 17 + 256 + 50)
    assert new.merges == hf_ext.ByteBPETokenizer.train(iter(LINES), 3 + 256 + 50, pattern="smollm2").merges
    assert (new.engine, new.eos_token_id, new.chat_template) == ("native", 2, smollm2.chat_template)
    assert new.decode(new.encode("\x04🦒")) == "\x04🦒"
    assert len(smollm2) == 49_152


def test_options_go_to_the_librarys_trainer(smollm2):
    new = smollm2.train_new_from_iterator(batches(), 400, max_token_length=3)
    assert max(len(left + right) for left, right in new.merges) <= 3


def test_a_post_processor_of_several_steps_gets_the_new_ids_and_names(smollm2):
    smollm2.add_special_tokens({"bos_token": "<begin>"})
    template = processors.TemplateProcessing("<begin> $A", None, [("<begin>", 49_152)])
    smollm2.backend_tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    new = smollm2.train_new_from_iterator(batches(), 300, special_tokens_map={"<begin>": "<start>"})
    assert (new.encode(""), new.bos_token, new.add_bos_token) == ([17], "<start>", True)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_stays_its_kind_and_saves(kind, tmp_path):
    old = trained(kind)
    new = old.train_new_from_iterator(batches(), {"byte-bpe": 300, "fallback-bpe": 350}.get(kind, 90))
    new.save_pretrained(tmp_path)
    ids = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(LINES[0]).ids
    assert type(new) is type(hf_ext.load_tokenizer(tmp_path)) is type(old)
    assert new.encode(LINES[0]) == ids != old.encode(LINES[0])
    assert (ids[0], ids[-1]) == (new.bos_token_id, new.eos_token_id)


@pytest.mark.parametrize("kind", ["byte-bpe", "wordpiece"])
def test_a_bad_corpus_is_named(kind):
    with pytest.raises(TypeError, match="document 1: expected a str"):
        trained(kind).train_new_from_iterator([["a", None]], 300)
    with pytest.raises(TypeError, match=r"pass \[text\]"):
        trained(kind).train_new_from_iterator("a text", 300)


@pytest.mark.parametrize("name", ["mistral-v1", "mistral-v1-legacy", "like-gemma"])
def test_byte_fallback_keeps_its_bytes_and_no_token_spans_words(pair_of, name):
    new = pair_of(name)[0].train_new_from_iterator(["we saw the sea\nthe sea rose"] * 50 + LINES, 420)
    assert len(new) <= 420 and new.engine == "native"
    assert new.decode(new.encode("the ⛵ sea"), skip_special_tokens=True) == "the ⛵ sea"
    assert new.tokenize("we the sea")[1:] == ["▁the", "▁sea"]
