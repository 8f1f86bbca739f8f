"""Vectorised operations on ragged and grouped data."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXING_ROUNDS = [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]


def offsets_of(lengths: Any) -> Array:
    """Where each run starts when runs are laid end to end, then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def pack(high: Any, low: Array) -> Array:
    """One int64 for each pair of numbers, which sorts as the pairs do. `low` is from 0 to 2**32 - 1."""
    return np.asarray(high, np.int64) << 32 | low


def unpack(packed: Array) -> tuple[Array, Array]:
    return packed >> 32, packed & 0xFFFFFFFF


def expand_ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Every position in every range, as (index of the range, position)."""
    lengths = ends - starts
    owner = np.arange(len(starts)).repeat(lengths)
    return owner, np.arange(len(owner)) + (ends - lengths.cumsum()).repeat(lengths)


def find_sorted(keys: Array, wanted: Array) -> Array:
    """The position of each wanted value in sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    positions = keys.searchsorted(wanted)
    positions[keys.take(positions, mode="clip") != wanted] = -1
    return positions


def look_up(keys: Array, values: Array, wanted: Array, default: float = 0) -> Array:
    """The value of each wanted key, given sorted `keys`."""
    positions = find_sorted(keys, wanted)
    result = np.full(len(wanted), default, values.dtype)
    result[positions >= 0] = values[positions[positions >= 0]]
    return result


def join(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """All pairs (i, j) with wanted[i] == keys[j]."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    left, positions = expand_ranges(np.searchsorted(ordered, wanted), np.searchsorted(ordered, wanted, "right"))
    return left, order[positions]


def run_starts(values: Array) -> Array:
    """The positions at which a run of equal values begins."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return np.flatnonzero(changes)


def sorted_set(values: Array) -> Array:
    """The distinct values. A bare np.unique hashes, which is many times slower than sorting."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def rank_in_runs(groups: Array) -> Array:
    """0, 1, 2, ... along each run of equal values."""
    places = np.arange(len(groups))
    starts = places.copy()
    starts[1:] *= groups[1:] != groups[:-1]
    return places - np.maximum.accumulate(starts)


def best_per_group(groups: Array, scores: Array, limit: int | Array) -> Array:
    """Positions of each group's highest scores, by group, best first. Ties keep their order.

    `limit` is one number, or one for each group.
    """
    bits = (scores.astype(np.float32, copy=False) + 0).view(np.int32)  # the sum turns -0.0 into 0.0
    ascending = bits ^ (bits >> 31 & 0x7FFFFFFF)
    # One integer sort is several times as fast as lexsort.
    order = ((groups.astype(np.int64, copy=False) << 32) - ascending).argsort(stable=True)
    ordered = groups[order]
    return order[rank_in_runs(ordered) < (limit if isinstance(limit, int) else limit[ordered])]


def group_sum(groups: Array, values: Array, size: int) -> Array:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def group_max(groups: Array, values: Array, size: int, least: float = 0) -> Array:
    largest = np.full(size, least, np.float32)
    np.maximum.at(largest, groups, values.astype(np.float32, copy=False))
    return largest


def sum_by_key(keys: Array, values: Array) -> tuple[Array, Array]:
    """The sorted distinct keys and the sum of each one's values."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    return distinct, group_sum(inverse, values, len(distinct))


def mix(values: Array, salt: Any = 0) -> Array:
    """A stable 64-bit hash of each integer, or of each pair with `salt` (SplitMix64's finaliser)."""
    salts = np.array(salt, ndmin=1).astype(np.uint64, copy=False) + 1
    mixed = values.astype(np.uint64, copy=False) + salts * _GOLDEN
    for shift, factor in _MIXING_ROUNDS:
        mixed ^= mixed >> shift
        mixed *= factor
    mixed ^= mixed >> 31
    return mixed


def saturating(count: Array, half: float) -> Array:
    """A count on a scale from 0 to 1, so that a wiki 100 times as large gives nothing out of range."""
    return count / (count + half)
