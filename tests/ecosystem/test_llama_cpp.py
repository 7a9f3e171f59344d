"""Exported models in an unpatched llama.cpp. Its programs must be on the PATH, as .ci/run arranges."""

import copy
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForCausalLM, Gemma3Config, Gemma3ForConditionalGeneration

import hf_ext
from hf_ext.refit.texts import english
from tests.cli.conftest import run  # noqa: F401
from tests.conftest import HUB_NAMES, shared
from tests.export.models import SIZES, randomized, save_decoder, save_encoder, trained
from tests.tiny_model import invented_text

LANGUAGES = ("en", "he", "pt", "zh")
PROMPT = " ".join(english())[:500]
SENTENCES = ["The cat sat on the mat.", "O gato não está em casa, pois não?", "今天天气很好。"]


@pytest.fixture(autouse=True, scope="module")
def needs_llama_cpp():
    if not shutil.which("llama-tokenize"):
        (pytest.fail if os.environ.get("HF_EXT_NEEDS_DATA") else pytest.skip)("llama.cpp is not on the PATH")


def llama(program, file, *options):
    command = [f"llama-{program}", "--model", file, "--threads", 1, "--no-warmup", *options]
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def held_out(language):
    return shared("heldout", f"{language}.txt").read_text("utf-8").splitlines()


def assert_same_logits(folder, model):
    """Of the last token of a text that is longer than any sliding window here."""
    hf_ext.export_gguf(folder, file := folder / "tiny.gguf")
    llama("debug", file, "-c", 512, "-p", PROMPT, "--save-logits", "--logits-output-dir", folder)
    ids = np.fromfile(folder / "llamacpp-tiny-tokens.bin", np.int32).tolist()
    assert ids == hf_ext.load_tokenizer(folder).encode(PROMPT)[:-1]  # a prompt gets no eos
    expected = model(torch.tensor([ids])).logits[0, -1].detach().numpy()
    error = np.abs(np.fromfile(folder / "llamacpp-tiny.bin", np.float32) - expected).max() / expected.std()
    assert error < 0.04


def lowest_cosine(file, expected, texts=SENTENCES):
    out, _ = llama("embedding", file, "-p", "\n".join(texts), "--embd-output-format", "array")
    vectors = torch.tensor(json.loads(out))
    lowest = torch.cosine_similarity(vectors, torch.tensor(expected)).min().item()
    print(f"lowest cosine: {lowest:.6f}")
    return lowest


LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
GEMMA = {"num_hidden_layers": 4, "head_dim": 32, "sliding_window": 16, "query_pre_attn_scalar": 20}
GEMMA["layer_types"] = ["sliding_attention", "sliding_attention", "full_attention", "sliding_attention"]
GEMMA["rope_parameters"] = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 500.0},
    "full_attention": {"rope_type": "linear", "rope_theta": 5000.0, "factor": 8.0},
}
SCALED = {"rope_theta": 5000.0, "original_max_position_embeddings": 64}
DECODERS = {
    "llama with biases": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "llama 3": ("llama", {"tie_word_embeddings": True, "rope_parameters": LLAMA3_ROPE | SCALED}),
    "mistral": ("mistral", {"head_dim": 32, "vocab_size": 640}),
    "qwen2": ("qwen2", {"tie_word_embeddings": True}),
    "qwen2 with yarn": (
        "qwen2",
        {"max_position_embeddings": 256, "rope_parameters": {"rope_type": "yarn", "factor": 4.0} | SCALED},
    ),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "gemma3": ("gemma3_text", GEMMA),
    "gemma3 untied": ("gemma3_text", GEMMA | {"tie_word_embeddings": False, "final_logit_softcapping": 2.0}),
}


@pytest.mark.parametrize(("kind", "settings"), DECODERS.values(), ids=DECODERS)
def test_each_family_gives_the_logits_of_transformers(tmp_path, kind, settings):
    tokenizer = trained("fallback-bpe" if kind in ("mistral", "gemma3_text") else "byte-bpe")
    save_decoder(tmp_path, tokenizer, kind, **copy.deepcopy(settings))
    assert_same_logits(tmp_path, AutoModelForCausalLM.from_pretrained(tmp_path))


