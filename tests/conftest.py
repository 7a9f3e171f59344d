"""Fixtures for real data. ../shared/data is optional; models come from the Hub."""

import lzma
import shutil
from functools import cache
from pathlib import Path

import pytest
import tokenizers
from hypothesis import HealthCheck, settings

import hf_ext
from hf_ext.storage.downloading import find as find_place

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
HUB_NAMES = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}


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


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the corpora, tokenizers and templates of ../shared/data are not here")
    return DATA


@pytest.fixture(scope="session")
def corpus(data):
    """`corpus("he")` is that corpus's documents."""

    @cache
    def read(name):
        return lzma.decompress((data / "corpus" / f"{name}.txt.xz").read_bytes()).decode().split("\n\n")

    return read


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """The tokenizer files of a key of HUB_NAMES, or of a folder of ../shared/data/tokenizers."""

    @cache
    def find(name):
        if name in HUB_NAMES:
            return fetched_folder(HUB_NAMES[name])
        source = DATA / "tokenizers" / name
        if not source.is_dir():
            pytest.skip(f"../shared/data/tokenizers/{name} is not here")
        folder = tmp_path_factory.mktemp(name)
        (folder / "tokenizer.json").write_bytes(lzma.decompress((source / "tokenizer.json.xz").read_bytes()))
        for config in source.glob("*.json"):
            shutil.copyfile(config, folder / config.name)
        return folder

    return find


@pytest.fixture(scope="session")
def pair_of(folder_of):
    """`ours, reference = pair_of("gpt2")`. They are shared, so a test copies what it will change."""

    @cache
    def load(name):
        folder = folder_of(name)
        ours = hf_ext.load_tokenizer(folder, model_max_length=10**30, missing_bytes="ignore")
        return ours, tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    return load


@pytest.fixture
def smollm2(folder_of):
    """SmolLM2-Instruct's tokenizer, for this test alone."""
    return hf_ext.load_tokenizer(folder_of("smollm2"))
