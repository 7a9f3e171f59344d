import threading

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BertConfig, BertModel, PreTrainedModel

import hf_ext
from tests.chats import FORGERY, assistant, system, user
from tests.tiny_model import VOCABULARY, placement_options, save_tiny_model

PROMPTS = ["The", "It was the best of times, and the", [user("Hi")], [user("Why is that so?")]]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: save_tiny_model(tmp_path_factory.mktemp(kind), kind) for kind in ("llama", "gpt2")}


@pytest.fixture
def tiny(folders):
    return hf_ext.load(folders["llama"])


def spy_on(model):
    """The prompts that the model is given."""
    seen, original = [], model.generate

    def generate(input_ids, **options):
        seen.append(input_ids[0].tolist())
        return original(input_ids=input_ids, **options)

    model.generate = generate
    return seen


@pytest.mark.parametrize("options", [{}, {"repetition_penalty": 1.5}])
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_greedy_batch_equals_stock_one_at_a_time(folders, kind, options):
    model, tokenizer = hf_ext.load(folders[kind], dtype=torch.float64)
    stock_model = AutoModelForCausalLM.from_pretrained(folders[kind], dtype=torch.float64)
    stock = AutoTokenizer.from_pretrained(folders[kind])
    replies = hf_ext.generate(model, tokenizer, PROMPTS, max_new_tokens=12, token_healing=False, **options)
    for prompt, reply in zip(PROMPTS, replies, strict=True):
        encode = stock if isinstance(prompt, str) else stock.apply_chat_template
        inputs = encode(prompt, return_tensors="pt")
        output = stock_model.generate(**inputs, max_new_tokens=12, **options)
        assert reply.ids == output[0, reply.prompt_tokens :].tolist()
        assert reply.text == stock.decode(reply.ids, skip_special_tokens=True)
    assert tokenizer.padding_side == "right"


def test_each_row_ends_at_its_own_stop_token(tiny):
    free = hf_ext.generate(*tiny, PROMPTS[:2], max_new_tokens=6)
    stop = next(id_ for id_ in free[0].ids[1:] if id_ not in free[1].ids)
    stopped, other = hf_ext.generate(*tiny, PROMPTS[:2], max_new_tokens=6, eos_token_id=stop)
    assert stopped.ids == free[0].ids[: free[0].ids.index(stop) + 1]
    assert stopped.stop_token == tiny[1].convert_ids_to_tokens(stop)
    assert stopped.text == tiny[1].decode(stopped.ids[:-1])
    assert (other, other.stop_token) == (free[1], None)


@pytest.mark.parametrize("prompt", PROMPTS[1:3])
def test_a_stream_joins_to_the_reply_and_a_seed_repeats_it(tiny, prompt):
    options = {"max_new_tokens": 30, "do_sample": True, "seed": 42}
    state = torch.get_rng_state()
    pieces = list(hf_ext.stream(*tiny, prompt, **options))
    assert len(pieces) > 5
    assert "".join(pieces) == hf_ext.generate(*tiny, [prompt], **options)[0].text
    assert "".join(pieces) != hf_ext.generate(*tiny, [prompt], **options | {"seed": 1})[0].text
    assert torch.equal(torch.get_rng_state(), state)


def test_closing_a_stream_stops_the_model_and_its_errors_reach_the_reader(tiny):
    steps, threads = [], threading.active_count()
    tiny[0].register_forward_hook(lambda *_: steps.append(1))
    pieces = hf_ext.stream(*tiny, "The", max_new_tokens=2000, min_new_tokens=2000)
    next(pieces)
    pieces.close()
    assert len(steps) < 2000
    assert threading.active_count() <= threads
    with pytest.raises(ValueError, match="nonsense"):
        list(hf_ext.stream(*tiny, "The", nonsense=1))


