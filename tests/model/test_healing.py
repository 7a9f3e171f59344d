import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

import hf_ext
from hf_ext.refit.texts import english
from tests.chats import user
from tests.tiny_model import save_tiny_model

CUT = ["It was the be", "It was ", "and th", "Ele nã", "在北", "of the", "a", "one\n\n ", "the end."]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return hf_ext.load(save_tiny_model(tmp_path_factory.mktemp("tiny")), dtype=torch.float64)


def random_model(tokenizer):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = LlamaConfig(vocab_size=len(tokenizer), eos_token_id=None, initializer_range=0.5, **sizes)
    return AutoModelForCausalLM.from_config(config).eval()


def test_smollm2_finishes_a_cut_word_and_goes_on_after_a_space():
    model, tokenizer = hf_ext.load("HuggingFaceTB/SmolLM2-135M", dtype="float32")
    prompts = ["The capital of France is Par", "The United States of ", "Ele nã"]
    healed = [reply.text for reply in hf_ext.generate(model, tokenizer, prompts, max_new_tokens=1)]
    assert healed == ["is", "America", "o"]
    plain = hf_ext.generate(model, tokenizer, prompts[:2], max_new_tokens=1, token_healing=False)
    assert all(reply.text != text for reply, text in zip(plain, healed, strict=False))


@pytest.mark.parametrize(
    "kind", ["ByteBPE", "ByteFallbackBPE", "CharBPE", "Unigram", "WordPiece", "Word", "Char"]
)
def test_in_every_kind_the_prompt_stands_and_the_reply_is_only_what_follows(kind):
    tokenizer = getattr(hf_ext, f"{kind}Tokenizer").train(
        english(), **{} if kind == "Char" else {"vocab_size": 500}
    )
    model, prompts = random_model(tokenizer), ["it was th", "it was the", "and then a", "of it, wh"]
    replies = hf_ext.generate(model, tokenizer, prompts, max_new_tokens=3, do_sample=True, seed=0)
    rewritten = 0
    for prompt, reply in zip(prompts, replies, strict=True):
        ids = tokenizer.encode(prompt)[:-1]
        whole = tokenizer.decode(ids[: reply.prompt_tokens] + reply.ids, skip_special_tokens=True)
        assert whole == tokenizer.decode(ids, skip_special_tokens=True) + reply.text
        assert len(reply.ids) == 3 or reply.stop_token
        rewritten += reply.prompt_tokens < len(ids)
    assert rewritten or kind == "Char"


def test_a_batch_a_stream_and_the_processor_agree_with_one_prompt_at_a_time(tiny):
    model, tokenizer = tiny
    options = {"max_new_tokens": 4}
    alone = [hf_ext.generate(*tiny, [prompt], **options)[0] for prompt in [*CUT, [user("Hi")]]]
    assert hf_ext.generate(*tiny, [*CUT, [user("Hi")]], **options) == alone
    assert ["".join(hf_ext.stream(*tiny, prompt, **options)) for prompt in CUT] == [
        r.text for r in alone[:-1]
    ]
    healing = hf_ext.TokenHealing(tokenizer, CUT)
    texts = healing.new_text(model.generate(**healing.inputs, logits_processor=[healing], max_new_tokens=9))
    assert all(text.startswith(r.text.rstrip("\ufffd")) for text, r in zip(texts, alone, strict=False))


@pytest.mark.parametrize("options", [{"num_beams": 3}, {"do_sample": True, "temperature": 5.0}])
def test_every_beam_and_sample_spells_out_its_prompt(tiny, options):
    model, tokenizer = tiny
    healing = hf_ext.TokenHealing(tokenizer, CUT)
    output = model.generate(
        **healing.inputs, logits_processor=[healing], max_new_tokens=6, num_return_sequences=3, **options
    )
    for at, (ids, text) in enumerate(zip(output, healing.new_text(output), strict=True)):
        padding = healing.inputs["attention_mask"][at // 3].tolist().count(0)
        assert tokenizer.decode(ids[padding:], skip_special_tokens=True) == CUT[at // 3] + text
    with pytest.raises(ValueError, match="made for other inputs"):
        model.generate(**tokenizer("So", return_tensors="pt"), logits_processor=[healing], max_new_tokens=2)


def test_a_stop_string_at_the_end_of_the_prompt_does_not_stop_the_reply(tiny):
    own = tiny[1].encode(" the")

    def likes_the(ids, scores):
        return scores.index_fill(1, torch.tensor(own), 99)

    options = {"logits_processor": [likes_the], "stop_strings": ["the"], "max_new_tokens": 5}
    for reply in hf_ext.generate(*tiny, ["of the", "So Z"], **options):
        assert (reply.text, reply.ids, reply.stop_token) == (" the", own, None)
