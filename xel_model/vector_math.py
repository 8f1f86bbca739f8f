"""Operations on rows of vectors."""

import numpy as np

from xel_model.arrays import Array
from xel_model.compiled import compiled, vector_helper

SHORTEST = 1e-12
_LARGEST_INT8 = 127
_FEWER_FRACTION_BITS, _SPARE_EXPONENT_BITS, _EXPONENT_SHIFT = 23 - 10, 0b111 << 28, np.float32(2 ** (127 - 15))


@vector_helper(lambda target, weight, source: np.add(target, weight * source, out=target))
def add_scaled(target: Array, weight: np.float32, source: Array) -> None:
    for at in range(len(target)):
        target[at] += weight * np.float32(source[at])


@vector_helper(lambda first, second: first.astype(np.float64) @ second, in_any_order=True)
def dot(first: Array, second: Array) -> np.float64:
    """In float64, so that the order of the sum is lost in rounding it to float32."""
    total = np.float64(0)
    for at in range(len(first)):
        total += np.float64(first[at]) * np.float64(second[at])
    return total


def inverse_lengths(vectors: Array, shortest: float = SHORTEST) -> Array:
    """Of rows in int8 or float32. One that is under `shortest` counts as that long."""
    each = np.arange(len(vectors))
    return 1 / np.maximum(np.sqrt(paired_dots(each, vectors, each, vectors)), np.float32(shortest))


def unit_rows(vectors: Array, shortest: float = SHORTEST) -> Array:
    """Float32 rows of length 1. Rows of zeros stay so."""
    rows = vectors.astype(np.float32, order="C")
    rows *= inverse_lengths(rows, shortest)[:, None]
    return rows


@compiled
def paired_dots(first_rows: Array, first: Array, second_rows: Array, second: Array) -> Array:
    """The dot product of each pair of rows, without copying them."""
    dots = np.empty(len(first_rows), np.float32)
    for pair in range(len(dots)):
        dots[pair] = dot(first[first_rows[pair]], second[second_rows[pair]])
    return dots


def widened(halves: Array) -> Array:
    """Finite float16 as float32. Moving their bits is several times as fast as NumPy's cast."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= _FEWER_FRACTION_BITS
    bits &= ~_SPARE_EXPONENT_BITS
    return np.multiply(bits.view(np.float32), _EXPONENT_SHIFT, out=bits.view(np.float32))


def quantise(vectors: Array) -> Array:
    """Each row's direction in int8. The length is dropped."""
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True, initial=0), SHORTEST)
    return np.rint(vectors * (_LARGEST_INT8 / largest)).astype(np.int8)
