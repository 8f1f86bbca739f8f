"""The default ranker: it ranks a mention's whole list twice, the second time knowing the other answers.

`default.py` trains it with PyTorch. On a CPU, `FixedRanker` links with NumPy.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xel_model import ops
from xel_model.arrays import Array
from xel_model.candidates.search import SOURCES, Search, SearchSettings
from xel_model.errors import UserError
from xel_model.features.coherence import GRAPH_FEATURES
from xel_model.features.context import CONTEXTS, context_vectors
from xel_model.features.tabular import CANDIDATE_FEATURES, candidate_features, name_features
from xel_model.kb.reader import TYPES
from xel_model.networks.records import Inputs, Predictions, Signal
from xel_model.networks.scores import NamedValues, Scores, log_probabilities
from xel_model.ops import Layer, Values
from xel_model.tagging.layers import FULL_WIDTH, USUAL_WIDTH

COSINES = (*(f"page_and_{context}" for context in CONTEXTS), "title_and_name", "title_and_near")
_COMPARED = [
    CANDIDATE_FEATURES.index(name) for name in ("similar", "popularity", "shared_neighbours", "linked_from_others")
]
_BEHIND = [f"{name}_against_best" for name in (*COSINES, *(CANDIDATE_FEATURES[index] for index in _COMPARED))]
INPUTS = (*CANDIDATE_FEATURES, *COSINES, *_BEHIND, "learned_fit", "same_type")
_GRAPH = [CANDIDATE_FEATURES.index(name) for name in GRAPH_FEATURES]
_BELIEF = CANDIDATE_FEATURES.index("belief")
_NAME, _NEAR, _PASSAGE = map(CONTEXTS.index, ("name", "near", "passage"))
_COSINE_SCALE, _PROJECTION_SCALE = 3, 4
_SHORTEST_OTHERS = 0.05  # so that rounding is not blown up where a passage has no other name


@dataclass(frozen=True)
class DefaultConfig:
    hidden: int = 96
    projection: int = 32
    similar: bool = True
    longer_names: bool = True
    nicknames: bool = True
    near_titles: bool = True
    context_words: bool = True
    graph: bool = True
    second_pass: bool = True
    hiding: bool = True
    tagger_width: int = USUAL_WIDTH

    def __post_init__(self) -> None:
        if not 0 < self.tagger_width <= FULL_WIDTH:
            raise UserError(f"Give tagger_width a value from 1 to {FULL_WIDTH}, not {self.tagger_width}.")

    @property
    def search(self) -> SearchSettings:
        return SearchSettings(tuple(source for source in SOURCES if getattr(self, source)), shortlist=True)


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


class Pass(NamedTuple):
    candidates: Values  # [candidates] logits
    none: Values  # [mentions, 2] logits


def _project(layer: Layer, first: Values, second: Values) -> Values:
    """The layer over both vectors side by side, without the cost of copying them so."""
    weight, half = layer.weight * _PROJECTION_SCALE, first.shape[1]
    return ops.product(first, weight[:, :half], layer.bias) + ops.product(second, weight[:, half:])


def _behind_best(values: Values, mention: Values, size: int) -> Values:
    return values - ops.take(ops.segment_max(values, mention, size, -10.0), mention)


def _rank_lists(
    layers: Any, batch: DefaultInputs[Values], candidates: Values, mentions: Values, belief: Values
) -> tuple[Pass, Values]:
    """Scores each candidate beside a summary of its rivals, and scores having no answer. Also gives its hidden rows."""
    mention, about = batch.mention_index, ops.linear(layers.read_mention, mentions)
    hidden = ops.silu(ops.plus_taken(ops.linear(layers.read, candidates), about, mention))
    rivals = ops.segment_sum(hidden * ops.like(belief[:, None], hidden), mention, len(mentions))
    mixed = ops.plus_taken(ops.linear(layers.mix, hidden), ops.linear(layers.read_rivals, rivals), mention)
    hidden = hidden + ops.silu(mixed)
    logits = (ops.linear(layers.score, hidden) + ops.linear(layers.direct, candidates))[:, 0]
    doubt = ops.silu(ops.linear(layers.none[0], ops.side_by_side([rivals, ops.silu(about)])))
    return Pass(logits, ops.linear(layers.none[2], doubt)), hidden


def _agreement(batch: DefaultInputs[Values], chances: Values, pages: Values) -> Values:
    """Each candidate against the first pass's answers: for other names, twice, and for the same name."""
    mention, entity = batch.mention_index, batch.entity
    share = chances / ops.counts(batch.query)[batch.query][mention]
    answers = ops.as_float(ops.bag_sums(pages, entity, batch.offsets, share))

    def sums(values: Values, group: Values) -> Values:
        numbers = ops.numbered(group)
        return ops.take(ops.segment_sum(values, numbers, len(numbers)), numbers)

    others = ops.unit_rows(sums(answers, batch.passage) - sums(answers, batch.query), _SHORTEST_OTHERS)
    cosine = ops.bag_dots(others, pages, entity, batch.offsets) * _COSINE_SCALE
    same_name, in_passage = (sums(share, of[mention] * len(pages) + entity) for of in (batch.query, batch.passage))
    return ops.side_by_side([cosine, (in_passage - same_name).clip(max=1), same_name])


