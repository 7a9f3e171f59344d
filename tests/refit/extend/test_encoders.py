"""`train_more` on WordPiece and Unigram, and `extend` on encoders."""

import json
import signal

import pytest
import tokenizers
import torch

import hf_ext
from hf_ext.embedding.growth import old_pieces
from hf_ext.refit.tasks.encoder import EncoderLearner
from tests.cli.test_trim import MODULES, contents, edit
from tests.families import lines_in, our_tokenizer, outputs, reloaded, saved, tiny
from tests.tiny_model import invented_text

LINES = invented_text(200).splitlines()
OTHERS = [*lines_in("Cyrillic", 50), *lines_in("Latin", 50)]
each_kind = pytest.mark.parametrize("kind", ["WordPiece", "Unigram"])


def extend(model, tokenizer, **options):
    return hf_ext.extend(model, tokenizer, iter(LINES), 40, **{"steps": 30, "show_progress": False} | options)


@each_kind
def test_new_pieces_shorten_the_corpus_and_cut_no_word_that_was_whole(kind, tmp_path):
    old = our_tokenizer(kind)
    new = old.train_more(iter(LINES), 60)
    new.save_pretrained(tmp_path)
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))

    assert len(new) == len(old) + 60 and old.get_vocab().items() < new.get_vocab().items()
    assert len(new.encode(" ".join(LINES))) < 0.75 * len(old.encode(" ".join(LINES)))
    for line in [*LINES, *OTHERS, *lines_in("Hebrew")]:
        assert new.encode(line) == library.encode(line).ids
    whole = [word for word in set(" ".join(lines_in("Hebrew")).split()) if len(old.tokenize(word)) == 1]
    assert whole and all(new.tokenize(word) == old.tokenize(word) for word in whole)
    assert new(OTHERS).input_ids == old(OTHERS).input_ids
    for id_, pieces in enumerate(old_pieces(new, len(old)), len(old)):
        spelled = "".join(old.convert_ids_to_tokens(pieces)).replace("##", "")
        assert spelled == new.convert_ids_to_tokens(id_).replace("##", "") or pieces == [old.unk_token_id]


@each_kind
def test_characters_that_were_unknown_come_first(kind):
    old = our_tokenizer(kind)
    new = old.train_more(["ᚠᚢ ᚠᚢ ᚠᚢ"], 3)
    assert old.unk_token_id in old.encode("ᚠᚢ")
    assert new.decode(new.encode("ᚠᚢ"), skip_special_tokens=True).strip() == "ᚠᚢ"


@pytest.mark.parametrize(
    "family", ["BertModel", "BertForMaskedLM", "BertForSequenceClassification", "XLMRobertaForMaskedLM"]
)
def test_new_rows_learn_the_old_vectors_and_other_text_keeps_its_states(family, tmp_path):
    model, tokenizer = tiny(family, initializer_range=0.3)
    before = outputs(model.base_model, tokenizer.encode(OTHERS[0]))
    report, start = (
        extend(model, tokenizer, output=tmp_path),
        extend(*tiny(family, initializer_range=0.3), steps=0),
    )
    model, tokenizer = reloaded(tmp_path, family)

    assert report.after.corpus.tokens_per_byte < 0.85 * report.before.corpus.tokens_per_byte
    assert 1 - report.after.corpus.mean_cosine < 0.8 * (1 - start.after.corpus.mean_cosine)
    assert torch.equal(outputs(model.base_model, tokenizer.encode(OTHERS[0])), before)
    assert outputs(model, tokenizer.encode(LINES[0])).isfinite().all()
    assert "Cosine to the old vector, mean" in str(report)
    assert any("Make stored vectors again" in note for note in start.notes) == (
        start.after.corpus.mean_cosine < 0.999
    )


@each_kind
def test_text_to_keep_is_cut_as_before(kind):
    model, tokenizer = tiny({"WordPiece": "BertForMaskedLM", "Unigram": "BertModel"}[kind])
    before = tokenizer.encode(LINES[0])
    extend(model, tokenizer, steps=0, keep=[LINES[0] + "\n"])
    assert tokenizer.encode(LINES[0]) == before


def test_a_sentence_transformers_folder_stays_one_and_an_interrupted_run_resumes(tmp_path, monkeypatch):
    source = saved(tmp_path / "in", "BertModel")
    (source / "modules.json").write_text(json.dumps(MODULES))
    edit(source / "1_Pooling" / "config.json", pooling_mode_cls_token=True)
    extend(*hf_ext.load(source), steps=6, output=tmp_path / "whole")
    real = EncoderLearner.step
    with monkeypatch.context() as patch:
        patch.setattr(
            EncoderLearner, "step", lambda *given: (real(*given), signal.raise_signal(signal.SIGINT))
        )
        assert extend(*hf_ext.load(source), steps=6, output=tmp_path / "out").interrupted
    extend(*hf_ext.load(source), steps=6, output=tmp_path / "out", resume=True)

    old, new = contents(source), contents(tmp_path / "out")
    assert all(new[name] == old[name] for name in ("modules.json", "1_Pooling/config.json"))
    assert new["model.safetensors"] == contents(tmp_path / "whole")["model.safetensors"]
    assert b"SentenceTransformer(" in new["README.md"]


def test_what_is_not_supported_is_refused_with_the_next_step():
    with pytest.raises(TypeError, match=r"encoder-decoder, .* call tokenizer.train_more"):
        extend(*tiny("T5ForConditionalGeneration"))
    with pytest.raises(ValueError, match="leave out train_body"):
        extend(*tiny("BertModel"), train_body=True)
