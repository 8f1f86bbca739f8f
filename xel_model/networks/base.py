"""What every preset's network offers to the linker and the trainer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from xel_model.arrays import Array
from xel_model.candidates.search import Search, SearchSettings
from xel_model.networks.devices import mixed_precision, to_device
from xel_model.networks.records import MISSED, NIL, Inputs, Predictions, Signal
from xel_model.networks.scores import log_probabilities
from xel_model.tagging.layers import USUAL_WIDTH

RATE_SHARE = "rate_share"  # in a group of an optimiser: how many times the course's rate it learns at


class Network(nn.Module):
    """`forward(batch, labels=None)` takes what `inputs` made, as tensors, and gives `Scores`."""

    config: Any  # a dataclass of options
    search: SearchSettings  # how its candidates are found
    hides_evidence = False  # whether training varies the KB and the text
    unambiguous_share = 1.0  # of the names with at most one candidate, the share that training keeps
    mentions_per_step = 256
    epochs = 1.0
    batch_bytes = 140_000  # the most text that one batch may hold
    has_encoder = False
    tagger_width = USUAL_WIDTH  # of a new tagger that is trained beside it

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def is_on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def inputs(self, search: Search) -> Inputs[Array]:
        """All that `forward` needs. This runs on the CPU and reads no weights."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-3, weight_decay=0.0)

    @contextmanager
    def _linking(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), mixed_precision(self.device):
                yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.device} ran out of memory") from error

    def predict(self, inputs: Inputs[Array]) -> Predictions:
        with self._linking():
            batch = to_device(inputs, self.device)
            return self(batch).predictions(batch.mention_index, lambda values: values.cpu().numpy())

    def signals(self, inputs: Inputs[Array]) -> dict[str, Signal]:
        scores = self(to_device(inputs, self.device))
        names, values, rows = scores.signals.names, scores.signals.values, scores.signals.row
        if not values.requires_grad:
            return {}
        slopes = torch.autograd.grad(scores.candidates.sum(), values)[0]
        if rows is not None:
            values, slopes = values[rows], slopes[rows] / torch.bincount(rows)[rows, None]
        return dict(zip(names, map(Signal, values.detach().T.cpu().numpy(), slopes.T.cpu().numpy()), strict=True))


def list_loss(candidates: Tensor, none: Tensor, mention: Tensor, label: Tensor) -> Tensor:
    """The mean negative log-likelihood of the labels."""
    candidates, none = log_probabilities(candidates, none, mention)
    total = candidates[label[label >= 0]].sum() + none[label == NIL, 0].sum() + none[label == MISSED, 1].sum()
    return -total / len(label)
