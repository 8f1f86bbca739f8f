"""The default network: it ranks a mention's whole list twice, the second time knowing the other answers."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array
from xel_model.candidates.search import SOURCES, Search, SearchSettings
from xel_model.errors import UserError
from xel_model.features.coherence import GRAPH_FEATURES
from xel_model.features.context import CONTEXTS, context_vectors
from xel_model.features.tabular import (
    CANDIDATE_FEATURES,
    CASE_FEATURES,
    NAME_FEATURES,
    candidate_features,
    name_features,
)
from xel_model.kb.reader import TYPES
from xel_model.networks.base import NamedValues, Network, Scores, list_loss, log_probabilities, segment_max, segment_sum
from xel_model.networks.records import NO_TYPE, Inputs, Labels
from xel_model.networks.soap import Soap
from xel_model.tagging.network import FULL_WIDTH

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

COSINES = (*(f"page_and_{context}" for context in CONTEXTS), "title_and_name", "title_and_near")
_COMPARED = [
    CANDIDATE_FEATURES.index(name) for name in ("similar", "popularity", "shared_neighbours", "linked_from_others")
]
_BEHIND = [f"{name}_against_best" for name in (*COSINES, *(CANDIDATE_FEATURES[index] for index in _COMPARED))]
_INPUTS = (*CANDIDATE_FEATURES, *COSINES, *_BEHIND, "learned_fit", "same_type")
_GRAPH = [CANDIDATE_FEATURES.index(name) for name in GRAPH_FEATURES]
_HAS_TEXT, _BELIEF = CANDIDATE_FEATURES.index("has_text"), CANDIDATE_FEATURES.index("belief")
_COSINE_SCALE, _PROJECTION_SCALE = 3, 4
_SIDE_LOSS_WEIGHT = 0.3  # of the first pass and the types
_MOST_FADING, _MOST_NOISE = 0.4, 0.05


@dataclass(frozen=True)
class DefaultConfig:
    hidden: int = 128
    projection: int = 32
    similar: bool = True
    longer_names: bool = True
    nicknames: bool = True
    near_titles: bool = True
    context_words: bool = True
    graph: bool = True
    second_pass: bool = True
    hiding: bool = True
    tagger_width: int = FULL_WIDTH

    def __post_init__(self) -> None:
        if not 0 < self.tagger_width <= FULL_WIDTH:
            raise UserError(f"Give tagger_width a value from 1 to {FULL_WIDTH}, not {self.tagger_width}.")


@dataclass(frozen=True)
class DefaultInputs[Values](Inputs[Values]):
    offsets: Values  # [mentions + 1] where each mention's candidates begin
    passage: Values  # [mentions]
    entity: Values  # [candidates] an index into the entities
    features: Values  # [candidates, CANDIDATE_FEATURES]
    name_features: Values  # [mentions, NAME_FEATURES]
    contexts: Values  # [CONTEXTS, mentions, dimensions] unit vectors, or zero where nothing is known
    page_vector: Values  # [entities, dimensions] of any length
    title_vector: Values  # [entities, dimensions] of any length


def _paired_cosines(batch: DefaultInputs[Tensor], contexts: Tensor, entities: Tensor) -> Tensor:
    """Each candidate's entity against its mention's context, without copying a vector for each candidate."""
    values = contexts.new_zeros(len(batch.mention_index))
    layout = batch.offsets, batch.entity, values, (len(contexts), len(entities))
    pattern = torch.sparse_csr_tensor(*layout, device=values.device, check_invariants=False)
    with torch.autocast(contexts.device.type, enabled=False):
        return torch.sparse.sampled_addmm(pattern, contexts, entities.T, beta=0).values() if len(values) else values


def _project(layer: nn.Linear, first: Tensor, second: Tensor) -> Tensor:
    """The layer over both vectors side by side, without the cost of copying them so."""
    for_first, for_second = (layer.weight * _PROJECTION_SCALE).chunk(2, 1)
    return functional.linear(first, for_first, layer.bias) + functional.linear(second, for_second)


def _behind_best(values: Tensor, mention: Tensor, size: int) -> Tensor:
    return values - segment_max(values, mention, size, -10.0)[mention]


class ListRanker(nn.Module):
    """Scores each candidate beside a summary of its rivals, and scores having no answer."""

    def __init__(self, inputs: int, mention_inputs: int, hidden: int) -> None:
        super().__init__()
        self.read = nn.Linear(inputs, hidden)
        self.read_mention = nn.Linear(mention_inputs, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.read_rivals = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1)
        self.direct = nn.Linear(inputs, 1)
        self.none = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.SiLU(), nn.Linear(hidden, 2))

    def forward(self, candidates: Tensor, mentions: Tensor, mention: Tensor, belief: Tensor) -> tuple[Tensor, ...]:
        about = self.read_mention(mentions)
        hidden = functional.silu(self.read(candidates) + about.index_select(0, mention))
        rivals = segment_sum(hidden * belief[:, None].to(hidden.dtype), mention, len(mentions))
        hidden = hidden + functional.silu(self.mix(hidden) + self.read_rivals(rivals).index_select(0, mention))
        logits = (self.score(hidden) + self.direct(candidates))[:, 0]
        return logits, self.none(torch.cat([rivals, functional.silu(about)], 1)), hidden


class DefaultNetwork(Network):
    epochs = 2.0

    def __init__(self, config: DefaultConfig, table: Array) -> None:
        super().__init__()
        self.config = config
        self.search = SearchSettings(tuple(source for source in SOURCES if getattr(config, source)), shortlist=True)
        self.hides_evidence = config.hiding
        self.project_context = nn.Linear(2 * table.shape[1], config.projection + len(TYPES))
        self.project_entity = nn.Linear(2 * table.shape[1], config.projection + len(TYPES))
        self.first = ListRanker(len(_INPUTS), len(NAME_FEATURES) + 1, config.hidden)
        self.second = ListRanker(config.hidden + 5, len(NAME_FEATURES) + 3, config.hidden * 2 // 3)

    def optimiser(self) -> torch.optim.Optimizer:
        return Soap(self.parameters(), lr=6e-3, weight_decay=0.02)

    def inputs(self, search: Search) -> DefaultInputs[Array]:
        entities, entity = np.unique(search.hits.entity[search.candidate_hit], return_inverse=True)
        query = search.mentions.query
        return DefaultInputs(
            mention_index=search.candidate_mention,
            offsets=np.searchsorted(search.candidate_mention, np.arange(len(query) + 1)),
            query=query,
            passage=search.mentions.passage,
            entity=entity,
            features=candidate_features(search)[search.candidate_hit],
            name_features=name_features(search)[query],
            contexts=context_vectors(search),
            page_vector=search.kb.column("page_vector", entities),
            title_vector=search.kb.title_vectors(entities, search.lang),
        )

    def _read(self, batch: DefaultInputs[Tensor]) -> tuple[Tensor, ...]:
        """Features, name features, contexts, page and title vectors; in training, with some blanked out."""
        features, names, contexts = batch.features.float(), batch.name_features.float(), batch.contexts.float()
        pages, titles = (
            functional.normalize(batch.page_vector.float()),
            functional.normalize(batch.title_vector.float()),
        )
        if not self.config.graph:
            features = features.index_fill(1, torch.tensor(_GRAPH, device=features.device), 0)
        blank = torch.full_like(batch.passage, not self.config.context_words, dtype=torch.bool)
        if self.training and self.config.hiding:
            # As in a language that the vectors do not cover, a script without capitals, a page without text,
            # a KB of English alone.
            chance = torch.rand(int(batch.passage.max()) + 1, 3, device=pages.device)[batch.passage]
            blank |= chance[:, 0] < 0.05
            names = names.clone()
            names[chance[:, 1] < 0.15, : len(CASE_FEATURES)] = 0
            stub = torch.rand(len(pages), device=pages.device) < 0.05
            pages[stub] = titles[stub]
            features = features.clone()
            alone = chance[:, 2] < 0.1
            names[alone, NAME_FEATURES.index("kb_has_editions")] = 0
            features[alone[batch.mention_index], CANDIDATE_FEATURES.index("editions")] = 0
            features[stub[batch.entity], _HAS_TEXT] = 0
        if self.training or not self.config.context_words:
            contexts = torch.cat([contexts[:-1] * ~blank[:, None], contexts[-1:]])
        return features, names, contexts, pages, titles

    def _cosines(self, batch: DefaultInputs[Tensor], contexts: Tensor, pages: Tensor, titles: Tensor) -> Tensor:
        pairs = [(context, pages) for context in contexts] + [(context, titles) for context in contexts[:2]]
        cosines = torch.stack([_paired_cosines(batch, *pair) for pair in pairs], 1)
        if not (self.training and self.config.hiding):
            return cosines
        # Across languages cosines are lower and less sure. Half of the passages are made so, to some degree.
        degree = (torch.rand(int(batch.passage.max()) + 1, 1, device=pages.device) * 2 - 1).clamp(min=0)
        change = (cosines != 0) * _MOST_NOISE * torch.randn_like(cosines) - _MOST_FADING * cosines
        return cosines + degree[batch.passage[batch.mention_index]] * change

    def forward(self, batch: DefaultInputs[Tensor], labels: Labels[Tensor] | None = None) -> Scores:
        mention, entity, size = batch.mention_index, batch.entity, len(batch.query)
        features, names, contexts, pages, titles = self._read(batch)
        cosines = self._cosines(batch, contexts, pages, titles) * _COSINE_SCALE
        split = [self.config.projection, len(TYPES)]
        context_codes, mention_types = _project(self.project_context, contexts[0], contexts[1]).split(split, 1)
        entity_codes, entity_types = _project(self.project_entity, pages, titles).split(split, 1)
        entity_types = entity_types.index_select(0, entity)
        fit = (context_codes.index_select(0, mention) * entity_codes.index_select(0, entity)).sum(1) / max(
            1, self.config.projection
        )
        same_type = (mention_types.softmax(1)[mention] * entity_types.softmax(1)).sum(1).detach()
        compared = _behind_best(torch.cat([cosines, features[:, _COMPARED]], 1), mention, size)
        inputs = torch.cat([features, cosines, compared, fit[:, None], same_type[:, None]], 1)
        names = torch.cat([names, contexts[3].any(1, keepdim=True)], 1)

        logits, none, hidden = self.first(inputs, names, mention, features[:, _BELIEF])
        passes = [(logits, none)]
        if self.config.second_pass:
            chances, no_chances = (p.detach().exp() for p in log_probabilities(logits, none, mention))
            agreement = self._agreement(batch, chances, pages)
            extra = torch.cat([agreement, _behind_best(agreement[:, :1], mention, size), chances[:, None]], 1)
            change, none_change, _ = self.second(
                torch.cat([hidden, extra], 1), torch.cat([names, no_chances], 1), mention, chances
            )
            passes.append((logits + change, none + none_change))
        scores = Scores(*passes[-1], entity_types, mention_types, signals=NamedValues(_INPUTS, inputs))
        if labels:
            first, last = (list_loss(*passes[number], mention, labels.answer) for number in (0, -1))
            scores.loss = last + _SIDE_LOSS_WEIGHT * (first + _type_loss(scores, labels))
        return scores

    def _agreement(self, batch: DefaultInputs[Tensor], chances: Tensor, pages: Tensor) -> Tensor:
        """Each candidate against the first pass's answers: for other names, twice, and for the same name."""
        mention, entity, query, passage = batch.mention_index, batch.entity, batch.query, batch.passage
        queries, passages = int(query.max()) + 1, int(passage.max()) + 1
        repeats = torch.bincount(query)[query]
        share = chances / repeats[mention]
        answers = functional.embedding_bag(
            entity, pages, batch.offsets[:-1], mode="sum", per_sample_weights=share
        ).float()
        others = segment_sum(answers, passage, passages)[passage] - segment_sum(answers, query, queries)[query]
        # A floor on the length, so that rounding is not blown up where there is no other name.
        cosine = _paired_cosines(batch, functional.normalize(others, eps=0.05), pages) * _COSINE_SCALE

        def total_for(group: Tensor) -> Tensor:
            keys, inverse = torch.unique(group[mention] * len(pages) + entity, return_inverse=True)
            return segment_sum(share, inverse, len(keys))[inverse]

        same_name = total_for(query)
        return torch.stack([cosine, (total_for(passage) - same_name).clamp(max=1), same_name], 1)


def _type_loss(scores: Scores, labels: Labels[Tensor]) -> Tensor:
    assert scores.entity_types is not None and scores.mention_types is not None
    pairs = (scores.entity_types, labels.candidate_type), (scores.mention_types, labels.mention_type)
    losses = [
        functional.cross_entropy(logits.float(), types, ignore_index=NO_TYPE, reduction="sum")
        / (types != NO_TYPE).sum().clamp(min=1)
        for logits, types in pairs
    ]
    return losses[0] + losses[1]
