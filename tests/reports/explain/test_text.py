import itertools
import json
import random
import string

import pytest
import tokenizers

import hf_ext
from hf_ext.core.models.bpe import twin
from hf_ext.core.models.bpe.alphabet import to_printable

AWKWARD = "Unaffable  café e\u0301 ﬁ 12\n\tבוקר 龘 👩\u200d💻</s><|endoftext|>[MASK] x"


@pytest.fixture(scope="module")
def explain(pair_of):
    return lambda text, name="smollm2", **options: hf_ext.explain(pair_of(name)[0], text, **options)


def rules_of(tree):
    own = {" ".join(child.token for child in tree.children)} if tree.children else set()
    return own.union(*map(rules_of, tree.children))


def test_the_tree_of_wikipedia(explain):
    [token] = explain(" Wikipedia").tokens
    assert (token.id, token.token, token.text) == (10727, "ĠWikipedia", " Wikipedia")
    rules = {"ĠW ikipedia", "ikip edia", "ik ip", "i k", "i p", "ed ia", "e d", "i a", "Ġ W"}
    assert rules_of(token.tree) == rules


def test_p_and_ial_stay_apart_because_i_al_took_the_i(explain, pair_of):
    result = explain("Supercalifragilisticexpialidocious")
    assert " ".join(t.token for t in result.tokens) == "Super cal if rag il istice x p ial id ocious"
    merges = json.loads(pair_of("smollm2")[1].to_str())["model"]["merges"]
    lost, won = merges.index(["p", "i"]), merges.index(["i", "al"])
    assert (result.gaps[7].cause, result.gaps[7].reason.splitlines()) == (
        "outranked",
        [
            "No rule joins `p` and `ial`.",
            f"The rule `p i` (rank {lost:,}) exists, but `i al` (rank {won}) outranks it and took the `i`.",
        ],
    )
    assert (result.gaps[6].cause, result.gaps[6].reason) == ("no-rule", "No rule joins `x` and `p`.")


def test_bet_is_one_token_and_qof_is_two(explain):
    result = explain("בוקר טוב עולם")
    assert result.ids[:5] == [37657, 23970, 162, 117, 30825]
    assert result.summary() == "15 tokens for 13 characters (24 bytes)"
    bet, _, qof, *_ = result.characters
    assert (bet.character, bet.bytes, bet.tokens) == ("ב", "D7 91", 1)
    assert "joined by `<D7> <91>`" in bet.reason
    assert (qof.character, qof.bytes, qof.tokens) == ("ק", "D7 A7", 2)
    assert "No rule joins `<D7>` and `<A7>`" in qof.reason
    assert [(t.text, t.part, t.bytes, t.start, t.end) for t in result.tokens[2:4]] == [
        ("ק", "byte 1 of 2", "D7", 2, 3),
        ("ק", "byte 2 of 2", "A7", 2, 3),
    ]


def test_merges_come_in_the_order_of_the_twin(explain, pair_of):
    ranks = {tuple(pair): rank for rank, pair in enumerate(pair_of("smollm2")[0].merges)}
    rng = random.Random(0)
    words = [" " + "".join(rng.choices("aaeeinstlé", k=rng.randint(1, 30))) for _ in range(100)]
    for word, told in zip(words, explain("".join(words)).words, strict=True):
        expected = list(twin.merge_steps(to_printable(word.encode()), ranks))
        assert [(merge.rank, merge.at) for merge in told.merges] == expected


@pytest.mark.parametrize(
    "name", ["smollm2", "roberta", "bert", "t5", "clip", "gpt1", "mistral-v1", "gpt-neox"]
)
def test_every_kind_gives_the_ids_of_the_file_and_no_replacement_character(explain, pair_of, name):
    result, reference = explain(AWKWARD, name), pair_of(name)[1].encode(AWKWARD)
    assert result.ids == [token.id for token in result.tokens] == reference.ids
    assert [gap.after for gap in result.gaps] == list(range(len(reference.ids) - 1))
    for token, (start, end) in zip(result.tokens, reference.offsets, strict=True):
        if token.token != "▁":  # the library gives an inserted one the span of the next letter
            assert AWKWARD[token.start : token.end].strip() == AWKWARD[start:end].strip()
    assert "\ufffd" not in f"{result}{result.to_html()}{json.dumps(result.to_dict(), ensure_ascii=False)}"


