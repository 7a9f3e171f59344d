"""What the page opens with."""

from typing import NamedTuple

# Byte-level BPE and Unigram. With the BPE that the page trains, they fill the three columns.
DEFAULT_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base")
OTHER_MODELS = ("google-bert/bert-base-multilingual-cased", "openai-community/gpt2", "google-t5/t5-small")


class Example(NamedTuple):
    text: str
    chat: str
    corpus: str


EXAMPLES = {
    "English": Example(
        "On Monday the tokenizer read 12,345 unbelievably long words. 🦒",
        "system: Answer briefly.\nuser: What is the capital of Portugal?\nassistant: Lisbon.",
        "The low road is slower than the lower road, and the newest road is the widest road. "
        "The slowest walker walks the lowest road, while the newer walkers are walking the wider one. "
        "They talk as they walk, and the talking makes the walking slower.",
    ),
    "Hebrew": Example(
        "ביום שני התקנתי Windows על MacBook ישן, וזה עבד!",
        "system:\nענה בקצרה.\nuser:\nמהי בירת פורטוגל?\nassistant:\nליסבון.",
        "הילד כותב מכתב והילדה כותבת מכתבים. הילדים כותבים בספר, והילדות קוראות בספרים. "
        "בבית הספר יש ספרייה, ובספרייה יש ספרים שהילדים קוראים ומכתבים שהילדות כותבות.",
    ),
    "Chinese": Example(
        "星期一，我在图书馆用电脑学习了两个小时中文。",
        "system: 请简短回答。\nuser: 葡萄牙的首都是哪里？\nassistant: 里斯本。",
        "学生在学校学习。大学生在大学学习中文，中学生在中学学习数学。"
        "我们是学生，他们也是学生。我们喜欢学习，他们喜欢我们的学校。",
    ),
    "Portuguese": Example(
        "Na segunda-feira, o coração da cidade acordou inacreditavelmente cedo.",
        "system: Responda em poucas palavras.\nuser: Qual é a capital de Portugal?\nassistant: Lisboa.",
        "A menina canta uma canção e os meninos cantam as canções. Quem canta com o coração "
        "encanta os corações. Cantando e contando, a menina conta as canções que os meninos cantaram.",
    ),
}
