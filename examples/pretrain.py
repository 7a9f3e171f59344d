"""From a Parquet file to a tokenizer, shards, a tiny model trained by `Trainer`, and text that it writes.

    python examples/pretrain.py [FILE...] [--steps 400] [--prompt TEXT] [--output DIR]

A FILE may have any form of docs/data.md. Without one, the language reference that comes with Python is saved
as Parquet, and used. That needs pyarrow: pip install ".[parquet]".
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

import hf_ext

WINDOW = 48


def sample_corpus(path):
    from pydoc_data.topics import topics

    import pyarrow.parquet

    texts = [" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")]
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), path)
    return path


def tiny_model(tokenizer):
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=96,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=WINDOW,
        tie_word_embeddings=True,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return LlamaForCausalLM(config)


def run(files, work, steps, prompt):
    tokenizer = hf_ext.ByteBPETokenizer.train(files, vocab_size=1000)
    tokenizer.save_pretrained(work / "tokenizer")
    print("tokens:", tokenizer.tokenize(prompt))

    # The command `hf-ext encode`. It puts each document between <bos> and <eos>.
    encode = [sys.executable, "-m", "hf_ext", "encode", work / "tokenizer", *files, "-o", work / "shards"]
    subprocess.run(encode, check=True)

    set_seed(0)
    model = tiny_model(tokenizer)
    windows = hf_ext.ShardDataset(work / "shards", WINDOW, separate_documents=True)
    options = TrainingArguments(
        work / "model",
        max_steps=steps,
        per_device_train_batch_size=16,
        learning_rate=4e-3,
        logging_steps=max(steps // 8, 1),
        save_strategy="no",
        dataloader_pin_memory=False,
    )
    trainer = Trainer(
        model,
        options,
        train_dataset=windows,
        processing_class=tokenizer,
        data_collator=hf_ext.PackingCollator(model),
    )
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(f"loss: {losses[0]:.2f} -> {losses[-1]:.2f} in {steps} steps")

    tokenizer.add_eos_token = False  # a prompt goes on
    trainer.save_model()
    (reply,) = hf_ext.generate(
        model, tokenizer, [prompt], max_new_tokens=WINDOW // 2, do_sample=True, top_k=5
    )
    print("text:", prompt + reply.text)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--prompt", default="The value of")
    parser.add_argument(
        "--output", type=Path, help="A new folder that keeps the tokenizer, shards and model."
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        files = arguments.files or [sample_corpus(Path(scratch, "reference.parquet"))]
        run(files, arguments.output or Path(scratch), arguments.steps, arguments.prompt)


if __name__ == "__main__":
    main()
