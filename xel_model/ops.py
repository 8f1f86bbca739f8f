"""What the default networks are made of, for NumPy arrays and PyTorch tensors alike.

So each network is written once. It trains on tensors, and links on arrays, without the time and memory that PyTorch
takes to load. Indices are int64, and an array's values are float32.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from xel_model import vector_math
from xel_model.arrays import Array, group_max, group_sum
from xel_model.compiled import compiled
from xel_model.key_table import factorise

type Values = Any  # an array or a tensor


class Layer(Protocol):
    @property
    def weight(self) -> Values: ...  # [outputs, inputs]

    @property
    def bias(self) -> Values | None: ...


def as_attributes(weights: Mapping[str, Array]) -> Any:
    """Stored weights, laid out as their PyTorch module has them: "none.0.bias" becomes `.none[0].bias`."""
    if "" in weights:
        return weights[""]
    groups: dict[str, dict[str, Array]] = {}
    for name, values in weights.items():
        first, _, rest = name.partition(".")
        groups.setdefault(first, {})[rest] = values
    parts = {name: as_attributes(group) for name, group in groups.items()}
    if all(map(str.isdigit, parts)):
        return {int(name): part for name, part in parts.items()}
    return SimpleNamespace(**{"bias": None} | parts)


def _is_array(values: Values) -> bool:
    return isinstance(values, np.ndarray)


def _torch() -> Any:
    import torch

    return torch


def as_float(values: Values) -> Values:
    return values.astype(np.float32, copy=False) if _is_array(values) else values.float()


def like(values: Values, other: Values) -> Values:
    """In the precision of `other`, which on a GPU may be half."""
    return values if _is_array(values) else values.to(other.dtype)


def detached(values: Values) -> Values:
    """No gradient flows back through the result."""
    return values if _is_array(values) else values.detach()


def exp(values: Values) -> Values:
    return np.exp(values) if _is_array(values) else values.exp()


def log(values: Values) -> Values:
    return np.log(values) if _is_array(values) else values.log()


def maximum(first: Values, second: Values) -> Values:
    return np.maximum(first, second) if _is_array(first) else first.maximum(second)


def relu(values: Values) -> Values:
    """It may overwrite `values`."""
    return np.maximum(values, 0, out=values) if _is_array(values) else values.relu()


def silu(values: Values) -> Values:
    return vector_math.silu(values) if _is_array(values) else _torch().nn.functional.silu(values)


def softmax(rows: Values) -> Values:
    if not _is_array(rows):
        return rows.softmax(1)
    powers = np.exp(rows - rows.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def side_by_side(parts: Sequence[Values]) -> Values:
    """One matrix, from matrices and single columns."""
    columns = [part[:, None] if part.ndim == 1 else part for part in parts]
    return np.concatenate(columns, 1, dtype=np.float32) if _is_array(parts[0]) else _torch().cat(columns, 1)


def after_zeros(rows: Values) -> Values:
    """With a first row of zeros."""
    if _is_array(rows):
        return np.concatenate([np.zeros((1, rows.shape[1]), np.float32), rows])
    return _torch().nn.functional.pad(rows, (0, 0, 1, 0))


def take(rows: Values, index: Values) -> Values:
    return rows.take(index, axis=0) if _is_array(rows) else rows.index_select(0, index)


def product(rows: Values, weight: Values, bias: Values | None = None) -> Values:
    if not _is_array(rows):
        return _torch().nn.functional.linear(rows, weight, bias)
    result = rows @ weight.T
    return result if bias is None else np.add(result, bias, out=result)


def linear(layer: Layer, rows: Values) -> Values:
    return product(rows, layer.weight, layer.bias)


def unit_rows(rows: Values, shortest: float = vector_math.SHORTEST) -> Values:
    if _is_array(rows):
        return vector_math.unit_rows(rows, shortest)
    return _torch().nn.functional.normalize(rows.float(), eps=shortest)


def numbered(keys: Values) -> Values:
    """Numbers from 0, equal where the keys are."""
    return factorise(keys)[0] if _is_array(keys) else keys.unique(return_inverse=True)[1]


def counts(index: Values) -> Values:
    return np.bincount(index).astype(np.float32) if _is_array(index) else index.bincount()


@compiled
def _add_rows(sources: Array, rows: Array, weights: Array, targets: Array, sums: Array) -> None:
    for at in range(len(sources)):
        vector_math.add_scaled(sums[targets[at]], weights[at], rows[sources[at]])


def _with_rows_added(sums: Array, rows: Array, sources: Array, targets: Array, weights: Array | None = None) -> Array:
    weights = np.ones(len(sources), np.float32) if weights is None else weights
    _add_rows(sources, np.ascontiguousarray(rows), weights, np.ascontiguousarray(targets), sums)
    return sums


def plus_taken(sums: Values, rows: Values, index: Values) -> Values:
    """`sums + take(rows, index)`. It may overwrite `sums`."""
    if _is_array(sums):
        return _with_rows_added(sums, rows, index, np.arange(len(index)))
    return sums + rows.to(sums.dtype).index_select(0, index)


def plus_at(sums: Values, index: Values, rows: Values) -> Values:
    """Each of `rows` is added at its `index`. It may overwrite `sums`."""
    if _is_array(sums):
        return _with_rows_added(sums, rows, np.arange(len(index)), index)
    return sums.index_add(0, index, rows.to(sums.dtype))


def segment_sum(values: Values, segment: Values, size: int) -> Values:
    if not _is_array(values):
        return plus_at(values.new_zeros(size, *values.shape[1:]), segment, values)
    if values.ndim == 1:
        return group_sum(segment, values, size).astype(np.float32)
    return plus_at(np.zeros((size, values.shape[1]), np.float32), segment, values)


def segment_max(values: Values, segment: Values, size: int, least: float) -> Values:
    if not _is_array(values):
        index = segment.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        return values.new_full((size, *values.shape[1:]), least).scatter_reduce(0, index, values, "amax")
    if values.ndim > 1:
        return side_by_side([segment_max(column, segment, size, least) for column in values.T])
    return group_max(segment, values, size, least)


def bag_sums(rows: Values, index: Values, offsets: Values, weights: Values) -> Values:
    """For each range of `offsets`, the weighted sum of the rows that `index` lists there."""
    if not _is_array(rows):
        weights = weights.to(rows.dtype)
        return _torch().nn.functional.embedding_bag(index, rows, offsets[:-1], mode="sum", per_sample_weights=weights)
    sums = np.zeros((len(offsets) - 1, rows.shape[1]), np.float32)
    return _with_rows_added(sums, rows, index, np.arange(len(sums)).repeat(np.diff(offsets)), weights)


def bag_dots(vectors: Values, rows: Values, index: Values, offsets: Values) -> Values:
    """Each of `vectors` times the rows that `index` lists in its range of `offsets`, with no copy for each pair."""
    if _is_array(rows):
        return vector_math.paired_dots(np.arange(len(vectors)).repeat(np.diff(offsets)), vectors, index, rows)
    torch, values, shape = _torch(), vectors.new_zeros(len(index)), (len(vectors), len(rows))
    pattern = torch.sparse_csr_tensor(offsets, index, values, shape, device=values.device, check_invariants=False)
    with torch.autocast(values.device.type, enabled=False):
        return torch.sparse.sampled_addmm(pattern, vectors, rows.T, beta=0).values() if len(values) else values
