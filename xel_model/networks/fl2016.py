"""The model of Francis-Landau, Durrett and Klein, "Capturing Semantic Similarity for Entity Linking with
Convolutional Neural Networks" (NAACL 2016)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array
from xel_model.candidates.search import Search, SearchSettings
from xel_model.features.indicators import BUCKETS, INDICATORS, latent_indicators
from xel_model.features.sequences import Sequences, english_leads
from xel_model.networks.base import Network, list_loss
from xel_model.networks.layers.convolution import PADDING, Convolution, sum_pool
from xel_model.networks.layers.no_answer import NoAnswer
from xel_model.networks.records import Inputs, Labels
from xel_model.networks.scores import NamedValues, Scores
from xel_model.ops import segment_max, segment_sum

_SOURCES, _TARGETS = ("name", "context", "document"), ("title", "article")
COSINES = tuple(f"{source}_and_{target}" for source, target in product(_SOURCES, _TARGETS))
_CONTEXT_REACH, _NAME_PIECES, _DOCUMENT_PIECES, _ARTICLE_PIECES = 10, 12, 500, 64
# Cosines of ReLU outputs vary little, so their weights must move faster than the filters'.
_LINEAR_SCALE = 10
_OF_THE_NAME = INDICATORS.index("tf_idf_cosine")  # the indicators before it do not read the text
_FIRST_BIAS = -1.0  # filters that fire on half of all windows would give every long text the same topics


@dataclass(frozen=True)
class Fl2016Config:
    sparse: bool = True
    convolutions: bool = True
    latent_queries: bool = True
    centred: bool = True
    text_only_ranks: bool = True
    width: int = 5
    filters: int = 150


@dataclass(frozen=True)
class Fl2016Inputs[Values](Inputs[Values]):
    passage: Values  # [mentions]
    entity: Values  # [candidates] an index into the entities
    words: Values  # [words, dimensions]; the five texts below are padded rows of indexes into these
    name: Values  # [mentions, pieces]
    context: Values  # [mentions, pieces]
    document: Values  # [passages, pieces]
    title: Values  # [entities, pieces]
    article: Values  # [entities, pieces]
    latent_candidate: Values  # [latent queries] the candidate that each finds
    indicators: Values  # [latent queries, INDICATORS] indexes into the sparse weights


def sum_out(scores: Tensor, group: Tensor, size: int) -> Tensor:
    """log Σ exp(score) in each group, such as a candidate's latent queries."""
    top = segment_max(scores, group, size, -1e9).detach()
    return segment_sum((scores - top[group]).exp(), group, size).clamp(min=1e-9).log() + top


def centred(cosines: Tensor, is_read: Tensor, mention: Tensor, size: int) -> Tensor:
    """Each cosine less the mean of its mention's. A page with no English text to read gets that mean.

    The order of the others stays as it is, but NIL no longer wins wherever a language has lower cosines than English.
    """
    weight = is_read[:, None].to(cosines.dtype)
    mean = segment_sum(cosines * weight, mention, size) / segment_sum(weight, mention, size).clamp(min=1)
    return (cosines - mean[mention]) * weight


