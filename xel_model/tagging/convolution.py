"""The tagger's convolutions for linking in float32, by Winograd's method, which needs 8 products in place of 18.

Six outputs of a kernel of width 3 are a product of two polynomials. Both are evaluated at eight points,
multiplied there, and interpolated back. The result differs from a plain convolution only by rounding.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xel_model.arrays import Array

_POINTS = np.array([1, 0, -1, 2, -2, 0.5, -0.5])  # and infinity
_KERNEL, OUTPUTS = 3, 6
_INPUTS = OUTPUTS + _KERNEL - 1
_TILES_AT_ONCE = 256  # so that the work stays in the CPU's cache


def _evaluation(terms: int) -> Array:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_FROM_INPUTS = np.linalg.inv(_evaluation(_INPUTS)).T.astype(np.float32)
_TO_OUTPUTS = _evaluation(OUTPUTS).T.astype(np.float32)


class Convolution:
    def __init__(self, weight: Array, bias: Array, dilation: int) -> None:
        """`weight` is [out channels, in channels, 3], as PyTorch has it."""
        self._kernels = np.einsum("pk,oik->pio", _evaluation(_KERNEL), weight).astype(np.float32, order="C")
        self._bias, self.dilation = bias, dilation

    def __call__(self, rows: Array) -> Array:
        """[length, out channels] from [length + 2 * dilation, in channels]. OUTPUTS * dilation divides `length`."""
        points, width, channels = self._kernels.shape
        # Rows side by side, `dilation` at a time, make a dilated convolution a plain one.
        tiles = sliding_window_view(rows.reshape(-1, self.dilation * width), _INPUTS, axis=0)[::OUTPUTS].swapaxes(1, 2)
        result = np.empty((len(tiles), OUTPUTS, self.dilation * channels), np.float32)
        step = max(1, _TILES_AT_ONCE // self.dilation)
        for first in range(0, len(tiles), step):
            block = tiles[first : first + step]
            values = np.empty((points, len(block), self.dilation * width), np.float32)
            np.matmul(_FROM_INPUTS, block, out=values.swapaxes(0, 1))
            products = values.reshape(points, -1, width) @ self._kernels
            products[0] += self._bias  # the value at 1 counts once in every output
            by_tile = products.reshape(points, len(block), -1).swapaxes(0, 1)
            np.matmul(_TO_OUTPUTS, by_tile, out=result[first : first + step])
        return result.reshape(-1, channels)


def residual_stack(layers: list[Convolution], tokens: Array, row: Array) -> Array:
    """Each layer adds its rectified output. `row` is each token's place among rows that otherwise stay zero."""
    margin = max(layer.dilation for layer in layers)
    step = OUTPUTS * int(np.lcm.reduce([layer.dilation for layer in layers]))
    length = (int(row[-1]) // step + 1) * step
    padded = np.zeros((length + 2 * margin, tokens.shape[1]), np.float32)
    hidden, is_gap = padded[margin:-margin], np.ones(length, bool)
    hidden[row], is_gap[row] = tokens, False
    for layer in layers:
        change = layer(padded[margin - layer.dilation : margin + length + layer.dilation])
        hidden += np.maximum(change, 0, out=change)
        hidden[is_gap] = 0
    return hidden.take(row, axis=0)
