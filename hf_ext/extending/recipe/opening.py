"""Gives a model back its way of opening a text.

Every window follows the start token, so training teaches that most texts open in the new language.
"""

from __future__ import annotations

import torch

from hf_ext.extending.recipe.output_rows import OutputRows, second_moment

_LEARNED_SHARE = 0.1
_LEAST_PROBABILITY = 1e-12


@torch.no_grad()
def restore_opening(outputs: OutputRows, before: torch.Tensor, usual: torch.Tensor) -> None:
    """Bring the prediction for `usual[0]`, the start token's state, near to `before`. Others hardly move."""
    held = torch.cat([usual.to(outputs.device), outputs.old_states])
    start = held[0]
    direction = torch.linalg.solve(second_moment(held), start.cpu().double()).to(start)
    now = outputs.predictions(start[None])[0].clamp(min=_LEAST_PROBABILITY)
    shifts = (before.clamp(min=_LEAST_PROBABILITY).lerp(now, _LEARNED_SHARE) / now).log()
    # The last column, "the rest", has no row to move.
    outputs.rows.addr_(shifts[:-1] - shifts[-1], direction / (direction @ start))