def test_gemma_3_with_a_vision_tower_gives_its_text_model(tmp_path):
    text = SIZES | copy.deepcopy(GEMMA) | {"vocab_size": 600, "num_key_value_heads": 2}
    config = Gemma3Config(text_config=text, vision_config=SIZES | {"image_size": 32}, mm_tokens_per_image=4)
    model = randomized(Gemma3ForConditionalGeneration(config))
    model.save_pretrained(tmp_path)
    trained("fallback-bpe").save_pretrained(tmp_path)
    assert_same_logits(tmp_path, model)


@pytest.mark.parametrize(
    ("kind", "tokenizer", "pooling"),
    [
        ("bert", "bert", "cls_token"),
        ("distilbert", "bert", "mean_tokens"),
        ("roberta", "roberta", "mean_tokens"),
        ("xlm-roberta", "t5", "mean_tokens"),
        ("qwen3", "t5", "lasttoken"),
    ],
)
def test_each_embedding_model_gives_the_vectors_of_sentence_transformers(
    tmp_path, pair_of, kind, tokenizer, pooling
):
    settings = {"distilbert": {"hidden_dim": 96}, "qwen3": {"num_key_value_heads": 2, "head_dim": 16}}
    save_encoder(tmp_path, pair_of(tokenizer)[0], kind, pooling, **settings.get(kind, {}))
    model = SentenceTransformer(str(tmp_path), device="cpu")
    hf_ext.export_gguf(model if kind == "bert" else tmp_path, tmp_path / "tiny.gguf")
    assert lowest_cosine(tmp_path / "tiny.gguf", model.encode(SENTENCES, batch_size=1)) > 0.9999


def exported_differences(tokenizer, folder, texts):
    """The texts for which llama.cpp gives other ids, counted on ordinary texts and on the awkward ones."""
    save_decoder(folder, tokenizer, hidden_size=8, num_attention_heads=2, tie_word_embeddings=True)
    comparisons = hf_ext.export_gguf(folder, folder / "tiny.gguf", eval=texts).comparisons
    assert comparisons["eval"].texts == len(texts)
    return comparisons["eval"].differing, comparisons["awkward"].differing


@pytest.mark.parametrize(
    "options",
    [
        *({"pattern": pattern} for pattern in ("gpt2", "smollm2", "qwen", "llama3", "gpt-oss")),
        {"kind": "fallback-bpe"},
        {"kind": "unigram"},
    ],
    ids=lambda options: next(iter(options.values())),
)
def test_a_tokenizer_that_we_trained_gives_the_same_ids(tmp_path, options):
    texts = [*english(), *invented_text(20, seed=1).splitlines()]
    ordinary, awkward = exported_differences(trained(**options), tmp_path, [text.strip() for text in texts])
    assert ordinary == 0
    # Unigram gets an extra space token at a leading space and after added tokens, as the export notes.
    assert awkward == 2 * (options == {"kind": "unigram"})


@pytest.mark.parametrize("name", ["qwen3", "olmo2-dolma2", "mistral-v1", "mistral-v1-legacy", "like-gemma"])
def test_a_published_tokenizer_gives_the_same_ids_after_trimming_and_extending(
    tmp_path, folder_of, corpus, name
):
    tokenizer = hf_ext.load_tokenizer(
        folder_of(name), **{"eos_token": "</s>"} if name == "like-gemma" else {}
    )
    hf_ext.trim(None, tokenizer, corpus("pt")[:300], 12000, show_progress=False)
    tokenizer = tokenizer.train_more(corpus("he")[:200] + corpus("zh")[:200], 1000)
    texts = [line.strip() for language in LANGUAGES for line in held_out(language)[:200]]
    assert exported_differences(tokenizer, tmp_path, texts)[0] == 0