class Fl2016Network(Network):
    unambiguous_share = 0.1
    mentions_per_step = 192
    batch_bytes = 30_000

    def __init__(self, config: Fl2016Config, table: Array) -> None:
        super().__init__()
        self.config = config
        self.search = SearchSettings(("substrings",) * config.latent_queries, context=False)
        self.convolutions = nn.ModuleDict(
            {name: Convolution(table.shape[1], config.width, config.filters) for name in _SOURCES + _TARGETS}
        )
        # All start with the same filters, so that their cosines mean something from the first step.
        nn.init.constant_(self.context_convolution.get_parameter("bias"), _FIRST_BIAS)
        for convolution in self.convolutions.values():
            convolution.load_state_dict(self.context_convolution.state_dict())
        self.cosine_weights = nn.Parameter(torch.full((len(COSINES),), 0.1))
        self.sparse_weights = nn.Parameter(torch.zeros(len(INDICATORS) * BUCKETS))
        self.no_answer = NoAnswer()

    @property
    def context_convolution(self) -> nn.Module:
        return self.convolutions["context"]

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=3e-3, weight_decay=0.0)

    def inputs(self, search: Search) -> Fl2016Inputs[Array]:
        mentions, sequences = search.mentions, Sequences(search)
        start, end = sequences.pieces.at(mentions.start), sequences.pieces.at(mentions.end)
        bounds = sequences.pieces.at(search.tokens.text_offsets)
        before = np.maximum(start - _CONTEXT_REACH, bounds[mentions.passage])
        after = np.minimum(end + _CONTEXT_REACH, bounds[mentions.passage + 1])
        name = sequences.in_ranges(start, end, _NAME_PIECES)
        context = sequences.in_ranges(before, after, _NAME_PIECES + 2 * _CONTEXT_REACH)
        document = sequences.in_ranges(bounds[:-1], bounds[1:], _DOCUMENT_PIECES)
        entities, entity = np.unique(search.hits.entity[search.candidate_hit], return_inverse=True)
        title = sequences.in_english(search.kb.titles(entities, english_only=False), _NAME_PIECES)
        article = sequences.in_english(english_leads(search, entities), _ARTICLE_PIECES)
        candidate, indicators = latent_indicators(search)
        words = sequences.words(name, context, document, title, article)
        return Fl2016Inputs(
            mention_index=search.candidate_mention,
            query=mentions.query,
            passage=mentions.passage,
            entity=entity,
            words=words.vectors,
            name=words.rows_of(name),
            context=words.rows_of(context),
            document=words.rows_of(document),
            title=words.rows_of(title),
            article=words.rows_of(article),
            latent_candidate=candidate,
            indicators=indicators,
        )

    def _cosines(self, batch: Fl2016Inputs[Tensor]) -> Tensor:
        words = functional.normalize(batch.words.float())

        def topics(name: str, texts: Tensor) -> Tensor:
            return functional.normalize(sum_pool(self.convolutions[name](words, texts).relu(), texts).float())

        sources = (
            topics("name", batch.name)[batch.mention_index],
            topics("context", batch.context)[batch.mention_index],
            topics("document", batch.document)[batch.passage[batch.mention_index]],
        )
        targets = topics("title", batch.title)[batch.entity], topics("article", batch.article)[batch.entity]
        cosines = torch.stack([(source * target).sum(1) for source, target in product(sources, targets)], 1)
        if not self.config.centred:
            return cosines
        return centred(cosines, (batch.article != PADDING).any(1)[batch.entity], batch.mention_index, len(batch.query))

    def forward(self, batch: Fl2016Inputs[Tensor], labels: Labels[Tensor] | None = None) -> Scores:
        size = len(batch.mention_index)
        cosines = (
            self._cosines(batch)
            if self.config.convolutions and size
            else self.cosine_weights.new_zeros(size, len(COSINES))
        )
        sparse = self.sparse_weights[batch.indicators] * _LINEAR_SCALE * self.config.sparse
        # The cosines do not depend on the query, so they stand outside the sum.
        values = torch.cat([cosines, sum_out(sparse.sum(1), batch.latent_candidate, size)[:, None]], 1)
        logits = (values[:, :-1] * self.cosine_weights).sum(1) * _LINEAR_SCALE + values[:, -1]
        if self.config.text_only_ranks:
            # Text in another language resembles every English page less, so it must not speak for NIL.
            by_name = sum_out(sparse[:, :_OF_THE_NAME].sum(1), batch.latent_candidate, size)
            wanted, given = (sum_out(x, batch.mention_index, len(batch.query)) for x in (by_name, logits))
            logits = logits + (wanted - given)[batch.mention_index]
        scores = Scores(logits, self.no_answer(batch), signals=NamedValues((*COSINES, "sparse_features"), values))
        if labels:
            # Having no answer is one of the choices, so the sparse features learn that a part of a name is weak.
            scores.loss = list_loss(logits, scores.none, batch.mention_index, labels.answer)
        return scores
