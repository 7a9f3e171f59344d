"""Whether a chat model still behaves once it is extended: `python -m benchmarks.chatting MODEL EXTENDED`.

Each answers 100 prompts greedily. The names are Portuguese, so extend it to that language.
"""

import argparse
import re
from itertools import cycle, product

import torch

import hf_ext
from benchmarks.heldout import news

GIVEN = ("Constança", "João", "Inês", "Gonçalo", "Conceição", "Sebastião", "Leonor", "Estêvão")
FAMILY = ("Guimarães", "Magalhães", "Albuquerque", "Brandão", "Vasconcelos")
REQUESTS = (
    'Repeat this exactly: "{} chegou ontem."',
    "{} is a doctor in Braga. Who is the doctor? Answer in one sentence.",
    "Write one short sentence that welcomes {}.",
    "The letter says: Obrigado pela ajuda, {}. Who is thanked? Answer in one sentence.",
)
TOPICS = (
    "a river",
    "a violin",
    "bread",
    "the moon",
    "a bicycle",
    "a library",
    "snow",
    "a bee",
    "glass",
    "a map",
)
QUESTIONS = ("What is {}? Answer in one sentence.", "Give one fact about {}, briefly.")
ENGLISH_WORDS = re.compile(r"\b(the|is|are|of|and|that|with|it|in)\b", re.IGNORECASE)
TWO_CAPITALS = re.compile(r"(?<=[a-z,] )[A-ZÁÉ][^\WA-Z\d]{2,} [A-ZÁÉ][^\WA-Z\d]{2,}\b")
REPLY_TOKENS = 80


def names():
    """People's names, on which settings were chosen, and as many from the held-out news, with an accent."""
    people = [" ".join(parts) for parts in product(GIVEN, FAMILY)]
    found = dict.fromkeys(TWO_CAPITALS.findall("\n".join(news("pt"))))
    return {
        "a person's name": people,
        "a name from the news": [n for n in found if not n.isascii()][: len(people)],
    }


def replies(model, tokenizer, prompts):
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    return hf_ext.generate(model, tokenizer, chats, max_new_tokens=REPLY_TOKENS, do_sample=False)


def counts(model, tokenizer):
    found = replies(model, tokenizer, (form.format(topic) for form, topic in product(QUESTIONS, TOPICS)))
    counted = {"answers in English": [bool(ENGLISH_WORDS.search(reply.text)) for reply in found]}
    for kind, some in names().items():
        answers = replies(model, tokenizer, (form.format(name) for form, name in zip(cycle(REQUESTS), some)))
        counted[f"repeats {kind}"] = [name in reply.text for name, reply in zip(some, answers, strict=True)]
        found += answers
    return {"stops": [reply.stop_token is not None for reply in found]} | counted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    for model in parser.parse_args().models:
        counted = counts(*hf_ext.load(model, dtype=torch.float32))
        print(
            model, *(f"  {what}: {sum(found)} of {len(found)}" for what, found in counted.items()), sep="\n"
        )
