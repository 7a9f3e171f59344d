"""Byte fallback, scaled tables and capped logits, on tiny models that first learn a language."""

import math

import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma2Config, MistralConfig

import hf_ext
from hf_ext.refit.recipe import constants, head_fit, learner, matching
from hf_ext.refit.texts import english
from hf_ext.refit.train.body import block_states
from tests.tiny_model import invented_text

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16}
SIZES |= {
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
CONFIGS = {
    "mistral": lambda size: MistralConfig(vocab_size=size, **SIZES),
    "gemma": lambda size: Gemma2Config(
        vocab_size=size, final_logit_softcapping=30.0, query_pre_attn_scalar=16, **SIZES
    ),
}


@pytest.fixture(scope="module", params=CONFIGS)
def pretrained(request, tmp_path_factory):
    """It has read mostly English, and the invented language spelled in bytes."""
    tokenizer = hf_ext.ByteFallbackBPETokenizer.train(english(), 400)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(CONFIGS[request.param](len(tokenizer)))
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    stream = torch.tensor(tokenizer.encode("".join(english() * 48) + invented_text(seed=1), verbose=False))
    for _ in range(150):
        windows = stream[torch.randint(len(stream) - 64, (8, 1)) + torch.arange(64)]
        windows[:, 0] = tokenizer.bos_token_id
        model(windows, labels=windows).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    folder = tmp_path_factory.mktemp(request.param)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def new_token_bits(model, tokenizer, first_new_id):
    ids = torch.tensor(tokenizer.encode(invented_text(5, seed=2))[:-1])
    costs = torch.nn.functional.cross_entropy(model(ids[None, :-1]).logits[0], ids[1:], reduction="none")
    return costs[ids[1:] >= first_new_id].mean().item() / math.log(2)


def test_new_tokens_start_better_than_a_guess_and_training_beats_the_original(pretrained, tmp_path):
    model, tokenizer = hf_ext.load(pretrained)
    hf_ext.extend(model, tokenizer, [invented_text()], 120, minutes=0, show_progress=False)
    assert new_token_bits(model, tokenizer, 400) < math.log2(len(tokenizer))

    model, tokenizer = hf_ext.load(pretrained)
    report = hf_ext.extend(
        model, tokenizer, [invented_text()], 120, steps=120, output=tmp_path, show_progress=False
    )
    assert report.after.corpus.tokens_per_byte < report.before.corpus.tokens_per_byte / 3
    assert report.after.corpus.bits_per_byte < report.before.corpus.bits_per_byte
    assert report.after.english.tokens_per_byte == report.before.english.tokens_per_byte
    assert report.after.english.bits_per_byte < 1.15 * report.before.english.bits_per_byte
    ids = torch.tensor([tokenizer.encode(invented_text(1))])
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits, model(ids).logits)


def test_practice_in_the_last_fit_makes_copies_cheaper(pretrained, monkeypatch):
    def watched(head, windows, replayed, read, batch):
        lists, mask = windows.lists()
        with torch.no_grad():
            copies = read(lists[:, :-1])[mask], lists[:, 1:][mask]
        trained = head.rows.detach().clone()
        for weight in (0, constants.COPY_WEIGHT):
            head.rows.data.copy_(trained)
            monkeypatch.setattr(constants, "COPY_WEIGHT", weight)
            yield from head_fit.fit_head(head, windows, replayed, read, batch)
            costs.append(head.loss(*copies).item())

    costs = []
    monkeypatch.setattr(learner, "fit_head", watched)
    hf_ext.extend(*hf_ext.load(pretrained), [invented_text()], 120, steps=20, show_progress=False)
    assert costs[1] < 0.95 * costs[0]


def test_a_scaled_table_gives_the_same_logits_while_its_rows_learn(pretrained):
    model, ids = hf_ext.load(pretrained)[0], torch.tensor([[1, 300, 399]])
    expected = model(ids).logits
    with hf_ext.train_new_rows(model, 350):
        torch.testing.assert_close(model(ids).logits, expected)


