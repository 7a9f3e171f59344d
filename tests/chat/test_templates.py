import json

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import hf_ext
from hf_ext.chat.templates import TEMPLATE_NAMES, named_template
from tests.chats import TOOLS, assistant, calling, masked, runs, system, tool, user

CHAT = [user("Hi"), assistant("Hello."), user("Bye"), assistant("Bye.")]


@pytest.fixture
def trained():
    return hf_ext.ByteBPETokenizer.train(["hello hello there"], 262)


@pytest.mark.parametrize("name", ["chatml", "chatml-tools"])
@pytest.mark.parametrize("prompt", [False, True])
def test_our_chatml_gives_the_ids_of_smollm2_s_own(smollm2, name, prompt):
    chats = [CHAT, CHAT[:1], [system("Be brief."), *CHAT], [system(""), user(" a \n"), assistant("")]]
    options = {"add_generation_prompt": prompt, "return_assistant_tokens_mask": True}
    own = smollm2.apply_chat_template(chats, **options)
    hf_ext.set_chat_template(smollm2, name)
    assert "{%- generation %}" in smollm2.chat_template
    assert smollm2.apply_chat_template(chats, **options) == own


@pytest.mark.parametrize(
    ("name", "stop", "space"),
    [("chatml", "<|im_end|>", ""), ("chatml-tools", "<|im_end|>", ""), ("plain", "<eos>", " ")],
)
def test_a_saved_template_gives_stock_transformers_the_same_ids_and_masks(
    trained, tmp_path, name, stop, space
):
    hf_ext.set_chat_template(trained, name)
    trained.save_pretrained(tmp_path)
    stock = PreTrainedTokenizerFast.from_pretrained(tmp_path)
    batch = stock.apply_chat_template(CHAT, return_assistant_tokens_mask=True)
    assert runs(trained, batch["input_ids"], batch["assistant_masks"]) == [
        f"{space}Hello.{stop}",
        f"{space}Bye.{stop}",
    ]
    assert batch == hf_ext.load_tokenizer(tmp_path).apply_chat_template(
        CHAT, return_assistant_tokens_mask=True
    )
    assert stock.eos_token == stop


def test_setting_a_template_adds_its_tokens_once_and_moves_no_id(trained):
    before = trained.get_vocab()
    for _ in range(2):
        hf_ext.set_chat_template(trained, "chatml")
    assert trained.get_vocab() == before | {"<|im_start|>": 262, "<|im_end|>": 263}
    assert {"<eos>", "<|im_start|>", "<|im_end|>"} <= set(trained.all_special_tokens)
    assert trained.encode("")[-1] == trained.eos_token_id == 263


def test_tool_calls(trained):
    hf_ext.set_chat_template(trained, "chatml-tools")
    messages = [user("Rain?"), calling("Wait.", city="Porto"), tool({"rain": False}), assistant("No.")]
    call = 'Wait.\n<tool_call>\n{"name": "weather", "arguments": {"city": "Porto"}}\n</tool_call><|im_end|>'
    assert masked(trained, messages, tools=TOOLS) == [call, "No.<|im_end|>"]
    text = trained.apply_chat_template(messages, TOOLS, tokenize=False)
    assert f"\n{json.dumps(TOOLS[0])}\n" in text
    assert '<|im_start|>tool\n<tool_response>\n{"rain": false}\n</tool_response><|im_end|>' in text
    assert trained.tokenize("<tool_call>") == ["<tool_call>"]
    assert trained.decode(trained.encode("<tool_call>"), skip_special_tokens=True) == "<tool_call>"


def test_the_plain_template(trained):
    hf_ext.set_chat_template(trained, "plain")
    text = trained.apply_chat_template(
        [system("A talk."), *CHAT[:3]], tokenize=False, add_generation_prompt=True
    )
    assert text == "A talk.\n\nUser: Hi\n\nAssistant: Hello.<eos>\n\nUser: Bye\n\nAssistant:"
    assert len(trained) == 262


def test_a_default_system_turn_stays_text(smollm2):
    words = "{{ 1 + 1 }} %} \" ' \\n \r\n\x01 🦒"
    hf_ext.set_chat_template(smollm2, "chatml", system=words)
    assert smollm2.apply_chat_template(CHAT, tokenize=False).startswith(
        f"<|im_start|>system\n{words}<|im_end|>"
    )
    hf_ext.set_chat_template(smollm2, "chatml", system="")
    assert smollm2.apply_chat_template(CHAT, tokenize=False).startswith("<|im_start|>user")


def test_a_name_chooses_a_template_for_one_call(smollm2, trained):
    assert smollm2.apply_chat_template(CHAT, chat_template="chatml") == smollm2.apply_chat_template(CHAT)
    with pytest.raises(
        ValueError, match=r"needs the tokens <\|im_start\|> <\|im_end\|>; call hf_ext.set_chat"
    ):
        trained.apply_chat_template(CHAT, chat_template="chatml")
    smollm2.chat_template = "chatml"
    with pytest.raises(ValueError, match="not set by assigning its name"):
        smollm2.apply_chat_template(CHAT)


@pytest.mark.parametrize("jinja_files", [True, False])
def test_default_and_named_templates_survive_a_save(trained, tmp_path, jinja_files):
    trained.chat_template = {
        "tool_use": "{{ tools | length }} tools",
        "shout": "{{ messages[0].content | upper }}",
    }
    hf_ext.set_chat_template(trained, "chatml")
    trained.save_pretrained(tmp_path, save_jinja_files=jinja_files)
    assert ("chat_template" in json.loads((tmp_path / "tokenizer_config.json").read_text())) != jinja_files
    for loaded in (hf_ext.load_tokenizer(tmp_path), AutoTokenizer.from_pretrained(tmp_path)):
        assert loaded.chat_template == trained.chat_template
        assert loaded.get_chat_template() == named_template("chatml").source
        assert loaded.apply_chat_template(CHAT, chat_template="shout", tokenize=False) == "HI"
        assert loaded.apply_chat_template(CHAT, TOOLS, tokenize=False) == "1 tools"


@pytest.mark.parametrize("name", TEMPLATE_NAMES)
def test_an_unknown_role_is_named(trained, name):
    hf_ext.set_chat_template(trained, name)
    with pytest.raises(
        ValueError, match=r"message 2 \(role 'narrator'\): the chat template, line \d+: the roles"
    ):
        trained.apply_chat_template([*CHAT[:2], {"role": "narrator", "content": "Later."}, *CHAT[2:]])


def test_an_unknown_name_lists_the_known_ones(trained):
    with pytest.raises(
        ValueError, match="no chat template named 'llama'; choose from chatml, chatml-tools, plain"
    ):
        hf_ext.set_chat_template(trained, "llama")
