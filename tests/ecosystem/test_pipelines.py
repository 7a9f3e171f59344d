"""Pipelines, generation and collators treat our tokenizer as they treat the stock one on the same file."""

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, BertConfig, LlamaConfig, TokenizersBackend, pipeline

import hf_ext
from hf_ext.tokenizer.kinds import KINDS
from tests.ecosystem.kinds import trained

SENTENCES = ["Zoë O'Neill flew  from São Paulo to Kraków 🦒 in 1927.", "Hi there"]
TINY = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture
def both(request, folder_of, tmp_path):
    """Ours and the stock class, on a trained kind or a published tokenizer."""
    name = request.param
    ours = trained(name) if name in KINDS else hf_ext.load_tokenizer(folder_of(name), missing_bytes="ignore")
    ours.save_pretrained(tmp_path)
    return ours, TokenizersBackend.from_pretrained(tmp_path)


def on(*names):
    return pytest.mark.parametrize("both", names, indirect=True)


def causal_model(tokenizer):
    torch.manual_seed(0)
    ends = {
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": None,
        "pad_token_id": tokenizer.pad_token_id,
    }
    config = LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **ends, **TINY)
    return AutoModelForCausalLM.from_config(config).eval()


def encoder_model(head, tokenizer, **options):
    torch.manual_seed(0)
    return head(BertConfig(vocab_size=len(tokenizer), initializer_range=0.5, **TINY, **options)).eval()


def scripted(tokenizer, text):
    """A logits processor that makes any model say `text`."""
    script = iter(tokenizer.encode(text, add_special_tokens=False))
    return [lambda _, scores: scores.index_fill(1, torch.tensor([next(script)]), 1e9)]


@on(*KINDS, "smollm2")
def test_text_generation(both):
    model, options = causal_model(both[0]), {"max_new_tokens": 8, "do_sample": False}
    chat = [{"role": "user", "content": "Who told the story?"}]

    def answers(tokenizer):
        generate = pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")
        return generate(SENTENCES, batch_size=2, **options), generate(chat, **options)

    ours, stock = map(answers, both)
    assert ours == stock
    assert len(ours[0][1][0]["generated_text"]) > len(SENTENCES[1])


def test_a_pipeline_finds_our_class_from_the_folder(tmp_path):
    trained("byte-bpe").save_pretrained(tmp_path)
    causal_model(trained("byte-bpe")).save_pretrained(tmp_path)
    generate = pipeline("text-generation", str(tmp_path), device="cpu")
    assert type(generate.tokenizer) is hf_ext.ByteBPETokenizer
    assert generate("Hi", max_new_tokens=2)[0]["generated_text"].startswith("Hi")


@pytest.mark.parametrize(
    ("both", "stop"),
    [("byte-bpe", "🦒"), *((kind, "the end") for kind in KINDS if kind != "word")],
    indirect=["both"],
)
def test_stop_strings(both, stop):
    """transformers cannot match them for a vocabulary of whole words, with the stock class either."""
    tokenizer = both[0]
    prompt = tokenizer("So", add_special_tokens=False, return_tensors="pt")
    script = scripted(tokenizer, f" it was {stop} and more and more and more and more and more and more")
    ids = causal_model(tokenizer).generate(
        **prompt, max_new_tokens=20, stop_strings=[stop], tokenizer=tokenizer, logits_processor=script
    )
    assert tokenizer.decode(ids[0]).endswith(f"it was {stop}")


@on(*KINDS)
def test_streamers(both, capsys):
    tokenizer, said = both[0], "the river 🦒 rose\nagain, jalapeño"
    model, prompt = causal_model(tokenizer), tokenizer("So", add_special_tokens=False, return_tensors="pt")
    ids = tokenizer.encode(said, add_special_tokens=False)
    iterator = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True)
    for streamer in (transformers.TextStreamer(tokenizer, skip_prompt=True), iterator):
        script = scripted(tokenizer, said)
        model.generate(**prompt, max_new_tokens=len(ids), streamer=streamer, logits_processor=script)
    assert capsys.readouterr().out.removesuffix("\n") == "".join(iterator) == both[1].decode(ids)


@on("bert", "roberta", "t5", "bpe")
@pytest.mark.parametrize("strategy", ["simple", "first"])
def test_ner_spans(both, strategy):
    labels = dict(enumerate(["O", "B-PER", "I-PER", "B-LOC"]))
    model = encoder_model(transformers.BertForTokenClassification, both[0], id2label=labels)

    def spans(tokenizer):
        tag = pipeline("ner", model, tokenizer=tokenizer, aggregation_strategy=strategy, device="cpu")
        return [
            (span["entity_group"], span["start"], span["end"], span["word"]) for span in tag(SENTENCES[0])
        ]

    ours, stock = map(spans, both)
    assert ours == stock
    assert ours and all(0 <= start <= end <= len(SENTENCES[0]) for _, start, end, _ in ours)


@on("bert", "roberta")
def test_fill_mask(both):
    model, text = (
        encoder_model(transformers.BertForMaskedLM, both[0]),
        f"Paris is a {both[0].mask_token} town.",
    )

    def guesses(tokenizer):
        fill = pipeline("fill-mask", model, tokenizer=tokenizer, device="cpu")
        return fill(text), fill(text, targets=["big", "unheardofword"])

    ours, stock = map(guesses, both)
    assert ours == stock
    assert len(ours[0]) == 5


@on("bert", "roberta")
@pytest.mark.parametrize(
    ("collator", "options", "labelled"),
    [
        ("DataCollatorWithPadding", {"pad_to_multiple_of": 8}, False),
        ("DataCollatorForLanguageModeling", {"mlm": False}, False),
        ("DataCollatorForLanguageModeling", {"mlm_probability": 0.5, "seed": 1}, False),
        ("DataCollatorForTokenClassification", {}, True),
        ("DataCollatorForSeq2Seq", {}, True),
    ],
)
def test_collators(both, collator, options, labelled):
    def collated(tokenizer):
        rows = [dict(tokenizer(text)) for text in SENTENCES]
        rows = [row | {"labels": row["input_ids"]} for row in rows] if labelled else rows
        batch = getattr(transformers, collator)(tokenizer, **options)(rows)
        return {name: tensor.tolist() for name, tensor in batch.items()}

    ours, stock = map(collated, both)
    assert ours == stock
    assert ours["attention_mask"][1][-1] == 0