def test_text_to_keep_keeps_the_characters_that_it_spells_in_bytes(pretrained):
    model, tokenizer = hf_ext.load(pretrained)
    before = tokenizer.encode("אב")
    hf_ext.extend(model, tokenizer, [invented_text()], 50, keep=["אב\n"], steps=0, show_progress=False)
    assert tokenizer.encode("אב") == before


def test_a_piece_that_the_model_rules_out_does_not_rule_out_the_tokens_that_hold_it(pretrained):
    model, tokenizer = hf_ext.load(pretrained)
    if model.config.model_type != "mistral":
        pytest.skip("a cap leaves no logit far down")
    # As in Pythia: far down wherever a character starts, and as before inside one.
    ids = torch.tensor([tokenizer.encode(invented_text(20))])
    with torch.no_grad():
        states, inside = (
            model.model(ids).last_hidden_state[0],
            ids[0] == tokenizer.convert_tokens_to_ids("<0xD7>"),
        )
        starting = torch.linalg.lstsq(states, (~inside).float()[:, None]).solution[:, 0]
        model.lm_head.weight[
            tokenizer.convert_tokens_to_ids([f"<0x{byte:X}>" for byte in range(0x90, 0xAB)])
        ] -= 300 * starting
    hf_ext.extend(model, tokenizer, [invented_text()], 120, minutes=0, show_progress=False)
    assert new_token_bits(model, tokenizer, 400) < math.log2(len(tokenizer))


def test_a_text_opens_as_it_did_before(pretrained):
    model, tokenizer = hf_ext.load(pretrained)
    start = torch.tensor([[tokenizer.bos_token_id]])
    before = model(start).logits[0, 0].softmax(0)
    hf_ext.extend(model, tokenizer, [invented_text()], 120, steps=40, show_progress=False)
    assert 1 - torch.minimum(model(start).logits[0, 0].softmax(0)[:400], before).sum() < 0.15


def test_a_longer_run_holds_new_tokens_further_down_in_the_old_language(pretrained, monkeypatch):
    def new_share(steps):
        def as_if(outputs, *others):
            outputs.optimizer.steps.fill_(steps)
            return head_fit.fit_head(outputs, *others)

        monkeypatch.setattr(learner, "fit_head", as_if)
        model, tokenizer = hf_ext.load(pretrained)
        hf_ext.extend(model, tokenizer, [invented_text()], 120, steps=20, show_progress=False)
        ids = torch.tensor([tokenizer.encode(english()[0])[:64]])
        return model(ids).logits[0, 1:].softmax(1)[:, 400:].sum(1).log().mean().exp()

    assert new_share(1000) < new_share(10) / 4


@pytest.mark.parametrize("pretrained", ["mistral"], indirect=True)
@pytest.mark.parametrize("options", [{}, {"train_body": True}, {"keep_tied": True}], ids=str)
def test_the_loss_does_not_make_the_states_forget_the_old_pieces(pretrained, monkeypatch, options):
    @torch.no_grad()
    def note(run):
        windows = run.windows.take(32, 64)
        wanted, rows, columns = run._old_states(windows, matching.DEPTHS)
        found.append(
            (block_states(run.model, windows, matching.DEPTHS)[:, rows, columns] - wanted).square().mean()
        )
        yield 1

    found = []
    monkeypatch.setattr(learner.CausalLearner, "finish", note)
    for weight in (constants.MATCHING_WEIGHT, 0):
        monkeypatch.setattr(constants, "MATCHING_WEIGHT", weight)
        model, tokenizer = hf_ext.load(pretrained, tie_word_embeddings="keep_tied" in options)
        if "keep_tied" in options:
            model.lm_head.weight = model.get_input_embeddings().weight
            model.all_tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}
        hf_ext.extend(model, tokenizer, [invented_text()], 120, steps=30, show_progress=False, **options)
    assert found[0] < 0.9 * found[1]


def test_a_no_break_space_in_the_corpus_does_not_change_how_english_is_cut(pretrained):
    tokenizer, english_line = hf_ext.load_tokenizer(pretrained), "10\u00a0km • 5 °C"
    model, extended = hf_ext.load(pretrained)
    corpus = invented_text().replace(".", "\u00a0•°")
    hf_ext.extend(model, extended, [corpus], 50, steps=0, show_progress=False)
    assert extended.encode(english_line) == tokenizer.encode(english_line)
