"""Uploads by the real Hub client, read back by `from_pretrained`."""

import json
import shlex

import pytest
import torch
import transformers
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers import AutoModelForCausalLM, AutoTokenizer

import hf_ext
from hf_ext.refit.texts import english
from hf_ext.tokenizer.kinds import KINDS
from tests.ecosystem.hub.server import READ_TOKEN
from tests.ecosystem.hub.test_download import files_of
from tests.ecosystem.kinds import TEXTS, trained
from tests.tiny_model import invented_text, save_tiny_model

OWN_CARD = b"---\nlicense: mit\n---\nMy own words.\n"


def card(hub, repo="me/mine"):
    return hub.files(repo)["README.md"].decode()


@pytest.fixture
def train(run, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n\n".join(english()), "utf-8")
    return lambda *more: run("train", tmp_path / "corpus.txt", "--vocab-size", 300, *more)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_comes_back_with_its_class_ids_and_card(kind, hub):
    tokenizer = trained(kind)
    tokenizer.push_to_hub("mine", tags=["test"])

    back = AutoTokenizer.from_pretrained("me/mine")
    assert type(back) is KINDS[kind]
    assert back(TEXTS) == tokenizer(TEXTS)
    assert back.chat_template == tokenizer.chat_template
    assert ModelCard.load("me/mine").data.tags == ["hf-ext", "tokenizer", "test"]
    assert f"| Tokens | {len(tokenizer)} |" in card(hub)
    assert 'from_pretrained("me/mine")' in card(hub)


def test_the_card_measures_the_sample(hub):
    hf_ext.CharTokenizer(unk_token="<unk>").push_to_hub("me/mine", sample=["אב", "abcd"])
    assert "| Bytes per token | 1.33, measured on a sample of 8 bytes |" in card(hub)


def test_tokens_stay_text_in_the_card(hub):
    hostile = "<img src=x>|`[a](b)**{{7*7}}**&amp;\n# h"
    hf_ext.CharTokenizer(eos_token=hostile).push_to_hub("me/mine")

    blocks = MarkdownIt("commonmark").enable("table").parse(ModelCard(card(hub)).text)
    cells = [[(part.type, part.content) for part in block.children] for block in blocks if block.children]
    assert [("text", hostile.replace("\n", "\\n"))] in cells


def test_our_card_is_brought_up_to_date(hub):
    trained("char").push_to_hub("me/mine")
    trained("word").push_to_hub("me/mine")
    assert "WordTokenizer" in card(hub)


@pytest.mark.parametrize(
    "edit", [lambda _: OWN_CARD, lambda c: c.replace(b"Tokens", b"Size"), b"%b.".__mod__]
)
def test_a_card_that_a_person_wrote_or_edited_stays(edit, hub):
    trained("char").push_to_hub("me/mine")
    own = edit(hub.files("me/mine")["README.md"])
    hub.commit("me/mine", hub.files("me/mine") | {"README.md": own})

    trained("word").push_to_hub("me/mine")
    assert hub.files("me/mine")["README.md"] == own
    assert type(hf_ext.load_tokenizer("me/mine")) is hf_ext.WordTokenizer


@pytest.mark.parametrize("other", ["notes.txt", "model.safetensors"])
def test_an_earlier_uploads_templates_go_unless_a_model_needs_them(hub, other):
    tokenizer = trained("char")
    tokenizer.chat_template = templates = {"default": "a", "tools": "b"}
    tokenizer.push_to_hub("me/mine")
    assert hf_ext.load_tokenizer("me/mine").chat_template == templates
    hub.commit("me/mine", hub.files("me/mine") | {other: b"theirs"})

    tokenizer.chat_template = None
    tokenizer.push_to_hub("me/mine")
    assert hf_ext.load_tokenizer("me/mine").chat_template == (None if other == "notes.txt" else templates)
    assert hub.files("me/mine")[other] == b"theirs"


def test_a_private_repository_needs_the_token():
    trained("char").push_to_hub("me/mine", private=True)
    with pytest.raises(OSError, match="me/mine"):
        hf_ext.load_tokenizer("me/mine", token=False)
    assert type(hf_ext.load_tokenizer("me/mine")) is hf_ext.CharTokenizer


def test_save_pretrained_can_push_a_portable_tokenizer(tmp_path):
    trained("bpe").save_pretrained(tmp_path / "mine", push_to_hub=True, portable=True)
    back = AutoTokenizer.from_pretrained("me/mine")
    assert type(back) is transformers.TokenizersBackend
    assert back(TEXTS) == trained("bpe")(TEXTS)


def test_train_pushes_only_its_own_files_with_measured_figures(train, hub, tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("notes.txt", "model.safetensors"):
        (tmp_path / "out" / name).write_text("not for the public")
    outcome = train("-o", tmp_path / "out", "--overwrite", "--push", "me/mine", "--private", "--json")

    assert json.loads(outcome.out)["vocab_size"] == 300
    assert f"Uploaded to {hub.url}/me/mine" in outcome.err
    assert set(hub.files("me/mine")) == {
        ".gitattributes",
        "README.md",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert hub.private == {"me/mine"}
    rows = AutoTokenizer.from_pretrained("me/mine")(list(english()), add_special_tokens=False).input_ids
    assert f"| {len(''.join(english()).encode()) / sum(map(len, rows)):.2f}, measured" in card(hub)


def test_train_leaves_the_folders_own_card(train, hub, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "README.md").write_bytes(OWN_CARD)
    assert train("-o", tmp_path / "out", "--overwrite", "--push", "me/mine").status == 0
    assert (tmp_path / "out" / "README.md").read_bytes() == OWN_CARD == hub.files("me/mine")["README.md"]


@pytest.mark.parametrize("command", [("train",), ("extend", "me/never-fetched")])
@pytest.mark.parametrize(
    ("token", "repo", "message"),
    [
        ("", "me/mine", "needs a token; run `hf auth login`"),
        ("hf_expired", "me/mine", "cannot log in"),
        (READ_TOKEN, "me/mine", "can only read"),
        (READ_TOKEN, "a/b/c", "a/b/c"),
    ],
)
def test_no_access_is_reported_before_the_work(command, token, repo, message, run, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", token)
    outcome = run(*command, tmp_path / "never-read.txt", "-o", tmp_path / "out", "--push", repo)
    assert outcome.status == 1
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_failed_upload_keeps_the_folder_and_its_advice_works(train, run, hub, tmp_path):
    folder = tmp_path / "it's $(mine)"
    hub.refuses_commits = True
    outcome = train("-o", folder, "--push", "me/mine")
    assert outcome.status == 1
    assert "StorageQuotaExceeded" in outcome.err

    hub.refuses_commits = False
    program, *arguments = shlex.split(outcome.err.split("to try again, run: ")[1])
    assert (program, run(*arguments).status) == ("hf-ext", 0)
    assert hf_ext.load_tokenizer("me/mine")(TEXTS) == hf_ext.load_tokenizer(folder)(TEXTS)
    assert "Bytes per token" in card(hub)


def test_push_refuses_a_folder_without_a_tokenizer(run, hub, tmp_path):
    outcome = run("push", tmp_path, "me/mine")
    assert (outcome.status, hub.branches) == (1, {})
    assert "tokenizer.json" in outcome.err


@pytest.mark.parametrize("kind", [hf_ext.TokenEmbedding, hf_ext.OneHotEmbedding])
def test_a_table_comes_back_with_its_tokenizer(kind, hub):
    tokenizer = trained("char")
    weight = torch.tensor([[3.0, 4.0]]).repeat(len(tokenizer), 1)
    kind.from_pretrained(weight, tokenizer=tokenizer).push_to_hub("me/mine")

    back = kind.from_pretrained("me/mine")
    assert torch.equal(back.weight, weight)
    assert back.tokenizer(TEXTS) == tokenizer(TEXTS)
    assert "| Mean length of a row | 5.000 |" in card(hub)


def test_an_extended_model_comes_back_in_place_of_older_shards(hub, tmp_path):
    save_tiny_model(tmp_path / "base", max_shard_size="40KB")
    hub.commit("me/mine", files_of(tmp_path / "base"))
    model, tokenizer = hf_ext.load(tmp_path / "base")
    report = hf_ext.extend(model, tokenizer, iter([invented_text()]), 40, steps=2, show_progress=False)
    hf_ext.push_to_hub("me/mine", model, tokenizer, report)

    assert [name for name in hub.files("me/mine") if "safetensors" in name] == ["model.safetensors"]
    batch = AutoTokenizer.from_pretrained("me/mine")(invented_text(1), return_tensors="pt")
    assert batch.input_ids.max() >= report.first_new_id
    back = AutoModelForCausalLM.from_pretrained("me/mine")
    torch.testing.assert_close(back(**batch).logits, model(**batch).logits)
    before, after = report.before.corpus.bits_per_byte, report.after.corpus.bits_per_byte
    assert f"| Bits per byte | {before:.3f} | {after:.3f} |" in card(hub)
    assert tmp_path.name not in card(hub).replace("\\", "")


def test_extend_pushes_a_model_whose_card_names_its_source(run, hub, tmp_path):
    base = save_tiny_model(tmp_path / "base")
    hub.commit("them/base", files_of(base))
    (tmp_path / "corpus.txt").write_text(invented_text(), "utf-8")
    options = ("--new-tokens", 40, "--steps", 2, "--json", "--push", "mine")
    outcome = run("extend", "them/base", tmp_path / "corpus.txt", "-o", tmp_path / "out", *options)

    assert outcome.status == 0
    assert ModelCard.load("me/mine").data.base_model == "them/base"
    assert f"{json.loads(outcome.out)['after']['english']['bits_per_byte']:.3f}" in card(hub)
    model, tokenizer = hf_ext.load("me/mine")
    assert len(tokenizer) == model.config.vocab_size == len(hf_ext.load_tokenizer(base)) + 40


@pytest.mark.parametrize(
    ("options", "branch"),
    [
        ({"create_pr": True}, "refs/pr/1"),
        ({"revision": "next"}, "next"),
        ({"revision": "next", "create_pr": True}, "refs/pr/1"),
    ],
)
def test_saving_with_a_push_leaves_main_alone_if_asked(hub, tmp_path, options, branch):
    trained("char").push_to_hub("me/mine")
    main = hub.resolve("me/mine", "main")
    trained("word").save_pretrained(tmp_path / "mine", push_to_hub=True, **options)
    assert hub.resolve("me/mine", "main") == main
    assert type(hf_ext.load_tokenizer("me/mine", revision=branch)) is hf_ext.WordTokenizer


def test_a_pull_request_can_go_to_another_users_repository(hub):
    hub.commit("them/theirs", {"README.md": OWN_CARD})
    assert trained("char").push_to_hub("them/theirs", create_pr=True).pr_num == 1
    assert hub.files("them/theirs", "refs/pr/1")["README.md"] == OWN_CARD


def test_private_is_refused_for_a_public_repository_before_any_work(hub, run, tmp_path):
    trained("char").push_to_hub("me/mine")
    before = dict(hub.files("me/mine"))
    with pytest.raises(ValueError, match="me/mine is public"):
        trained("bpe").push_to_hub("me/mine", private=True)
    with pytest.raises(TypeError, match="cannot use privat"):
        trained("bpe").save_pretrained(tmp_path / "a", push_to_hub=True, repo_id="me/mine", privat=True)
    (corpus := tmp_path / "corpus.txt").write_text("a")
    for command in (("train",), ("extend", "me/absent"), ("trim", "me/absent")):
        arguments = (*command, corpus, "-o", tmp_path / "out", "--private")
        assert "me/mine is public" in run(*arguments, "--push", "me/mine").err
        assert "--private goes with --push" in run(*arguments).err
    assert hub.files("me/mine") == before and not (tmp_path / "out").exists()


def test_a_tokenizer_is_not_put_beside_weights_that_it_does_not_fit(hub, train, tmp_path):
    folder = save_tiny_model(tmp_path / "model")
    hub.commit("me/model", before := files_of(folder))
    longer, own = hf_ext.load_tokenizer(folder), hf_ext.load_tokenizer(folder)
    longer.add_tokens(["<new>"])
    for tokenizer, reason in ((trained("byte-bpe"), "id 0 is"), (longer, "401 ids")):
        with pytest.raises(ValueError, match=f"does not fit: .*{reason}"):
            tokenizer.push_to_hub("me/model")
    assert "does not fit" in train("-o", tmp_path / "out", "--push", "me/model").err
    assert hub.files("me/model") == before and not (tmp_path / "out").exists()
    own.chat_template = None
    own.push_to_hub("me/model")
    assert "chat_template.jinja" in hub.files("me/model")


@pytest.mark.parametrize("name", ["me/mine", "mine"])
def test_a_busy_login_check_does_not_block_a_push(hub, name):
    hub.refuse(429, "whoami")
    trained("char").push_to_hub(name)
    assert type(hf_ext.load_tokenizer("me/mine")) is hf_ext.CharTokenizer
    assert 'from_pretrained("mine")' not in card(hub)


@pytest.mark.parametrize("owner", ["strangers", "readers"])
def test_an_owner_that_the_user_cannot_write_to_is_reported_before_the_work(run, hub, tmp_path, owner):
    hub.organizations = {"readers": "read", "lab": "write"}
    outcome = run("train", tmp_path / "never-read.txt", "-o", tmp_path / "out", "--push", f"{owner}/mine")
    assert outcome.status == 1
    assert (
        f"me cannot write to the organization or user {owner}; choose a name under me or lab" in outcome.err
    )


@pytest.mark.parametrize("repo", ["lab/mine", "team/scoped"])
def test_a_push_goes_to_the_users_organization_or_where_the_token_is_scoped(hub, repo):
    hub.organizations, hub.scopes = {"lab": "write"}, ["team/scoped"]
    trained("char").push_to_hub(repo)
    assert "tokenizer.json" in hub.files(repo)


@pytest.fixture
def extended(hub, tmp_path):
    """Pushes to me/mine a model that is extended from them/base, which has these further files."""

    def push(more, before=lambda: None):
        hub.commit("them/base", files_of(save_tiny_model(tmp_path / "base")) | more)
        model, tokenizer = hf_ext.load("them/base")
        before()
        report = hf_ext.extend(model, tokenizer, [invented_text()], 40, steps=0, show_progress=False)
        hf_ext.push_to_hub("me/mine", model, tokenizer, report)
        return tokenizer

    return push


def test_a_models_card_outlives_a_push_of_its_tokenizer(extended, hub):
    tokenizer = extended({})
    before = card(hub)
    tokenizer.chat_template = "{{ 1 }}"
    tokenizer.push_to_hub("me/mine")
    assert (card(hub), hub.files("me/mine")["chat_template.jinja"]) == (before, b"{{ 1 }}")
    assert "40 new tokens" in before


def test_a_derived_model_carries_the_licence_of_the_commit_that_it_came_from(extended, hub):
    def relicense():
        ModelCard.load("them/base")  # the cache now has the card, and not the other files
        hub.commit("them/base", {"README.md": b"---\nlicense: other\n---\n", "LICENSE.txt": b"Later."})

    extended({"README.md": OWN_CARD, "LICENSE.txt": b"The terms.", "NOTICE": b"By them."}, relicense)
    there = hub.files("me/mine")
    assert ModelCard(card(hub)).data.license == "mit"
    assert (there["LICENSE.txt"], there["NOTICE"], "LICENSE" in there) == (b"The terms.", b"By them.", False)


def test_a_licence_that_only_the_card_names_becomes_a_file_too(extended, hub):
    extended({"README.md": b"\xef\xbb\xbf" + OWN_CARD.replace(b"\n", b"\r\n")})
    assert b"license: mit" in hub.files("me/mine")["LICENSE"]
