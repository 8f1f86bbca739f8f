"""One language's text as vectors that can be compared with English pages."""

from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, find_sorted
from xel_model.compiled import compiled
from xel_model.key_table import factorise
from xel_model.storage.columns import Columns
from xel_model.text.tokens import Tokens
from xel_model.vector_math import add_scaled, widened
from xel_model.vectors.vocabulary import open_vocabulary

_LEAST_WEIGHT = 1e-9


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
            corrected = np.flatnonzero(rows >= 0)
            vectors[corrected] += widened(self._corrections["correction"].take(rows[corrected], axis=0))
        return vectors

    def embed(self, texts: list[str]) -> Array:
        return Bags(self, Tokens(texts)).of_texts()


@compiled
def _weighted_means(columns: Array, idf: Array, vectors: Array, ranges: Array) -> Array:
    """Each of the `ranges` is its start, the start and end of its hole, and its end."""
    means = np.zeros((len(ranges), vectors.shape[1]), np.float32)
    counts, seen = np.zeros(len(vectors), np.int32), np.empty(len(vectors) + 1, np.int64)
    for row in range(len(ranges)):
        distinct, total = 0, 0.0
        for side in (0, 2):
            for at in range(ranges[row, side], ranges[row, side + 1]):
                seen[distinct] = column = columns[at]
                distinct += int(counts[column] == 0)
                counts[column] += 1
                total += float(idf[column])
        mean = means[row]
        for column in seen[:distinct]:
            add_scaled(mean, np.float32(counts[column] * idf[column] / max(total, _LEAST_WEIGHT)), vectors[column])
            counts[column] = 0
    return means


class Bags:
    """IDF-weighted means of stretches of one text's pieces (Sil et al. 2018, equation 3)."""

    def __init__(self, space: Space, tokens: Tokens) -> None:
        self.pieces = space.vocabulary.pieces(tokens)
        self.text_offsets = self.pieces.at(tokens.text_offsets)
        self._column, example = factorise(self.pieces.ids)
        distinct = self.pieces.ids[example]
        self._vectors, self._idf = space.vectors(distinct), space.idf[distinct]

    def means(self, first: Array, last: Array, hole: tuple[Array, Array] | None = None) -> Array:
        """One vector for each range of pieces, less its `hole`."""
        ranges = np.column_stack([first, *np.clip(hole or (last, last), first, last), last])
        return _weighted_means(self._column, self._idf, self._vectors, ranges)

    def of_texts(self) -> Array:
        return self.means(self.text_offsets[:-1], self.text_offsets[1:])
