"""Small files in place of those that the manual names. Each is made only for a page that names it.

The English is Python's own help text. The other languages are that text in another script, word for word:
nonsense, but with the word frequencies that a tokenizer needs in order to learn.
"""

import json
import re
import zlib
from functools import partial
from pydoc_data.topics import topics

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_LATIN = "abcdefghijklmnopqrstuvwxyz"


def paragraphs():
    blocks = (block for name in sorted(topics) for block in topics[name].split("\n\n"))
    prose = (
        " ".join(block.split()) for block in blocks if re.match("[A-Z][a-z]", block) and len(block) > 150
    )
    return list(dict.fromkeys(prose))[:300]


def write_text(path, respell=str):
    path.write_text("\n\n".join(map(respell, paragraphs())) + "\n", "utf-8")


def in_letters(alphabet):
    return lambda text: text.lower().translate(str.maketrans(_LATIN, alphabet))


def in_han(text):
    def word(match):
        number = zlib.crc32(match[0].lower().encode())
        return chr(0x4E00 + number % 900) + chr(0x4E00 + (number >> 16) % 900)

    return re.sub("[A-Za-z]+", word, text).replace(" ", "").translate(str.maketrans(".,", "。，"))


def write_notes(folder):
    folder.mkdir()
    for name in ("assert", "import", "with"):
        (folder / f"{name}.md").write_text(f"# The {name} statement\n\n{topics[name]}", "utf-8")


def write_chats(path):
    chats = (
        [{"role": "user", "content": f"What is {n} plus one?"}, {"role": "assistant", "content": f"{n + 1}."}]
        for n in range(16)
    )
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))


def write_tiny_llama(folder):
    """Two random layers of width 64, with SmolLM2-Instruct's tokenizer and template."""
    import shutil

    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 32}
    config = AutoConfig.from_pretrained(CHAT_MODEL, num_attention_heads=2, num_key_value_heads=1, **sizes)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(CHAT_MODEL, name), folder / name)


STAND_INS = {
    "corpus.txt": write_text,
    "english.txt": write_text,
    "hebrew.txt": partial(write_text, respell=in_letters("אבכדהפגחיזקלמנופקרסתעשוצטץ")),
    "portuguese.txt": partial(write_text, respell=in_letters("obçdavghejqrnmãpzlsticéxuf")),
    "chinese.txt": partial(write_text, respell=in_han),
    "chats.jsonl": write_chats,
    "notes/": write_notes,
    "tiny-llama": write_tiny_llama,
}


def write_those_named(code, folder):
    for name, write in STAND_INS.items():
        if re.search(rf"(?<![\w-]){re.escape(name)}", code):
            write(folder / name)
