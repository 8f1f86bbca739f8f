"""The words next to a mention: two LSTMs joined by a neural tensor network (Sil et al. 2018, equation 4)."""

import torch
from torch import Tensor, nn

from xel_model.networks.layers.convolution import mean_pool
from xel_model.ops import segment_sum

# Weights start so that every layer's output varies. With PyTorch's own start, unit word vectors leave the LSTMs'
# states near zero, the tensor layer squares that, and the branch gives one constant.
_MEAN_SQUARED_STATE = 0.02
_OUTPUT_SPREAD = 6.0


class NeuralTensorNetwork(nn.Module):
    """Slice k gives sigmoid([l; r]ᵀ W_k [l; r])."""

    def __init__(self, size: int, slices: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(slices, 2 * size, 2 * size) / (2 * size * _MEAN_SQUARED_STATE))

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        joined = torch.cat([left, right], 1)
        return ((joined @ self.weight) * joined).sum(2).T.sigmoid()


class FineContext(nn.Module):
    def __init__(self, dimensions: int, size: int, slices: int) -> None:
        super().__init__()
        self.forward_lstm = nn.LSTM(dimensions, size, batch_first=True)
        self.backward_lstm = nn.LSTM(dimensions, size, batch_first=True)
        self.tensor = NeuralTensorNetwork(size, slices)
        self.output = nn.Linear(slices, size)
        for lstm in (self.forward_lstm, self.backward_lstm):
            for name, weights in lstm.named_parameters():
                if name.startswith("weight_ih"):
                    nn.init.normal_(weights)
                elif name.startswith("bias"):
                    nn.init.zeros_(weights)
        nn.init.normal_(self.output.weight, std=_OUTPUT_SPREAD / slices**0.5)
        self.output.bias.data = -self.output.weight.data.sum(1) / 2  # the slices give values around a half

    def forward(self, words: Tensor, left: Tensor, right_reversed: Tensor, chain: Tensor, chains: int) -> Tensor:
        """One vector for each chain. Both windows run towards the mention and end with it."""
        sizes = torch.bincount(chain, minlength=chains)[:, None]
        sides = [
            segment_sum(mean_pool(lstm(words[texts])[0], texts), chain, chains) / sizes
            for lstm, texts in ((self.forward_lstm, left), (self.backward_lstm, right_reversed))
        ]
        return self.output(self.tensor(*sides)).sigmoid()