def test_a_dropped_byte_is_named_and_does_not_shift_the_tokens_after_it(explain):
    result = explain("!\x04! a")
    assert result.ids[0] == 10095
    assert [(t.text, t.bytes, t.start, t.end) for t in result.tokens] == [
        ("!!", "21 21", 0, 3),
        (" a", "20 61", 3, 5),
    ]
    assert "no token for `0x04`" in result.notes[0]
    assert "0 tokens" in str(explain("\x04"))


def test_a_gap_between_words_names_the_step_that_cut(explain, make_folder):
    first, second, third = explain("a b1<|im_end|>").gaps
    assert "ByteLevel step" in first.reason
    assert "Digits step" in second.reason
    assert third.cause == "added"
    [gap] = hf_ext.explain(make_folder([("a", "!")]), "a!").gaps
    assert "the rule `a !` (rank 0) could not run" in gap.reason


def test_a_rule_that_overlaps_itself_works_from_the_left(make_folder):
    [gap] = hf_ext.explain(make_folder([("a", "a")]), "aaa").gaps
    assert "`a a` (rank 0) exists, but it works from the left" in gap.reason


def test_a_token_made_another_way_is_mentioned(make_folder):
    [gap] = hf_ext.explain(make_folder([("b", "c"), ("a", "b"), ("ab", "c")]), "abc").gaps
    assert "`abc` is a token, but is not made from these two" in gap.reason
    assert "`a b` (rank 1) exists, but `b c` (rank 0) outranks it and took the `b`" in gap.reason


def test_ignored_merges_and_dropout_are_said(make_folder):
    whole = hf_ext.explain(make_folder(extra=["cat"], model={"ignore_merges": True}), "cat")
    assert whole.ids == [256]
    assert "without merging" in whole.words[0].note
    steady = hf_ext.explain(make_folder([("a", "b")], model={"dropout": 1.0}), "ab")
    assert steady.ids == [256]
    assert "dropout" in steady.notes[0]


def test_bpe_with_a_prefix_for_pieces_inside_a_word(tmp_path):
    vocab = {"a": 0, "##b": 1, "##c": 2, "##bc": 3, "ab": 4}
    model = tokenizers.models.BPE(vocab, [("##b", "##c"), ("a", "##b")], continuing_subword_prefix="##")
    tokenizers.Tokenizer(model).save(str(tmp_path / "tokenizer.json"))
    result = hf_ext.explain(tmp_path, "abcz")
    assert [(token.token, token.text) for token in result.tokens] == [("a", "a"), ("##bc", "bc")]
    assert result.gaps[0].cause == "outranked"
    assert "no token for `z`" in result.notes[0]


def test_wordpiece_shows_longest_matches_unknown_words_and_the_normalizer(explain):
    result = explain("Unaffable 😀", "bert")
    assert [token.token for token in result.tokens] == ["[CLS]", "una", "##ffa", "##ble", "[UNK]", "[SEP]"]
    assert result.gaps[1].reason == "`una` is the longest token that fits the start of `unaffable`."
    assert (result.tokens[4].kind, result.tokens[4].text) == ("unknown", "😀")
    assert "rewrites the text, as `unaffable 😀`" in result.notes[1]
    assert explain("Unaffable 😀", "bert", add_special_tokens=False).ids == result.ids[1:-1]


def test_unigram_compares_scores(tmp_path):
    vocab = [("<unk>", 0.0), ("a", -1.0), ("b", -2.0), ("ab", -5.0)]
    tokenizers.Tokenizer(tokenizers.models.Unigram(vocab, 0)).save(str(tmp_path / "tokenizer.json"))
    result = hf_ext.explain(tmp_path, "aba")
    assert [token.score for token in result.tokens] == [-1, -2, -1]
    assert "score of -5.00 does not beat -3.00" in result.gaps[0].reason
    assert result.gaps[1].reason == "No token spells `ba`."


def test_byte_fallback_shows_the_character(explain):
    pieces = [token for token in explain("🦒", "mistral-v1").tokens if token.part]
    assert [(t.token, t.text, t.part) for t in pieces[:2]] == [
        ("<0xF0>", "🦒", "byte 1 of 4"),
        ("<0x9F>", "🦒", "byte 2 of 4"),
    ]


