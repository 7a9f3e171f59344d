"""Which tokens stay, judged by the `tokenizers` library on the saved file."""

import json
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

import hf_ext
from tests.families import LETTERS, TOKENIZER_KINDS, library_tokenizer, lines_in, our_tokenizer

CORPUS = [*lines_in("Hebrew", 60), *lines_in("Latin", 60)]
each_kind = pytest.mark.parametrize("kind", TOKENIZER_KINDS)


def trimmed(tokenizer, corpus=CORPUS, size=None, **options):
    """The library's reading of the trimmed file, and the report."""
    report = hf_ext.trim(None, tokenizer, iter(corpus), size, show_progress=False, **options)
    return Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()), report


def cuts(backend, texts):
    return [encoding.tokens for encoding in backend.encode_batch(texts)]


def tokens_in(script, backend):
    return {
        token
        for token, id_ in backend.get_vocab().items()
        if (text := set(backend.decode([id_]))) & set(LETTERS[script])
        and text <= {*LETTERS[script], " ", "#"}
    }


def words_in(script, backend):
    """Single characters stay where no bytes could spell them."""
    return {token for token in tokens_in(script, backend) if len(token.removeprefix("##")) > 1}


def bpe(tokens, merges, **options):
    model = models.BPE({token: at for at, token in enumerate(tokens)}, merges, **options)
    backend = Tokenizer(model)
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return hf_ext.CharBPETokenizer(tokenizer_object=backend)


def unigram(scores):
    backend = Tokenizer(models.Unigram([("<unk>", 0.0), *scores.items()], 0))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return hf_ext.UnigramTokenizer(tokenizer_object=backend, unk_token="<unk>")


@each_kind
def test_without_a_size_the_corpus_s_scripts_stay_whole_and_the_others_go(kind):
    old, (new, report) = library_tokenizer(kind), trimmed(our_tokenizer(kind), CORPUS[55:65])
    unseen = [*lines_in("Hebrew", seed=5), *lines_in("Latin", seed=5)]

    assert cuts(new, unseen) == cuts(old, unseen)
    assert tokens_in("Hebrew", new) == tokens_in("Hebrew", old) != set()
    assert words_in("Cyrillic", new) == set() != words_in("Cyrillic", old)
    assert all(new.decode(new.encode(letter).ids).strip() == letter for letter in LETTERS["Cyrillic"])
    assert sorted(report.scripts) == ["Hebrew", "Latin"]
    assert report.id_map == {old.token_to_id(token): id_ for token, id_ in new.get_vocab().items()}


@each_kind
def test_a_size_is_met_exactly_and_every_document_keeps_its_cut_once_it_allows(kind):
    old, documents = library_tokenizer(kind), [*CORPUS, "\n".join(lines_in("Hebrew", 3, seed=7))]
    needed = trimmed(our_tokenizer(kind), documents)[1].tokens_needed
    for size in (needed - 1, needed, needed + 30, old.get_vocab_size() - 5, old.get_vocab_size()):
        new, report = trimmed(our_tokenizer(kind), documents, size)
        assert sorted(new.get_vocab().values()) == list(range(size))
        assert (cuts(new, documents) == cuts(old, documents)) == (size >= needed)
        assert any("rarer words are now split differently" in note for note in report.notes) == (
            size < needed
        )
        assert words_in("Cyrillic", new) == set() or size > needed + 30


@each_kind
def test_at_the_least_size_the_corpus_is_still_spelled_and_below_it_is_refused(kind):
    with pytest.raises(ValueError, match="5 tokens is too small") as refusal:
        trimmed(our_tokenizer(kind), size=5)
    least = int(re.search(r"(\d+) must stay", str(refusal.value))[1])
    with pytest.raises(ValueError, match="too small"):
        trimmed(our_tokenizer(kind), size=least - 1)

    old, (new, _) = library_tokenizer(kind), trimmed(our_tokenizer(kind), size=least)
    assert new.get_vocab_size() == least < 270
    assert [new.decode(new.encode(line).ids) for line in CORPUS] == [
        old.decode(old.encode(line).ids) for line in CORPUS
    ]


@pytest.mark.parametrize("kind", ["byte-level", "byte fallback"])
def test_any_text_is_still_spelled_by_bytes(kind):
    new, _ = trimmed(our_tokenizer(kind), ["אבג"], 265)
    text = f"{lines_in('Cyrillic')[0]} 你好 🦒 \x00\t\n{''.join(map(chr, range(0x80, 0x800, 7)))}"
    assert new.decode(new.encode(text).ids) == text


@each_kind
def test_special_tokens_wrap_texts_and_pairs_by_their_new_ids(kind):
    old, (new, report) = library_tokenizer(kind), trimmed(our_tokenizer(kind))
    assert new.token_to_id("<end>") < old.token_to_id("<end>")
    assert new.encode(*CORPUS[:2]).ids == [report.id_map[id_] for id_ in old.encode(*CORPUS[:2]).ids]


def test_the_padding_in_a_file_follows_its_token(tmp_path):
    backend = library_tokenizer("Unigram")
    backend.enable_padding(pad_id=backend.token_to_id("<end>"), pad_token="<end>", length=40)
    backend.save(str(tmp_path / "tokenizer.json"))
    trimmed(hf_ext.load_tokenizer(tmp_path / "tokenizer.json"), output=tmp_path / "out")
    new = Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert new.encode("a").ids[-3:] == [new.token_to_id("<end>")] * 3


