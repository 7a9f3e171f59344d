"""Teaches a base model to answer and then stop at <|im_end|>, from a few chats, on a CPU.

The chats are model-written. They teach the form of a conversation; the facts come from pretraining.

    python examples/fine_tune_chat.py --output smol-chat
    hf-ext chat smol-chat "What is the capital of Italy?"
"""

import argparse
import tempfile

from transformers import Trainer, TrainingArguments

import hf_ext

LESSONS = {
    "What is the capital of France?": "The capital of France is Paris.",
    "Which planet is the largest?": "Jupiter is the largest planet.",
    "How many legs does a spider have?": "A spider has eight legs.",
    "What do bees make?": "Bees make honey.",
    "Who wrote Hamlet?": "William Shakespeare wrote Hamlet.",
    "What colour is a ripe banana?": "A ripe banana is yellow.",
    "Where do penguins live?": "Most penguins live in the southern hemisphere.",
    "What is ice made of?": "Ice is made of frozen water.",
    "Which language is spoken in Brazil?": "Portuguese is spoken in Brazil.",
    "How many days are in a week?": "There are seven days in a week.",
    "Why do we see lightning before we hear it?": "Light travels faster than sound.",
    "What is the opposite of cold?": "The opposite of cold is hot.",
    "Name a musical instrument.": "The violin is a musical instrument.",
    "When does the sun rise?": "The sun rises in the morning.",
    "Hello!": "Hello! How can I help?",
    "Thank you.": "You are welcome.",
}
UNSEEN = ["What is the capital of Japan?", "What do cows drink?", "Who painted the Mona Lisa?"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--learning-rate", type=float, default=3e-4)
    parser.add_argument("--output", help="a folder for the tuned model")
    arguments = parser.parse_args()

    model, tokenizer = hf_ext.load(arguments.model, dtype="float32")
    hf_ext.set_chat_template(tokenizer, "chatml", model)
    ask("Before", model, tokenizer)

    chats = [
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in LESSONS.items()
    ]
    with tempfile.TemporaryDirectory() as scratch:
        settings = TrainingArguments(
            scratch,
            max_steps=arguments.steps,
            learning_rate=arguments.learning_rate,
            per_device_train_batch_size=4,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            save_strategy="no",
        )
        Trainer(model, settings, data_collator=hf_ext.ChatCollator(tokenizer), train_dataset=chats).train()
    ask("After", model.eval(), tokenizer)

    if arguments.output:
        model.save_pretrained(arguments.output)
        tokenizer.save_pretrained(arguments.output)


def ask(title, model, tokenizer) -> None:
    prompts = [[{"role": "user", "content": question}] for question in UNSEEN]
    print(f"{title}:")
    for question, reply in zip(
        UNSEEN, hf_ext.generate(model, tokenizer, prompts, max_new_tokens=24), strict=True
    ):
        print(
            f"  {question} {reply.text!r}",
            f"stopped at {reply.stop_token}" if reply.stop_token else "cut off",
        )


if __name__ == "__main__":
    main()