def test_the_end_of_word_example():
    tokenizer = hf_ext.CharBPETokenizer.train({"low": 5, "lower": 2, "newest": 6, "widest": 3}, 20)
    result = hf_ext.explain(tokenizer, "lowest", add_special_tokens=False)
    assert [(token.token, token.bytes) for token in result.tokens] == [
        ("low", "6C 6F 77"),
        ("est</w>", "65 73 74"),
    ]
    assert [merge.result for merge in result.words[0].merges] == ["es", "est", "est</w>", "lo", "low"]


def test_characters_have_no_merges():
    result = hf_ext.explain(hf_ext.CharTokenizer(), "baba")
    assert result.ids == [1, 14, 13, 14, 13, 2]
    assert not result.stories()


@pytest.mark.parametrize(
    ("text", "error", "reason"),
    [
        ("", ValueError, "empty"),
        ("a" * 5001, ValueError, "too long to draw"),
        ("\ud800", ValueError, "surrogate"),
        (b"bytes", TypeError, "expected a str"),
    ],
    ids=["empty", "long", "surrogate", "bytes"],
)
def test_bad_text_is_refused_before_the_model_is_loaded(text, error, reason):
    with pytest.raises(error, match=reason):
        hf_ext.explain("/no/such/folder", text)


def test_a_stock_tokenizer_is_refused(pair_of):
    with pytest.raises(TypeError, match="load_tokenizer"):
        hf_ext.explain(pair_of("smollm2")[1], "a")


def test_the_longest_text_may_be_one_word(explain, pair_of):
    text = "".join(random.Random(0).choices(string.ascii_lowercase, k=5000))
    result = explain(text)
    assert result.ids == pair_of("smollm2")[1].encode(text).ids
    assert len(result.words[0].merges) == 5000 - len(result.ids)


def test_a_mark_for_a_space_holds_the_space_or_nothing(explain):
    tokens = explain("a zebra is", "t5", add_special_tokens=False).tokens
    assert [(t.token, t.text, t.bytes, t.start, t.end) for t in tokens] == [
        ("▁", "", "", 0, 0),
        ("a", "a", "61", 0, 1),
        ("▁", " ", "20", 1, 2),
        ("ze", "ze", "7A 65", 2, 4),
        ("bra", "bra", "62 72 61", 4, 7),
        ("▁is", " is", "20 69 73", 7, 10),
    ]


def test_no_tokenizer_shows_bytes_that_are_not_in_the_text(pair_of, make_folder):
    spacing = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    models = [pair_of(name)[0] for name in ("t5", "mistral-v1", "mistral-v1-legacy")]
    models += [make_folder(stages={"pre_tokenizer": spacing}), hf_ext.CharBPETokenizer.train(["1 zq"], 9)]
    for model, text in itertools.product(models, ["1 zq", "zq"]):
        tokens = hf_ext.explain(model, text, add_special_tokens=False).tokens
        assert bytes.fromhex(" ".join(token.bytes for token in tokens)) == text.encode()
        assert "".join(text[token.start : token.end] for token in tokens) == text


def test_a_word_past_the_length_limit_is_said_to_be(explain):
    assert (
        "101 characters, and this tokenizer's limit for a word is 100"
        in explain("a" * 101, "bert").words[0].note
    )
    assert explain("a" * 100, "bert").words[0].note is None
    assert "cannot spell it" in explain("😀", "bert").words[0].note


def test_the_normalizer_is_not_said_to_change_an_added_token(explain):
    assert explain("it is [MASK].", "bert").notes == []
    assert explain("It is [MASK].", "bert").notes == [
        "The normalizer first rewrites the text, as `it is [MASK].`."
    ]


def test_a_note_on_a_long_text_quotes_the_change(explain):
    [note] = explain("word " * 100 + "END", "bert").notes
    assert note.endswith("word end`.")


def test_the_normalizer_s_note_quotes_one_line_or_names_whitespace(explain):
    assert explain("fine\nשלום A\nB", "bert").notes == ["The normalizer first rewrites line 2, as `שלום a`."]
    assert explain("a\nb", "bert").notes == ["The normalizer first changes some whitespace."]


def test_runs_direction_and_labels_of_a_text_in_two_scripts(explain):
    result = explain("Hi 龘\nבוקר")
    assert result.runs(0, 4) == [("Hi", [0]), (" ", [1]), ("龘", [1, 2, 3])]
    assert "".join(text for text, _ in result.runs()) == "Hi 龘↵בוקר"
    assert (result.direction(), result.direction(5)) == ("ltr", "rtl")
    assert result.label(0) == "Hi"
