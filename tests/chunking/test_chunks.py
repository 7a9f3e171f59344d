"""What `hf_ext.chunk` promises. Token counts are checked with the `tokenizers` library."""

import json
import random
from functools import cache
from itertools import pairwise

import pytest
import regex
import tokenizers
import transformers

import hf_ext
from tests.awkward import wild_text
from tests.documents import document
from tests.families import ROLES, TOKENIZER_KINDS, library_tokenizer, lines_in, our_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:the text already starts")


@cache
def by_characters():
    """One token a character, and no special tokens: a limit is then a length that a reader can check."""
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({"?": 0}, [], unk_token="?"))
    return hf_ext.CharBPETokenizer(tokenizer_object=backend)


def texts(text, limit, **options):
    return [chunk.text for chunk in hf_ext.chunk(by_characters(), text, limit, **options)]


def check(chunks, text, library, limit, overlap=0, prefix=""):
    def size(start, end):
        return len(library.encode(prefix + text[start:end]))

    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end] != ""
        assert chunk.tokens == size(chunk.start, chunk.end) <= limit
    edges = [0, *(edge for chunk in chunks for edge in (chunk.start, chunk.end)), len(text)]
    assert not "".join(text[end:start] for end, start in zip(edges[::2], edges[1::2], strict=True)).strip()
    for before, after in pairwise(chunks):
        assert before.start < after.start and before.end < after.end
        assert len(library.encode(text[after.start : before.end], add_special_tokens=False)) <= overlap
    for grapheme in regex.finditer(r"\X", text):
        start, end = grapheme.span()
        assert end - start == 1 or {*range(start + 1, end)}.isdisjoint(edges) or size(start, end) > limit


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
def test_chunks_fit_and_lose_nothing(kind, exhaustive):
    ours, library = our_tokenizer(kind), library_tokenizer(kind)
    for seed in range(5000 if exhaustive else 120):
        rng = random.Random(seed)
        text = document(rng, 5) if seed % 2 else wild_text(rng, ["<s>", "<end>", ". ", "\n# "])
        limit, prefix = rng.choice([14, 20, 64, 200]), rng.choice(["", "", "ab: "])
        overlap = rng.choice([0, rng.randrange(limit - 7)])
        chunks = hf_ext.chunk(ours, text, limit, overlap=overlap, prefix=prefix)
        check(chunks, text, library, limit, overlap, prefix)


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlm-roberta", "mistral-v1", "clip"])
def test_real_text_gives_full_chunks_that_fit(name, pair_of, corpus):
    ours, library = pair_of(name)
    for language in ("code", "he", "zh", "multi"):
        text = "\n\n".join(corpus(language)[:200])[:12_000]
        chunks = hf_ext.chunk(ours, text, 128)
        check(chunks, text, library, 128)
        assert all(len(library.encode(text[a.start : b.end])) > 128 for a, b in pairwise(chunks))
        assert sum(chunk.tokens for chunk in chunks) > 0.7 * 128 * (len(chunks) - 1)


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
def test_a_paragraph_that_fits_stays_whole_and_no_two_chunks_fit_into_one(kind):
    ours, library, rng = our_tokenizer(kind), library_tokenizer(kind), random.Random(0)
    paragraphs = [" ".join(lines_in("Latin", rng.randint(1, 9), seed)) for seed in range(300)]
    text = "\n\n".join(paragraphs)
    chunks = hf_ext.chunk(ours, text, 64)
    whole = {part for chunk in chunks for part in chunk.text.split("\n\n")}
    fitting = {paragraph for paragraph in paragraphs if len(library.encode(paragraph)) <= 64}
    assert 50 < len(fitting) < 300 and fitting <= whole
    assert all(len(library.encode(text[a.start : b.end])) > 64 for a, b in pairwise(chunks))


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (30, ["# A\n\nOne two.\n\n", "## B\n\nSix.\n\nTen more."]),
        (30, ["Intro is here.\n\n", "Title\n=====\n\nSix.\n\nTen."]),
        (30, ["## A\n\nOne.\n\n", "# B\n\nTwo.\n\n## C\n\nSix."]),
        (30, ["One two three.\n\n", "Four.\nFive six seven."]),
        (30, ["One two three.\r\n\r\n", "Four.\r\nFive six seven."]),
        (30, ["One two three\n", "Four. Five six seven."]),
        (30, ['He said "stop." ', "Then, he left the room."]),
        (30, ["We met there. ", "Dr. Li and J. Ng came too."]),
        (30, ["one two three . ", "four , five six seven ."]),
        (30, ["One two three, ", "four five six seven"]),
        (12, ["one two six ", "seven eight"]),
        (12, ["你好世界你好。”", "再见，朋友们再见"]),
        (12, ["你好世界你好，", "价格３．１４再见啊"]),
        (24, ["שלום עולם יפה. ", "מה שלומך, חבר שלי"]),
        (24, ["שלום עולם יפה׃ ", "מה שלומך, חבר שלי"]),
        (20, ["example.org/first/", "secondpart"]),
        (40, ["```\nx = 1\n# no heading\n```\n\n", "Some text follows."]),
        (40, ["def f():\n    x\n\n", "def g():\n    y\n\n    return z"]),
        (6, ["ab", "👨‍👩‍👧"]),
        (3, ["🇮🇱", "🇧🇷"]),
        (3, ["e\u0301\u0301", "\u0301\u0301"]),
    ],
)
def test_a_cut_falls_at_the_strongest_boundary(limit, expected):
    assert texts("".join(expected), limit) == [part.strip() for part in expected]


