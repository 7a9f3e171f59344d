import json
import signal
import subprocess
import sys

import pytest
import tokenizers
import torch
from transformers import AutoModelForCausalLM, GraniteConfig

import hf_ext
from hf_ext.refit import progress
from hf_ext.refit.recipe import constants, learner
from hf_ext.refit.tasks.scoring import score
from hf_ext.refit.texts import chunked, english, spellings
from hf_ext.refit.train import loop
from tests.tiny_model import CHAT_TEMPLATE, invented_text, placement_options, save_tiny_model

NEW_TOKENS = 100


@pytest.fixture(scope="module", autouse=True)
def small_samples():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SAMPLE_TOKENS": 512, "WINDOW": 64, "OLD_ROWS": 50}.items():
            patch.setattr(constants, name, value)
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("source"))


def run(folder, loading=None, corpus=None, new_tokens=NEW_TOKENS, **options):
    model, tokenizer = hf_ext.load(folder, **loading or {})
    options = {"steps": 10, "batch_size": 2, "show_progress": False} | options
    return (
        model,
        tokenizer,
        hf_ext.extend(model, tokenizer, [corpus or invented_text()], new_tokens, **options),
    )


@pytest.fixture(scope="module")
def trained(source, tmp_path_factory):
    output = tmp_path_factory.mktemp("extended")
    files = {path: path.read_bytes() for path in source.iterdir()}
    result = run(source, steps=40, output=output)
    assert {path: path.read_bytes() for path in source.iterdir()} == files
    return (*result, output)


@pytest.fixture(scope="module")
def untrained(source):
    return run(source, steps=None, minutes=0)


def interrupt_at(monkeypatch, step, act=lambda: signal.raise_signal(signal.SIGINT)):
    real, taken = learner.CausalLearner.step, []

    def counted(self, progress):
        taken.append(progress)
        if len(taken) == step:
            act()
        real(self, progress)

    monkeypatch.setattr(learner.CausalLearner, "step", counted)
    return taken


def test_old_ids_stay_missing_bytes_come_first_and_every_new_token_is_reachable(source, trained):
    old = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    new = tokenizers.Tokenizer.from_file(str(trained[3] / "tokenizer.json"))

    assert old.get_vocab().items() < new.get_vocab().items()
    assert new.get_vocab_size() == len(trained[1]) == 400 + NEW_TOKENS
    assert trained[1].decode_bytes([400, 401]) == b"\x04\xf5"
    for token in range(400, 400 + NEW_TOKENS):
        assert [piece.id for piece in new.model.tokenize(new.id_to_token(token))] == [token]
    assert [new.encode(text).ids for text in english()] == [old.encode(text).ids for text in english()]


def test_training_beats_calibration_and_both_shorten_the_text(trained, untrained):
    report, start = trained[2], untrained[2]
    assert (report.steps, start.steps) == (40, 0)
    assert report.after.corpus.tokens_per_byte < report.before.corpus.tokens_per_byte / 3
    assert report.after.corpus.bits_per_byte < 0.9 * start.after.corpus.bits_per_byte
    assert start.after.corpus.bits_per_byte < start.before.corpus.bits_per_byte


def test_a_frozen_body_and_the_old_input_rows_do_not_change(source):
    model, _, report = run(source, freeze_body=True)
    old, new = AutoModelForCausalLM.from_pretrained(source).state_dict(), model.state_dict()
    assert all(torch.equal(new[name][:400], old[name]) for name in old if name != "lm_head.weight")
    assert type(model.get_input_embeddings()) is hf_ext.TokenEmbedding
    assert (report.adapted_body, report.why_frozen) == (False, None)


def test_by_default_each_feed_forward_layer_changes_by_a_low_rank(source, trained):
    old, new = AutoModelForCausalLM.from_pretrained(source).state_dict(), trained[0].state_dict()
    changed = {name for name in old if not torch.equal(new[name][:400], old[name])} - {"lm_head.weight"}
    assert changed == {name for name in old if ".mlp." in name} and old.keys() == new.keys()
    assert {torch.linalg.matrix_rank(new[name] - old[name], rtol=1e-5).item() for name in changed} == {16}
    assert trained[2].adapted_body and not trained[2].trained_body


def test_a_run_that_ends_before_the_loss_leaves_the_layers_alone_and_says_so(source, trained):
    model, _, report = run(source, steps=2)
    old = AutoModelForCausalLM.from_pretrained(source).model.layers
    torch.testing.assert_close(model.model.layers.state_dict(), old.state_dict(), rtol=0, atol=0)
    assert "The layers are as they were" in report.summary and "learned by LoRA" in trained[2].summary


