import json

import numpy as np
import pytest
import tokenizers

import hf_ext
from hf_ext.reports.check.work import CHECKS

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}"
MARKED_TURNS = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}</s>{% endgeneration %}"
    "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)
ROLES = {"special": ["<s>", "</s>", "<pad>"], "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}


def only(name, model):
    return hf_ext.check(model, skip=CHECKS.keys() - {name}).findings


def starting_with(pieces):
    return {
        "post_processor": tokenizers.processors.TemplateProcessing(
            f"{pieces} $A", special_tokens=[("<s>", 256)]
        )
    }


def test_smollm2_lacks_21_bytes_and_loses_its_digits_step():
    report = hf_ext.check("HuggingFaceTB/SmolLM2-135M-Instruct")
    found = {finding.check: finding for finding in report.findings}
    assert list(found) == ["missing-bytes", "auto-tokenizer", "pad-is-eos", "assistant-mask"]
    assert (report.errors, report.warnings) == (0, 4)
    assert found["missing-bytes"].details["bytes"] == [
        *bytes.fromhex("0406131416 1d c0c1 f1f2"),
        *range(0xF5, 256),
    ]
    assert "21 bytes" in found["missing-bytes"].problem
    assert "drops the `Digits` step" in found["auto-tokenizer"].problem
    assert found["auto-tokenizer"].details["texts"][0] == {
        "text": "row  7",
        "file": [720, 256, 39],
        "stock": [720, 216, 216, 39],
    }


def test_a_sound_tokenizer_passes_every_check(make_folder):
    folder = make_folder([("a", "b")], table=np.ones((264, 2)), chat_template=MARKED_TURNS, **ROLES)
    assert hf_ext.check(hf_ext.load_tokenizer(folder)).passed == list(CHECKS)


def test_a_class_that_auto_tokenizer_ignores_is_reported(make_folder):
    folder = make_folder([("1", "2")], tokenizer_class="ByteBPETokenizer", **ROLES)
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen2"}))
    differs, ignored = only("auto-tokenizer", folder)
    assert "`Qwen2Tokenizer`" in differs.problem
    assert "type `qwen2`, `AutoTokenizer` ignores the saved class `ByteBPETokenizer`" in ignored.problem


def test_unreachable_tokens_come_with_their_cause(make_folder):
    # `b c` always takes the b that `ab c` needs. `a!` spans two words. `\n\n ` needs a word after it.
    merges = [("b", "c"), ("a", "b"), ("ab", "c"), ("a", "!"), ("\n", "\n"), ("\n\n", " ")]
    unmerged, cut = only("unreachable-tokens", make_folder(merges, extra=["cat"]))
    assert (unmerged.details["ids"], cut.details["ids"]) == ([258, 262], [259])
    assert unmerged.example == "`abc` is id 258, but its text encodes as `[97, 256]`."


def test_a_whole_word_is_reachable_where_merges_are_ignored(make_folder):
    assert not only("unreachable-tokens", make_folder(extra=["cat"], model={"ignore_merges": True}))


def test_word_ends_do_not_make_tokens_look_unreachable(tmp_path):
    vocab = {"a": 0, ">": 1, "a</w>": 2, "></w>": 3, "aa": 4, "a></w>": 5, "aa</w>": 6}
    model = tokenizers.models.BPE(vocab, [("a", "a"), ("a", "></w>")], end_of_word_suffix="</w>")
    tokenizers.Tokenizer(model).save(str(tmp_path / "tokenizer.json"))
    assert [finding.details["ids"] for finding in only("unreachable-tokens", tmp_path)] == [[6]]


def test_a_doubled_bos_from_the_template_or_the_post_processor(make_folder):
    [finding] = only(
        "doubled-bos", make_folder(stages=starting_with("<s>"), chat_template="<s>" + TURNS, **ROLES)
    )
    assert "`<s>` `<s>`" in finding.example
    [finding] = only("doubled-bos", make_folder(stages=starting_with("<s> <s>"), **ROLES))
    assert "post-processor" in finding.problem
    assert not only("doubled-bos", make_folder(stages=starting_with("<s>"), chat_template=TURNS, **ROLES))
    assert not only("doubled-bos", make_folder(chat_template="<s>" + TURNS, **ROLES))


def test_a_short_table_is_an_error(make_folder):
    folder = make_folder(**ROLES)
    assert "no weights" in hf_ext.check(folder, ["auto-tokenizer"]).skipped["table-size"]
    (folder / "config.json").write_text('{"vocab_size": 258}')
    assert only("table-size", folder)[0].details == {"rows": 258, "needed": 259}
    [finding] = only("table-size", make_folder(table=np.ones((256, 2)), **ROLES))
    assert (finding.severity, finding.details["rows"]) == ("error", 256)
    assert "`<pad>` is id 258" in finding.example


def test_tokens_added_after_loading_are_held_against_the_table(make_folder):
    tokenizer = hf_ext.load_tokenizer(make_folder(table=np.ones((256, 2))))
    assert not only("table-size", tokenizer)
    tokenizer.add_tokens(["<new>"])
    assert only("table-size", tokenizer)[0].details == {"rows": 256, "needed": 257}


@pytest.mark.parametrize(
    ("template", "severity", "problem"),
    [
        (TURNS, "warning", "stock transformers gives no assistant mask"),
        ("{{ messages[0].content }}", "error", "with the plugin or without"),
        ("{% for", "error", "fails on a plain chat"),
    ],
)
def test_a_template_that_gives_no_mask(make_folder, template, severity, problem):
    [finding] = hf_ext.check(make_folder(chat_template=template, **ROLES), ["auto-tokenizer"]).findings
    assert (finding.check, finding.severity) == ("assistant-mask", severity)
    assert problem in finding.problem


def test_an_unknown_check_is_refused(make_folder):
    with pytest.raises(ValueError, match="no check named 'typo'"):
        hf_ext.check(make_folder(), ["typo"])


@pytest.mark.parametrize(
    ("name", "problem"),
    [("WhisperTokenizer", "has logic of its own"), ("Own", "is not part of transformers")],
)
def test_a_class_that_does_more_than_its_pipeline_is_named(make_folder, name, problem):
    [finding] = only("stock-class", make_folder(tokenizer_class=name))
    assert f"`{name}` {problem}" in finding.problem
    assert not only("stock-class", make_folder(tokenizer_class="GPT2TokenizerFast"))


def test_the_class_may_follow_from_the_models_type(make_folder):
    (folder := make_folder()).joinpath("config.json").write_text('{"model_type": "mbart"}')
    assert only("stock-class", folder)[0].details == {"class": "MBartTokenizer"}
