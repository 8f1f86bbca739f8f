"""A hash table of 64-bit keys, which is several times as fast as sorting them or as a binary search."""

import numpy as np

from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

# A slot holds a key and its number plus one, or zeros. KBs store such tables, so the choice of slot must not change.
_KEY, _NUMBER = range(2)
_FACTOR, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_FEWEST_SLOTS = 16


@helper
def _slot_of(slots: Array, key: int) -> int:
    """The slot that has the key, or the empty one where it belongs."""
    mixed = np.uint64(np.int64(key))
    mixed = (mixed ^ mixed >> _SHIFT) * _FACTOR
    slot = np.int64(mixed >> _SHIFT) & len(slots) - 1
    while slots[slot, _KEY] != key and slots[slot, _NUMBER]:
        slot = slot + 1 & len(slots) - 1
    return int(slot)


@helper
def number_of(slots: Array, key: int) -> int:
    """-1 for a key that the table lacks."""
    return int(slots[_slot_of(slots, key), _NUMBER]) - 1


@compiled
def _add(keys: Array, slots: Array, size: int, numbers: Array, new: Array, at: int, added: int) -> tuple[int, int]:
    """Goes on from `at` until the slots are half full. Gives where it stopped, and how many keys are `new` by then."""
    while at < len(keys):
        slot = _slot_of(slots, keys[at])
        if not slots[slot, _NUMBER]:
            if 2 * (size + added) >= len(slots):
                break
            new[added] = at
            added += 1
            slots[slot, _KEY], slots[slot, _NUMBER] = keys[at], size + added
        numbers[at] = slots[slot, _NUMBER] - 1
        at += 1
    return at, added


@compiled
def _move(old: Array, slots: Array) -> None:
    for row in range(len(old)):
        if old[row, _NUMBER]:
            slot = _slot_of(slots, old[row, _KEY])
            slots[slot, _KEY], slots[slot, _NUMBER] = old[row, _KEY], old[row, _NUMBER]


@compiled
def _find(keys: Array, slots: Array) -> Array:
    numbers = np.empty(len(keys), np.int64)
    for at in range(len(keys)):
        numbers[at] = number_of(slots, keys[at])
    return numbers


def _as_keys(values: Array) -> Array:
    return np.ascontiguousarray(values.view(np.int64) if values.dtype == np.uint64 else values, np.int64)


class KeyTable:
    """Numbers distinct keys from 0, in the order in which they are added."""

    def __init__(self, expected: int = 0) -> None:
        self.slots = np.zeros((max(_FEWEST_SLOTS, 1 << (2 * expected).bit_length()), 2), np.int64)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, values: Array) -> tuple[Array, Array]:
        """Each value's number, and the first position of each that is new."""
        keys, at, added = _as_keys(values), 0, 0
        numbers, new = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
        while True:
            at, added = _add(keys, self.slots, self._size, numbers, new, at, added)
            if at == len(keys):
                self._size += added
                return numbers, new[:added]
            larger = np.zeros((2 * len(self.slots), 2), np.int64)
            _move(self.slots, larger)
            self.slots = larger

    def find(self, values: Array) -> Array:
        """Each value's number, or -1."""
        return _find(_as_keys(values), self.slots)


def factorise(values: Array) -> tuple[Array, Array]:
    """Each value's number among the distinct ones, and the first position of each of those."""
    return KeyTable(min(len(values), 1 << 13)).add(values)
