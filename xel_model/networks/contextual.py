"""The contextual network: the default one, corrected by how well each entity fits what an encoder read."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from xel_model.arrays import Array, expand_ranges, offsets_of
from xel_model.candidates.search import Search
from xel_model.encoding.encoder import Encoder
from xel_model.encoding.pretrained import FixedParts, blank_transformer, fetch_encoder
from xel_model.encoding.windows import Windows, cut_windows
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import Network, list_loss
from xel_model.networks.default import DefaultNetwork
from xel_model.networks.ranking import DefaultConfig, DefaultInputs
from xel_model.networks.records import Labels
from xel_model.networks.scores import Scores, log_probabilities
from xel_model.ops import segment_max, segment_sum
from xel_model.tagging.layers import FULL_WIDTH
from xel_model.text.tokens import Tokens
from xel_model.vectors.sources import DEFAULT_MODEL
from xel_model.watchdog import watchdog

_SHARPNESS = 16  # logits for a cosine of 1
_FIRST_TRUST = 0.25
_UNREAD_NAMES = 0.15  # the share of training mentions that must be told from their context alone
_MOST_FADING = 0.3


@dataclass(frozen=True)
class ContextualConfig(DefaultConfig):
    encoder: str = DEFAULT_MODEL
    layers: int = 6
    code: int = 128  # the size of the vectors in which mentions meet entities
    schedule: str = "auto"


@dataclass(frozen=True)
class ContextualInputs[Values](DefaultInputs[Values]):
    # The windows to encode or, if the search had them encoded already, the vector [tokens, code] of each token.
    text: Windows | Values
    token: Values  # the tokens of each mention, end to end
    token_offsets: Values  # [mentions + 1]


class ContextualNetwork(Network):
    """A token's vector has two parts: one that the tagger adds to its own, then one for the ranker."""

    has_encoder = True

    def __init__(self, config: ContextualConfig, kb: KnowledgeBase, fixed: FixedParts | None = None) -> None:
        """Without the `fixed` parts of a stored model, it starts from the pretrained encoder."""
        super().__init__()
        transformer, fixed = (
            (blank_transformer(fixed), fixed) if fixed else fetch_encoder(config.encoder, config.layers)
        )
        vocabulary = kb.english.vocabulary
        self.config, self.base = config, DefaultNetwork(config, vocabulary.table)
        self.search, self.hides_evidence, self.tagger_width = config.search, config.hiding, config.tagger_width
        self.tokenizer = vocabulary.tokenizer_from(fixed.tokenizer.numpy())
        self.encoder = Encoder(transformer, fixed, FULL_WIDTH + config.code)
        self.read_entity = nn.Linear(2 * vocabulary.table.shape[1], config.code)
        self.trust = nn.Parameter(torch.tensor(_FIRST_TRUST))
        self.none = nn.Linear(2, 2)
        self._start_as_the_default()

    @torch.no_grad()
    def _start_as_the_default(self) -> None:
        for_tagger, for_ranker = self.encoder.project.weight.split([FULL_WIDTH, self.config.code])
        for weights in (for_tagger, self.encoder.project.bias, self.read_entity.bias, *self.none.parameters()):
            weights.zero_()
        # An encoder's outputs stay near its inputs, and the KB's vectors are made of those by default.
        if 2 * for_ranker.shape[1] == self.read_entity.in_features:
            self.read_entity.weight.copy_(for_ranker.repeat(1, 2))

    def windows(self, tokens: Tokens) -> Windows:
        return cut_windows(self.tokenizer, tokens)

    def encode(self, windows: Windows) -> Array:
        """The time grows only with the length, so no text can make it hang."""
        with self._linking(), watchdog.paused():
            return self.encoder(windows).cpu().numpy()

    def inputs(self, search: Search) -> ContextualInputs[Array]:
        found, vectors = search.mentions.found, search.token_vectors
        return ContextualInputs(
            **vars(self.base.inputs(search)),
            text=self.windows(search.tokens) if vectors is None else vectors[:, FULL_WIDTH:],
            token=expand_ranges(found.first, found.last)[1],
            token_offsets=offsets_of(found.last - found.first),
        )

    def _token_vectors(self, batch: ContextualInputs[Tensor]) -> Tensor:
        if not isinstance(windows := batch.text, Windows):
            return windows
        unread = None
        if self.training:
            chosen = torch.rand(len(batch.query), device=batch.token.device) < _UNREAD_NAMES
            token = batch.token[chosen.repeat_interleave(batch.token_offsets.diff())].cpu().numpy()
            unread = expand_ranges(windows.first[token], windows.last[token] + 1)[1]
        return self.encoder(windows, unread)[:, FULL_WIDTH:]

    def _codes(self, batch: ContextualInputs[Tensor]) -> tuple[Tensor, Tensor]:
        """A unit vector for each mention, and for each entity."""
        tokens = self._token_vectors(batch).index_select(0, batch.token).float()
        places = torch.arange(len(tokens), device=tokens.device)
        mentions = functional.embedding_bag(places, tokens, batch.token_offsets[:-1], mode="sum")
        stored = [functional.normalize(vectors.float()) for vectors in (batch.page_vector, batch.title_vector)]
        return functional.normalize(mentions), functional.normalize(self.read_entity(torch.cat(stored, 1)).float())

    def forward(self, batch: ContextualInputs[Tensor], labels: Labels[Tensor] | None = None) -> Scores:
        base, mention, size = self.base(batch, labels), batch.mention_index, len(batch.query)
        mentions, entities = self._codes(batch)
        fit = (mentions.index_select(0, mention) * entities.index_select(0, batch.entity)).sum(1)
        # Against the fit of the default's answer, as all cosines are lower in a language other than English.
        chances = log_probabilities(base.candidates, base.none, mention)[0].detach().exp() + 1e-6
        expected = segment_sum(chances * fit, mention, size) / segment_sum(chances, mention, size).clamp(min=1e-6)
        levels = torch.stack([expected, segment_max(fit, mention, size, 0.0)], 1).detach()
        if self.training:
            levels = levels * (1 - _MOST_FADING * torch.rand_like(expected)[:, None])
        scores = replace(
            base,
            candidates=base.candidates + self.trust * _SHARPNESS * (fit - expected[mention]),
            none=base.none + self.none(levels * _SHARPNESS / 4),
        )
        if labels:
            ranking = list_loss(scores.candidates, scores.none, mention, labels.answer)
            # Every other entity of the batch is a wrong answer too.
            known = labels.answer >= 0
            logits, right = _SHARPNESS * mentions[known] @ entities.T, batch.entity[labels.answer[known]]
            picking = functional.cross_entropy(logits.float(), right, reduction="sum") / size
            scores.loss = ranking + (base.loss + picking) / 2
        return scores