class DefaultRanker:
    """Its subclasses hold the weights, as arrays or as PyTorch's modules."""

    config: Any
    project_context: Layer
    project_entity: Layer
    first: Any
    second: Any

    def inputs(self, search: Search) -> DefaultInputs[Array]:
        entities, entity = np.unique(search.hits.entity[search.candidate_hit], return_inverse=True)
        query = search.mentions.query
        features, contexts = candidate_features(search)[search.candidate_hit], context_vectors(search)
        if not self.config.graph:
            features[:, _GRAPH] = 0
        if not self.config.context_words:
            contexts[:-1] = 0
        return DefaultInputs(
            mention_index=search.candidate_mention,
            offsets=np.searchsorted(search.candidate_mention, np.arange(len(query) + 1)),
            query=query,
            passage=search.mentions.passage,
            entity=entity,
            features=features,
            name_features=name_features(search)[query],
            contexts=contexts,
            page_vector=search.kb.column("page_vector", entities),
            title_vector=search.kb.title_vectors(entities, search.lang),
        )

    def _varied(self, batch: DefaultInputs[Values], cosines: Values) -> Values:
        """Training adds noise here."""
        return cosines

    def rank(self, batch: DefaultInputs[Values]) -> tuple[Scores, Pass]:
        """The scores, and those of the first pass alone."""
        mention, entity, size, contexts = batch.mention_index, batch.entity, len(batch.query), batch.contexts
        pages, titles = ops.unit_rows(batch.page_vector), ops.unit_rows(batch.title_vector)
        pairs = [(context, pages) for context in contexts] + [(contexts[_NAME], titles), (contexts[_NEAR], titles)]
        cosines = ops.side_by_side([ops.bag_dots(*pair, entity, batch.offsets) for pair in pairs])
        cosines = self._varied(batch, cosines) * _COSINE_SCALE

        of_mention = _project(self.project_context, contexts[_NAME], contexts[_NEAR])
        of_entity, codes = ops.take(_project(self.project_entity, pages, titles), entity), self.config.projection
        fit = (ops.take(of_mention[:, :codes], mention) * of_entity[:, :codes]).sum(1) / max(1, codes)
        mention_types, entity_types = of_mention[:, codes:], of_entity[:, codes:]
        same_type = ops.detached((ops.take(ops.softmax(mention_types), mention) * ops.softmax(entity_types)).sum(1))
        compared = _behind_best(ops.side_by_side([cosines, batch.features[:, _COMPARED]]), mention, size)
        inputs = ops.side_by_side([batch.features, cosines, compared, fit, same_type])
        names = ops.side_by_side([batch.name_features, contexts[_PASSAGE].any(1)])

        first, hidden = _rank_lists(self.first, batch, inputs, names, batch.features[:, _BELIEF])
        last = first
        if self.config.second_pass:
            chances, no_chances = (ops.exp(ops.detached(logs)) for logs in log_probabilities(*first, mention))
            agreement = _agreement(batch, chances, pages)
            more = ops.side_by_side([hidden, agreement, _behind_best(agreement[:, 0], mention, size), chances])
            change, _ = _rank_lists(self.second, batch, more, ops.side_by_side([names, no_chances]), chances)
            last = Pass(first.candidates + change.candidates, first.none + change.none)
        return Scores(*last, entity_types, mention_types, signals=NamedValues(INPUTS, inputs)), first


class FixedRanker(DefaultRanker):
    """A trained ranker, in NumPy."""

    batch_bytes = 1 << 30
    is_on_gpu = has_encoder = False

    def __init__(self, config: DefaultConfig, weights: Mapping[str, Array]) -> None:
        self.config, self.search, self._weights = config, config.search, weights
        vars(self).update(vars(ops.as_attributes(weights)))

    @staticmethod
    def fits(config: DefaultConfig, weights: Mapping[str, Array]) -> bool:
        sizes = weights["first.read.weight"].shape, len(weights["project_entity.bias"]) - len(TYPES)
        return sizes == ((config.hidden, len(INPUTS)), config.projection)

    def predict(self, inputs: Any) -> Predictions:
        return self.rank(inputs)[0].predictions(inputs.mention_index, np.asarray)

    def signals(self, inputs: Any) -> dict[str, Signal]:
        """This needs gradients, and so PyTorch."""
        import torch

        from xel_model.networks.default import DefaultNetwork

        network = DefaultNetwork(self.config, inputs.page_vector)
        network.load_state_dict({name: torch.tensor(values) for name, values in self._weights.items()})
        return network.eval().signals(inputs)
