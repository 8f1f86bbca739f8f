"""The model of Sil, Kundu, Florian and Hamza, "Neural Cross-Lingual Entity Linking" (AAAI 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array, expand_ranges
from xel_model.candidates.search import Search, SearchSettings
from xel_model.errors import UserError
from xel_model.features.lexical import LEXICAL_FEATURES, lexical_features
from xel_model.features.sequences import Sequences, english_leads
from xel_model.networks.base import RATE_SHARE, Network, list_loss
from xel_model.networks.layers.binning import Binning
from xel_model.networks.layers.convolution import Convolution, mean_pool
from xel_model.networks.layers.decomposition import Decomposition
from xel_model.networks.layers.fine_context import FineContext
from xel_model.networks.layers.matching import PerspectiveMatching
from xel_model.networks.layers.no_answer import NoAnswer
from xel_model.networks.records import Inputs, Labels
from xel_model.networks.scores import NamedValues, Scores

_SENTENCE_REACH, _CHAIN_PIECES, _LEAD_PIECES, _MENTION_PIECES = 24, 96, 48, 4
_WIDEST_LAYER, _WIDEST_TENSOR = 100, 10  # wider ones learn at a lower rate
_UNREAD_LEADS = 0.05


@dataclass(frozen=True)
class Sil2018Config:
    chains: bool = True
    page_embedding: bool = True
    first_paragraph: bool = True
    lstms: bool = True
    lexical: bool = True
    binning: bool = True
    ldc: bool = True
    mpcm: bool = True
    balanced: bool = True
    unknown_names: bool = True  # a name that has no vector still gets its sentence
    ldc_orthogonal: bool = False
    sgd: bool = False
    tuned_words: int = 0  # the vocabulary's first pieces are trained, in English text only
    filters: int = 300
    width: int = 2
    window: int = 4
    slices: int = 10
    tensor_l2: float = 0.01
    bins: int = 100
    ldc_filters: int = 32
    perspectives: int = 20
    hidden: int = 1000
    dropout: float = 0.4


@dataclass(frozen=True)
class Sil2018Inputs[Values](Inputs[Values]):
    """A pair is a coreference chain and a candidate. Every mention of the chain takes the pair's score."""

    chain: Values  # [mentions]
    pair: Values  # [candidates]
    pair_chain: Values  # [pairs]
    pair_entity: Values  # [pairs] an index into the entities
    lexical: Values  # [pairs, LEXICAL_FEATURES]
    page_vector: Values  # [entities, dimensions]
    words: Values  # [words, dimensions]; the four texts below are padded rows of indexes into these
    english_ids: Values  # [words] the place in the English vocabulary, or -1
    sentences: Values  # [chains, pieces]
    left: Values  # [mentions, pieces] the words before the mention, then the mention
    right: Values  # [mentions, pieces] the same from the other side, in reverse
    leads: Values  # [entities, pieces] first paragraphs


def balanced_weights(is_right: Tensor, mention: Tensor) -> Tensor:
    """A right pair counts once for each wrong pair of its mention, as if it were repeated."""
    wrong = torch.bincount(mention)[mention] - 1
    return torch.where(is_right, wrong.clamp(min=1), 1).float()