def test_of_several_merges_for_a_token_only_the_one_that_makes_it_is_kept():
    merges = [("b", "c"), ("ab", "c"), ("a", "b"), ("a", "bc")]
    new, _ = trimmed(bpe(["a", "b", "c", "ab", "bc", "abc"], merges), ["abc"], 5)
    assert new.encode("abc").tokens == ["abc"]
    assert json.loads(new.to_str())["model"]["merges"] == [["b", "c"], ["a", "bc"]]


@settings(max_examples=60)
@given(
    st.randoms(use_true_random=False),
    st.sampled_from(["", "##"]),
    st.sampled_from(["", "</w>"]),
    st.booleans(),
)
def test_bpe_keeps_its_cuts_whatever_its_merges_and_marks(rng, prefix, suffix, ignore_merges):
    tokens = list(dict.fromkeys(p + char + s for char in "ab" for p in ("", prefix) for s in ("", suffix)))
    merges = []
    for _ in range(40):
        left = rng.choice([token for token in tokens if not (suffix and token.endswith(suffix))])
        right = rng.choice([token for token in tokens if token.startswith(prefix)])
        if (left, right) not in merges and len(merged := left + right.removeprefix(prefix)) < 12:
            merges.append((left, right))
            tokens += [merged] * (merged not in tokens)
    rng.shuffle(merges)
    marks = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    options = {key: mark for key, mark in marks.items() if mark} | {"ignore_merges": ignore_merges}
    words = ["".join(rng.choices("ab", k=rng.randint(1, 9))) for _ in range(3)]

    old = bpe(tokens, merges, **options).backend_tokenizer
    needed = trimmed(bpe(tokens, merges, **options), words)[1].tokens_needed
    assert cuts(trimmed(bpe(tokens, merges, **options), words, needed)[0], words) == cuts(old, words)


def test_dropping_the_lowest_score_does_not_make_an_unknown_character_cheaper():
    # x has no token. Against -1 - 10, the unknown x and "abc" would beat "xa", "b" and "c".
    scores = {"xa": -6.0, "b": -6.0, "c": -6.0, "abc": -1.0, "a": -6.0, "я": -30.0}
    assert trimmed(unigram(scores), ["xabc"])[0].encode("xabc").tokens == ["xa", "b", "c"]


def test_too_small_a_size_drops_the_rarest_words_first():
    scores = {"a": -5.0, "b": -5.0, "aa": -1.0, "ab": -2.0, "bb": -3.0, "ba": -4.0}
    new, _ = trimmed(unigram(scores), ["ba ba ba bb bb ab aa a"], 5)
    assert set(new.get_vocab()) == {"<unk>", "a", "b", "ba", "bb"}


def test_spare_places_go_to_likely_tokens_that_look_like_the_corpus():
    words = {"walking": -5.0, "talking": -5.0, "kyllä": -6.0, "yksi": -7.0, "stalking": -8.0, "да": -1.0}
    new, _ = trimmed(unigram(words), ["walking talking"], 5)
    assert set(new.get_vocab()) == {"<unk>", "walking", "talking", "stalking", "yksi"}
    new, _ = trimmed(unigram(words), ["walking talking"], 4)
    assert "stalking" in new.get_vocab()


def test_some_spare_places_go_to_characters_that_would_become_unknown():
    words = {"".join(letters): -1.0 for size in (1, 6) for letters in product("ab", repeat=size)}
    new, _ = trimmed(
        unigram(words | {"я": -7.0, "€": -8.0, "ü": -9.0, "₪": -10.0}), list(words)[:43], 1 + 43 + 16
    )
    assert set(new.get_vocab()) - words.keys() == {"<unk>", "€", "я"}  # one of its own scripts, and one other


@pytest.mark.parametrize(
    ("corpus", "scripts", "kept"),
    [
        ("ta", [], {"ta", "at", "ţ", "ç"}),
        ("ta Ça", [], {"ta", "at", "ţ", "ç", "ça"}),
        ("ta c\u0327a", [], {"ta", "at", "ţ", "ç", "ça"}),
        ("ta", ["latin"], {"ta", "at", "ţ", "ç", "ça", "ţa"}),
        ("ta", ["Cyrillic"], {"ta", "at", "ţ", "ç", "да", "ад"}),
        ("ta " * 2000 + "да", [], {"ta", "at", "ţ", "ç", "да"}),
    ],
    ids=["plain", "accent", "combining accent", "named Latin", "named Cyrillic", "stray word"],
)
def test_a_script_stays_as_the_corpus_writes_it_unless_it_is_named(corpus, scripts, kept):
    tokens = ["t", "a", "д", "а", "ta", "at", "ţ", "ç", "ça", "ţa", "да", "ад"]
    new, _ = trimmed(unigram(dict.fromkeys(tokens, -1.0)), [corpus], scripts=scripts)
    assert set(new.get_vocab()) - {"<unk>", *tokens[:4]} == kept


def test_a_chat_template_s_own_words_keep_their_cut():
    old, tokenizer = library_tokenizer("byte-level"), our_tokenizer("byte-level")
    opening, rare = lines_in("Cyrillic", 2)
    tokenizer.chat_template = (
        opening + "{% if tools %}{{ '" + rare + "' }}{% endif %}{{ messages[0].content }}"
    )
    new, _ = trimmed(tokenizer, size=340)
    assert cuts(new, [opening, rare]) == cuts(old, [opening, rare])


def test_a_vocabulary_of_whole_words_is_trimmed_too():
    tokenizer = hf_ext.WordTokenizer.train(iter(["one two два שלוש"]))
    new, _ = trimmed(tokenizer, ["one"])
    assert new.encode("two два", add_special_tokens=False).tokens == ["two", "<unk>"]
