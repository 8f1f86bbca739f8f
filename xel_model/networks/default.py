"""The default ranker of `ranking.py` as PyTorch trains it."""

import warnings
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array
from xel_model.features.tabular import CANDIDATE_FEATURES, CASE_FEATURES, NAME_FEATURES
from xel_model.kb.reader import TYPES
from xel_model.networks.base import Network, list_loss
from xel_model.networks.ranking import INPUTS, DefaultConfig, DefaultInputs, DefaultRanker
from xel_model.networks.records import NO_TYPE, Labels
from xel_model.networks.scores import Scores
from xel_model.networks.soap import Soap

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

_SIDE_LOSS_WEIGHT = 0.3  # of the first pass and the types
_MOST_FADING, _MOST_NOISE = 0.4, 0.05
# How often training takes away a passage's words, its capitals, an entity's text, and the wikis other than English.
_NO_WORDS, _NO_CAPITALS, _NO_TEXT, _ENGLISH_ALONE = 0.05, 0.15, 0.05, 0.1


class ListLayers(nn.Module):
    """The weights of one pass."""

    def __init__(self, inputs: int, mention_inputs: int, hidden: int) -> None:
        super().__init__()
        self.read = nn.Linear(inputs, hidden)
        self.read_mention = nn.Linear(mention_inputs, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.read_rivals = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1)
        self.direct = nn.Linear(inputs, 1)
        self.none = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.SiLU(), nn.Linear(hidden, 2))


def _partly_blanked(batch: DefaultInputs[Tensor]) -> DefaultInputs[Tensor]:
    """As in a language that the vectors do not cover, a script without capitals, a stub, a KB of English alone."""
    device, features, names = batch.passage.device, batch.features.clone(), batch.name_features.clone()
    chance = torch.rand(int(batch.passage.max()) + 1, 3, device=device)[batch.passage]
    contexts = torch.cat([batch.contexts[:-1] * (chance[:, :1] >= _NO_WORDS), batch.contexts[-1:]])
    names[chance[:, 1] < _NO_CAPITALS, : len(CASE_FEATURES)] = 0
    is_stub = torch.rand(len(batch.page_vector), device=device) < _NO_TEXT
    pages = torch.where(is_stub[:, None], batch.title_vector, batch.page_vector)
    features[is_stub[batch.entity], CANDIDATE_FEATURES.index("has_text")] = 0
    is_alone = chance[:, 2] < _ENGLISH_ALONE
    names[is_alone, NAME_FEATURES.index("kb_has_editions")] = 0
    features[is_alone[batch.mention_index], CANDIDATE_FEATURES.index("editions")] = 0
    return replace(batch, features=features, name_features=names, contexts=contexts, page_vector=pages)


class DefaultNetwork(DefaultRanker, Network):
    epochs = 1.5

    def __init__(self, config: DefaultConfig, table: Array) -> None:
        super().__init__()
        self.config, self.search, self.hides_evidence = config, config.search, config.hiding
        self.tagger_width = config.tagger_width
        self.project_context = nn.Linear(2 * table.shape[1], config.projection + len(TYPES))
        self.project_entity = nn.Linear(2 * table.shape[1], config.projection + len(TYPES))
        self.first = ListLayers(len(INPUTS), len(NAME_FEATURES) + 1, config.hidden)
        self.second = ListLayers(config.hidden + 5, len(NAME_FEATURES) + 3, config.hidden * 2 // 3)

    def optimiser(self) -> torch.optim.Optimizer:
        return Soap(self.parameters(), lr=6e-3, weight_decay=0.02)

    def _varied(self, batch: DefaultInputs[Tensor], cosines: Tensor) -> Tensor:
        """Across languages cosines are lower and less sure. Half of the passages are made so, to some degree."""
        if not (self.training and self.config.hiding):
            return cosines
        degree = (torch.rand(int(batch.passage.max()) + 1, 1, device=cosines.device) * 2 - 1).clamp(min=0)
        change = (cosines != 0) * _MOST_NOISE * torch.randn_like(cosines) - _MOST_FADING * cosines
        return cosines + degree[batch.passage[batch.mention_index]] * change

    def forward(self, batch: DefaultInputs[Tensor], labels: Labels[Tensor] | None = None) -> Scores:
        scores, first_pass = self.rank(_partly_blanked(batch) if self.training and self.config.hiding else batch)
        if labels:
            passes = first_pass, (scores.candidates, scores.none)
            first, last = (list_loss(*logits, batch.mention_index, labels.answer) for logits in passes)
            scores.loss = last + _SIDE_LOSS_WEIGHT * (first + _type_loss(scores, labels))
        return scores


def _type_loss(scores: Scores, labels: Labels[Tensor]) -> Tensor:
    assert scores.entity_types is not None and scores.mention_types is not None
    pairs = (scores.entity_types, labels.candidate_type), (scores.mention_types, labels.mention_type)
    losses = [
        functional.cross_entropy(logits.float(), types, ignore_index=NO_TYPE, reduction="sum")
        / (types != NO_TYPE).sum().clamp(min=1)
        for logits, types in pairs
    ]
    return losses[0] + losses[1]
