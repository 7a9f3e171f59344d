import re
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer, normalizers
from transformers import AutoTokenizer

import hf_ext
from hf_ext import ByteBPETokenizer, CharBPETokenizer, CharTokenizer, WordTokenizer
from hf_ext.core.train import counting
from hf_ext.refit.texts import english
from hf_ext.training.from_scratch import PATTERNS
from tests.awkward import awkward_texts

TEXTS = awkward_texts(11, 600)


@pytest.mark.parametrize("kind", [ByteBPETokenizer, CharBPETokenizer])
def test_any_order_and_thread_count_saves_the_same_bytes(kind, tmp_path, monkeypatch):
    saved = set()
    for threads, texts in ((1, TEXTS), (2, TEXTS[::-1]), (5, sorted(TEXTS))):
        monkeypatch.setattr(counting, "thread_count", lambda threads=threads: threads)
        kind.train(iter(texts * 20), 900).save_pretrained(tmp_path)
        saved.add((tmp_path / "tokenizer.json").read_bytes())
    assert len(saved) == 1


@pytest.mark.parametrize("pattern", PATTERNS)
def test_byte_level_training_keeps_all_bytes_and_runs_in_the_core(pattern):
    tok = ByteBPETokenizer.train(["only some English words"], 270, pattern=pattern)
    assert tok.engine == "native"
    assert tok.batch_decode(tok(["😀", *TEXTS]).input_ids, skip_special_tokens=True) == ["😀", *TEXTS]


def test_counts_are_64_bit():
    assert ByteBPETokenizer.train({"ab": 2**32 + 1, "cd": 2**31}, 260).merges == [("a", "b")]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak in Linux's unit")
def test_memory_follows_distinct_words_not_the_corpus():
    code = """
import hf_ext
from benchmarks.training import peak_megabytes
def peak_after(megabytes):
    texts = (f"the same few words, {n % 9} " * 40 for n in range(1100 * megabytes))
    hf_ext.ByteBPETokenizer.train(texts, 270)
    return peak_megabytes()
small = peak_after(1)
print(peak_after(100) - small)
"""
    assert float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])) < 20


def test_special_tokens_in_the_corpus_teach_nothing():
    assert ByteBPETokenizer.train(["<eos>" * 9 + "ab"] * 2, 260).merges == [("a", "b")]
    assert set(CharTokenizer.train(["<eos>ab"]).get_vocab()) == {"<pad>", "<bos>", "<eos>", "a", "b"}


def test_special_tokens_can_be_renamed_and_shared():
    tok = ByteBPETokenizer.train(["ab"], 259, bos_token="<|endoftext|>", eos_token="<|endoftext|>")
    assert tok.decode(tok.encode("ab")) == "<|endoftext|>ab<|endoftext|>"


def test_a_small_size_keeps_the_commonest_words_and_characters():
    assert WordTokenizer.train(["b a b c c c"], 6).tokenize("a b c") == ["<unk>", "b", "c"]
    assert CharTokenizer.train(["babccc"], 6, unk_token="<unk>").tokenize("abc") == ["<unk>", "b", "c"]


def test_more_merges_leave_the_original_and_other_words_alone(smollm2):
    longer = smollm2.train_more(["the zupchok " * 3], 21 + 3)
    assert longer.tokenize("the planet zupchok") == ["the", "Ġplanet", "Ġzupchok"]
    assert (len(smollm2), longer.chat_template) == (49_152, smollm2.chat_template)


@pytest.mark.parametrize("engine", ["native", "tokenizers"])
def test_more_merges_are_learned_from_words_as_the_pipeline_cuts_them(folder_of, engine):
    backend = Tokenizer.from_file(str(folder_of("gpt2") / "tokenizer.json"))
    backend.normalizer = normalizers.Nmt() if engine == "tokenizers" else None
    tok = ByteBPETokenizer(tokenizer_object=backend, add_prefix_space=True)
    assert tok.engine == engine
    assert tok.train_more(["zupchok<|endoftext|>"] * 2, 3).tokenize("zupchok") == ["Ġzupchok"]


