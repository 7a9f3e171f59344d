"""A model answers questions with a weather tool, and then takes one training step on its own ids.

A model this small does not know the tool-call format, so its calls are constrained to valid ones, and it
chooses the city. With a model that was trained for tools, drop `prefix_allowed_tokens_fn`.
"""

import argparse
import json

import torch

import hf_ext

FORECASTS = {"Lisbon": "sunny", "Oslo": "snowy", "Quito": "rainy"}


def weather(city: str) -> str:
    """Today's weather in a city.

    Args:
        city: The city's name.
    """
    return f"It is {FORECASTS[city]} in {city} today."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    model, tokenizer = hf_ext.load(parser.parse_args().model, dtype="float32")
    hf_ext.set_chat_template(tokenizer, "chatml-tools", model)

    talk = hf_ext.Conversation(tokenizer, tools=[weather])
    for city in ("Oslo", "Lisbon"):
        talk.add([{"role": "user", "content": f"What is the weather in {city}?"}])
        hf_ext.generate(model, tokenizer, talk, prefix_allowed_tokens_fn=only_calls(tokenizer, len(talk)))
        for call in talk.messages[-1]["tool_calls"]:
            talk.add([{"role": "tool", "content": weather(**call["function"]["arguments"])}])
        hf_ext.generate(model, tokenizer, talk, max_new_tokens=20)
    for message in talk.messages:
        print(f"{message['role']}: {message.get('tool_calls') or message['content']}")

    # The labels are the sampled ids, with the calls' compact JSON. The template would have put spaces in it.
    batch = hf_ext.ChatCollator(tokenizer)([talk])
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    loss = model(**batch).loss  # in reinforcement learning, multiply it by the rollout's advantage
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        after = model(**batch).loss
    print(f"Trained on {sum(talk.mask)} of {len(talk)} tokens. Loss: {loss.item():.3f} -> {after.item():.3f}")


def only_calls(tokenizer, start):
    """Lets a reply that begins at position `start` be any one valid call."""
    calls = ({"name": "weather", "arguments": {"city": city}} for city in FORECASTS)
    texts = (
        f"<tool_call>\n{json.dumps(call, separators=(',', ':'))}\n</tool_call><|im_end|>" for call in calls
    )
    choices = [tokenizer.encode(text, add_special_tokens=False) for text in texts]

    def allowed(_, ids):
        written = ids[start:].tolist()
        return [choice[len(written)] for choice in choices if choice[: len(written)] == written]

    return allowed


if __name__ == "__main__":
    main()
