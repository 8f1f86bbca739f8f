"""A linear classifier of entities, over hashed words of their pages and the vectors of their titles."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.sparse import coo_array, csr_array, vstack
from scipy.special import softmax

from transforms.kb.type_clues import Clues
from xel_model.arrays import Array, mix
from xel_model.kb.entity_types import Label
from xel_model.storage.columns import Columns, writing_columns
from xel_model.text.characters import Translation
from xel_model.text.titles import title_hashes
from xel_model.text.tokens import Tokens
from xel_model.vector_math import unit_rows

_BUCKETS = 1 << 18
_FEWEST_STEPS, _EPOCHS, _BATCH = 20, 3, 512
_RATE = 0.2
_DAMPING = 1.0  # so that a word seen once moves little
_DROPOUT = 0.4
_ODDS_AGAINST_CLUES = 0.2
_REPEATS = re.compile(r"(.)\1+")


def _character_shape(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):
        return unicodedata.name(character, "?")[0]  # tells KATAKANA from HIRAGANA and CJK
    return {"Lu": "X", "Ll": "x", "Nd": "0"}.get(category, character)


_SHAPES = Translation(_character_shape)


def _passages(page: Clues) -> tuple[str, ...]:
    """A word has a weight of its own in each."""
    return page.name, page.qualifier, page.opening, " ".join(page.nouns), page.infobox, " ".join(page.categories)


def _attributes(page: Clues) -> tuple[str, ...]:
    name, words = page.name, page.name.split(" ")
    shape = _REPEATS.sub(r"\1", name.translate(_SHAPES))
    case = f"{page.own_case} {page.wiki_case} {len(words) > 1} {words[-1].islower()}"
    return shape, case, words[0], words[-1], name[:2], name[:4], name[-1:], name[-2:], name[-3:], page.opening[:2]


@dataclass(frozen=True)
class Features:
    words: csr_array
    vectors: Array

    @classmethod
    def of(cls, pages: list[Clues], title_vectors: Array) -> "Features":
        passages, attributes = (list(chain.from_iterable(map(read, pages))) for read in (_passages, _attributes))
        tokens = Tokens(passages)
        word_page, passage = np.divmod(tokens.owner, len(passages) // len(pages))
        page, attribute = np.divmod(np.arange(len(attributes)), len(attributes) // len(pages))
        hashes = np.concatenate([mix(tokens.hashes, passage), mix(title_hashes(attributes), attribute)])
        # A long list of categories weighs no more than a few times one word.
        values = np.concatenate([np.diff(tokens.token_offsets)[tokens.owner] ** -0.25, np.ones(len(page))])
        cells = np.concatenate([word_page, page]), (hashes % _BUCKETS).astype(np.int64)
        words = coo_array((values, cells), shape=(len(pages), _BUCKETS), dtype=np.float32)
        return cls(words.tocsr(), unit_rows(title_vectors))

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        return cls(vstack([part.words for part in parts], "csr"), np.concatenate([part.vectors for part in parts]))


@dataclass(frozen=True)
class TypeClassifier:
    word_weights: Array
    vector_weights: Array

    @classmethod
    def blank(cls, dimensions: int) -> "TypeClassifier":
        return cls(*(np.zeros((size, len(Label)), np.float32) for size in (_BUCKETS, dimensions)))

    @classmethod
    def load(cls, folder: str) -> "TypeClassifier":
        stored = Columns(folder)
        word_weights = np.zeros((_BUCKETS, len(Label)), np.float32)
        word_weights[stored["bucket"]] = stored["word_weights"]
        return cls(word_weights, stored["vector_weights"])

    def save(self, folder: str) -> None:
        used = np.flatnonzero(self.word_weights.any(axis=1)).astype(np.int32)
        with writing_columns(folder) as columns:
            columns.append(bucket=used, word_weights=self.word_weights[used], vector_weights=self.vector_weights)

    def chances(self, features: Features, allowed: Array) -> Array:
        """Each page's chance of each label. Strong evidence can overrule the labels that its clues allow."""
        scores = features.words @ self.word_weights + features.vectors @ self.vector_weights
        scores[:, Label.OTHER] += 0.01  # wins when nothing is known
        return softmax(scores + np.log(_ODDS_AGAINST_CLUES) * ~allowed, axis=1)

    def fitted(self, features: Features, allowed: Array) -> "TypeClassifier":
        """Go on from these weights, with Adagrad, to make each page's allowed labels likely as a whole."""
        word_weights, vector_weights = self.word_weights.copy(), self.vector_weights.copy()
        word_squares, vector_squares = np.full_like(word_weights, _DAMPING), np.full_like(vector_weights, _DAMPING)
        random = np.random.default_rng(0)
        for _ in range(max(_FEWEST_STEPS, _EPOCHS * len(allowed) // _BATCH)):
            batch = random.choice(len(allowed), min(_BATCH, len(allowed)), replace=False)
            words, vectors = features.words[batch], features.vectors[batch]
            # The labels come from a few of the words. Hiding words makes the others learn too.
            values = words.data * (random.random(words.nnz) > _DROPOUT) / np.float32(1 - _DROPOUT)
            used, columns = np.unique(words.indices, return_inverse=True)
            words = csr_array((values, columns, words.indptr), shape=(len(batch), len(used)))
            scores = words @ word_weights[used] + vectors @ vector_weights
            errors = softmax(scores, axis=1) - softmax(np.where(allowed[batch], scores, -np.inf), axis=1)
            for weights, squares, rows, gradient in (
                (word_weights, word_squares, used, words.T @ errors),
                (vector_weights, vector_squares, slice(None), vectors.T @ errors),
            ):
                squares[rows] = total = squares[rows] + gradient**2
                weights[rows] -= _RATE * gradient / np.sqrt(total)
        return TypeClassifier(word_weights, vector_weights)
