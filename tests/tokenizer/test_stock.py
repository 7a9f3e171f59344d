"""`from_stock`. tests/ecosystem/test_drop_in.py holds it against published tokenizers."""

import pickle
import random
import string

import numpy as np
import pytest
import tokenizers
import transformers
from transformers import BertTokenizer, GPT2Tokenizer, LlamaTokenizer

import hf_ext
from tests.stock_classes import behaviour, build, every_class, outcome

pytestmark = pytest.mark.filterwarnings("ignore:.*no token for byte", "ignore:the text already starts")


def test_every_class_is_taken_over_with_equal_results_or_left_with_a_reason():
    outcomes = {name.removesuffix("Tokenizer"): outcome(cls) for name, cls in every_class().items()}
    for name in ("Bert", "DebertaV2", "Gemma", "GPT2", "Llama", "MPNet", "Qwen2", "T5", "XLMRoberta"):
        assert outcomes[name] == "taken over"
    for name in ("ByT5", "CLIP", "CodeLlama", "LayoutLMv3", "Nllb", "Nougat", "Whisper"):
        assert outcomes[name].startswith("left stock") and "logic of its own" in outcomes[name]


def test_it_takes_the_tokenizer_as_it_is_now_and_keeps_it_through_a_save_and_a_pickle(tmp_path):
    stock = build(LlamaTokenizer)
    stock.add_tokens(["plan", tokenizers.AddedToken("<x>", lstrip=True)])
    stock.add_special_tokens({"pad_token": "<pad>", "extra_special_tokens": ["<turn>"]})
    stock.add_eos_token, stock.model_max_length, stock.truncation_side = True, 77, "left"
    stock.chat_template = {"default": "{{ messages[0].content }}<turn>", "tools": "{{ 1 }}"}
    stock.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    stock("a call leaves its settings in the backend", truncation=True, max_length=3)
    ours = hf_ext.from_stock(stock)
    ours.save_pretrained(tmp_path)
    texts = ["The planet <x> <turn>", "A", "and a much longer text " * 9]
    for tok in (ours, hf_ext.load_tokenizer(tmp_path), pickle.loads(pickle.dumps(ours))):
        assert behaviour(tok, texts) == behaviour(stock, texts)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).truncation is None
    chat = [{"role": "user", "content": "Hi"}]
    assert ours.apply_chat_template(chat) == stock.apply_chat_template(chat)
    ours.add_tokens("<new>")
    assert len(ours) == len(stock) + 1


def test_unigram_ties_fall_as_in_the_live_tokenizer_whose_scores_a_file_would_round():
    generator = random.Random(0)
    pieces = [letter * length for letter in string.ascii_letters for length in (1, 2, 3)]
    vocab = [("<unk>", 0.0), *((piece, float(np.float32(generator.uniform(-12, -8)))) for piece in pieces)]
    live = tokenizers.Tokenizer(tokenizers.models.Unigram(vocab, 0))
    texts = [letter * length for letter in string.ascii_letters for length in range(4, 30)]

    def ids(backend):
        return [encoding.ids for encoding in backend.encode_batch(texts)]

    assert ids(tokenizers.Tokenizer.from_str(live.to_str())) != ids(live)
    stock = transformers.TokenizersBackend(tokenizer_object=live)
    stock._tokenizer = live  # the constructor's copy goes through JSON
    ours = hf_ext.from_stock(stock)
    for tok in (ours, pickle.loads(pickle.dumps(ours)), hf_ext.UnigramTokenizer(tokenizer_object=live)):
        assert tok.engine == "native" and tok(texts)["input_ids"] == ids(live) == ids(tok.backend_tokenizer)
        tok.add_tokens("<new>")
        assert tok(texts)["input_ids"] == ids(live) == ids(tok.backend_tokenizer)


def test_a_role_that_was_only_assigned_changes_no_id():
    stock = build(GPT2Tokenizer)
    stock.pad_token, stock.sep_token = "e", "<absent>"
    texts, ours = ["the <absent> tree", "e"], hf_ext.from_stock(stock)
    ours.missing_bytes = "ignore"
    assert behaviour(ours, texts) == behaviour(stock, texts)


@pytest.mark.parametrize("cls", [BertTokenizer, GPT2Tokenizer, transformers.T5Tokenizer])
@pytest.mark.parametrize("forced", [False, True])
def test_spaces_are_tidied_as_the_original_tidies_them(cls, forced):
    stock = build(cls)
    stock.clean_up_tokenization_spaces = True
    if hasattr(stock, force := "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"):
        setattr(stock, force, forced)
    texts = ["so , it 's ' done ' ."]
    assert behaviour(hf_ext.from_stock(stock), texts) == behaviour(stock, texts)


def test_an_unknown_id_is_skipped_as_in_the_original_but_with_a_warning():
    stock = build(GPT2Tokenizer)
    ids = [*stock.encode("the"), 70_000]
    with pytest.warns(match="id 70000"):
        assert hf_ext.from_stock(stock).decode(ids) == stock.decode(ids)


def test_attributes_come_along():
    stock = build(BertTokenizer)
    stock.max_seq_length = 12
    ours = hf_ext.from_stock(stock)
    assert (ours.do_lower_case, ours.max_seq_length) == (True, 12)


def test_logic_is_told_by_what_a_class_or_an_object_overrides():
    class Padded(BertTokenizer):
        padding_side = "left"

    class Shouting(Padded):
        def _decode(self, *args, **kwargs):
            return super()._decode(*args, **kwargs).upper()

    class Heir(Shouting):
        pass

    assert hf_ext.from_stock(Padded()).padding_side == "left"
    with pytest.raises(ValueError, match=r"Heir cannot be taken over.*defines _decode"):
        hf_ext.from_stock(Heir())
    patched = Padded()
    patched.encode = lambda text: []
    with pytest.raises(ValueError, match="replaces encode"):
        hf_ext.from_stock(patched)


def test_a_step_written_in_python_is_refused():
    class Own:
        def pre_tokenize(self, text):
            pass

    stock = BertTokenizer()
    stock.backend_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(Own())
    with pytest.raises(ValueError, match=r"cannot be taken over.*Custom PreTokenizer"):
        hf_ext.from_stock(stock)


def test_ours_is_copied_and_a_name_is_pointed_to_the_loader():
    ours = hf_ext.CharTokenizer()
    assert (copy := hf_ext.from_stock(ours)) is not ours and copy.get_vocab() == ours.get_vocab()
    with pytest.raises(TypeError, match=r"got str.*load_tokenizer"):
        hf_ext.from_stock("gpt2")
