import random

import pytest

from tests.static_models import WORDS, save_teacher


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    return save_teacher(tmp_path_factory.mktemp("teacher"), prompts={"query": "sea ", "document": "ship "})


@pytest.fixture(scope="session")
def passages():
    """Each draws on four of the Latin words."""
    rng = random.Random(0)
    topics = (rng.sample(WORDS[:-1], 4) for _ in range(300))
    return [" ".join(rng.choices(words, k=rng.choice([12, 50]))) + "." for words in topics]