def test_a_heading_stays_with_its_text():
    assert texts("# Title\n\nOne two three. Four five six.", 30) == [
        "# Title\n\nOne two three.",
        "Four five six.",
    ]


def test_a_short_paragraph_joins_one_that_must_be_split_anyway():
    text = "Hi.\n\nOne two three. Four five six. Seven eight."
    assert texts(text, 30) == ["Hi.\n\nOne two three.", "Four five six. Seven eight."]


def test_an_overlap_starts_at_a_sentence_or_else_at_a_word_or_an_ideograph():
    assert texts("One two three. Four five. Six seven.", 26, overlap=12) == [
        "One two three. Four five.",
        "Four five. Six seven.",
    ]
    assert texts("one two three four five", 14, overlap=7) == ["one two three", "three four", "four five"]
    assert texts("一二三四五六七八", 5, overlap=2) == ["一二三四五", "四五六七八"]
    assert texts("abcdefgh", 5, overlap=2) == ["abcde", "defgh"]


def test_an_overlap_gives_way_to_a_word_that_fits_alone():
    assert texts("one two abcdefghi", 10, overlap=4) == ["one two", "abcdefghi"]


def test_empty_texts_give_no_chunks_and_a_list_gives_a_list_for_each():
    assert hf_ext.chunk(by_characters(), ["", " \n\u3000", " a b "], 5) == [[], [], [("a b", 1, 4, 3)]]
    assert hf_ext.chunk(by_characters(), [], 5) == []


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"max_tokens": 2}, ValueError, "max_tokens is 2, which leaves no room.*special tokens take 2"),
        ({"max_tokens": 5, "prefix": "Q W Z: "}, ValueError, r"no room.*and the prefix \d"),
        ({"max_tokens": 9, "overlap": 7}, ValueError, "overlap is 7, but must be below 7"),
        ({"max_tokens": 9, "overlap": 0.1}, ValueError, "overlap must be a whole number"),
        ({"max_tokens": -1}, ValueError, "max_tokens must be a whole number"),
        ({}, ValueError, "states no limit on its input; pass max_tokens"),
        ({"max_tokens": 4, "text": "a 😀"}, ValueError, r"character 2 \('😀'\) alone makes 6 tokens"),
        ({"max_tokens": 9, "text": ["a", None]}, TypeError, "row 1: expected a str, got NoneType"),
        ({"max_tokens": 9, "text": b"a"}, TypeError, "a str or a list of them, got bytes"),
        ({"max_tokens": 9, "text": "a\ud800"}, ValueError, "character 1 is a lone surrogate"),
        ({"tokenizer": len}, TypeError, "expected a tokenizer"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        hf_ext.chunk(**{"tokenizer": our_tokenizer("byte-level"), "text": "a"} | arguments)


def test_a_stock_tokenizer_and_a_folder_give_our_chunks_and_a_later_edit_counts(tmp_path):
    stock = transformers.TokenizersBackend(tokenizer_object=library_tokenizer("Unigram"), **ROLES)
    stock.backend_tokenizer.enable_truncation(5)
    text = document(random.Random(0), 8) + "internationalization"
    for new in ([], ["internationalization"]):
        stock.add_tokens(new)
        stock.save_pretrained(tmp_path)
        library = library_tokenizer("Unigram")
        library.add_tokens(new)
        check(chunks := hf_ext.chunk(stock, text, 40), text, library, 40)
        assert chunks == hf_ext.chunk(tmp_path, text, 40) == hf_ext.chunk(str(tmp_path), text, 40)
    assert stock.backend_tokenizer.truncation["max_length"] == 5


def test_a_stock_tokenizer_written_in_python_counts_for_itself():
    stock, text = transformers.ByT5Tokenizer(), document(random.Random(0), 3)
    chunks = hf_ext.chunk(stock, text, 50)
    assert [chunk.tokens for chunk in chunks] == [len(chunk.text.encode()) + 1 for chunk in chunks]
    assert max(chunk.tokens for chunk in chunks) <= 50 < len(text)


def test_a_character_that_has_no_token_stays_in_its_chunk(smollm2):
    assert smollm2.missing_bytes == "raise"
    assert hf_ext.chunk(smollm2, "a\x04 b", 9) == [("a\x04 b", 0, 4, 2)]


def test_a_text_that_opens_with_the_chat_templates_bos_is_counted_with_one():
    ours = our_tokenizer("byte fallback")
    ours.chat_template = "{{ bos_token }}{{ messages[0].content }}"
    (chunk,) = hf_ext.chunk(ours, "<s>ab", 9)
    assert (
        chunk.tokens
        == len(ours.encode("<s>ab"))
        == len(library_tokenizer("byte fallback").encode("<s>ab")) - 1
    )


@pytest.mark.parametrize(
    ("saved", "files", "limit"),
    [
        (50, {}, 50),
        (50, {"sentence_bert_config.json": {"max_seq_length": 20}}, 20),
        (50, {"sentence_bert_config.json": {"max_seq_length": 60}}, 60),
        (50, {"config.json": {"max_position_embeddings": 30}}, 30),
        (None, {"config.json": {"n_positions": 30}}, 30),
        (None, {"config.json": {"max_position_embeddings": 32, "model_type": "roberta"}}, 30),
    ],
)
def test_the_default_limit_is_the_models(saved, files, limit, tmp_path):
    ours = our_tokenizer("WordPiece")
    ours.model_max_length = saved or ours.model_max_length
    ours.save_pretrained(tmp_path)
    for name, settings in files.items():
        (tmp_path / name).write_text(json.dumps(settings))
    loaded = hf_ext.load_tokenizer(tmp_path)
    assert hf_ext.chunk(loaded, "a " * 99)[0].tokens == hf_ext.chunk(tmp_path, "a " * 99)[0].tokens == limit
    loaded.model_max_length = 10
    assert hf_ext.chunk(loaded, "a " * 99)[0].tokens == 10


def test_a_sentence_transformers_folder_that_lowercases_is_counted_so(tmp_path):
    our_tokenizer("byte-level").save_pretrained(tmp_path)
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 99, "do_lower_case": true}')
    (line,) = lines_in("Latin", 1)
    assert hf_ext.chunk(tmp_path, line.upper())[0].tokens == len(library_tokenizer("byte-level").encode(line))
