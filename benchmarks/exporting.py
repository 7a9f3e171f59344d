"""Where llama.cpp tokenizes otherwise than tokenizer.json, and the memory that an export takes.

Usage: python -m benchmarks.exporting

Each tokenizer is exported with a tiny model. llama.cpp's programs must be on the PATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import transformers

import hf_ext
from benchmarks.heldout import news
from benchmarks.speed import folder_of
from tests.export.models import save_decoder, save_encoder

DECODERS = ("SmolLM2", "gpt2", "Qwen 3", "Mistral")
ENCODERS = {"BERT": "bert", "XLM-R": "xlm-roberta"}
LANGUAGES = ("en", "pt", "he", "zh")
MEMORY = """
import resource, sys, hf_ext.export.writing, hf_ext.export.saving, hf_ext.export.tensors
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
report = hf_ext.export_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", sys.argv[1])
grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
print(f"SmolLM2: {report.bytes / 1e6:.0f} MB written; the peak memory grew by {grown / 1e3:.0f} MB")
"""


def differences(name, folder):
    tokenizer = hf_ext.load_tokenizer(folder_of(name))
    if name in ENCODERS:
        save_encoder(folder, tokenizer, ENCODERS[name])
    else:
        save_decoder(folder, tokenizer, hidden_size=8, num_attention_heads=2, tie_word_embeddings=True)
    for language in LANGUAGES:
        report = hf_ext.export_gguf(folder, folder / "tiny.gguf", eval=news(language))
        yield report.comparisons["eval"]
    yield report.comparisons["awkward"]


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-c", MEMORY, Path(scratch, "smollm2.gguf")], check=True)
        for name in (*DECODERS, *ENCODERS):
            found = list(differences(name, Path(scratch, name)))
            print(f"| {name} |", *(f"{each.differing} of {each.texts} |" for each in found))
            for example in (example for each in found for example in each.examples[:2]):
                print("   ", example, flush=True)
