import json
import subprocess
import sys

import pytest

import hf_ext
from tests.chats import system, user
from tests.tiny_model import save_tiny_model

SHORT = ("--max-new-tokens", 6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), "gpt2")


def reply(folder, prompt, **options):
    return hf_ext.generate(*hf_ext.load(folder), [prompt], max_new_tokens=6, **options)[0]


def test_smollm2_answers_and_stops(run):
    outcome = run("chat", "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of Portugal?")
    assert outcome == (0, "The capital of Portugal is Lisbon.\n", "")


def test_a_reply_comes_without_warnings_from_transformers():
    """In a process of its own, since transformers logs a warning once, and past pytest's capture."""
    arguments = "chat", "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of Portugal?"
    done = subprocess.run([sys.executable, "-m", "hf_ext", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "The capital of Portugal is Lisbon.\n")
    assert "[transformers]" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "prompt", "options"),
    [
        (["--device-map", "auto"], [user("Hi")], {}),
        (["--no-template"], "Hi", {}),
        (["--system", "Be brief."], [system("Be brief."), user("Hi")], {}),
        (["--temperature", 2, "--seed", 7], [user("Hi")], {"do_sample": True, "temperature": 2.0, "seed": 7}),
    ],
)
def test_flags(run, folder, flags, prompt, options):
    assert run("chat", folder, "Hi", *SHORT, *flags)[:2] == (0, reply(folder, prompt, **options).text + "\n")


def test_json_and_typed_control_tokens(run, folder):
    result = json.loads(run("chat", folder, "<|endoftext|>", *SHORT, "--json").out)
    assert result == vars(reply(folder, [user("<|endoftext|>")]))
    assert result["prompt_tokens"] > 2


def test_a_conversation_remembers_and_outlives_the_context(run, folder):
    outcome = run("chat", folder, *SHORT, "--json", stdin=b"Hi\n\n" + b"Tell me more.\n" * 8)
    results = list(map(json.loads, outcome.out.splitlines()))
    assert (outcome.status, len(results)) == (0, 9)
    talk = hf_ext.Conversation(hf_ext.load_tokenizer(folder), [user("Hi")])
    talk.add_reply(results[0]["ids"])
    talk.add([user("Tell me more.")])
    assert results[1] == vars(reply(folder, talk))
    assert max(result["prompt_tokens"] for result in results) <= 64 - 6


def test_a_model_without_a_template_continues_the_text_or_takes_one_of_ours(run, tmp_path):
    (save_tiny_model(tmp_path) / "chat_template.jinja").unlink()
    outcome = run("chat", tmp_path, "Hi", *SHORT)
    assert outcome.out == reply(tmp_path, "Hi").text + "\n"
    assert "has no chat template" in outcome.err
    with_template = json.loads(run("chat", tmp_path, "Hi", *SHORT, "--template", "plain", "--json").out)
    assert with_template["ids"] == reply(tmp_path, "User: Hi\n\nAssistant:", token_healing=False).ids


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["~" * 100], "message 0 (role 'user') is too long"),
        (["Hi", "--template", "llama"], "no chat template named 'llama'"),
        (["Hi", "--no-template", "--system", "S"], "excludes --template and --system"),
        (["Hi", "--device-map", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_gets_one_line(run, folder, arguments, words):
    status, out, err = run("chat", folder, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert words in err
