"""The small parts of extending, each against a value worked out by hand."""

import math
from dataclasses import replace

import pytest
import torch

import hf_ext
from hf_ext.refit.choose.adding import merge_guard
from hf_ext.refit.extend_report import Answer, ExtendReport, Measures
from hf_ext.refit.recipe.optimizer import SharedRows
from hf_ext.refit.recipe.trigrams import Trigrams
from hf_ext.refit.tasks.scoring import Score, copying, score
from hf_ext.refit.texts import chunked, set_aside
from hf_ext.refit.train.device import quick_body, quick_products
from tests.tiny_model import save_tiny_model

PORTUGUESE = "Quando o portador voltou trouxe a notícia de que a tabuleta estava pronta."
GERMAN = "Der Bote brachte die Nachricht, dass das Schild fertig sei."
HEBREW = "בוקר טוב עולם Linux"


@pytest.mark.parametrize(
    ("corpus", "left", "right", "allowed"),
    [
        (HEBREW, "ב", "ו", True),
        (HEBREW, " lin", "ux", False),
        (HEBREW, ".", "”", False),
        (HEBREW, ".", "\u00a0", False),
        (PORTUGUESE, " qu", "ando", True),
        (PORTUGUESE, " S", "ão", True),
        (PORTUGUESE, " Deb", "ian", False),
        (PORTUGUESE, ".", ".", False),
        (PORTUGUESE + " Para o Debian e a equipe do Debian, veja debian.org", " deb", "ian", False),
        (PORTUGUESE, "1", "9", False),
        (GERMAN, " Sch", "ild", True),
        (GERMAN, "U", "RL", False),
    ],
)
def test_the_guard_allows_only_tokens_that_english_is_unlikely_to_hold(corpus, left, right, allowed):
    assert merge_guard([corpus])(left.encode(), right.encode()) == allowed


def test_chunks_hold_whole_lines_and_cut_only_longer_ones():
    assert chunked(["a" * 600 + "\n" + "b" * 400, "c" * 30]) == [
        "a" * 600 + "\n" + "b" * 400 + "\n",
        "c" * 30 + "\n",
    ]
    assert chunked(["a" * 1000 + " " + "b" * 50]) == ["a" * 1000, " " + "b" * 50 + "\n"]
    assert chunked(["中" * 400]) == ["中" * 341, "中" * 59 + "\n"]


def test_text_set_aside_is_spread_out_and_not_learned_from():
    learned, aside = set_aside([str(number) for number in range(1000)])
    assert aside == [str(number) for number in range(50, 1000, 100)]
    assert len(learned) == 990
    assert not set(learned) & set(aside)


def test_a_model_that_knows_nothing_pays_the_log_of_its_vocabulary_for_each_token(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path, "gpt2"))
    model.lm_head.weight.data.zero_()
    found = score(model, tokenizer, ["א" * 100])  # 200 tokens, which is more than the model's 64 positions
    assert (found.tokens_per_byte, found.bits_per_byte) == pytest.approx((1, math.log2(400)))


def test_trigrams_leave_out_the_occurrence_that_is_asked_about():
    trigrams = Trigrams(torch.tensor([0, 1, 2] * 20 + [0, 1, 3]), size=5)
    common, single, unseen = trigrams.predict(torch.tensor([[0, 1, 2], [0, 1, 3], [4, 4, 4]]))

    assert common[2] > 0.9
    assert single[3] < common[3] / 3
    assert unseen.min() > 0
    assert [row.sum().item() for row in (common, single, unseen)] == pytest.approx([1, 1, 1])


def test_a_row_moves_with_the_rows_that_share_its_features_and_only_as_its_preconditioner_allows():
    rows, features = torch.zeros(3, 2), torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    optimizer = SharedRows(rows, features, 0.1, 0.1, [(slice(None), torch.tensor([[1.0, 0], [0, 0]]))])
    rows.grad = torch.tensor([[1.0, 1], [0, 0], [0, 0]])
    optimizer.step(1)

    assert rows[0, 0] < rows[1, 0] < rows[2, 0] == 0
    assert rows[:, 1].eq(0).all()


@pytest.mark.parametrize("able", [True, False])
def test_quick_products_need_the_instructions_and_end_with_an_error(monkeypatch, able):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": able})
    products = torch.backends.mkldnn.matmul
    usual = products.fp32_precision
    with pytest.raises(KeyboardInterrupt), quick_products():
        assert (products.fp32_precision == "bf16") == able
        raise KeyboardInterrupt
    assert products.fp32_precision == usual != "bf16"


@pytest.mark.parametrize(("able", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_the_body_runs_in_bfloat16_only_where_the_processor_has_it(tmp_path, monkeypatch, able, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": able})
    model = hf_ext.load(save_tiny_model(tmp_path))[0]
    with quick_body(model):
        assert model(torch.tensor([[1, 2]])).logits.dtype == dtype
    assert model(torch.tensor([[1, 2]])).logits.dtype == torch.float32


def report(bits, english_bits=1.0, steps=100):
    before = Measures(Score(0.6, 2.0), Score(0.2, 1.0), 25.0, 10**8)
    after = Measures(Score(0.2, bits), Score(0.2, english_bits), 60.0, 10**8)
    return ExtendReport(400, 100, 1.0, 60.0, steps, 5000, False, False, before, after)


def test_the_report_says_in_plain_words_what_got_worse_and_what_would_help():
    assert report(1.9).notes == []
    assert "got worse at this language: it needs 10.0% more bits per byte" in str(report(2.2))
    assert "train for longer" in report(2.2).notes[0]
    assert "--minutes 10" in report(2.2, steps=0).notes[0]
    assert "got worse at English: it needs 2.0% more" in str(report(1.9, english_bits=1.02))


def test_the_report_warns_of_worse_copying_and_of_replies_that_no_longer_stop():
    plain = report(1.9)
    before = replace(plain.before, copying=0.1, answers=(Answer("Hi?", "Hello", True),))
    after = replace(plain.after, copying=0.3, answers=(Answer("Hi?", "Hello hello", False),))
    copies, stops = replace(plain, before=before, after=after).notes
    assert "costs 3.0 times the bits" in copies and "1 of 1 replies" in stops


def test_copying_is_the_cost_of_a_line_after_itself_and_one_other(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    lines, nats = ["the tide went out", "שלום עולם"], 0
    for line, other in (lines, lines[::-1]):
        ids, count = tokenizer.encode(f"<|endoftext|>{line}\n{other}\n{line}"), len(tokenizer.encode(line))
        labels = [-100] * (len(ids) - count) + ids[-count:]
        nats += model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item() * count
    expected = nats / math.log(2) / len("".join(lines).encode())
    assert copying(model, tokenizer, [f"{line}\n" for line in lines]) == pytest.approx(expected, rel=1e-4)
    assert copying(model, tokenizer, lines[:1]) is None
