"""NIL for the papers' networks."""

import torch
from torch import Tensor, nn

from xel_model.networks.records import Inputs
from xel_model.ops import segment_sum

_SPEED = 20  # they must keep up with logits that thousands of weights move


class NoAnswer(nn.Module):
    """Learned logits for having no answer."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.tensor([-4.0, -3.0]) / _SPEED)

    def forward(self, batch: Inputs[Tensor]) -> Tensor:
        """[mentions, 2]. With no candidate, the answer is NIL."""
        counts = segment_sum(torch.ones_like(batch.mention_index), batch.mention_index, len(batch.query))
        return self.logits * _SPEED * (counts > 0)[:, None]
