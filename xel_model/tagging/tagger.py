"""Run a trained tagger over a batch of texts."""

from functools import partial

import numpy as np
import torch

from xel_model.arrays import Array
from xel_model.candidates.detection import Found
from xel_model.candidates.known_names import KnownNames
from xel_model.kb.entity_types import Label
from xel_model.kb.reader import KnowledgeBase
from xel_model.tagging.network import TaggerNetwork, fast_precision, likely_spans
from xel_model.tagging.places import describe_places
from xel_model.tagging.words import describe_words
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache
from xel_model.vectors.vocabulary import Pieces

_CACHED_LANGUAGES = 4


class Tagger:
    """It always runs on the CPU, beside the search for candidates."""

    def __init__(self, network: TaggerNetwork, kb: KnowledgeBase) -> None:
        self.network, self._kb = network.for_linking(), kb
        self._words: dict[str, WordCache] = {}

    def _encode(self, lang: str, spellings: list[str]) -> Array:
        return self.network.encode_words(
            describe_words(self._kb, lang, spellings), self._kb.vocabulary(lang), lang
        ).numpy()

    def _word_vectors(self, lang: str, tokens: Tokens) -> Array:
        cache = self._words.pop(lang, None) or WordCache(
            partial(self._encode, lang), (np.float32, self.network.config.width)
        )
        self._words[lang] = cache
        if len(self._words) > _CACHED_LANGUAGES:
            del self._words[next(iter(self._words))]
        return cache.rows(tokens)

    @torch.inference_mode()
    def tag(self, lang: str, tokens: Tokens, pieces: Pieces, context: Array | None, known: KnownNames) -> Found:
        """Every span that may be a name. They overlap. `context` is an encoder's vector for each token."""
        nothing = Found.untyped(np.zeros(0, np.int64), np.zeros(0, np.int64), is_name=True)
        if not len(tokens):
            return nothing
        places = describe_places(self._kb, lang, tokens, pieces, known)
        words = torch.from_numpy(self._word_vectors(lang, tokens))
        with fast_precision(words.device):
            hidden = self.network.encode_places(places, words, None if context is None else torch.from_numpy(context))
            edges = self.network.edges(hidden).float().numpy()
        first, last = likely_spans(edges, tokens.opens_paragraph)
        if not len(first):
            return nothing
        with fast_precision(words.device):
            chances = self.network.judge_spans(places, hidden, edges, first, last).softmax(1).numpy()
        types = chances[:, : Label.CONCEPT]
        chance = types.sum(axis=1)
        return Found(first, last, np.ones(len(first), bool), chance, types / np.maximum(chance, 1e-9)[:, None])
