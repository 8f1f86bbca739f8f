"""The name tagger: dilated convolutions mark where names may start and end, and a classifier judges each span."""

from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array, expand_ranges, find_sorted
from xel_model.candidates.known_names import span_keys
from xel_model.kb.entity_types import Label
from xel_model.tagging.convolution import Convolution, residual_stack
from xel_model.tagging.places import NAME_FEATURES, ROLES, SHAPE_FEATURES, Places
from xel_model.tagging.words import COUNT_FEATURES, LEXICONS, RARITY, SPELLING_FEATURES
from xel_model.vectors.vocabulary import Vocabulary

STARTS, ENDS, INSIDE = EDGES = range(3)
MAX_NAME_TOKENS = 24
FULL_WIDTH = 128
_DILATIONS = (1, 2, 4, 1)
_GAP = max(_DILATIONS)  # rows of zeros between texts, so that none sees another
_ROWS_STEP = 256  # PyTorch compiles a convolution for each length
_LEAST_LOGIT = -3.5
_ENDS_PER_START = 4
_VECTOR_SCALE = 8
_FORGOTTEN, _FORGOTTEN_IF_RARE, _UNKNOWN_LANGUAGE = 0.08, 0.6, 0.15


@dataclass(frozen=True)
class TaggerConfig:
    languages: list[str]  # those that it was trained on
    width: int = FULL_WIDTH
    projection: int = 64


def fast_precision(device: torch.device) -> AbstractContextManager[Any]:
    """A CPU that computes in bfloat16 multiplies matrices four times as fast in it. A GPU needs no help."""
    capabilities: dict[str, Any] = getattr(
        torch.cpu, "get_capabilities", dict
    )()  # older versions of PyTorch do not tell
    has_bfloat16 = device.type == "cpu" and capabilities.get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16)


def likely_spans(edges: Array, breaks: Array) -> tuple[Array, Array]:
    """The spans of tokens [first, last) that are worth judging. None holds a token in `breaks`, but as its first."""
    possible = edges > _LEAST_LOGIT
    first, ends = (np.flatnonzero(possible[:, edge] & possible[:, INSIDE]) for edge in (STARTS, ENDS))
    stops = np.append(np.flatnonzero(~possible[:, INSIDE] | breaks), len(edges))
    limit = np.minimum(stops[np.searchsorted(stops, first, "right")], first + MAX_NAME_TOKENS)
    nearest = np.searchsorted(ends, first)
    start, end = expand_ranges(nearest, np.minimum(np.searchsorted(ends, limit), nearest + _ENDS_PER_START))
    return first[start], ends[end] + 1


