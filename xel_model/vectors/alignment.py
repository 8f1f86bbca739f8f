"""Linear maps between word-vector spaces, fitted on a dictionary (Sil et al. 2018, "Embeddings")."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, mix
from xel_model.text.characters import fold_name
from xel_model.vector_math import unit_rows
from xel_model.vectors.word_files import WordVectors

_RIDGE = 1e-3
_HELD_OUT_SHARE, _MOST_HELD_OUT = 10, 1000


@dataclass(frozen=True)
class AffineMap:
    matrix: Array
    shift: Array

    def __call__(self, vectors: Array) -> Array:
        return unit_rows(vectors) @ self.matrix.astype(np.float32) + self.shift.astype(np.float32)


# The source's map, and English's if it moves.
Maps = tuple[AffineMap, AffineMap | None]


@dataclass(frozen=True)
class Dictionary:
    source: Array  # rows of the source's vectors
    target: Array
    weight: Array

    def where(self, kept: Array) -> "Dictionary":
        return Dictionary(self.source[kept], self.target[kept], self.weight[kept])


def _rows_by_word(table: WordVectors) -> dict[str, int]:
    rows = {fold_name(word): row for row, word in reversed(list(enumerate(table.words)))}
    return rows | {word: row for row, word in enumerate(table.words)}


def index_dictionary(pairs: Iterable[tuple[str, str]], source: WordVectors, target: WordVectors) -> Dictionary:
    """The pairs whose words both have vectors. A pair's weight is its translation probability."""
    sources, targets = _rows_by_word(source), _rows_by_word(target)
    found = ((sources.get(a, sources.get(fold_name(a))), targets.get(b, targets.get(fold_name(b)))) for a, b in pairs)
    counts = Counter(pair for pair in found if None not in pair)
    rows = np.array(list(counts), np.int64).reshape(-1, 2)
    times = np.array(list(counts.values()), float)
    return Dictionary(rows[:, 0], rows[:, 1], times / np.bincount(rows[:, 0], times)[rows[:, 0]])


def _covariance(left: Array, right: Array, weight: Array) -> Array:
    return (left * weight[:, None]).T @ right / weight.sum()


def _regularised(vectors: Array, weight: Array) -> Array:
    covariance = _covariance(vectors, vectors, weight)
    return covariance + np.eye(len(covariance)) * (_RIDGE * np.trace(covariance) / len(covariance) + 1e-12)


def _canonical(x: Array, y: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Projections of centred x and y whose coordinates correlate most, and those correlations."""

    def whitening(vectors: Array) -> Array:
        values, axes = np.linalg.eigh(_regularised(vectors, weight))
        return axes / np.sqrt(values)

    white_x, white_y = whitening(x), whitening(y)
    left, correlations, right = np.linalg.svd(white_x.T @ _covariance(x, y, weight) @ white_y)
    return white_x @ left, white_y @ right.T, correlations


def _cca(x: Array, y: Array, weight: Array) -> tuple[Array, Array | None]:
    from_x, from_y, correlations = _canonical(x, y, weight)
    return from_x * correlations, from_y * correlations


def _multicca(x: Array, y: Array, weight: Array) -> tuple[Array, Array | None]:
    """Into the shared space, and from there back by the inverse of English's projection."""
    from_x, from_y, correlations = _canonical(x, y, weight)
    # Without any damping, directions that hardly correlate would carry noise at full strength.
    return from_x * np.sqrt(correlations) @ np.linalg.inv(from_y), None


def _least_squares(x: Array, y: Array, weight: Array) -> tuple[Array, Array | None]:
    return np.linalg.solve(_regularised(x, weight), _covariance(x, y, weight)), None


METHODS: dict[str, Callable[[Array, Array, Array], tuple[Array, Array | None]]] = {
    "cca": _cca,
    "multicca": _multicca,
    "ls": _least_squares,
}


def fit_maps(method: str, source: Array, target: Array, dictionary: Dictionary) -> Maps:
    x, y = (unit_rows(rows).astype(np.float64) for rows in (source[dictionary.source], target[dictionary.target]))
    mean_x, mean_y = (np.average(rows, axis=0, weights=dictionary.weight) for rows in (x, y))
    from_x, from_y = METHODS[method](x - mean_x, y - mean_y, dictionary.weight)
    if from_y is None:
        return AffineMap(from_x, mean_y - mean_x @ from_x), None
    return AffineMap(from_x, -mean_x @ from_x), AffineMap(from_y, -mean_y @ from_y)


def precision_at(source: Array, target: Array, dictionary: Dictionary, ranks: Sequence[int] = (1, 5)) -> list[float]:
    """For each k, the share of source words with a right translation among their k nearest English words."""
    english, best = unit_rows(target), np.full(len(source), len(target))
    for rows in np.array_split(np.arange(len(dictionary.source)), 1 + len(dictionary.source) // 128):
        cosines = unit_rows(source[dictionary.source[rows]]) @ english.T
        right = cosines[np.arange(len(rows)), dictionary.target[rows]]
        np.minimum.at(best, dictionary.source[rows], (cosines > right[:, None]).sum(axis=1))
    return [float((best[np.unique(dictionary.source)] < rank).mean()) for rank in ranks]


def held_out_precision(method: str, source: Array, target: Array, dictionary: Dictionary) -> dict[str, float]:
    """Fit without a tenth of the source words, and measure on those."""
    words = np.unique(dictionary.source)
    held = np.isin(
        dictionary.source, words[np.argsort(mix(words))][: min(len(words) // _HELD_OUT_SHARE + 1, _MOST_HELD_OUT)]
    )
    to_shared, english_map = fit_maps(method, source, target, dictionary.where(~held))
    at_1, at_5 = precision_at(to_shared(source), english_map(target) if english_map else target, dictionary.where(held))
    return {"pairs": len(held), "held_out": int(held.sum()), "precision_at_1": at_1, "precision_at_5": at_5}