def test_a_head_that_stays_tied_grows_the_model_only_by_its_new_rows(tmp_path, source):
    model, _, report = run(source, steps=40, keep_tied=True, output=tmp_path)
    saved, old = (AutoModelForCausalLM.from_pretrained(folder) for folder in (tmp_path, source))
    start = run(source, steps=0, keep_tied=True)[2]

    assert report.after.parameters - report.before.parameters == NEW_TOKENS * 32
    assert saved.lm_head.weight is saved.get_input_embeddings().weight
    assert torch.equal(saved.lm_head.weight, model.lm_head.weight)
    assert torch.equal(saved.lm_head.weight[:400], old.lm_head.weight)
    assert report.after.corpus.bits_per_byte < 0.9 * start.after.corpus.bits_per_byte


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
def test_a_batch_that_the_caller_did_not_size_is_halved_until_it_fits(source, monkeypatch, error):
    real, fitted = learner.final_states, []

    def cramped(model, ids):
        if torch.is_grad_enabled():
            if len(ids) > 2:
                raise error
            fitted.append(len(ids))
        return real(model, ids)

    monkeypatch.setattr(learner, "final_states", cramped)
    assert run(source, steps=4, batch_size=None)[2].steps == 4
    assert max(fitted) == 2
    with pytest.raises(type(error)):
        run(source, steps=4, batch_size=4)


def test_the_report_says_when_a_small_corpus_was_read_over_and_over(source, untrained):
    report = run(source, corpus=invented_text(60), new_tokens=30, steps=120)[2]
    assert any(f"was read {report.passes:.0f} times" in note for note in report.notes)
    assert not any("was read" in note for note in untrained[2].notes)


def test_keep_tied_is_refused_where_there_is_no_tie(trained):
    with pytest.raises(ValueError, match="not tied to its table"):
        run(trained[3], keep_tied=True)


def test_the_report_gives_the_added_size_and_is_json(trained):
    report = json.loads(json.dumps(trained[2].to_dict()))
    assert report["after"]["parameters"] - report["before"]["parameters"] == (400 + 2 * NEW_TOKENS) * 32
    assert report["after"]["generated_bytes_per_second"] > 0


def test_the_folder_loads_and_generates_without_the_plugin(trained):
    model, tokenizer, _, output = trained
    text = invented_text(1)
    code = """if True:
        import json, sys
        from transformers import AutoModelForCausalLM, AutoTokenizer
        tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
        model = AutoModelForCausalLM.from_pretrained(sys.argv[1])
        ids = model.generate(**tokenizer(sys.argv[2], return_tensors="pt"), max_new_tokens=8)
        print(json.dumps([ids.tolist(), tokenizer.chat_template, "hf_ext" in sys.modules]))
    """
    printed = subprocess.check_output([sys.executable, "-c", code, output, text], stderr=subprocess.DEVNULL)
    expected = model.generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=8)

    assert json.loads(printed) == [expected.tolist(), CHAT_TEMPLATE, False]
    assert not (output / "extend.state").exists()


@pytest.mark.parametrize(
    "options",
    [{"kind": "gpt2"}, {"kind": "phi", "tied": False}, {"rows": 512}, {"dtype": torch.bfloat16}],
    ids=["gpt2", "head with a bias", "spare rows", "bfloat16"],
)
def test_other_models_extend_and_reload(tmp_path, options):
    model, _, report = run(save_tiny_model(tmp_path / "in", **options), output=tmp_path / "out")
    again = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    ids = torch.tensor([[3, 450, 499]])

    assert report.after.corpus.bits_per_byte < report.before.corpus.bits_per_byte / 2
    assert again.config.vocab_size == options.get("rows", 500)
    assert again.dtype == model.dtype == options.get("dtype", torch.float32)
    assert torch.equal(again(ids).logits, model(ids).logits)


@pytest.mark.filterwarnings("ignore:Attempting to save a model with offloaded")
def test_an_offloaded_model_ends_like_a_plain_one_with_the_same_seed(tmp_path, source):
    plain, _, expected = run(source, freeze_body=True)
    report = run(source, placement_options("all on disk", tmp_path / "offload"), output=tmp_path / "out")[2]
    saved = AutoModelForCausalLM.from_pretrained(tmp_path / "out")

    torch.testing.assert_close(saved.state_dict(), plain.state_dict())
    assert report.before.parameters == expected.before.parameters
    assert "Only the new rows were trained: offloaded layers" in str(report)


