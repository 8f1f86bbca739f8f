"""Run a trained tagger over a batch of texts."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from xel_model import ops
from xel_model.arrays import Array
from xel_model.candidates.detection import Found
from xel_model.candidates.known_names import KnownNames
from xel_model.kb.entity_types import Label
from xel_model.kb.reader import KnowledgeBase
from xel_model.tagging.convolution import Convolution, residual_stack
from xel_model.tagging.layers import DILATIONS, TaggerConfig, TaggerLayers, likely_spans
from xel_model.tagging.places import describe_places
from xel_model.tagging.words import describe_words
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache
from xel_model.vectors.vocabulary import Pieces

_CACHED_LANGUAGES = 4


class Tagger(TaggerLayers):
    """It always runs on the CPU, beside the search for candidates. Threads may share it."""

    def __init__(self, config: TaggerConfig, weights: Mapping[str, Array], kb: KnowledgeBase) -> None:
        self.config, self._weights, self._kb, stored = config, weights, kb, ops.as_attributes(weights)
        vars(self).update(vars(stored))
        self._convolutions = [
            Convolution(stored.layers[number].weight[:, :, 0], stored.layers[number].bias, dilation)
            for number, dilation in enumerate(DILATIONS)
        ]
        self._word_cache = lru_cache(_CACHED_LANGUAGES)(self._new_word_cache)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tagger, (self.config, self._weights, self._kb)

    def _convolve(self, tokens: Array, rows: Array) -> Array:
        return residual_stack(self._convolutions, tokens, rows)

    def _new_word_cache(self, lang: str) -> WordCache:
        def encode(spellings: list[str]) -> Array:
            return self.encode_words(describe_words(self._kb, lang, spellings), self._kb.vocabulary(lang), lang)

        return WordCache(encode, (np.float32, self.config.width))

    def tag(self, lang: str, tokens: Tokens, pieces: Pieces, context: Array | None, known: KnownNames) -> Found:
        """Every span that may be a name. They overlap. `context` is an encoder's vector for each token."""
        nothing = Found.untyped(np.zeros(0, np.int64), np.zeros(0, np.int64), is_name=True)
        if not len(tokens):
            return nothing
        places = describe_places(self._kb, lang, tokens, pieces, known)
        hidden = self.encode_places(places, self._word_cache(lang).rows(tokens), context)
        edges = self.mark_edges(hidden)
        first, last = likely_spans(edges, tokens.opens_paragraph)
        if not len(first):
            return nothing
        chances = ops.softmax(self.judge_spans(places, hidden, edges, first, last))
        types = chances[:, : Label.CONCEPT]
        chance = types.sum(axis=1)
        return Found(first, last, np.ones(len(first), bool), chance, types / np.maximum(chance, 1e-9)[:, None])
