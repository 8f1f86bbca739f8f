"""One language's text as vectors that can be compared with English pages."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from xel_model.arrays import Array, expand_ranges, factorise, find_sorted, offsets_of
from xel_model.storage.columns import Columns
from xel_model.text.tokens import Tokens
from xel_model.vectors.vocabulary import open_vocabulary


@dataclass(frozen=True)
class SpaceParts:
    """The folders of a KB's index that make up a `Space`."""

    vocabulary: str
    idf: str
    corrections: str | None = None


class Space:
    def __init__(self, parts: SpaceParts) -> None:
        self.vocabulary = open_vocabulary(parts.vocabulary)
        self.idf = Columns(parts.idf)["idf"]
        self._corrections = Columns(parts.corrections) if parts.corrections else None

    def vectors(self, ids: Array) -> Array:
        vectors = self.vocabulary.vectors(ids)
        if self._corrections:
            rows = find_sorted(self._corrections["piece"], ids)
            vectors[rows >= 0] += self._corrections["correction"][rows[rows >= 0]]
        return vectors

    def embed(self, texts: list[str]) -> Array:
        return Bags(self, Tokens(texts)).of_texts()


class Bags:
    """IDF-weighted means of stretches of one text's pieces (Sil et al. 2018, equation 3)."""

    def __init__(self, space: Space, tokens: Tokens) -> None:
        self.pieces = space.vocabulary.pieces(tokens)
        self.text_offsets = self.pieces.at(tokens.text_offsets)
        distinct, self._column = factorise(self.pieces.ids)
        self._vectors = space.vectors(distinct)
        self._weights = space.idf[self.pieces.ids]

    def means(self, first: Array, last: Array, hole: tuple[Array, Array] | None = None) -> Array:
        """One vector for each range of pieces, less its `hole`."""
        row, positions = expand_ranges(first, last)
        weights = self._weights[positions]
        if hole:
            weights = np.where((positions >= hole[0][row]) & (positions < hole[1][row]), 0, weights)
        weights /= np.maximum(np.bincount(row, weights, len(first)), 1e-9).astype(np.float32)[row]
        layout = weights, self._column[positions], offsets_of(last - first)
        return csr_array(layout, shape=(len(first), len(self._vectors))) @ self._vectors

    def of_texts(self) -> Array:
        return self.means(self.text_offsets[:-1], self.text_offsets[1:])
