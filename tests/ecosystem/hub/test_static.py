"""Static models, up to the Hub and down again."""

import numpy as np
from huggingface_hub import ModelCard
from model2vec import StaticModel

from hf_ext import TextEmbedding
from tests.static_models import TEXTS, save_model2vec


def test_an_uploaded_model_keeps_its_vectors_and_its_licence(hub, tmp_path):
    files = {
        path.name: path.read_bytes() for path in save_model2vec(tmp_path / "a", normalize=True).iterdir()
    }
    hub.commit("me/source", files | {"README.md": b"---\nlicense: mit\n---\n"})
    model = TextEmbedding.from_pretrained("me/source")
    model.push_to_hub("me/copy")

    assert "modules.json" in hub.files("me/copy") and ModelCard.load("me/copy").data.license == "mit"
    expected = StaticModel.from_pretrained(tmp_path / "a").encode(TEXTS)
    np.testing.assert_allclose(TextEmbedding.from_pretrained("me/copy").encode(TEXTS), expected, atol=1e-5)
