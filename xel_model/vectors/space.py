"""One language's text as vectors that can be compared with English pages."""

from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, find_sorted
from xel_model.compiled import compiled
from xel_model.key_table import factorise
from xel_model.ops import plus_at
from xel_model.storage.columns import Columns
from xel_model.text.tokens import Tokens
from xel_model.vector_math import add_scaled, inverse_lengths, widened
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
            vectors = plus_at(
                vectors, corrected, widened(self._corrections["correction"].take(rows[corrected], axis=0))
            )
        return vectors

    def scaled_rows(self, ids: Array) -> tuple[Array, Array]:
        """The vectors as rows and a factor for each. Rows that need no correction stay in int8, which is faster."""
        if self._corrections:
            return self.vectors(ids), np.ones(len(ids), np.float32)
        rows = self.vocabulary.table.take(ids, axis=0)
        return rows, inverse_lengths(rows)

    def embed(self, texts: list[str]) -> Array:
        return Bags(self, Tokens(texts)).of_texts()


@compiled
def _weighted_means(columns: Array, idf: Array, vectors: Array, scales: Array, ranges: Array) -> Array:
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
            share = counts[column] * idf[column] / max(total, _LEAST_WEIGHT)
            add_scaled(mean, np.float32(share * scales[column]), vectors[column])
            counts[column] = 0
    return means


class Bags:
    """IDF-weighted means of stretches of one text's pieces (Sil et al. 2018, equation 3)."""

    def __init__(self, space: Space, tokens: Tokens) -> None:
        self.pieces = space.vocabulary.pieces(tokens)
        self.text_offsets = self.pieces.at(tokens.text_offsets)
        self._column, example = factorise(self.pieces.ids)
        distinct = self.pieces.ids[example]
        self._rows, self._idf = space.scaled_rows(distinct), space.idf[distinct]

    def means(self, first: Array, last: Array, hole: tuple[Array, Array] | None = None) -> Array:
        """One vector for each range of pieces, less its `hole`."""
        ranges = np.column_stack([first, *np.clip(hole or (last, last), first, last), last])
        return _weighted_means(self._column, self._idf, *self._rows, ranges)

    def of_texts(self) -> Array:
        return self.means(self.text_offsets[:-1], self.text_offsets[1:])
