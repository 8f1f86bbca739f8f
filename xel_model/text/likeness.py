"""How alike pairs of names are spelt. A search compares hundreds of thousands, so it makes no string for each."""

from typing import NamedTuple

import numpy as np

from xel_model.arrays import Array
from xel_model.compiled import compiled, helper
from xel_model.key_table import factorise
from xel_model.text.characters import Lines

LONGEST_COMPARED = 64  # characters of each name, so that a bit of one integer stands for each
_ONE, _ALL = np.uint64(1), ~np.uint64(0)


class Likeness(NamedTuple):
    """Each has a value for every pair."""

    first_length: Array
    second_length: Array
    common: Array  # the length of the longest common subsequence
    same_start: Array  # in characters
    same_end: Array
    best_part: Array  # from 0 to 1: the shorter name against the most alike part of the longer, by `common`


_MEASURES = len(Likeness._fields)


@helper
def _common_length(places: Array, start: int, end: int) -> int:
    """The bit-parallel LCS (Hyyrö 2004). `places` has, for each letter of one name, its places in the other."""
    unmatched = _ALL
    for at in range(start, end):
        matched = unmatched & places[at]
        unmatched = (unmatched + matched) | (unmatched - matched)
    length = 0
    while unmatched != _ALL:
        unmatched |= unmatched + _ONE
        length += 1
    return length


@helper
def _find_places(short: Array, long: Array, of_letter: Array, places: Array) -> None:
    for at in range(len(short)):
        of_letter[short[at]] |= _ONE << np.uint64(at)
    for at in range(len(long)):
        places[at] = of_letter[long[at]]
    for letter in short:
        of_letter[letter] = 0


@helper
def _best_part(places: Array, short: int, long: int, common: int) -> float:
    """The parts are as long as the shorter name, but may run over either end of the longer."""
    best, matching = 0.0, 0
    for shift in range(1 - short, long):
        start, end = max(shift, 0), min(shift + short, long)
        matching += int(shift + short <= long and places[end - 1] != 0) - int(shift > 0 and places[start - 1] != 0)
        # A part that ends or begins with a letter that cannot match is no better than its neighbour.
        edge = end - 1 if shift + short <= long else start
        if places[edge] and 2 * min(matching, common) > best * (short + end - start):
            best = max(best, 2 * _common_length(places, start, end) / (short + end - start))
    return best


@compiled
def _compare(letters: Array, alphabet: int, spans: Array) -> Array:
    """A row of `spans` has the start and end of both names. Gives the fields of `Likeness`."""
    result = np.zeros((_MEASURES, len(spans)))
    of_letter, places = np.zeros(alphabet, np.uint64), np.zeros(LONGEST_COMPARED, np.uint64)
    for pair in range(len(spans)):
        first, second = letters[spans[pair, 0] : spans[pair, 1]], letters[spans[pair, 2] : spans[pair, 3]]
        short, long = (first, second) if len(first) <= len(second) else (second, first)
        start = end = 0
        while start < len(short) and short[start] == long[start]:
            start += 1
        while end < len(short) and short[len(short) - 1 - end] == long[len(long) - 1 - end]:
            end += 1
        _find_places(short, long, of_letter, places)
        common = _common_length(places, 0, len(long))
        is_whole = max(start, end) == len(short) and (len(short) > 0 or len(long) == 0)
        part = 1.0 if is_whole else _best_part(places, len(short), len(long), common)
        if len(short) == len(long) and not is_whole:
            _find_places(long, short, of_letter, places)
            part = max(part, _best_part(places, len(short), len(long), common))
        result[0, pair], result[1, pair], result[2, pair] = len(first), len(second), common
        result[3, pair], result[4, pair], result[5, pair] = start, end, part
    return result


def compare_names(first: Lines, first_rows: Array, second: Lines, second_rows: Array) -> Likeness:
    letters, examples = factorise(np.concatenate([first.codes, second.codes]))
    spans: list[Array] = []
    for lines, rows, shift in ((first, first_rows, 0), (second, second_rows, len(first.codes))):
        start = lines.offsets[rows] + shift
        spans += start, np.minimum(lines.offsets[rows + 1] + shift, start + LONGEST_COMPARED)
    return Likeness(*_compare(letters, len(examples), np.column_stack(spans)))
