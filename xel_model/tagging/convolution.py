"""The tagger's convolutions for linking in float32, by Winograd's method, which needs 8 products in place of 18.

Six outputs of a kernel of width 3 are a product of two polynomials. Both are evaluated at eight points,
multiplied there, and interpolated back. The result differs from a plain convolution only by rounding.
"""

from itertools import zip_longest

import numpy as np

from xel_model.arrays import Array
from xel_model.compiled import compiled, vector_helper

_POINTS = np.array([1, 0, -1, 2, -2, 0.5, -0.5])  # and infinity
_KERNEL, OUTPUTS = 3, 6
_INPUTS = OUTPUTS + _KERNEL - 1
_TILES_AT_ONCE = 128  # so that the work stays in the CPU's cache


def _evaluation(terms: int) -> Array:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_FROM_INPUTS = np.linalg.inv(_evaluation(_INPUTS)).T.astype(np.float32, order="C")
_TO_OUTPUTS = _evaluation(OUTPUTS).T.astype(np.float32, order="C")


@vector_helper(
    lambda factors, rows, first, step, result: np.matmul(factors, rows[first::step][:_INPUTS], out=result),
    in_any_order=True,
)
def _combine(factors: Array, rows: Array, first: int, step: int, result: Array) -> None:
    """A weighted sum of _INPUTS rows."""
    for at in range(len(result)):
        total = np.float32(0)
        for term in range(_INPUTS):
            total += factors[term] * rows[np.uintp(first + term * step), at]
        result[at] = total


@vector_helper(lambda target, change, bias: np.add(target, np.maximum(change + bias, 0), out=target))
def _add_rectified(target: Array, change: Array, bias: Array) -> None:
    for at in range(len(target)):
        value = change[at] + bias[at]
        target[at] += value if value > 0 else np.float32(0)


@compiled
def _evaluate(rows: Array, values: Array) -> None:
    for tile in range(values.shape[1]):
        for point in range(_INPUTS):
            _combine(_FROM_INPUTS[point], rows, tile * OUTPUTS, 1, values[point, tile])


@compiled
def _interpolate(products: Array, bias: Array, rows: Array) -> None:
    change, tiles = np.empty(len(bias), np.float32), len(rows) // OUTPUTS
    for row in range(len(rows)):
        _combine(_TO_OUTPUTS[row % OUTPUTS], products, row // OUTPUTS, tiles, change)
        _add_rectified(rows[row], change, bias)


class Convolution:
    def __init__(self, weight: Array, bias: Array, dilation: int) -> None:
        """`weight` is [out channels, in channels, 3], as PyTorch has it."""
        self._kernels = np.einsum("pk,oik->pio", _evaluation(_KERNEL), weight).astype(np.float32, order="C")
        self._bias, self.dilation = np.tile(bias, dilation), dilation

    def _products(self, rows: Array) -> Array:
        values = np.empty((_INPUTS, len(rows) // OUTPUTS, rows.shape[1]), np.float32)
        _evaluate(rows, values)
        return (values.reshape(_INPUTS, -1, self._kernels.shape[1]) @ self._kernels).reshape(-1, rows.shape[1])

    def add_to(self, padded: Array) -> None:
        """Adds the rectified output to all but `dilation` rows at each end. OUTPUTS * dilation divides the rest."""
        # Rows side by side, `dilation` at a time, make a dilated convolution a plain one.
        rows, step = padded.reshape(-1, len(self._bias)), OUTPUTS * max(1, _TILES_AT_ONCE // self.dilation)
        blocks = [rows[first : first + step + _KERNEL - 1] for first in range(0, len(rows) - _KERNEL + 1, step)]
        following = self._products(blocks[0])
        for block, after in zip_longest(blocks, blocks[1:]):
            # Blocks overlap, so each is read before the one before it changes.
            products, following = following, following if after is None else self._products(after)
            _interpolate(products, self._bias, block[1:-1])


def residual_stack(layers: list[Convolution], tokens: Array, row: Array) -> Array:
    """Each layer adds its rectified output. `row` is each token's place among rows that otherwise stay zero."""
    margin = max(layer.dilation for layer in layers)
    step = OUTPUTS * int(np.lcm.reduce([layer.dilation for layer in layers]))
    length = (int(row[-1]) // step + 1) * step
    padded = np.zeros((length + 2 * margin, tokens.shape[1]), np.float32)
    hidden = padded[margin:-margin]
    hidden[row], gaps = tokens, np.flatnonzero(np.bincount(row, minlength=length) == 0)
    for layer in layers:
        layer.add_to(padded[margin - layer.dilation : margin + length + layer.dilation])
        hidden[gaps] = 0
    return hidden.take(row, axis=0)