def test_the_command_shows_where_the_ids_differ(tmp_path, pair_of, run):  # noqa: F811
    save_encoder(tmp_path, pair_of("bert")[0])
    (tmp_path / "mine.txt").write_text("A cafe.\nA cafe\u0301.\n", "utf-8")
    out = run("export", tmp_path, "-o", tmp_path / "tiny.gguf", "--eval", tmp_path / "mine.txt").out
    assert "on 1 of 2 texts of yours, such as:\n  hf-ext     'cafe' '.'\n  llama.cpp  '[UNK]' '.'\n" in out


@pytest.mark.parametrize("template", ["chatml", "chatml-tools", "plain"])
def test_llama_cpp_renders_our_chat_templates(tmp_path, template):
    hf_ext.set_chat_template(tokenizer := copy.deepcopy(trained()), template)
    report = hf_ext.export_gguf(save_decoder(tmp_path, tokenizer), file := tmp_path / "tiny.gguf")
    assert "starts a chat with <bos>" in str(report)
    _, log = llama("completion", file, "--jinja", "--single-turn", "-p", "Hi", "-n", 1, "--verbose-prompt")
    expected = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Hi"}], add_generation_prompt=True, return_dict=False
    )
    assert list(map(int, re.findall(r"(\d+) -> '", log))) == [tokenizer.bos_token_id, *expected]


@pytest.mark.parametrize("change", ["published", "trimmed", "extended"])
def test_smollm2_has_the_same_ids_and_perplexity_and_its_chat_stops(tmp_path, corpus, change):
    """The new Chinese rows are the means of their pieces, without training."""
    model, tokenizer = hf_ext.load(source := HUB_NAMES["smollm2"], dtype=torch.float32)
    if change == "trimmed":
        sample = [text[:200] for text in corpus("en")[:40] + corpus("pt")[:40]]
        hf_ext.trim(model, tokenizer, sample, 32000, show_progress=False)
    if change == "extended":
        old_size, tokenizer = len(tokenizer), tokenizer.train_more(corpus("zh")[:2000], 2048)
        hf_ext.grow_embeddings(model, tokenizer, old_size)
        model.config.tie_word_embeddings = False
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    texts = [line for language in LANGUAGES for line in held_out(language)]
    what, own = (source, {}) if change == "published" else (model, {"tokenizer": tokenizer})
    report = hf_ext.export_gguf(what, file := tmp_path / "smollm2.gguf", eval=texts, **own)
    assert [comparison.differing for comparison in report.comparisons.values()] == [0, 0]

    # llama-perplexity scores the second half of each window.
    text = " ".join(held_out("zh" if change == "extended" else "en")[:20])
    _, log = llama("perplexity", file, "-p", text, "-c", 128, "-b", 128, "--chunks", 2)
    ids = torch.tensor(tokenizer.encode(text)[:256]).view(2, 128)
    with torch.no_grad():
        loss = torch.nn.functional.cross_entropy(model(ids).logits[:, 64:-1].transpose(1, 2), ids[:, 65:])
    found, expected = float(re.search(r"PPL = ([\d.]+)", log)[1]), loss.exp().item()
    print(f"{change}: perplexity {found} in llama.cpp, {expected:.4f} in transformers")
    assert found == pytest.approx(expected, rel=0.005)

    question = ["-p", "What is the capital of France?", "--temp", 0, "-n", 60, "-c", 256]
    out, _ = llama("completion", file, "--jinja", "--single-turn", *question)
    assert re.search(r"assistant\n.*Paris.*\[end of text\]", out, re.DOTALL)


def test_the_trimmed_multilingual_minilm_gives_our_vectors(tmp_path, corpus, run):  # noqa: F811
    texts = [text[:200] for language in LANGUAGES for text in corpus(language)[:100]]
    (tmp_path / "corpus.txt").write_text("\n\n".join(texts), "utf-8")
    name, folder = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", tmp_path / "small"
    assert run("trim", name, tmp_path / "corpus.txt", "--vocab-size", 32000, "-o", folder).status == 0
    lines = [line for language in LANGUAGES for line in held_out(language)[:8]]
    report = hf_ext.export_gguf(folder, file := tmp_path / "small.gguf", eval=lines)
    assert report.comparisons["eval"].differing == 0
    assert lowest_cosine(file, SentenceTransformer(str(folder), device="cpu").encode(lines), lines) > 0.999