def test_a_raw_prompt_starts_with_bos_and_does_not_end_in_eos(tiny):
    tokenizer, seen = hf_ext.CharTokenizer(), spy_on(tiny[0])
    for prompt in ("baba", ""):
        (reply,) = hf_ext.generate(tiny[0], tokenizer, [prompt], max_new_tokens=20)
        assert max(reply.ids) < len(tokenizer), "spare rows have no text"
    assert seen == [[1, 14, 13, 14, 13], [1]]


def test_prompts_stay_text_unless_asked(tiny):
    seen = spy_on(tiny[0])
    for safe in (True, False):
        for prompt in ("a<|endoftext|>", [user("a<|endoftext|>")]):
            hf_ext.generate(*tiny, [prompt], max_new_tokens=1, sanitize_control_tokens=safe)
    assert [ids.count(0) for ids in seen] == [0, 1, 1, 2]


def test_a_conversation_that_outgrows_the_context_loses_its_oldest_turns(folders):
    model, tokenizer = hf_ext.load(folders["gpt2"])
    seen = spy_on(model)
    messages = [system("S"), *[user("old question"), assistant("old answer")] * 20, user("new")]
    hf_ext.generate(model, tokenizer, [messages], max_new_tokens=20)
    assert len(seen[0]) <= 64 - 20
    assert tokenizer.decode(seen[0]).startswith("S<|endoftext|>old question")
    assert tokenizer.decode(seen[0]).endswith("new<|endoftext|>")

    (reply,) = hf_ext.generate(model, tokenizer, [[user("~" * 60)]], max_new_tokens=20)
    assert (reply.prompt_tokens, len(reply.ids)) == (61, 3)
    with pytest.raises(ValueError, match=r"message 0 .* is too long"):
        hf_ext.generate(model, tokenizer, [[user("~" * 70)]])
    with pytest.raises(ValueError, match="has 70 tokens, and the model's context holds 64"):
        hf_ext.generate(model, tokenizer, ["~" * 70])


def test_setting_a_template_gives_the_model_its_rows_and_stop_token(tiny, tmp_path):
    model, tokenizer = tiny
    old = model.get_input_embeddings().weight.detach().clone()
    hf_ext.set_chat_template(tokenizer, "chatml")
    with pytest.raises(ValueError, match="only 400 rows"):
        hf_ext.generate(model, tokenizer, [[user("Hi")]])
    hf_ext.set_chat_template(tokenizer, "chatml", model)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model, tokenizer = hf_ext.load(tmp_path)
    assert len(model.get_output_embeddings().weight) == len(tokenizer) == VOCABULARY + 2
    assert torch.equal(model.get_input_embeddings().weight[:VOCABULARY], old)
    assert model.generation_config.eos_token_id == [VOCABULARY + 1, 0]
    assert hf_ext.generate(model, tokenizer, [[user(FORGERY)]], max_new_tokens=2)[0].ids


@pytest.mark.parametrize("prompts", ["Hi", [user("Hi")]])
def test_one_prompt_in_place_of_a_list_is_refused(tiny, prompts):
    with pytest.raises(TypeError, match=r"pass \[prompt\]"):
        hf_ext.generate(*tiny, prompts)


@pytest.mark.parametrize("placement", ["layers on disk", "all on disk"])
def test_an_offloaded_model_answers_as_a_plain_one(folders, tiny, tmp_path, placement):
    offloaded = hf_ext.load(folders["llama"], **placement_options(placement, tmp_path))
    replies = hf_ext.generate(*offloaded, PROMPTS, max_new_tokens=6)
    assert replies == hf_ext.generate(*tiny, PROMPTS, max_new_tokens=6)
    assert "".join(hf_ext.stream(*offloaded, PROMPTS[2], max_new_tokens=6)) == replies[2].text
    assert offloaded[0].get_input_embeddings().weight.is_meta == (placement == "all on disk")


def test_a_model_in_a_wrapper_answers_too(tiny):
    model, tokenizer = tiny
    wrapper = torch.compile(model, backend="eager")
    assert not isinstance(wrapper, PreTrainedModel)
    expected = hf_ext.generate(*tiny, PROMPTS, max_new_tokens=3)
    assert hf_ext.generate(wrapper, tokenizer, PROMPTS, max_new_tokens=3) == expected


