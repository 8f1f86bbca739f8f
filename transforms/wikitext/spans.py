"""The text of many pages as one array of UTF-8 bytes, and cutting and replacing spans of it.

Every page ends with PAGE_END, so a loop may look one byte past any other byte. What a step finds out is kept in
the text as a mark: a control byte, which XML cannot hold.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from xel_model.arrays import Array
from xel_model.compiled import compiled, helper

PAGE_END = 0
SEPARATOR = 1  # an empty <nowiki/>, which keeps markup apart
NOT_PARAGRAPH = 2  # the line is a heading, a list item or an indented note
LINK_START, LINK_END = 3, 4
BOLD = 5
DISAMBIGUATION = 6  # a disambiguation template stood here
LAST_MARK = DISAMBIGUATION

TAB, NEWLINE, SPACE = b"\t\n "
BAR, BANG, COLON, EQUALS, DASH, SLASH = b"|!:=-/"
LESS, GREATER, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET = b"<>{}[]"
FIRST_NON_ASCII = 0x80
_SMALL_A, _SMALL_Z = b"az"
_CASE_BIT = 0x20
_MOST_COMPARISONS = 2


def as_text(data: bytes | pa.Buffer) -> Array:
    return np.frombuffer(data, np.uint8)


def content(strings: pa.Array) -> Array:
    """The bytes of all the strings, one after another."""
    _, offsets, data = strings.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[strings.offset, strings.offset + len(strings)]]
    return as_text(data)[first:last]


def join_pages(strings: pa.Array) -> Array:
    return content(pc.binary_join_element_wise(strings, "", chr(PAGE_END)))


def split_pages(text: Array) -> pa.Array:
    ends = page_ends(text)
    return cut(text, np.append(0, ends + 1)[:-1], ends)


def page_ends(text: Array) -> Array:
    return np.flatnonzero(text == PAGE_END)


def pages_of(text: Array, places: Array) -> Array:
    return np.searchsorted(page_ends(text), places)


@compiled
def _positions(text: Array, is_wanted: Array) -> Array:
    found, count = np.empty(len(text) + 1, np.intp), 0
    for at in range(len(text)):  # no branch, which the processor would often guess wrongly
        found[np.uintp(count)] = at
        count += is_wanted[text[at]]
    return found[:count]


def positions(text: Array, wanted: bytes) -> Array:
    """Where any of these bytes stands. Loops that visit only these places skip most of the text."""
    if len(wanted) <= _MOST_COMPARISONS:
        return np.flatnonzero(reduce(np.logical_or, (text == byte for byte in wanted)))
    return _positions(text, np.bincount(as_text(wanted), minlength=256))


@helper
def copy_bytes(source: Array, start: int, end: int, target: Array, at: int) -> int:
    """Gives the end of the copy. Unsigned indices let the compiler copy many bytes at a time."""
    for offset in range(end - start):
        target[np.uintp(at + offset)] = source[np.uintp(start + offset)]
    return at + end - start


@compiled
def _gather(text: Array, starts: Array, ends: Array, result: Array) -> None:
    size = 0
    for index in range(len(starts)):
        size = copy_bytes(text, starts[index], ends[index], result, size)


def _joined(text: Array, starts: Array, ends: Array) -> Array:
    starts, ends = np.ascontiguousarray(starts, np.intp), np.ascontiguousarray(ends, np.intp)
    lengths = ends - starts
    if len(starts) and (lengths.min() < 0 or starts.min() < 0 or ends.max() > len(text)):
        raise AssertionError("spans must lie in the text, in order")
    result = np.empty(lengths.sum(), np.uint8)
    _gather(text, starts, ends, result)
    return result


def cut(text: Array, starts: Array, ends: Array) -> pa.Array:
    offsets = np.append(0, np.cumsum(ends - starts)).astype(np.int32)
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(_joined(text, starts, ends)))


def remove(text: Array, starts: Array, ends: Array) -> Array:
    return _joined(text, np.append(0, ends), np.append(starts, len(text))) if len(starts) else text


def replace(text: Array, starts: Array, ends: Array, fillings: Sequence[str], choices: Array) -> Array:
    """Put `fillings[choices[i]]` in the place of each span i."""
    if not len(starts):
        return text
    encoded = [filling.encode() for filling in fillings]
    edges = np.cumsum([len(text), *map(len, encoded)])
    firsts, lasts = np.empty((2, 2 * len(starts) + 1), np.intp)
    firsts[0], firsts[1::2], firsts[2::2] = 0, edges[choices], ends
    lasts[:-1:2], lasts[1::2], lasts[-1] = starts, edges[choices + 1], len(text)
    return _joined(np.append(text, as_text(b"".join(encoded))), firsts, lasts)


def distinct(strings: pa.Array, function: Callable[[str], Any]) -> tuple[list[Any], Array]:
    """The function's value for each distinct string, and which of them each string has."""
    encoded = strings.dictionary_encode()
    return list(map(function, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def outermost(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Of spans sorted by start: those that begin in no other, and their ends, widened to all that begin in them."""
    reach = np.maximum.accumulate(ends)
    first = np.flatnonzero(starts >= np.append(0, reach)[:-1])
    return first, reach[np.append(first, len(starts))[1:] - 1]


@helper
def is_letter(byte: int) -> bool:
    return _SMALL_A <= byte | _CASE_BIT <= _SMALL_Z


@helper
def ends_line(byte: int) -> bool:
    return byte in (NEWLINE, PAGE_END)


@helper
def skip_blanks(text: Array, at: int) -> int:
    while text[at] == SPACE or text[at] == TAB:
        at += 1
    return at


@helper
def end_of_line(text: Array, at: int) -> int:
    while not ends_line(text[at]):
        at += 1
    return at


@helper
def starts_character(byte: int) -> bool:
    return byte & 0xC0 != 0x80


@helper
def character_at(text: Array, at: int) -> tuple[int, int]:
    """The code point that begins here, and its length in bytes."""
    first = int(text[at])
    if first < FIRST_NON_ASCII:
        return first, 1
    length = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & (0x7F >> length)
    for following in range(at + 1, at + length):
        code = code << 6 | int(text[following]) & 0x3F
    return code, length


@helper
def character_before(text: Array, at: int) -> tuple[int, int]:
    at -= 1
    while not starts_character(text[at]):
        at -= 1
    return character_at(text, at)
