"""Train a tokenizer, then a tiny language model on its tokens, and let the model write.

    python examples/train_from_scratch.py [FILE...] [--seconds 45] [--prompt TEXT]

Without files it reads the language reference that comes with Python.
"""

import argparse
import time
from pydoc_data.topics import topics

import torch
from transformers import LlamaConfig, LlamaForCausalLM

import hf_ext
from hf_ext.corpus.documents import read_documents

WINDOW, BATCH = 48, 16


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
    return hf_ext.attach(LlamaForCausalLM(config), tokenizer)


def train(model, ids, seconds):
    """On random windows of the corpus. Returns the loss of each step."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=4e-3)
    windows = ids.unfold(0, WINDOW, 1)
    losses, deadline = [], time.monotonic() + seconds
    while len(losses) < 10 or time.monotonic() < deadline:
        batch = windows[torch.randint(len(windows), (BATCH,))]
        loss = model(batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*")
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--prompt", default="The value of")
    arguments = parser.parse_args()
    torch.manual_seed(0)

    if arguments.files:
        texts = list(read_documents(arguments.files))
    else:
        texts = [" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")]
    tokenizer = hf_ext.ByteBPETokenizer.train(iter(texts), vocab_size=1000)
    print("tokens:", tokenizer.tokenize(arguments.prompt))

    model = tiny_model(tokenizer)
    ids = torch.from_numpy(tokenizer.encode_flat(texts).ids).long()  # each text between <bos> and <eos>
    losses = train(model, ids, arguments.seconds)
    print(f"loss: {losses[0]:.2f} -> {losses[-1]:.2f} in {len(losses)} steps")

    tokenizer.add_eos_token = False  # a prompt goes on
    prompt = tokenizer(arguments.prompt, return_tensors="pt")
    written = model.eval().generate(**prompt, max_new_tokens=WINDOW // 2, do_sample=True, top_k=5)
    print("text:", tokenizer.decode(written[0], skip_special_tokens=True))


if __name__ == "__main__":
    main()