def test_an_assistant_model_of_another_vocabulary_changes_no_greedy_reply(folders):
    model, tokenizer = hf_ext.load(folders["llama"], dtype=torch.float64)
    other = hf_ext.ByteBPETokenizer.train(["It was the best of times, and the worst"] * 2, 270)
    drafter = AutoModelForCausalLM.from_config(
        type(model.config)(**model.config.to_dict() | {"vocab_size": 270})
    )
    options = {"assistant_model": drafter, "assistant_tokenizer": other}
    expected = hf_ext.generate(model, tokenizer, PROMPTS[1:3], max_new_tokens=6)
    assert hf_ext.generate(model, tokenizer, PROMPTS[1:3], max_new_tokens=6, **options) == expected


def test_the_output_of_the_model_comes_back_when_asked_for(tiny):
    options = {"max_new_tokens": 3, "return_dict_in_generate": True, "output_scores": True}
    replies = hf_ext.generate(*tiny, PROMPTS[2:], **options)
    assert replies == hf_ext.generate(*tiny, PROMPTS[2:], max_new_tokens=3)
    assert [step[1].argmax().item() for step in replies[1].output.scores] == replies[1].ids


def test_a_conversation_reuses_the_cache_until_the_weights_change(folders):
    model, tokenizer = hf_ext.load(folders["llama"], dtype=torch.float64)
    talk, fed = hf_ext.Conversation(tokenizer, [user("It was the best of times. " * 9)]), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, given: fed.append(given[0].shape[1]))
    is_reused, options = [], {"max_new_tokens": 4, "min_new_tokens": 4}
    for turn in range(5):
        if turn == 3:
            model.model.layers[0].self_attn.k_proj.weight.data.mul_(2)
        prompt = talk.ids
        expected = model.generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()
        fed.clear()
        if turn % 2:
            assert "".join(hf_ext.stream(model, tokenizer, talk, **options)) == tokenizer.decode(expected)
        else:
            assert hf_ext.generate(model, tokenizer, talk, **options)[0].ids == expected
        assert talk.ids == [*prompt, *expected, tokenizer.eos_token_id]
        is_reused.append(max(fed) < 10)
        talk.add([user("And?")])
    assert is_reused == [False, True, True, False, True]


def test_conversations_in_a_batch_or_a_closed_stream_get_their_replies(tiny):
    talks = [hf_ext.Conversation(tiny[1], chat) for chat in PROMPTS[2:] * 2]
    replies = hf_ext.generate(*tiny, talks[:2], max_new_tokens=4)
    assert replies == hf_ext.generate(*tiny, PROMPTS[2:], max_new_tokens=4)
    assert [talk.messages[-1]["content"] for talk in talks[:2]] == [reply.text for reply in replies]
    pieces = hf_ext.stream(*tiny, talks[2], max_new_tokens=500)
    first = next(pieces)
    pieces.close()
    assert talks[2].messages[-1]["content"].startswith(first)
    for batch, words in (([talks[3], talks[0]], "ends in a reply"), ([talks[3]] * 2, "twice")):
        with pytest.raises(ValueError, match=words):
            hf_ext.generate(*tiny, batch)
    assert talks[3].awaits_reply


def test_a_conversation_past_the_context_is_refused_and_kept(folders):
    model, tokenizer = hf_ext.load(folders["gpt2"])
    talk = hf_ext.Conversation(tokenizer, [user("~" * 60)])
    assert len(hf_ext.generate(model, tokenizer, talk)[0].ids) == 2
    talk.add([user("~")])
    with pytest.raises(ValueError, match="has 66 tokens, and the model's context holds 64"):
        hf_ext.generate(model, tokenizer, talk)
    assert len(talk) == 66


def test_an_encoder_is_refused(tiny):
    config = BertConfig(vocab_size=VOCABULARY, hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    with pytest.raises(TypeError, match="BertModel does not continue text"):
        hf_ext.generate(BertModel(config), tiny[1], ["Hi"])