class Sil2018Network(Network):
    unambiguous_share = 0.1
    mentions_per_step = 192
    batch_bytes = 12_000

    def __init__(self, config: Sil2018Config, table: Array) -> None:
        super().__init__()
        self.config, dimensions = config, table.shape[1]
        self.search = SearchSettings((), chains=config.chains)
        self.context_convolution = Convolution(dimensions, config.width, config.filters)
        self.lead_convolution = Convolution(dimensions, config.width, config.filters)
        self.page_layer = nn.Linear(dimensions, config.filters)
        # All three start as one projection, so that their cosines mean something from the first step.
        projection = self.page_layer.weight.data.normal_().T
        for convolution in (self.context_convolution, self.lead_convolution):
            convolution.weight.data.mul_(0.2).add_(projection / config.width)
        self.fine_context = FineContext(dimensions, config.filters, config.slices) if config.lstms else None
        self.decomposition = (
            Decomposition(dimensions, config.ldc_filters, config.ldc_orthogonal) if config.ldc else None
        )
        self.matching = PerspectiveMatching(config.filters, config.perspectives) if config.mpcm else None
        self.word_changes = nn.Parameter(torch.zeros(min(config.tuned_words, len(table)), dimensions))
        used = {
            "sentences_and_page": config.page_embedding,
            "sentences_and_first_paragraph": config.first_paragraph,
            "fine_context_and_page": config.lstms,
        }
        self.names = [name for name, is_used in used.items() if is_used] + list(
            LEXICAL_FEATURES[: None if config.lexical else 1]
        )
        self.binning = Binning(len(self.names), config.bins) if config.binning else nn.Identity()
        size = len(self.names) * (config.bins if config.binning else 1) + config.perspectives * config.mpcm
        size += self.decomposition.size if self.decomposition else 0
        self.classify = nn.Sequential(
            nn.Linear(size, config.hidden), nn.Sigmoid(), nn.Dropout(config.dropout), nn.Linear(config.hidden, 2)
        )
        self.no_answer = NoAnswer()

    def optimiser(self) -> torch.optim.Optimizer:
        tensor = self.fine_context.tensor.weight if self.fine_context else None
        wide = [layer.weight for layer in self.classify if isinstance(layer, nn.Linear)]

        def group(weights: nn.Parameter) -> dict[str, Any]:
            # Adam moves each weight by the same step, so a sigmoid over very many inputs would saturate at once.
            share = 1.0
            if weights is tensor:
                share = _WIDEST_TENSOR / self.config.filters
            elif any(weights is layer for layer in wide):
                share = _WIDEST_LAYER / weights.shape[1]
            # As a term of the loss, the sum of the tensor's squares would drown the gradient of the data.
            decay = self.config.tensor_l2 if weights is tensor else 0.0
            return {"params": [weights], RATE_SHARE: 1.0 if self.config.sgd else min(share, 1.0), "weight_decay": decay}

        groups = list(map(group, self.parameters()))
        return torch.optim.SGD(groups, lr=0.05) if self.config.sgd else torch.optim.AdamW(groups, lr=3e-3)

    def inputs(self, search: Search) -> Sil2018Inputs[Array]:
        if self.config.tuned_words and search.lang != search.kb.english.lang:
            raise UserError(
                f"This model has tuned English vectors, and cannot link {search.lang}. Use one without tuned_words."
            )
        mentions, tokens, sequences = search.mentions, search.tokens, Sequences(search)
        heads, chain = np.unique(mentions.head, return_inverse=True)
        start, end = sequences.pieces.at(mentions.start), sequences.pieces.at(mentions.end)
        bounds = np.append(tokens.start[tokens.opens_sentence], len(tokens.text))
        sentences = sequences.pieces.at(bounds)
        # Counted in pieces, a name without a vector at the edge of a sentence lies in neither sentence.
        marks, first, last = (
            (bounds, mentions.start, mentions.end) if self.config.unknown_names else (sentences, start, end)
        )
        opening = np.append(0, sentences)[np.searchsorted(marks, first, "right")]
        closing = sentences[np.searchsorted(marks, last)]
        order = np.argsort(chain, kind="stable")
        row, positions = expand_ranges(
            np.maximum(opening, start - _SENTENCE_REACH)[order], np.minimum(closing, end + _SENTENCE_REACH)[order]
        )
        around = sequences.at_positions(chain[order][row], positions, len(heads), _CHAIN_PIECES)
        window, length = self.config.window, self.config.window + _MENTION_PIECES
        left = sequences.in_ranges(np.maximum(opening, start - window), end, length)
        right = sequences.in_ranges(start, np.minimum(closing, end + window), length, reverse=True)

        hits = len(search.hits.query)
        pairs, pair = np.unique(chain[search.candidate_mention] * hits + search.candidate_hit, return_inverse=True)
        pair_chain, pair_hit = np.divmod(pairs, max(hits, 1))
        entities, entity = np.unique(search.hits.entity[pair_hit], return_inverse=True)
        leads = sequences.in_english(english_leads(search, entities), _LEAD_PIECES)
        words = sequences.words(around, left, right, leads)
        return Sil2018Inputs(
            mention_index=search.candidate_mention,
            query=mentions.query,
            chain=chain,
            pair=pair,
            pair_chain=pair_chain,
            pair_entity=entity,
            lexical=lexical_features(search)[pair_hit],
            page_vector=search.kb.column("page_vector", entities),
            words=words.vectors,
            english_ids=words.english_ids,
            sentences=words.rows_of(around),
            left=words.rows_of(left),
            right=words.rows_of(right),
            leads=words.rows_of(leads),
        )

    def _words(self, batch: Sil2018Inputs[Tensor]) -> Tensor:
        words, ids = functional.normalize(batch.words.float()), batch.english_ids
        tuned = ((ids >= 0) & (ids < len(self.word_changes))).nonzero()[:, 0]
        return words.index_add(0, tuned, self.word_changes[ids[tuned]]) if len(tuned) else words

    def _pair_logits(self, batch: Sil2018Inputs[Tensor]) -> tuple[Tensor, Tensor]:
        config, words = self.config, self._words(batch)
        chain, entity, sentences, leads = batch.pair_chain, batch.pair_entity, batch.sentences, batch.leads
        if self.training:  # as for a page that English lacks, which no English text links to
            leads = leads * (torch.rand(len(leads), 1, device=leads.device) >= _UNREAD_LEADS)
        context = mean_pool(self.context_convolution(words, sentences).tanh(), sentences)[chain]
        lead = mean_pool(self.lead_convolution(words, leads).tanh(), leads)[entity]
        page = self.page_layer(functional.normalize(batch.page_vector.float())).tanh()[entity]
        compared = [(context, page)] * config.page_embedding + [(context, lead)] * config.first_paragraph
        if self.fine_context:
            compared.append(
                (self.fine_context(words, batch.left, batch.right, batch.chain, len(sentences))[chain], page)
            )
        cosines = [functional.cosine_similarity(a.float(), b.float())[:, None] for a, b in compared]
        values = torch.cat([*cosines, batch.lexical[:, : None if config.lexical else 1]], 1)
        parts = [self.binning(values)]
        if self.decomposition:
            parts.append(self.decomposition(words, sentences[chain], leads[entity]))
        if self.matching:
            parts.append(self.matching(context, lead))
        return self.classify(torch.cat(parts, 1)).float(), values

    def forward(self, batch: Sil2018Inputs[Tensor], labels: Labels[Tensor] | None = None) -> Scores:
        if len(batch.pair):
            classes, values = self._pair_logits(batch)
        else:
            classes, values = batch.lexical.new_zeros(0, 2), batch.lexical.new_zeros(0, len(self.names))
        classes = classes[batch.pair]
        logits = classes[:, 1] - classes[:, 0]
        scores = Scores(logits, self.no_answer(batch), signals=NamedValues(self.names, values, batch.pair))
        if labels:
            # The paper's loss judges each pair by itself. The threshold for NIL is fitted beside it.
            scores.loss = list_loss(logits.detach(), scores.none, batch.mention_index, labels.answer)
            if len(logits):
                scores.loss = scores.loss + self._pair_loss(classes, batch.mention_index, labels.answer)
        return scores

    def _pair_loss(self, classes: Tensor, mention: Tensor, answer: Tensor) -> Tensor:
        is_right = answer[mention] == torch.arange(len(classes), device=classes.device)
        losses = functional.cross_entropy(classes, is_right.long(), reduction="none")
        weights = balanced_weights(is_right, mention) if self.config.balanced else torch.ones_like(losses)
        return (losses * weights).sum() / weights.sum()
