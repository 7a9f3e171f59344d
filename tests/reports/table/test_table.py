import sys

import numpy as np
import pytest

import hf_ext
from hf_ext.reports.subject import open_subject
from hf_ext.reports.table.colours import KINDS, kinds_of
from hf_ext.reports.table.neighbours import all_nearest

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEEKDAYS = [" Monday", " Tuesday", " Wednesday", " Thursday", " Friday", " Saturday", " Sunday"]


@pytest.fixture
def compass(make_folder):
    """`a` points east, `b` north, `c` north-east and the rest south-west. The spare row is like `a`."""
    table = np.full((257, 2), -1.0)
    table[[ord("a"), ord("b"), ord("c"), 256]] = [(1, 0), (0, 1), (3, 3), (1, 0)]
    return make_folder(table=table)


def test_monday_lists_the_other_weekdays():
    assert {match.text for match in hf_ext.similar(SMOLLM2, " Monday", 6).neighbours} == set(WEEKDAYS[1:])


def test_a_word_without_its_space_gets_a_hint():
    assert "another token: `␣Monday`" in hf_ext.similar(SMOLLM2, "Monday").notes[1]


def test_neighbours_leave_out_the_word_and_the_spare_rows(compass):
    found = hf_ext.similar(compass, "a", 2).neighbours
    assert [(match.text, match.cosine) for match in found] == [("c", pytest.approx(0.5**0.5)), ("b", 0)]


def test_a_word_of_several_tokens_is_the_mean_of_their_rows(compass):
    result = hf_ext.similar(compass, "ab", 1)
    assert result.ids == [97, 98]
    assert (result.neighbours[0].text, result.neighbours[0].cosine) == ("c", pytest.approx(1))


def test_a_tokenizer_or_an_embedding_serves_as_the_model(compass):
    for model in (hf_ext.load_tokenizer(compass), hf_ext.TokenEmbedding.from_pretrained(compass)):
        assert hf_ext.similar(model, "a", 1).neighbours[0].text == "c"


@pytest.mark.parametrize("report", [lambda model: hf_ext.similar(model, "a"), hf_ext.token_map])
def test_a_missing_short_or_broken_table_is_refused(make_folder, report):
    with pytest.raises(FileNotFoundError, match="safetensors"):
        report(make_folder())
    with pytest.raises(ValueError, match="a tokenizer alone has no table"):
        report(make_folder() / "tokenizer.json")
    with pytest.raises(ValueError, match="needs 256 rows"):
        report(make_folder(table=np.ones((200, 2))))
    with pytest.raises(ValueError, match="NaN"):
        report(make_folder(table=np.full((256, 2), np.nan)))


def test_a_word_without_tokens_is_refused(compass):
    with pytest.raises(ValueError, match="1 to 1,000 characters"):
        hf_ext.similar(compass, "")
    with pytest.raises(ValueError, match="no token for"):
        hf_ext.similar(SMOLLM2, "\x04")


@pytest.mark.parametrize("size", [16, 1025, 2500])
def test_all_nearest_equals_sorting_every_cosine(size):
    rows = np.random.default_rng(0).normal(size=(size, 8)).astype(np.float32)
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    every = directions @ directions.T
    np.fill_diagonal(every, -2)
    ids, cosines = all_nearest(rows, 15, lambda share: None)
    np.testing.assert_allclose(cosines, -np.sort(-every, axis=1)[:, :15], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(every, ids, 1), cosines, atol=1e-6)


def test_the_weekdays_lie_together_on_the_map(pair_of):
    ids = [pair_of("smollm2")[1].encode(day).ids[0] for day in WEEKDAYS]
    result = hf_ext.token_map(SMOLLM2, max(ids) + 1)
    distances = np.linalg.norm(result.points - result.points[ids[0]], axis=1)
    assert set(ids) <= set(np.argsort(distances)[:20].tolist())
    assert set(result.neighbours[ids[0], :6].tolist()) == set(ids[1:])
    assert f"the first {max(ids) + 1:,} of 49,152 tokens" in str(result)


def test_equal_rows_get_places_of_their_own_and_the_same_ones_each_time(compass):
    first, second = hf_ext.token_map(compass), hf_ext.token_map(compass)
    assert np.isfinite(first.points).all()
    assert len(np.unique(first.points, axis=0)) == 256
    assert first.to_dict() == second.to_dict()


def test_the_smallest_map(compass):
    assert hf_ext.token_map(compass, 4).neighbours.shape == (4, 3)
    with pytest.raises(ValueError, match="at least 4"):
        hf_ext.token_map(compass, 3)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("bert", {"the": "word", "##ing": "other letters", "12": "number", "[MASK]": "anything else"}),
        ("t5", {"▁the": "word", "▁The": "capitalized word", "ing": "other letters", "▁": "anything else"}),
        ("gpt2", {"Ġthe": "word", "ĠØ§ÙĦ": "word", "ing": "other letters", "×": "anything else"}),
        ("clip", {"the</w>": "word", "un": "other letters"}),
    ],
)
def test_a_word_is_coloured_as_one_in_any_spelling(pair_of, name, kinds):
    engine = open_subject(pair_of(name)[0]).engine
    found = kinds_of(engine, len(engine))
    assert {token: KINDS[found[engine.token_to_id(token)]][0] for token in kinds} == kinds


@pytest.mark.parametrize("package", ["bokeh", "openTSNE", "scipy"])
def test_without_its_extra_the_map_is_refused_before_the_model_is_read(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(OSError, match=rf'needs {package}, .*pip install "hf-ext\[map\]"'):
        hf_ext.token_map("./absent")
