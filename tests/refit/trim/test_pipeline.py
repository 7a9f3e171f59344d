"""`trim` on models: what they compute afterwards, what is saved, and what an error leaves."""

import json

import pytest
import torch
import transformers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import hf_ext
from hf_ext.refit import saving
from tests.families import FAMILIES, library_tokenizer, lines_in, outputs, reloaded, saved, snapshot, tiny
from tests.tiny_model import PLACEMENTS, invented_text, placement_options, save_tiny_model

CORPUS = [*lines_in("Hebrew", 20), *lines_in("Latin", 20)]


def trim(model, tokenizer, size=None, corpus=CORPUS, **options):
    return hf_ext.trim(model, tokenizer, iter(corpus), size, show_progress=False, **options)


def of_kept(logits, report):
    return logits[..., list(report.id_map)] if logits.shape[-1] >= report.before.tokens else logits


@pytest.mark.parametrize(
    ("family", "tied"),
    [*((family, True) for family in FAMILIES), ("BertForMaskedLM", False), ("PhiForCausalLM", False)],
)
def test_an_unchanged_cut_gives_the_same_outputs_in_memory_and_from_the_folder(family, tied, tmp_path):
    model, tokenizer = tiny(family, tie_word_embeddings=tied)
    before, parameters = outputs(model, tokenizer.encode(CORPUS[0])), model.num_parameters()
    report = trim(model, tokenizer, output=tmp_path)
    stock_model, stock = reloaded(tmp_path, family)[0], AutoTokenizer.from_pretrained(tmp_path)

    assert type(stock) is PreTrainedTokenizerFast
    assert len(stock) == len(tokenizer) == stock_model.config.vocab_size < report.before.tokens
    assert stock_model.config.eos_token_id == stock.convert_tokens_to_ids("<end>")
    for each, its_tokenizer in ((model, tokenizer), (stock_model, stock)):
        torch.testing.assert_close(outputs(each, its_tokenizer.encode(CORPUS[0])), of_kept(before, report))
    assert (report.before.parameters, report.after.parameters) == (parameters, stock_model.num_parameters())
    assert report.after.megabytes == pytest.approx(report.after.parameters * 4 / 1e6)
    assert json.loads((tmp_path / "id_map.json").read_text()) == {str(k): v for k, v in report.id_map.items()}


def test_a_pad_id_that_positions_count_from_stays_where_it_is():
    model, tokenizer = tiny("XLMRobertaForMaskedLM", pad_token_id=200)
    before = outputs(model, tokenizer.encode(CORPUS[0]))
    report = trim(model, tokenizer)
    assert model.config.pad_token_id == 200
    torch.testing.assert_close(outputs(model, tokenizer.encode(CORPUS[0])), of_kept(before, report))


def test_spare_rows_go_unless_a_setting_names_one(tmp_path):
    model, tokenizer = tiny("T5ForConditionalGeneration", vocab_size=1000, decoder_start_token_id=990)
    start = model.shared.weight[990].clone()
    trim(model, tokenizer, 200, output=tmp_path)
    model, tokenizer = reloaded(tmp_path, "T5ForConditionalGeneration")

    assert (len(tokenizer), model.config.vocab_size) == (200, 201)
    assert torch.equal(model.shared.weight[model.generation_config.decoder_start_token_id], start)


def test_an_ordinary_token_that_a_setting_names_stays():
    model, tokenizer = tiny("PhiForCausalLM")
    word = " " + lines_in("Cyrillic")[0].split()[0]
    model.generation_config.bad_words_ids = [tokenizer.encode(word, add_special_tokens=False)]
    trim(model, tokenizer, 300)
    assert model.generation_config.bad_words_ids == [tokenizer.encode(word, add_special_tokens=False)]


@pytest.mark.filterwarnings("ignore:Attempting to save a model with offloaded")
@pytest.mark.parametrize("tied", [True, False])
def test_an_offloaded_model_is_trimmed_like_any_other(tied, tmp_path):
    folder, corpus = save_tiny_model(tmp_path / "model", tied=tied), ["the whale and the ship"]
    plain, tokenizer = hf_ext.load(folder)
    expected = trim(plain, tokenizer, 300, corpus)
    model, tokenizer = hf_ext.load(folder, **placement_options(PLACEMENTS[-1], tmp_path / "offload"))

    assert trim(model, tokenizer, 300, corpus, output=tmp_path / "out") == expected
    assert torch.equal(outputs(hf_ext.load(tmp_path / "out")[0], [5, 299]), outputs(plain, [5, 299]))