def test_more_merges_than_the_corpus_holds_are_refused(smollm2):
    with pytest.raises(ValueError, match="only 21 of 99"):
        smollm2.train_more(["the"], 99)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a vocab_size"),
        ({"vocab_size": 2**31}, "vocab_size must be"),
        ({"vocab_size": 300, "pattern": "other"}, "not one of gpt2"),
        ({"vocab_size": 300, "special_tokens": [""]}, "special token"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ByteBPETokenizer.train(["some text"], **options)


def test_an_option_that_the_kind_lacks_is_refused():
    with pytest.raises(TypeError, match="has no option 'ngram'"):
        ByteBPETokenizer.train(["some text"], 300, ngram=2)


def test_a_named_chat_template_brings_its_tokens_within_the_size():
    tok = ByteBPETokenizer.train(TEXTS, 300, chat_template="chatml-tools")
    assert (len(tok), tok.eos_token) == (300, "<|im_end|>")
    ids = tok.apply_chat_template([{"role": "user", "content": "Hi"}], return_dict=False)
    assert ids[0] == tok.convert_tokens_to_ids("<|im_start|>")
    assert tok.decode(tok.encode("<tool_call>"), skip_special_tokens=True) == "<tool_call>"
    assert tok.tokenize("<tool_call>") == ["<tool_call>"]


def test_byte_fallback_learns_the_characters_and_merges_that_save_most_and_loses_no_text():
    tokenizer = hf_ext.ByteFallbackBPETokenizer.train({" 世界": 10, " 12,": 9, "é": 1}, 260 + 7)
    assert tokenizer.convert_ids_to_tokens(range(260, 267)) == ["世", "界", "▁世", "▁世界", ",", "1", "2"]
    assert tokenizer.tokenize("é 世界") == ["<0xC3>", "<0xA9>", "▁世界"]
    text = "  🦒 世界\n\t12 "
    assert tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True) == text


@pytest.mark.parametrize("name", ["mistral-v1", "mistral-v1-legacy", "like-gemma"])
def test_more_tokens_for_byte_fallback_shorten_a_new_language_and_leave_english_alone(pair_of, corpus, name):
    original = pair_of(name)[0]
    documents = [document for document in corpus("zh")[:3000] if not re.search("[!-~]", document)]
    more = original.train_more(documents[::2], 1000)
    assert isinstance(more, hf_ext.ByteFallbackBPETokenizer)
    assert len(more) == len(original) + 1000 and original.get_vocab().items() <= more.get_vocab().items()
    before, after = (each(documents[1::2]).input_ids for each in (original, more))
    assert sum(map(len, after)) < 0.85 * sum(map(len, before))
    assert after == [row.ids for row in more.backend_tokenizer.encode_batch(documents[1::2])]
    assert more.batch_decode(after) == original.batch_decode(before)
    english = [document for document in corpus("en")[:300] if document.isascii()]
    assert more(english).input_ids == original(english).input_ids


def test_a_folder_with_byte_fallback_that_names_the_older_class_still_loads(pair_of, tmp_path):
    ours = pair_of("mistral-v1")[0]
    hf_ext.CharBPETokenizer(tokenizer_object=ours.backend_tokenizer).save_pretrained(tmp_path)
    again = AutoTokenizer.from_pretrained(tmp_path)
    assert (type(again), again.engine) == (hf_ext.CharBPETokenizer, "native")
    assert again.encode("Faro 🦒") == ours.encode("Faro 🦒")


@pytest.mark.filterwarnings("ignore:the corpus fills only")
@pytest.mark.parametrize("kind", ["ByteBPE", "CharBPE", "ByteFallbackBPE", "WordPiece", "Unigram"])
def test_what_is_seen_once_becomes_no_token(kind):
    cls, corpus = getattr(hf_ext, f"{kind}Tokenizer"), [*english(), "my password is xKqzvWjQpfhzzYtrG"]

    def learned(tokenizer):
        return any("qzvWj" in token for token in tokenizer.get_vocab())

    assert not learned(tokenizer := cls.train(corpus, 8000))
    assert not learned(tokenizer.train_new_from_iterator(corpus, 8000))
    if kind != "Unigram":
        assert learned(cls.train(corpus, 8000, min_frequency=1))
