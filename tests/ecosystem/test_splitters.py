"""Other libraries' text splitters give the same chunks with our tokenizers as with stock ones."""

import random

import chonkie
import pytest
import semchunk
from langchain_text_splitters import RecursiveCharacterTextSplitter
from llama_index.core.node_parser import TokenTextSplitter
from semantic_text_splitter import TextSplitter
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer

import hf_ext
from hf_ext.refit.texts import english
from tests.documents import document

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXT = "\n\n".join(english()) + document(random.Random(0), 12)


def of_chonkie(chunker):
    return lambda tok: [(c.text, c.start_index, c.token_count) for c in chunker(tok, chunk_size=48)(TEXT)]


def after_a_call(tokenizer):
    """Until then, a stock backend truncates as its file says, and this splitter takes any text to fit."""
    tokenizer("a call")
    return TextSplitter.from_huggingface_tokenizer(tokenizer.backend_tokenizer, 200).chunks(TEXT)


SPLITTERS = {
    "chonkie, by tokens": of_chonkie(chonkie.TokenChunker),
    "chonkie, sentences": of_chonkie(chonkie.SentenceChunker),
    "chonkie, recursive": of_chonkie(chonkie.RecursiveChunker),
    "semchunk": lambda tok: semchunk.chunkerify(tok, 48)(TEXT, offsets=True),
    "semantic-text-splitter": after_a_call,
    "LangChain": lambda tok: RecursiveCharacterTextSplitter.from_huggingface_tokenizer(
        tok, chunk_size=48, chunk_overlap=8
    ).split_text(TEXT),
    "llama-index": lambda tok: TokenTextSplitter(48, 8, tok.encode).split_text(TEXT),
}


@pytest.fixture(scope="module", params=[MINILM, "openai-community/gpt2", "google-t5/t5-small"])
def trio(request):
    stock = AutoTokenizer.from_pretrained(request.param)
    tidy = {"clean_up_tokenization_spaces": stock.clean_up_tokenization_spaces}  # a config's is not applied
    return stock, hf_ext.from_stock(stock), hf_ext.load_tokenizer(request.param, **tidy)


@pytest.mark.parametrize("split", SPLITTERS.values(), ids=SPLITTERS)
def test_a_splitter_gives_stocks_chunks(trio, split):
    stock, taken_over, loaded = trio
    assert len(expected := split(stock)) > 1
    assert split(taken_over) == expected
    assert split(loaded) == expected


def test_the_first_call_turns_off_the_files_truncation_and_a_save_keeps_it(tmp_path):
    stock = AutoTokenizer.from_pretrained(MINILM)
    ours = hf_ext.from_stock(stock)
    backend = ours.backend_tokenizer
    assert backend.truncation == stock.backend_tokenizer.truncation is not None
    assert ours("a") == stock("a")
    assert (backend.truncation, backend.padding) == (stock.backend_tokenizer.truncation, None) == (None, None)
    ours.save_pretrained(tmp_path)
    assert type(backend).from_file(str(tmp_path / "tokenizer.json")).truncation["max_length"] == 128


def test_sentence_transformers_reads_every_token_of_a_chunk():
    model = SentenceTransformer(MINILM, device="cpu")
    chunks = hf_ext.chunk(MINILM, TEXT)
    assert chunks == hf_ext.chunk(model, TEXT) == hf_ext.chunk(AutoTokenizer.from_pretrained(MINILM), TEXT)
    read = model.preprocess([chunk.text for chunk in chunks])["attention_mask"].sum(1).tolist()
    assert [chunk.tokens for chunk in chunks] == read and 200 < max(read) <= 256
    model.max_seq_length = 300
    assert max(chunk.tokens for chunk in hf_ext.chunk(model, "word " * 400)) == 300
