"""Fixtures for real data. ../shared/data is optional; models come from the Hub."""

import json
import lzma
import os
import shutil
from functools import cache
from pathlib import Path

import pytest
import tokenizers
from hypothesis import HealthCheck, settings

import hf_ext
from hf_ext.storage.downloading import find as find_place
from tools.shapes import like_deepseek, like_gemma

DATA = Path(os.environ.get("HF_EXT_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
HUB_NAMES = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "multilingual-bert": "google-bert/bert-base-multilingual-cased",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "flan-t5": "google/flan-t5-small",
    "t5": "google-t5/t5-small",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
RESHAPED = {"like-gemma": ("mistral-v1", like_gemma), "like-deepseek": ("olmo2-dolma2", like_deepseek)}


def fetched_folder(name):
    """A repository's folder in the cache, once its tokenizer is there."""
    hf_ext.load_tokenizer(place := find_place(name))
    return place.file("tokenizer.json").parent


settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="compare whole corpora, not a sample of each")


@pytest.fixture(scope="session")
def exhaustive(request):
    return request.config.getoption("--exhaustive")


def shared(*parts):
    """A path in the shared data. Its absence skips the test, or with HF_EXT_NEEDS_DATA set, fails it."""
    if not (path := DATA.joinpath(*parts)).exists():
        stop = pytest.fail if os.environ.get("HF_EXT_NEEDS_DATA") else pytest.skip
        stop(f"{Path('../shared/data', *parts)} is not here; `make data` builds it")
    return path


@pytest.fixture(scope="session")
def data():
    return shared()


@pytest.fixture(scope="session")
def corpus(data):
    """`corpus("he")` is that corpus's documents."""

    @cache
    def read(name):
        return lzma.decompress((data / "corpus" / f"{name}.txt.xz").read_bytes()).decode().split("\n\n")

    return read


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """The tokenizer files of a key of HUB_NAMES or RESHAPED, or of a folder of ../shared/data/tokenizers."""

    @cache
    def find(name):
        if name in HUB_NAMES:
            return fetched_folder(HUB_NAMES[name])
        folder = tmp_path_factory.mktemp(name)
        if name in RESHAPED:
            original, reshape = RESHAPED[name]
            spec = reshape(json.loads((find(original) / "tokenizer.json").read_bytes()))
            (folder / "tokenizer.json").write_text(json.dumps(spec))
            return folder
        source = shared("tokenizers", name)
        (folder / "tokenizer.json").write_bytes(lzma.decompress((source / "tokenizer.json.xz").read_bytes()))
        for config in source.glob("*.json"):
            shutil.copyfile(config, folder / config.name)
        if name == "clip":  # its class has logic of its own, and the tests want its pipeline
            config = folder / "tokenizer_config.json"
            config.write_text(config.read_text().replace("CLIPTokenizer", "TokenizersBackend"))
        return folder

    return find


@pytest.fixture(scope="session")
def pair_of(folder_of):
    """`ours, reference = pair_of("gpt2")`. They are shared, so a test copies what it will change."""

    @cache
    def load(name):
        folder = folder_of(name)
        ours = hf_ext.load_tokenizer(folder, model_max_length=10**30, missing_bytes="ignore")
        reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        reference.no_truncation()
        reference.no_padding()
        return ours, reference

    return load


@pytest.fixture
def smollm2(folder_of):
    """SmolLM2-Instruct's tokenizer, for this test alone."""
    return hf_ext.load_tokenizer(folder_of("smollm2"))
