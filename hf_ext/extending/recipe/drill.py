"""The last fit: each new head row learns the states in which the model means to copy its token.

A run meets most tokens too seldom for that. The body is done by now, so its states are computed once, and
many steps cost little.
"""

from __future__ import annotations

import torch
from torch.nn import functional

from hf_ext.extending.recipe.output_rows import OutputRows, second_moment

_STEPS, _PASSES = 100, 3
_RATE = 1.15  # about the nats by which a step can move a logit, whatever the model's width
_HELD_BATCH, _HELD_WEIGHT = 256, 8.0
_RIDGE = 0.1


def drill(outputs: OutputRows, states: torch.Tensor, tokens: torch.Tensor, usual: torch.Tensor) -> None:
    """Make `states` foretell `tokens`. Predictions for the `usual` states and the old language are held."""
    new, device = slice(outputs.old_count, None), outputs.device
    rows, bias = outputs.rows.detach()[new], outputs.bias[new]
    held = torch.cat([usual.to(device), outputs.old_states])
    every = torch.cat([states.to(device), held])
    old = outputs.old_odds(every)
    columns = outputs.columns[tokens] - outputs.old_count
    columns = torch.where(columns < 0, len(rows), columns).to(device)
    # Steps are taken where the held states vary alike in every direction, so the quiet ones are cheap.
    sizes, axes = torch.linalg.eigh(second_moment(held, _RIDGE))
    whitening = ((axes * sizes**-0.5) @ axes.T).to(rows)
    change = torch.zeros_like(rows, requires_grad=True)

    def predictions(drawn: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """With the change, and without. All old tokens share the last column."""
        logits = functional.linear(every[drawn], rows, bias)
        now, before = (
            torch.cat([outputs.capped(part), old[drawn]], 1).log_softmax(1)
            for part in (logits + every[drawn] @ whitening @ change.T, logits)
        )
        return now, before

    optimizer = torch.optim.Adam([change], _RATE / rows.shape[1], eps=1e-5)
    for drawn in torch.cat([torch.randperm(len(states)) for _ in range(_PASSES)]).chunk(_STEPS):
        now, before = predictions(len(states) + torch.randint(len(held), (_HELD_BATCH,)))
        drift = functional.kl_div(now, before, reduction="batchmean", log_target=True)
        (functional.nll_loss(predictions(drawn)[0], columns[drawn]) + _HELD_WEIGHT * drift).backward()
        optimizer.step()
        optimizer.zero_grad()
    rows += change.detach() @ whitening
