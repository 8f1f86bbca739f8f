"""The tagger of `layers.py` as PyTorch trains it."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xel_model.arrays import Array
from xel_model.kb.entity_types import Label
from xel_model.tagging.layers import DILATIONS, EDGES, MAX_NAME_TOKENS, TaggerConfig, TaggerLayers
from xel_model.tagging.places import NAME_FEATURES, ROLES, SHAPE_FEATURES
from xel_model.tagging.words import COUNT_FEATURES, LEXICONS, RARITY, SPELLING_FEATURES

_FORGOTTEN, _FORGOTTEN_IF_RARE, _UNKNOWN_LANGUAGE = 0.08, 0.6, 0.15


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    """A CPU that computes in bfloat16 multiplies matrices four times as fast in it. A GPU needs no help."""
    capabilities: dict[str, Any] = getattr(
        torch.cpu, "get_capabilities", dict
    )()  # older versions of PyTorch do not tell
    has_bfloat16 = device.type == "cpu" and capabilities.get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16)


def _add_neighbours(sums: Tensor, rows: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    sums[dilation:].addmm_(rows[:-dilation], kernel[0])
    sums[:-dilation].addmm_(rows[dilation:], kernel[2])
    return sums


class ResidualLayer(torch.autograd.Function):
    """A convolution as three matrix products. On a CPU, PyTorch's own takes twice as long to find its gradients."""

    @staticmethod
    def forward(saved: Any, rows: Tensor, kernel: Tensor, bias: Tensor, is_token: Tensor, dilation: int) -> Tensor:
        """`kernel` is [3, in channels, out channels]."""
        with torch.autocast(rows.device.type, enabled=False):
            change = _add_neighbours(torch.addmm(bias, rows, kernel[1]), rows, kernel, dilation).relu_().mul_(is_token)
        saved.save_for_backward(rows, kernel, change)
        saved.dilation = dilation
        return rows + change

    @staticmethod
    def backward(saved: Any, outer: Tensor) -> Any:
        (rows, kernel, change), dilation = saved.saved_tensors, saved.dilation
        inner = change.sign().mul_(outer)
        of_rows = _add_neighbours(torch.addmm(outer, inner, kernel[1].T), inner, kernel.flip(0).mT, dilation)
        of_kernel = rows[:-dilation].T @ inner[dilation:], rows.T @ inner, rows[dilation:].T @ inner[:-dilation]
        return of_rows, torch.stack(of_kernel), inner.sum(0), None, None


class TaggerNetwork(TaggerLayers, nn.Module):
    def __init__(self, config: TaggerConfig, dimensions: int) -> None:
        super().__init__()
        self.config, width, projection = config, config.width, config.projection
        word_hidden, span_hidden = config.word_hidden, config.span_hidden
        self.project = nn.Linear(dimensions, projection, bias=False)
        self.language = nn.Parameter(torch.zeros(len(config.languages), word_hidden))
        self.read_word = nn.Linear(4 * projection + SPELLING_FEATURES + LEXICONS * COUNT_FEATURES, word_hidden)
        self.mix_word = nn.Linear(word_hidden, width)
        self.read_place = nn.Linear(SHAPE_FEATURES + ROLES * NAME_FEATURES, width)
        self.read_unspaced = nn.Linear(projection + COUNT_FEATURES + 2, width)
        self.layers = nn.ModuleList(nn.Conv2d(width, width, (1, 3), padding=(0, d), dilation=(1, d)) for d in DILATIONS)
        self.edges = nn.Linear(width, len(EDGES))
        span_vectors = 5 if config.reads_neighbours else 3  # its ends, their neighbours, and its mean
        self.read_span = nn.Linear(span_vectors * width + NAME_FEATURES + 2 * len(EDGES), span_hidden)
        self.span_length = nn.Parameter(torch.zeros(MAX_NAME_TOKENS + 1, span_hidden))
        if config.reads_neighbours:
            self.mix_span = nn.Linear(span_hidden, span_hidden)
        self.judge = nn.Linear(span_hidden, len(Label))
        nn.init.constant_(self.edges.bias, -2)

    def _values(self, values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self.judge.weight.device)

    def _forgetting(self, counts: Tensor) -> Tensor:
        """In training a name's words are all in the lexicon. So it forgets some, and most of all the rare ones."""
        if not self.training:
            return counts
        rarity = counts[..., RARITY, None]
        return counts * (torch.rand_like(rarity) > _FORGOTTEN + _FORGOTTEN_IF_RARE * rarity)

    def _knows(self, lang: str) -> bool:
        return super()._knows(lang) and not (self.training and torch.rand(()) < _UNKNOWN_LANGUAGE)

    def _convolve(self, tokens: Tensor, rows: Array) -> Tensor:
        length, row = int(rows[-1]) + 1, self._values(rows)
        hidden = tokens.new_zeros(length, tokens.shape[1]).index_copy_(0, row, tokens)
        is_token = tokens.new_zeros(length, 1).index_fill_(0, row, 1)
        for layer, dilation in zip(self.layers, DILATIONS, strict=True):
            kernel = layer.get_parameter("weight")[:, :, 0].permute(2, 1, 0).contiguous().to(hidden.dtype)
            bias = layer.get_parameter("bias").to(hidden.dtype)
            hidden = ResidualLayer.apply(hidden, kernel, bias, is_token, dilation)
        return hidden.index_select(0, row)
