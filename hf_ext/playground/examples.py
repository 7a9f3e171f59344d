"""What the page opens with."""

from typing import NamedTuple

# Byte-level BPE and Unigram. With the BPE that the page trains, they fill the three columns.
DEFAULT_MODELS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base")
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"  # for chunks
OTHER_MODELS = ("google-bert/bert-base-multilingual-cased", "openai-community/gpt2", "google-t5/t5-small")


class Example(NamedTuple):
    text: str
    chat: str
    corpus: str
    document: str


EXAMPLES = {
    "English": Example(
        "On Monday the tokenizer read 12,345 unbelievably long words. 🦒",
        "system: Answer briefly.\nuser: What is the capital of Portugal?\nassistant: Lisbon.",
        "The low road is slower than the lower road, and the newest road is the widest road. "
        "The slowest walker walks the lowest road, while the newer walkers are walking the wider one. "
        "They talk as they walk, and the talking makes the walking slower.",
        "# Baking bread\n\nBread needs only flour, water, salt and yeast. The rest is time.\n\n"
        "## The dough\n\nMix everything in a large bowl, and knead for ten minutes. Cover the bowl with a "
        "damp cloth. Leave it in a warm place until the dough has doubled, which takes about two hours in "
        "summer and longer in winter. A slow rise gives more flavour.\n\n"
        "## The oven\n\nBake at 230 °C for half an hour. The loaf is done when it sounds hollow.",
    ),
    "Hebrew": Example(
        "ביום שני התקנתי Windows על MacBook ישן, וזה עבד!",
        "system:\nענה בקצרה.\nuser:\nמהי בירת פורטוגל?\nassistant:\nליסבון.",
        "הילד כותב מכתב והילדה כותבת מכתבים. הילדים כותבים בספר, והילדות קוראות בספרים. "
        "בבית הספר יש ספרייה, ובספרייה יש ספרים שהילדים קוראים ומכתבים שהילדות כותבות.",
        "# אפיית לחם\n\nללחם צריך רק קמח, מים, מלח ושמרים. כל השאר הוא זמן.\n\n"
        "## הבצק\n\nמערבבים הכול בקערה גדולה ולשים עשר דקות. מכסים את הקערה במגבת לחה. "
        "מניחים במקום חם עד שהבצק מכפיל את נפחו. התפחה איטית מוסיפה טעם.\n\n"
        "## התנור\n\nאופים חצי שעה בחום של 230 מעלות. הלחם מוכן כשהוא נשמע חלול.",
    ),
    "Chinese": Example(
        "星期一，我在图书馆用电脑学习了两个小时中文。",
        "system: 请简短回答。\nuser: 葡萄牙的首都是哪里？\nassistant: 里斯本。",
        "学生在学校学习。大学生在大学学习中文，中学生在中学学习数学。"
        "我们是学生，他们也是学生。我们喜欢学习，他们喜欢我们的学校。",
        "# 烤面包\n\n做面包只需要面粉、水、盐和酵母，剩下的就是时间。\n\n"
        "## 面团\n\n把所有材料放进大碗里，揉十分钟。用湿布盖住碗，放在温暖的地方，"
        "等面团发到两倍大。夏天大约需要两个小时，冬天更久。发得越慢，味道越好。\n\n"
        "## 烤箱\n\n用230度烤半个小时。敲起来声音发空，面包就烤好了。",
    ),
    "Portuguese": Example(
        "Na segunda-feira, o coração da cidade acordou inacreditavelmente cedo.",
        "system: Responda em poucas palavras.\nuser: Qual é a capital de Portugal?\nassistant: Lisboa.",
        "A menina canta uma canção e os meninos cantam as canções. Quem canta com o coração "
        "encanta os corações. Cantando e contando, a menina conta as canções que os meninos cantaram.",
        "# Fazer pão\n\nO pão só precisa de farinha, água, sal e fermento. O resto é tempo.\n\n"
        "## A massa\n\nMisture tudo numa tigela grande e amasse por dez minutos. Cubra a tigela com um "
        "pano. Deixe num lugar quente até a massa dobrar de tamanho. Uma fermentação lenta dá mais sabor.\n\n"
        "## O forno\n\nAsse a 230 °C por meia hora. O pão está pronto quando soa oco.",
    ),
}