class TaggerNetwork(nn.Module):
    def __init__(self, config: TaggerConfig, dimensions: int) -> None:
        super().__init__()
        self.config, width, projection = config, config.width, config.projection
        self.project = nn.Linear(dimensions, projection, bias=False)
        self.language = nn.Parameter(torch.zeros(len(config.languages), 2 * width))
        self.read_word = nn.Linear(4 * projection + SPELLING_FEATURES + LEXICONS * COUNT_FEATURES, 2 * width)
        self.mix_word = nn.Linear(2 * width, width)
        self.read_place = nn.Linear(SHAPE_FEATURES + ROLES * NAME_FEATURES, width)
        self.read_unspaced = nn.Linear(projection + COUNT_FEATURES + 2, width)
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (1, 3), padding=(0, d), dilation=(1, d)) for d in _DILATIONS
        )
        self.layers.to(memory_format=torch.channels_last)
        self.edges = nn.Linear(width, len(EDGES))
        self.read_span = nn.Linear(3 * width + NAME_FEATURES + 2 * len(EDGES), width)
        self.span_length = nn.Parameter(torch.zeros(MAX_NAME_TOKENS + 1, width))
        self.judge = nn.Linear(width, len(Label))
        nn.init.constant_(self.edges.bias, -2)
        self._fixed_layers: list[Convolution] = []

    def for_linking(self) -> "TaggerNetwork":
        """A copy on the CPU that is faster, and cannot be trained."""
        fixed = deepcopy(self).cpu().eval().requires_grad_(False)
        weights = fixed.layers.state_dict()
        fixed._fixed_layers = [
            Convolution(weights[f"{number}.weight"][:, :, 0].numpy(), weights[f"{number}.bias"].numpy(), dilation)
            for number, dilation in enumerate(_DILATIONS)
        ]
        return fixed

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self.judge.weight.device)

    def _forgetting(self, counts: Tensor) -> Tensor:
        """In training a name's words are all in the lexicon. So it forgets some, and most of all the rare ones."""
        if not self.training:
            return counts
        rarity = counts[..., RARITY, None]
        return counts * (torch.rand_like(rarity) > _FORGOTTEN + _FORGOTTEN_IF_RARE * rarity)

    def encode_words(self, words: Array, vocabulary: Vocabulary, lang: str) -> Tensor:
        """A vector for each WORD."""
        ids, rows = np.unique(np.append(words["pieces"], -1), return_inverse=True)
        rows = rows[:-1].reshape(words["pieces"].shape)
        most_pieces = words["pieces"].shape[2]
        projected = functional.pad(
            self.project(self._tensor(vocabulary.vectors(ids[1:]))) * _VECTOR_SCALE, (0, 0, 1, 0)
        )
        means = functional.embedding_bag(self._tensor(rows.reshape(-1, most_pieces)), projected.float(), padding_idx=0)
        first = np.where(rows[:, 1, 0] > 0, rows[:, 1, 0], rows[:, 1, -1])
        outer = (projected.index_select(0, self._tensor(row)) for row in (first, rows[:, 1, -1]))
        spelling, counts = self._tensor(words["spelling"]), self._forgetting(self._tensor(words["counts"]))
        hidden = self.read_word(torch.cat([means.view(len(words), -1), *outer, spelling, counts.flatten(1)], 1))
        if lang in self.config.languages and not (self.training and torch.rand(()) < _UNKNOWN_LANGUAGE):
            hidden = hidden + self.language[self.config.languages.index(lang)]
        return self.mix_word(hidden.relu())

    def encode_places(self, places: Places, words: Tensor, context: Tensor | None = None) -> Tensor:
        """A vector for each token, from those of its distinct `words` and from an encoder's, if there is one."""
        features = np.concatenate([places.shape, places.names[places.roles].reshape(len(places.word), -1)], 1)
        tokens = self.read_place(self._tensor(features))
        tokens = tokens + words.to(tokens.dtype).index_select(0, self._tensor(places.word))
        if context is not None:
            tokens = tokens + context[:, : self.config.width].to(tokens.dtype)
        if len((unspaced := places.unspaced).token):
            pieces = self.project(self._tensor(unspaced.vectors)).index_select(0, self._tensor(unspaced.piece))
            counts, bounds = self._tensor(unspaced.features).split([COUNT_FEATURES, 2], 1)
            more = self.read_unspaced(torch.cat([pieces * _VECTOR_SCALE, self._forgetting(counts), bounds], 1))
            tokens = tokens.index_add(0, self._tensor(unspaced.token), more.to(tokens.dtype))
        rows = np.arange(len(tokens)) + _GAP * places.text
        if self._fixed_layers and tokens.dtype == torch.float32:
            return torch.from_numpy(residual_stack(self._fixed_layers, tokens.numpy(), rows))
        length, row = -(-(int(rows[-1]) + 1) // _ROWS_STEP) * _ROWS_STEP, self._tensor(rows)
        hidden = tokens.new_zeros(length, tokens.shape[1]).index_copy(0, row, tokens)[None, None].permute(0, 3, 1, 2)
        is_token = tokens.new_zeros(length).index_fill(0, row, 1)
        for layer in self.layers:
            hidden = torch.addcmul(hidden, layer(hidden).relu_(), is_token)
        return hidden.permute(0, 2, 3, 1).reshape(length, -1).index_select(0, row)

    def judge_spans(self, places: Places, hidden: Tensor, edges: Array, first: Array, last: Array) -> Tensor:
        """Logits of each `Label`, where CONCEPT stands for any span that is no name."""
        span, token = expand_ranges(first, last)
        offsets = np.searchsorted(span, np.arange(len(first)))
        mean = functional.embedding_bag(self._tensor(token), hidden, self._tensor(offsets))
        # What speaks for the span, and what inside it speaks for a cut.
        inner = edges[token] * np.array([1, 1, -1], np.float32)
        inner[offsets, STARTS] = inner[offsets + last - first - 1, ENDS] = _LEAST_LOGIT
        outer = edges[first, STARTS], edges[last - 1, ENDS], edges[first, INSIDE]
        signs = np.tanh(np.column_stack([*outer, np.maximum.reduceat(inner, offsets)]) / 4)
        name = places.names[find_sorted(places.name_spans, span_keys(first, last))]
        ends = (hidden.index_select(0, self._tensor(at)) for at in (first, last - 1))
        read = self.read_span(torch.cat([*ends, mean, self._tensor(np.concatenate([name, signs], 1))], 1))
        return self.judge((read + self.span_length.index_select(0, self._tensor(last - first))).relu()).float()
