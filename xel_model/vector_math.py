"""Operations on rows of vectors."""

import math
from typing import Any

import numpy as np

from xel_model.arrays import Array
from xel_model.compiled import compiled, helper, vector_helper

SHORTEST = 1e-12
_LARGEST_INT8 = 127
_FEWER_FRACTION_BITS, _SPARE_EXPONENT_BITS, _EXPONENT_SHIFT = 23 - 10, 0b111 << 28, np.float32(2 ** (127 - 15))
_EXP_SERIES = tuple(np.float32(1 / math.factorial(degree)) for degree in reversed(range(6)))
_SQUARINGS, _LARGEST_EXPONENT = 5, np.float32(0.75)


@vector_helper(lambda target, weight, source: np.add(target, weight * source, out=target))
def add_scaled(target: Array, weight: np.float32, source: Array) -> None:
    for at in range(len(target)):
        target[at] += weight * np.float32(source[at])


@vector_helper(lambda target, weight, source: np.multiply(source, weight, out=target))
def _set_scaled(target: Array, weight: np.float32, source: Array) -> None:
    for at in range(len(target)):
        target[at] = weight * np.float32(source[at])


@vector_helper(lambda first, second: first.astype(np.float64) @ second, in_any_order=True)
def dot(first: Array, second: Array) -> np.float64:
    """In float64, so that the order of the sum is lost in rounding it to float32."""
    total = np.float64(0)
    for at in range(len(first)):
        total += np.float64(first[at]) * np.float64(second[at])
    return total


def inverse_lengths(vectors: Array) -> Array:
    """Of rows in int8 or float32."""
    each = np.arange(len(vectors))
    return 1 / np.maximum(np.sqrt(paired_dots(each, vectors, each, vectors)), np.float32(SHORTEST))


@compiled
def _unit_rows(vectors: Array, shortest: np.float32) -> Array:
    units = np.empty(vectors.shape, np.float32)
    for row in range(len(vectors)):
        length = np.sqrt(np.float32(dot(vectors[row], vectors[row])))
        _set_scaled(units[row], np.float32(1) / max(length, shortest), vectors[row])
    return units


def unit_rows(vectors: Array, shortest: float = SHORTEST) -> Array:
    """Float32 rows of length 1. Rows of zeros stay so, and one that is under `shortest` counts as that long."""
    rows = np.ascontiguousarray(vectors, np.int8 if vectors.dtype == np.int8 else np.float32)
    return _unit_rows(rows, np.float32(shortest))


@compiled
def paired_dots(first_rows: Array, first: Array, second_rows: Array, second: Array) -> Array:
    """The dot product of each pair of rows, without copying them."""
    dots = np.empty(len(first_rows), np.float32)
    for pair in range(len(dots)):
        dots[pair] = dot(first[first_rows[pair]], second[second_rows[pair]])
    return dots


@helper
def _silu(value: Any) -> Any:
    """Of a number or an array. The compiler cannot vectorise `exp`, so this squares the series of a small exponent."""
    exponent = np.minimum(np.maximum(value / np.float32(-(2**_SQUARINGS)), -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    power = np.float32(0)
    for factor in _EXP_SERIES:
        power = power * exponent + factor
    for _ in range(_SQUARINGS):
        power *= power
    return value / (np.float32(1) + power)


@vector_helper(lambda values, result: np.copyto(result, _silu(values)))
def _set_silu(values: Array, result: Array) -> None:
    for at in range(len(values)):
        result[at] = _silu(values[at])


@compiled
def silu(rows: Array) -> Array:
    """x * sigmoid(x) of a float32 matrix, to about six digits."""
    result = np.empty(rows.shape, np.float32)
    _set_silu(rows.reshape(-1), result.reshape(-1))
    return result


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
