"""Real models, trimmed by the command and read back by stock transformers and sentence-transformers."""

import json

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import hf_ext
from tests.cli.conftest import run  # noqa: F401
from tests.families import FAMILIES, lines_in, outputs

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LINES = [
    "The ship left the harbour at dawn, and nobody saw it again.",
    "הספינה עזבה את הנמל עם שחר, ואיש לא ראה אותה שוב.",
    "What is the capital of France? The capital of France is Paris.",
]


@pytest.fixture
def trim(run, tmp_path):  # noqa: F811
    def trim(name, *flags, lines=LINES):
        (tmp_path / "corpus.txt").write_text("\n".join(lines), "utf-8")
        status, _, err = run("trim", name, tmp_path / "corpus.txt", "-o", tmp_path / "out", *flags)
        assert status == 0, err
        return str(tmp_path / "out")

    return trim


def kept_ids(folder):
    with open(f"{folder}/id_map.json") as file:
        return list(map(int, json.load(file)))


def test_a_sentence_encoder_stays_one_and_gives_the_same_vectors(trim):
    old, new = SentenceTransformer(MINILM), SentenceTransformer(trim(MINILM))
    texts = [*LINES, "Lawmakers worried about looking like muppets.", "מחר ירד גשם בירושלים", LINES[0] * 30]

    assert [type(module) for module in new] == [type(module) for module in old]
    assert new.max_seq_length == old.max_seq_length == 128
    assert sum(weight.numel() for weight in new.parameters()) < 62e6
    torch.testing.assert_close(new.encode(texts), old.encode(texts))


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("google-bert/bert-base-multilingual-cased", ["BertForMaskedLM", "BertModel"]),
        ("google-t5/t5-small", ["T5ForConditionalGeneration"]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", ["LlamaForCausalLM"]),
    ],
)
def test_an_unchanged_cut_gives_the_same_states_and_logits(trim, name, classes):
    folder = trim(name, "--vocab-size", 8000)
    kept, tokenizer = kept_ids(folder), AutoTokenizer.from_pretrained(folder)
    reference = Tokenizer.from_file(transformers.utils.cached_file(name, "tokenizer.json"))
    assert len(tokenizer) == 8000
    for cls in (getattr(transformers, each) for each in classes):
        old, new = (cls.from_pretrained(source, dtype=torch.float32) for source in (name, folder))
        for line in LINES:
            old_ids, new_ids = reference.encode(line).ids, tokenizer.encode(line)
            assert [kept[id_] for id_ in new_ids] == old_ids
            if cls is transformers.BertModel:  # the class that the config names has no pooler
                before, after = old(torch.tensor([old_ids])), new(torch.tensor([new_ids]))
                torch.testing.assert_close(after.last_hidden_state, before.last_hidden_state)
                torch.testing.assert_close(after.pooler_output, before.pooler_output)
            else:
                before = outputs(old, old_ids)[:, kept]
                torch.testing.assert_close(outputs(new, new_ids), before, atol=1e-4, rtol=1e-5)


def test_a_chat_model_still_chats_and_stops(trim):
    model, tokenizer = hf_ext.load(trim("HuggingFaceTB/SmolLM2-135M-Instruct", "--vocab-size", 8000))
    assert model.dtype == torch.bfloat16
    question = [{"role": "user", "content": "What is the capital of France?"}]
    inputs = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")
    reply = model.float().generate(**inputs, max_new_tokens=60)[0, inputs["input_ids"].shape[1] :]
    assert "Paris" in tokenizer.decode(reply)
    assert tokenizer.decode(reply[-1:]) == "<|im_end|>"


def test_t5_still_translates_by_its_own_prefix(trim):
    folder = trim(
        "google-t5/t5-small",
        "--vocab-size",
        400,
        lines=["The house is wonderful.", "Das Haus ist wunderbar."],
    )
    model, tokenizer = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    inputs = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
    assert (
        tokenizer.decode(model.generate(**inputs, max_new_tokens=20)[0])
        == "<pad> Das Haus ist wunderbar.</s>"
    )


@pytest.mark.filterwarnings("ignore:.*has logic of its own")
@pytest.mark.parametrize("name", ["mistral-v1", "gptoss", "clip", "roberta"])
def test_a_real_vocabulary_keeps_every_document_s_cut_at_the_size_that_it_needs(
    name, folder_of, corpus, tmp_path
):
    documents, folder = [*corpus("he")[:40], *corpus("code")[:200], *corpus("zh")[:10]], folder_of(name)
    needed = hf_ext.trim(None, hf_ext.load_tokenizer(folder), iter(documents)).tokens_needed
    hf_ext.trim(None, hf_ext.load_tokenizer(folder), iter(documents), needed, output=tmp_path)
    old, new = (Tokenizer.from_file(str(each / "tokenizer.json")) for each in (folder, tmp_path))

    assert new.get_vocab_size() == needed < old.get_vocab_size() / 3
    assert [row.tokens for row in new.encode_batch(documents)] == [
        row.tokens for row in old.encode_batch(documents)
    ]
    other = "Ελληνικά, हिन्दी and 🦒"
    assert new.decode(new.encode(other).ids) == old.decode(old.encode(other).ids)


@pytest.mark.filterwarnings("ignore:.*has logic of its own")
def test_a_stock_class_with_languages_of_its_own_is_kept(trim, tmp_path):
    words = sorted(
        {f"▁{word}" for script in ("Latin", "Cyrillic") for word in " ".join(lines_in(script)).split()}
    )
    scored = [(token, -1.0) for token in ["<s>", "<pad>", "</s>", "<unk>", *words]]
    old = transformers.MBart50Tokenizer(vocab=scored)
    config = transformers.MBartConfig(vocab_size=len(old), **FAMILIES["BartForConditionalGeneration"][0])
    for part in (old, transformers.MBartForConditionalGeneration(config)):
        part.save_pretrained(tmp_path / "model")
    old = AutoTokenizer.from_pretrained(tmp_path / "model", src_lang="ro_RO")
    folder = trim(tmp_path / "model", lines=lines_in("Latin"))
    new, line = AutoTokenizer.from_pretrained(folder, src_lang="ro_RO"), lines_in("Latin")[0]

    assert len(new) == len(kept_ids(folder)) < len(old)
    assert new(line).tokens()[0] == "ro_RO"
    assert [kept_ids(folder)[id_] for id_ in new.encode(line)] == old.encode(line)
