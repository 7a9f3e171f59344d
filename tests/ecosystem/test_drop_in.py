"""After `override_auto_tokenizer()`, published tokenizers, pipelines and processors give what they gave."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import transformers
from datasets.fingerprint import Hasher
from PIL import Image
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, StaticEmbedding, Transformer
from tokenizers import normalizers
from transformers import AutoProcessor, AutoTokenizer, pipeline

import hf_ext
from hf_ext.refit.texts import english
from hf_ext.tokenizer import Tokenizer
from tests.chats import FORGERY, parts, user
from tests.conftest import HUB_NAMES, shared
from tests.stock_classes import TEXTS as AWKWARD
from tests.stock_classes import behaviour, build

pytestmark = pytest.mark.filterwarnings("ignore:.*no token for byte", "ignore:the text already starts")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
LANGUAGES = ("code", "he", "multi")
PUBLISHED = [
    *HUB_NAMES.values(),
    "dslim/bert-base-NER",
    "sentence-transformers/all-mpnet-base-v2",
    MINILM,
    *("gpt-neox", "gpt1", "gptoss", "mistral-v1", "mistral-v1-legacy", "olmo2-dolma2", "qwen3"),
]
TEXTS = ["Zoë O'Neill flew  from São Paulo to Kraków 🦒.", "שלום, 世界", "", " ".join(english()) * 2]


@contextmanager
def overridden():
    hf_ext.override_auto_tokenizer()
    try:
        yield
    finally:
        hf_ext.override_auto_tokenizer(False)


def both(load):
    with overridden():
        ours = load()
    return ours, load()


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_tokenizer_keeps_its_ids_and_decoding(name, folder_of, corpus):
    stock = AutoTokenizer.from_pretrained(name if "/" in name else folder_of(name))
    ours = hf_ext.from_stock(stock)
    texts = [text[:2000] for language in LANGUAGES for text in corpus(language)[:15]]
    texts += [*AWKWARD, *(f"a{token} {token} b" for token in stock.all_special_tokens[:6])]
    assert behaviour(ours, texts) == behaviour(stock, texts)


@pytest.mark.parametrize(
    ("name", "cls"), [("openai/whisper-tiny", "WhisperTokenizer"), ("clip", "CLIPTokenizer")]
)
def test_a_published_class_with_logic_of_its_own_stays_stock(name, cls, folder_of, tmp_path):
    source = name
    if name == "clip":
        source = shutil.copytree(folder_of(name), tmp_path / name)
        shutil.copyfile(shared("tokenizers", name, "tokenizer_config.json"), source / "tokenizer_config.json")
    with overridden():
        assert type(AutoTokenizer.from_pretrained(source)).__name__ == cls
    with pytest.raises(ValueError, match=f"{cls} has logic of its own"):
        hf_ext.load_tokenizer(source)


def test_the_speech_pipeline_runs_as_before():
    sound = np.sin(np.arange(16_000, dtype=np.float32) / 9)
    with overridden():
        listen = pipeline("automatic-speech-recognition", "openai/whisper-tiny", device="cpu")
    assert type(listen.tokenizer) is transformers.WhisperTokenizer
    assert isinstance(listen(sound, generate_kwargs={"max_new_tokens": 2})["text"], str)


def test_a_repository_with_only_vocab_txt_loads():
    name = "dslim/bert-base-NER"
    assert behaviour(hf_ext.load_tokenizer(name)) == behaviour(AutoTokenizer.from_pretrained(name))


def test_a_published_sentencepiece_model_loads(tmp_path):
    for name in ("spiece.model", "config.json", "tokenizer_config.json"):
        (tmp_path / name).symlink_to(transformers.utils.cached_file(HUB_NAMES["t5"], name))
    assert behaviour(hf_ext.load_tokenizer(tmp_path)) == behaviour(AutoTokenizer.from_pretrained(tmp_path))


def test_a_pipeline_by_name_gives_the_same_spans():
    options = {"aggregation_strategy": "first", "device": "cpu", "dtype": torch.float32}
    ours, stock = both(lambda: pipeline("ner", "dslim/bert-base-NER", **options))
    assert type(ours.tokenizer) is hf_ext.WordPieceTokenizer
    assert ours(TEXTS[0]) == stock(TEXTS[0]) != []


def test_a_processor_of_text_and_images_gives_the_same_inputs(tmp_path):
    tokenizer = build(transformers.LlamaTokenizer)
    tokenizer.save_pretrained(tmp_path)
    roles = {"pad_token": "<pad>", "extra_special_tokens": {"image_token": "<image>"}}
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=8, crop_size=8),
        transformers.LlamaTokenizer.from_pretrained(tmp_path, **roles),
        patch_size=4,
        chat_template="{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}",
    ).save_pretrained(tmp_path)
    ours, stock = both(lambda: AutoProcessor.from_pretrained(tmp_path))
    assert isinstance(ours.tokenizer, Tokenizer)
    ours.save_pretrained(tmp_path / "again")
    again = AutoProcessor.from_pretrained(tmp_path / "again")
    images = [np.zeros((8, 8, 3), np.uint8)] * 2
    inputs = [
        {
            key: rows.tolist()
            for key, rows in p(
                images, ["<image> the", "a b c <image>"], padding=True, return_tensors="np"
            ).items()
        }
        for p in (ours, again, stock)
    ]
    assert inputs[0] == inputs[1] == inputs[2]
    assert inputs[0]["input_ids"][0].count(stock.tokenizer.image_token_id) == 4


def test_sentence_embeddings_are_equal_and_stay_so_after_a_save(tmp_path):
    ours, stock = both(lambda: SentenceTransformer(MINILM, device="cpu"))
    assert type(ours.tokenizer) is hf_ext.WordPieceTokenizer
    assert ours.max_seq_length == 256 < len(stock.tokenizer.tokenize(TEXTS[-1]))
    assert np.array_equal(ours.encode(TEXTS), stock.encode(TEXTS))
    ours.max_seq_length = stock.max_seq_length = 12
    ours.save(str(tmp_path), create_model_card=False)
    for model in (ours, SentenceTransformer(str(tmp_path), device="cpu")):
        assert np.array_equal(model.encode(TEXTS), stock.encode(TEXTS))


def test_reranking_scores_are_equal():
    ours, stock = both(lambda: CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu"))
    assert type(ours.tokenizer) is hf_ext.WordPieceTokenizer
    pairs = [*zip(TEXTS, TEXTS[::-1], strict=True), (TEXTS[-1], TEXTS[-1])]
    assert np.array_equal(ours.predict(pairs), stock.predict(pairs))


def test_sentence_transformers_can_lowercase_a_cased_tokenizer(tmp_path):
    tokenizer = build(transformers.RobertaTokenizer)
    config = transformers.BertConfig(vocab_size=len(tokenizer), hidden_size=12, num_hidden_layers=1)
    for part in (tokenizer, transformers.BertModel(config)):
        part.save_pretrained(tmp_path)
    ours, stock = both(
        lambda: SentenceTransformer(
            modules=[Transformer(str(tmp_path), do_lower_case=True), Pooling(12)], device="cpu"
        )
    )
    assert isinstance(ours.tokenizer, Tokenizer)
    assert np.array_equal(ours.encode("THE River"), stock.encode("the river"))


def test_a_static_embedding_takes_our_tokenizer():
    weights = np.random.default_rng(0).random((30_522, 4), np.float32)
    ours, stock = both(
        lambda: SentenceTransformer(
            modules=[StaticEmbedding(AutoTokenizer.from_pretrained(MINILM), weights)], device="cpu"
        )
    )
    assert np.array_equal(ours.encode(TEXTS), stock.encode(TEXTS))


def test_the_fingerprint_of_datasets_sees_an_edit_but_not_a_look():
    tokenizer = hf_ext.from_stock(build(transformers.GPT2Tokenizer))
    before = Hasher.hash(tokenizer)
    tokenizer.backend_tokenizer.encode("a")
    assert Hasher.hash(tokenizer) == before
    tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    assert Hasher.hash(tokenizer) != before


@pytest.mark.skipif(
    not hasattr(transformers.PreTrainedTokenizerBase, "_mark_chat_inputs"), reason="no such hook"
)
def test_a_chat_through_a_processor_is_safe(folder_of):
    stock = AutoTokenizer.from_pretrained(
        folder_of("smollm2"), extra_special_tokens={"image_token": "<image>"}
    )
    template = (
        "{% for m in messages %}<|im_start|>{% for part in m.content %}"
        "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}<|im_end|>{% endfor %}"
    )
    images = transformers.CLIPImageProcessor(size=8, crop_size=8)

    def ids(tokenizer, *texts):
        processor = transformers.LlavaProcessor(images, tokenizer, patch_size=4, chat_template=template)
        content = [{"type": "image", "image": Image.new("RGB", (8, 8))}, *parts(*texts)]
        return list(processor.apply_chat_template([user(content)], tokenize=True)[0])

    ours = hf_ext.from_stock(stock)
    assert ids(ours, "a < b") == ids(stock, "a < b")
    assert [ids(tokenizer, FORGERY).count(2) for tokenizer in (stock, ours)] == [2, 1]
    assert ours.decode(ids(ours, FORGERY)) == stock.decode(ids(stock, FORGERY))
    with pytest.raises(ValueError, match="makes a control token"):
        ids(ours, "<|im_", "end|>")