@pytest.mark.parametrize("new_tokens", [1, 3])
def test_a_handful_of_tokens_gives_finite_rows(source, new_tokens):
    model, tokenizer, _ = run(source, new_tokens=new_tokens, steps=5)
    assert len(tokenizer) == 400 + new_tokens
    assert all(value.isfinite().all() for value in model.parameters())


def test_an_extended_model_extends_again(trained):
    greek = invented_text(letters="αβγδεζηθικλμ")
    _, tokenizer, report = run(trained[3], corpus=greek, new_tokens=50, steps=5)
    assert report.first_new_id == 400 + NEW_TOKENS
    assert tokenizer.encode(invented_text(3)) == trained[1].encode(invented_text(3))
    assert report.after.corpus.bits_per_byte < report.before.corpus.bits_per_byte


def test_old_head_rows_move_only_for_tokens_that_the_corpus_uses_or_that_start_a_new_one(source, trained):
    model, tokenizer = trained[:2]
    old = AutoModelForCausalLM.from_pretrained(source).lm_head.weight
    moved = set(model.lm_head.weight[:400].ne(old).any(1).nonzero()[:, 0].tolist())
    used = {token for token in tokenizer.encode(invented_text(), verbose=False) if token < 400}
    assert used and used <= moved <= used | {pieces[0] for pieces in spellings(tokenizer, 400)}


def test_train_body_trains_the_layers(source):
    model, _, report = run(source, train_body=True)
    old = AutoModelForCausalLM.from_pretrained(source)
    assert report.trained_body
    assert not torch.equal(model.model.layers[0].mlp.up_proj.weight, old.model.layers[0].mlp.up_proj.weight)
    assert torch.equal(model.get_input_embeddings().weight[:400], old.get_input_embeddings().weight)


def test_minutes_are_wall_time(source, monkeypatch):
    clock = iter(range(0, 1000, 10))
    monkeypatch.setattr(loop, "monotonic", lambda: next(clock))
    report = run(source, steps=None, minutes=1)[2]
    assert (report.steps, report.training_seconds) == (6, 60)


def test_text_to_keep_is_cut_as_before(source, trained):
    kept = invented_text(2, seed=5)
    old = hf_ext.load_tokenizer(source)
    assert trained[1].encode(kept) != old.encode(kept)
    assert run(source, new_tokens=20, steps=0, keep=[kept])[1].encode(kept) == old.encode(kept)


@pytest.mark.parametrize("stop", [3, 25], ids=["while input rows learn", "while the head learns"])
def test_ctrl_c_keeps_what_was_learned_and_the_run_resumes(tmp_path, monkeypatch, source, trained, stop):
    handler, taken = signal.getsignal(signal.SIGINT), interrupt_at(monkeypatch, stop)
    model, _, first = run(source, steps=40, output=tmp_path)
    assert (first.interrupted, first.steps) == (True, stop)
    assert signal.getsignal(signal.SIGINT) is handler
    torch.testing.assert_close(
        AutoModelForCausalLM.from_pretrained(tmp_path).state_dict(), model.state_dict()
    )

    with pytest.raises(FileExistsError, match="pass --resume"):
        run(source, output=tmp_path)
    with pytest.raises(ValueError, match="from another run"):
        run(source, corpus=invented_text(seed=1), output=tmp_path, resume=True)

    with pytest.raises(ValueError, match="from another run"):
        run(source, output=tmp_path, resume=True, keep_tied=True)
    with pytest.raises(ValueError, match="resume it without --freeze-body"):
        run(source, output=tmp_path, resume=True, freeze_body=True)

    resumed, _, second = run(source, steps=40, output=tmp_path, resume=True)
    assert taken == [step / 40 for step in range(40)]
    assert (second.interrupted, second.tokens_seen) == (False, trained[2].tokens_seen)
    torch.testing.assert_close(resumed.state_dict(), trained[0].state_dict(), rtol=0, atol=0)
    assert not (tmp_path / "extend.state").exists()


