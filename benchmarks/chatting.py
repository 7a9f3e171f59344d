"""Whether a chat model still behaves once it is extended: `python -m benchmarks.chatting MODEL EXTENDED`.

Each answers 60 prompts greedily. The names are Portuguese, so extend it to that language.
"""

import argparse
import re
from itertools import cycle, product

import torch

import hf_ext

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
REPLY_TOKENS = 80


def counts(name):
    model, tokenizer = hf_ext.load(name, dtype=torch.float32)
    names = [" ".join(parts) for parts in product(GIVEN, FAMILY)]
    prompts = [request.format(name) for request, name in zip(cycle(REQUESTS), names)]
    prompts += [question.format(topic) for question, topic in product(QUESTIONS, TOPICS)]
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    replies = hf_ext.generate(model, tokenizer, chats, max_new_tokens=REPLY_TOKENS, do_sample=False)
    return {
        "stops": [reply.stop_token is not None for reply in replies],
        "answers in English": [bool(ENGLISH_WORDS.search(reply.text)) for reply in replies[len(names) :]],
        "repeats the name": [name in reply.text for name, reply in zip(names, replies, strict=False)],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    for model in parser.parse_args().models:
        print(
            model,
            *(f"  {what}: {sum(found)} of {len(found)}" for what, found in counts(model).items()),
            sep="\n",
        )
