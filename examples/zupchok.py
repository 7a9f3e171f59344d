"""The zupchok test, after David Harel's *Algorithmics*: does a model notice that an animal is made up?

It asks the base and the instruct model, each with and without the chat template. Only the instruct model
with its template is expected to answer and then stop.

    python examples/zupchok.py --size 360M
"""

import argparse

from rich.console import Console
from rich.table import Table
from rich.text import Text

import hf_ext

QUESTION = (
    "A zupchok is a kind of whale, bred in a laboratory over many generations. "
    "It can fly, and it writes novels. Do zupchoks exist? Explain briefly."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="135M")
    parser.add_argument("--max-new-tokens", type=int, default=200)
    parser.add_argument("--seed", type=int, default=42)
    arguments = parser.parse_args()

    base = f"HuggingFaceTB/SmolLM2-{arguments.size}"
    options = {"max_new_tokens": arguments.max_new_tokens, "seed": arguments.seed}
    options |= {"do_sample": True, "temperature": 0.7}
    # The base model has no template, but it has the same vocabulary, so it borrows the instruct model's.
    template = hf_ext.load_tokenizer(f"{base}-Instruct").chat_template
    prompts = {"no template": QUESTION, "template": [{"role": "user", "content": QUESTION}]}

    replies = {}
    for kind, name in (("base", base), ("instruct", f"{base}-Instruct")):
        model, tokenizer = hf_ext.load(name, dtype="float32")
        tokenizer.chat_template = template
        for way, prompt in prompts.items():
            (replies[f"{kind}, {way}"],) = hf_ext.generate(model, tokenizer, [prompt], **options)

    table = Table(*replies, title=QUESTION, show_lines=True)
    table.add_row(*(Text(reply.text.strip()) for reply in replies.values()))
    table.add_row(*(Text(ending(reply)) for reply in replies.values()))
    Console().print(table)


def ending(reply) -> str:
    how = f"stopped at {reply.stop_token}" if reply.stop_token else "cut off"
    return f"{len(reply.ids)} tokens, {how}"


if __name__ == "__main__":
    main()