def test_ctrl_c_cuts_the_last_fit_short_and_the_run_resumes(tmp_path, monkeypatch, source, trained):
    real, shares = learner.fit_head, []

    def interrupted(*arguments):
        for share in real(*arguments):
            shares.append(share)
            if share > 0.9:
                signal.raise_signal(signal.SIGINT)
            yield share

    with monkeypatch.context() as patch:
        patch.setattr(learner, "fit_head", interrupted)
        first = run(source, steps=40, output=tmp_path)[2]
    assert (first.interrupted, first.steps) == (True, 40)
    assert shares == sorted(shares) and shares[-2] <= 0.9

    resumed, _, second = run(source, steps=40, output=tmp_path, resume=True)
    assert (second.interrupted, second.tokens_seen) == (False, trained[2].tokens_seen)
    torch.testing.assert_close(resumed.state_dict(), trained[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("option", ["freeze_body", "train_body", "keep_tied"])
def test_a_crashed_run_resumes_from_its_last_checkpoint(tmp_path, monkeypatch, source, option):
    def crash():
        raise MemoryError

    expected = run(source, **{option: True})[0]
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", -1)
    taken = interrupt_at(monkeypatch, 8, crash)
    with pytest.raises(MemoryError):
        run(source, output=tmp_path, **{option: True})

    resumed = run(source, output=tmp_path, resume=True, **{option: True})[0]
    assert taken[8:] == [0.7, 0.8, 0.9]
    torch.testing.assert_close(resumed.state_dict(), expected.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("placement", "train_body"), [("plain", False), ("plain", True), ("all on disk", False)]
)
def test_an_error_in_the_middle_leaves_the_model_and_the_tokenizer_as_they_were(
    tmp_path, monkeypatch, source, placement, train_body
):
    model, tokenizer = hf_ext.load(source, **placement_options(placement, tmp_path))

    def state():
        batch = tokenizer(invented_text(1), return_tensors="pt")
        return (
            batch.input_ids.tolist(),
            model(**batch).logits.tolist(),
            model.config.to_dict(),
            model.num_parameters(),
        )

    before = state()
    interrupt_at(monkeypatch, 8, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        hf_ext.extend(
            model, tokenizer, [invented_text()], 50, steps=10, train_body=train_body, show_progress=False
        )
    assert state() == before
    assert (
        hf_ext.extend(model, tokenizer, [invented_text()], 50, steps=1, show_progress=False).first_new_id
        == 400
    )


def test_text_of_another_kind_is_scored_and_else_the_report_says_that_it_flatters(source, trained):
    other = "".join(line[::-1] + "\n" for line in invented_text(30).splitlines())
    model, tokenizer, report = run(source, steps=40, eval=[other])
    assert report.after.eval == score(model, tokenizer, list(chunked([other])))
    assert report.after.eval.bits_per_byte > 1.5 * report.after.corpus.bits_per_byte
    assert "Your text: bits per byte" in str(report) and "own kind" not in str(report)
    assert "own kind" in str(trained[2]) and "Copying, bits per byte" in str(trained[2])


def test_a_chat_models_replies_are_shown_before_and_after(source, trained):
    model, tokenizer, report, _ = trained
    for pair, answers in (
        (hf_ext.load(source), report.before.answers),
        ((model, tokenizer), report.after.answers),
    ):
        chat = [{"role": "user", "content": answers[0].question}]
        (reply,) = hf_ext.generate(*pair, [chat], max_new_tokens=64, do_sample=False)
        assert (answers[0].text, answers[0].stopped) == (reply.text, reply.stop_token is not None)
        assert repr(reply.text) in str(report)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"new_tokens": 5000}, ValueError, "the corpus gives only"),
        ({"files_or_texts": ["שלום עולם"]}, ValueError, "corpus is too small"),
        ({"files_or_texts": ["absent.txt"]}, FileNotFoundError, "absent.txt"),
        ({"keep": ["absent.txt"]}, FileNotFoundError, "absent.txt"),
        ({"eval": ["absent.txt"]}, FileNotFoundError, "absent.txt"),
        ({"eval": []}, ValueError, "is empty"),
        ({"new_tokens": 0}, ValueError, "new_tokens must be at least 1"),
        ({"steps": 1.5}, TypeError, "steps must be a whole number"),
        ({"minutes": -1}, ValueError, "minutes must be"),
        ({"minutes": float("nan")}, ValueError, "minutes must be"),
        ({"minutes": 1, "steps": 1}, ValueError, "not both"),
        ({"train_body": True, "freeze_body": True}, ValueError, "not both"),
        ({"keep": [[{"role": "user"}]]}, ValueError, "message 0 has no content"),
        ({"resume": True}, ValueError, "needs the output folder"),
        ({"resume": True, "output": "new"}, FileNotFoundError, "nothing to resume"),
        ({"output": "."}, FileExistsError, "already holds other work"),
        ({"output": "config.json"}, NotADirectoryError, "is a file"),
        ({"output": "config.json/inner"}, OSError, "cannot write there"),
        ({"tokenizer": hf_ext.CharTokenizer()}, ValueError, "only a byte-level BPE"),
        ({"tokenizer": "gpt2"}, TypeError, "not str"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(source, monkeypatch, options, error, message):
    monkeypatch.chdir(source)
    files = set(source.iterdir())
    model, tokenizer = hf_ext.load(source)
    arguments = {"tokenizer": tokenizer, "files_or_texts": [invented_text()], "new_tokens": 50} | options
    with pytest.raises(error, match=message):
        hf_ext.extend(model, **arguments, show_progress=False)

    assert len(tokenizer) == len(model.lm_head.weight) == 400
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert set(source.iterdir()) == files


@pytest.mark.parametrize(("size", "reason"), [(410, "needs 410 rows"), (390, "other ids")])
def test_a_tokenizer_of_another_model_is_refused(source, size, reason):
    model, _ = hf_ext.load(source)
    other = hf_ext.ByteBPETokenizer.train(english(), vocab_size=size)
    with pytest.raises(ValueError, match=f"do not match: .*{reason}"):
        hf_ext.extend(model, other, [invented_text()], 50)


def test_models_that_cannot_be_trained_as_asked_are_refused(tmp_path, source):
    with pytest.raises(ValueError, match="offloaded layers cannot be trained"):
        run(source, placement_options("layers on disk", tmp_path), train_body=True)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    scaled = AutoModelForCausalLM.from_config(GraniteConfig(vocab_size=400, logits_scaling=8.0, **sizes))
    with pytest.raises(TypeError, match="scales its logits"):
        hf_ext.extend(scaled, hf_ext.load_tokenizer(source), [invented_text()], 50)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_the_body_of_a_quantized_model_is_refused_with_the_way_out(source, dtype):
    model, tokenizer = hf_ext.load(source)
    layer = model.model.layers[0].mlp.up_proj
    layer.weight = torch.nn.Parameter(layer.weight.detach().to(dtype), requires_grad=False)
    with pytest.raises(ValueError, match=r"quantized weights cannot be trained; .* leave out train_body"):
        hf_ext.extend(model, tokenizer, [invented_text()], 50, train_body=True)


def test_a_frozen_body_is_not_reported_as_trained(source):
    model, tokenizer = hf_ext.load(source)
    with pytest.raises(ValueError, match="every layer is frozen"):
        hf_ext.extend(model.requires_grad_(False), tokenizer, [invented_text()], 50, train_body=True)


def test_the_saved_folder_carries_its_sources_licence(tmp_path):
    (save_tiny_model(tmp_path / "in") / "LICENSE.md").write_text("The terms.")
    run(tmp_path / "in", steps=0, output=tmp_path / "out")
    assert (tmp_path / "out" / "LICENSE.md").read_text() == "The terms."


def test_a_failed_save_does_not_block_the_next_run(tmp_path, monkeypatch, source):
    def fail(*_, **__):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(hf_ext.ByteBPETokenizer, "save_pretrained", fail)
        with pytest.raises(OSError, match="No space"):
            run(source, steps=0, output=tmp_path)
    run(source, steps=0, output=tmp_path)
    assert len(hf_ext.load(tmp_path)[1]) == 400 + NEW_TOKENS


def test_a_log_gets_a_line_a_minute(source, monkeypatch, capsys):
    clock = iter(range(0, 10**6, 20))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    run(source, steps=9, show_progress=True)
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Training: ")]
    assert [line.split()[1] for line in lines] == ["33%", "67%", "100%"]


def test_text_with_a_byte_that_the_vocabulary_lacks_can_be_learned_from(source):
    corpus = invented_text().replace(".", "\x04")
    tokenizer = run(source, corpus=corpus, steps=0, keep=["a\x04b"], new_tokens=20)[1]
    assert tokenizer.decode(tokenizer.encode("a\x04b")) == "a\x04b"


def test_a_special_token_past_the_table_gets_a_row(tmp_path):
    tokenizer = hf_ext.load_tokenizer(save_tiny_model(tmp_path))
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    tokenizer.save_pretrained(tmp_path)
    model, tokenizer, report = run(tmp_path, new_tokens=20, steps=2)
    assert (report.first_new_id, tokenizer.mask_token_id, model.config.vocab_size) == (401, 400, 421)