@pytest.mark.parametrize("order", ["trim first", "extend first"])
def test_trim_and_extend_compose(order, tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path / "model", rows=448))
    lines = invented_text(60).splitlines()
    steps = [
        lambda out: trim(model, tokenizer, len(tokenizer) - 100, lines, output=out),
        lambda out: hf_ext.extend(
            model, tokenizer, iter(lines), 40, steps=0, output=out, show_progress=False
        ),
    ]
    for at, step in enumerate(steps if order == "trim first" else steps[::-1]):
        step(tmp_path / str(at))
    back, back_tokenizer = hf_ext.load(tmp_path / "1")
    ids = back_tokenizer.encode(lines[0])

    assert len(back_tokenizer) == back.config.vocab_size == 340
    assert ids == tokenizer.encode(lines[0])
    assert back_tokenizer.decode(ids) == lines[0]
    assert len(ids) < 0.7 * len(lines[0].encode())
    torch.testing.assert_close(outputs(back, ids), outputs(model, ids))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"size": 4}, ValueError, "4 tokens is too small"),
        ({"size": -1}, ValueError, "too small"),
        ({"size": 10**6}, ValueError, "larger than the present one"),
        ({"size": 300.0}, TypeError, "a whole number"),
        ({"corpus": []}, ValueError, "the corpus is empty"),
        ({"corpus": [" \n", ""]}, ValueError, "the corpus is empty"),
        ({"scripts": ["Yiddish"]}, ValueError, "'Yiddish' is not the name of a Unicode script"),
        ({"scripts": "Greek"}, TypeError, "a list of names"),
        ({"output": "."}, FileExistsError, "already holds other work"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(arguments, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    model, tokenizer = tiny("BertForMaskedLM")
    before = snapshot(model), tokenizer.get_vocab()
    with pytest.raises(error, match=message):
        trim(model, tokenizer, **{"output": "out"} | arguments)
    assert (snapshot(model), tokenizer.get_vocab()) == before
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_changes_nothing(error, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(saving, "publish", fail)
    model, tokenizer = tiny("BartForConditionalGeneration")
    model.model.decoder.train()
    before = snapshot(model), tokenizer.get_vocab(), [module.training for module in model.modules()]
    with pytest.raises(type(error)):
        trim(model, tokenizer, output=tmp_path / "out")
    assert (snapshot(model), tokenizer.get_vocab(), [module.training for module in model.modules()]) == before
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("fault", ["fails", "gives other outputs"])
def test_a_model_that_hides_a_use_of_ids_is_refused(fault):
    model, tokenizer = tiny("PhiForCausalLM")
    hidden = torch.randn(len(tokenizer))
    if fault == "fails":
        model.lm_head.register_forward_hook(lambda _, ids, logits: logits + hidden)
    else:
        model.model.embed_tokens.register_forward_hook(lambda _, ids, rows: rows * hidden[ids[0]][..., None])
    before = snapshot(model)
    with pytest.raises(ValueError, match=f"cannot follow: once trimmed it {fault}"):
        trim(model, tokenizer)
    assert snapshot(model) == before


def test_a_tokenizer_that_is_not_ours_or_not_the_model_s_is_refused():
    model, tokenizer = tiny("BertModel", vocab_size=100)
    with pytest.raises(ValueError, match="the tokenizer and the model do not match"):
        trim(model, tokenizer)
    with pytest.raises(TypeError, match=r"hf_ext\.from_stock"):
        trim(None, PreTrainedTokenizerFast(tokenizer_object=library_tokenizer("Unigram")))


def test_the_folder_has_a_card_and_the_licence_and_names_no_path(tmp_path):
    source = saved(tmp_path / "private-place", "BertModel")
    (source / "README.md").write_text("---\nlicense: mit\n---\n")
    (source / "LICENSE").write_text("The terms.")
    trim(*reloaded(source, "BertModel"), output=tmp_path / "out")
    card = (tmp_path / "out" / "README.md").read_text("utf-8")

    assert "license: mit" in card
    assert "transformers.BertModel.from_pretrained(" in card
    assert "| Cyrillic |" in card
    assert (tmp_path / "out" / "LICENSE").read_text() == "The terms."
    assert not any(b"private-place" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_special_token_past_the_table_stays_without_a_row(tmp_path):
    model, tokenizer = tiny("BartForConditionalGeneration")
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    before = outputs(model, tokenizer.encode(CORPUS[0]))
    report = trim(model, tokenizer, output=tmp_path)
    model, tokenizer = hf_ext.load(tmp_path)
    assert tokenizer.mask_token_id == model.config.vocab_size == len(tokenizer) - 1
    torch.testing.assert_close(
        outputs(model, tokenizer.encode(CORPUS[0])), before[:, list(report.id_map)[:-1]]
    )


@pytest.mark.parametrize(
    ("name", "like", "settings"),
    [
        ("BartForSequenceClassification", "BartForConditionalGeneration", {}),
        ("DebertaV2ForMaskedLM", "BertModel", {"legacy": False}),
    ],
)
def test_heads_that_need_a_closing_token_or_hide_their_last_layer_are_trimmed(name, like, settings):
    other, tokenizer = tiny(like)
    cls, ids = (
        getattr(transformers, name),
        {key: getattr(other.config, key) for key in ("vocab_size", "eos_token_id")},
    )
    model = cls(cls.config_class(**FAMILIES[like][0] | ids | settings)).eval()
    before = outputs(model, tokenizer.encode(CORPUS[0]))
    report = trim(model, tokenizer)
    torch.testing.assert_close(outputs(model, tokenizer.encode(CORPUS[0])), of_kept(before, report))


def test_a_model_of_two_towers_is_refused_with_the_next_step():
    sizes = FAMILIES["BertModel"][0]
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=sizes, vision_config=sizes))
    with pytest.raises(TypeError, match="load its text model alone"):
        trim(model, tiny("BertModel")[1])


def test_a_model_with_an_adapter_is_refused_and_its_table_still_grows():
    peft = pytest.importorskip("peft")
    model, tokenizer = tiny("LlamaForCausalLM")
    adapted, size = peft.get_peft_model(model, peft.LoraConfig(target_modules=["q_proj"])), len(tokenizer)
    for job in (trim, lambda *pair: hf_ext.extend(*pair, CORPUS, 5)):
        for given in (adapted, model):
            with pytest.raises(ValueError, match="merge_and_unload"):
                job(given, tokenizer)
    tokenizer.add_tokens(["<tool>"])
    hf_ext.grow_embeddings(adapted, tokenizer, size)
    assert adapted(input_ids=torch.tensor([[size]])).logits.shape[-1] == size + 1


@pytest.mark.parametrize("family", ["BertModel", "BertForMaskedLM"])
def test_a_character_that_could_be_spelled_still_can(family):
    (model, tokenizer), line = tiny(family), lines_in("Cyrillic")[0]
    trim(model, tokenizer)
    assert tokenizer.unk_token_id not in tokenizer.encode(line)
