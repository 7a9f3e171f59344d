"""The worked examples that the docs teach with."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from hf_ext import OneHotEmbedding, TokenEmbedding


@pytest.mark.parametrize("padding_idx", [None, 0])
def test_one_hot_rows_times_the_table_equal_the_lookup_in_values_and_gradients(padding_idx):
    lookup = nn.Embedding(11, 4, padding_idx=padding_idx)
    product = OneHotEmbedding.from_pretrained(lookup.weight.detach().clone(), False, padding_idx=padding_idx)
    ids, weights = torch.tensor([[1, 5, 5], [0, 10, 1]]), torch.randn(2, 3, 4)
    for table in (lookup, product):
        (table(ids) * weights).sum().backward()

    assert product.one_hot(ids).shape == (2, 3, 11)
    assert torch.equal(product(ids), lookup(ids))
    torch.testing.assert_close(product.weight.grad, lookup.weight.grad)


def test_a_soft_choice_of_tokens_mixes_their_rows():
    table = OneHotEmbedding.from_pretrained(torch.tensor([[2.0, 0.0], [0.0, 4.0]]))
    assert table(torch.tensor([0.5, 0.5])).tolist() == [1.0, 2.0]


def test_two_different_one_hot_vectors_have_cosine_zero():
    one_hot = OneHotEmbedding(5, 3).one_hot(torch.arange(5))
    assert TokenEmbedding.from_pretrained(one_hot).cosine(1, 3) == 0


def test_cosines_of_two_cats_a_ship_and_a_hamster():
    a, b, ship, hamster = range(4)
    rows = [[1, 0.05, 0.95, 0.32], [1, 0.04, 0.96, 0.35], [0.04, 0.93, 0.01, 0.66], [0.1, 0.03, 0.96, 0.92]]
    table = TokenEmbedding.from_pretrained(torch.tensor(rows))
    pairs = [(a, b), (a, ship), (a, hamster), (ship, hamster)]

    assert [round(table.cosine(*pair), 4) for pair in pairs] == [0.9998, 0.19, 0.6921, 0.4262]
    assert [neighbour.id for neighbour in table.neighbours(a)] == [b, hamster, ship]


def test_after_training_similar_tokens_lie_near_each_other_in_the_projection():
    torch.manual_seed(0)
    table, head = TokenEmbedding(12, 16), nn.Linear(16, 3)
    ids = torch.arange(12)
    followers = ids // 4  # tokens are alike when the same thing follows them
    optimizer = torch.optim.AdamW([*table.parameters(), *head.parameters()], lr=0.05, weight_decay=0.5)
    for _ in range(200):
        optimizer.zero_grad()
        functional.cross_entropy(head(table(ids)), followers).backward()
        optimizer.step()

    distances = torch.cdist(table.project(), table.project())
    alike = followers[:, None] == followers
    assert distances[alike].max() < distances[~alike].min()
