"""Tokens of many texts at once, as arrays, and hashes of names made of them.

A token is a word, a punctuation mark, or one character of a script that has no spaces. A name's hash
follows from its tokens' hashes, so any span of a text can be looked up without making a string.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xel_model.arrays import Array, mix, offsets_of
from xel_model.compiled import compiled
from xel_model.key_table import factorise
from xel_model.text.characters import ATTACHED, LETTER, PUNCTUATION, SPACE, TABLES, UNSEEN, UNSPACED, UPPER, code_points

_BASE = 0x9FB21C651E98DF25
_INVERSE_BASE = pow(_BASE, -1, 2**64)
_PLACES = mix(np.arange(256)) | np.uint64(1)
_SENTENCE_ENDS = np.array([ord(mark) for mark in ".!?。！？؟।"], np.uint32)
_KATAKANA = ord("ァ"), ord("ヾ")


def _powers(base: int, count: int) -> Array:
    return np.cumprod(np.full(count, base, np.uint64))


def with_next_token(partial: Array, hashes: Array, place: int) -> Array:
    """Builds a name's hash a token at a time, from zero. `mix` finishes it."""
    return partial + hashes * np.uint64(pow(_BASE, place, 2**64))


class SequenceHasher:
    """Hashes any slice of a sequence of hashes in constant time."""

    def __init__(self, hashes: Array) -> None:
        self._sums = np.zeros(len(hashes) + 1, np.uint64)
        np.cumsum(hashes * _powers(_BASE, len(hashes)), out=self._sums[1:])
        self._inverses = _powers(_INVERSE_BASE, len(hashes) + 1)

    def __call__(self, first: Array, last: Array) -> Array:
        """The hash of each slice [first, last)."""
        return mix((self._sums[last] - self._sums[first]) * self._inverses[first])


@compiled
def _unseen(codes: Array, kinds: Array) -> Array:
    return np.array([code for code in codes if kinds[code] == UNSEEN], np.uint32)


@compiled
def _find_tokens(codes: Array, kinds: Array) -> tuple[Array, Array, Array]:
    """The start, end and kind of each. The text ends with a space."""
    start, end = np.empty(len(codes) + 1, np.int64), np.empty(len(codes) + 1, np.int64)
    kind = np.empty(len(codes) + 1, np.uint8)
    started = ended = 0
    before = SPACE
    for at in range(len(codes)):  # with no branch that the processor would often guess wrongly
        own = int(kinds[codes[at]])
        if own != ATTACHED:
            is_new = (own != LETTER) | (before != LETTER)
            start[np.uintp(started)], end[np.uintp(ended)], kind[np.uintp(started)] = at, at, own
            started += is_new & (own != SPACE)
            ended += is_new & (before != SPACE)
            before = own
    return start[:started], end[:started], kind[:started]


@compiled
def _sum_letters(codes: Array, start: Array, end: Array, kinds: Array, values: Array, letters: int) -> Array:
    """Each token's letters, weighted by their places. An attached character has the place of its carrier."""
    sums = np.empty(len(start), np.uint64)
    for token in range(len(start)):
        total, count = np.uint64(0), -1
        for at in range(start[token], end[token]):
            code = codes[np.uintp(at)]
            count += int(kinds[code] != ATTACHED)
            place = np.uintp(count & len(_PLACES) - 1)
            total += values[code] * _PLACES[place] * np.uint64(place < np.uintp(letters))
        sums[token] = total
    return sums


class DistinctWords(NamedTuple):
    example: Array  # one token for each word
    of_token: Array  # each token's word


class Tokens:
    """Offsets refer to `text`: the texts joined by line feeds."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.text = "\n".join([*texts, ""])
        self.text_offsets = offsets_of([len(text) + 1 for text in texts])
        self.codes = code_points(self.text)
        if len(unseen := _unseen(self.codes, TABLES.kind)):
            TABLES.learn(unseen)
        self.start, self.end, self.kind = _find_tokens(self.codes, TABLES.kind)
        self.case = TABLES.case.take(self.codes.take(self.start))
        self.token_offsets = np.searchsorted(self.start, self.text_offsets)
        self.owner = np.repeat(np.arange(len(texts)), np.diff(self.token_offsets))

    def __len__(self) -> int:
        return len(self.start)

    def _hash_letters(self, table: Array, letters: int | None = None) -> Array:
        return mix(_sum_letters(self.codes, self.start, self.end, TABLES.kind, table, letters or len(_PLACES)))

    @cached_property
    def hashes(self) -> Array:
        """Alike for tokens that differ only in case, width, Chinese script or normal form."""
        return self._hash_letters(TABLES.value)

    @cached_property
    def distinct(self) -> DistinctWords:
        of_token, example = factorise(self.hashes)
        return DistinctWords(example, of_token)

    @cached_property
    def verbatim_hashes(self) -> Array:
        return self._hash_letters(TABLES.verbatim_value)

    def bare_hashes(self, letters: int | None = None) -> Array:
        """Hashes that also ignore accents, of whole tokens or of their first `letters`."""
        return self._hash_letters(TABLES.bare_value, letters)

    @cached_property
    def span_hashes(self) -> SequenceHasher:
        return SequenceHasher(self.hashes)

    @cached_property
    def text_hashes(self) -> Array:
        """The hash of each whole text, taken as a name."""
        return self.span_hashes(self.token_offsets[:-1], self.token_offsets[1:])

    @cached_property
    def letter_case(self) -> Array:
        return TABLES.case.take(self.codes)

    @property
    def is_mostly_unspaced(self) -> bool:
        return bool((self.kind == UNSPACED).sum() > (self.kind == LETTER).sum())

    @cached_property
    def is_word(self) -> Array:
        return self.kind != PUNCTUATION

    @cached_property
    def all_capitals(self) -> Array:
        """Whether a token has several letters and both begins and ends with a capital."""
        ends_upper = TABLES.case[self.codes[self.end - 1]] == UPPER
        return (self.case == UPPER) & ends_upper & (self.end - self.start > 1)

    @cached_property
    def _line_breaks(self) -> Array:
        """How many stand before each token. The start of a text counts as two."""
        after = np.searchsorted(self.start, np.flatnonzero(self.codes == ord("\n")))
        breaks = np.bincount(after, minlength=len(self) + 1)
        breaks[self.token_offsets] = 2
        return breaks[:-1]

    @cached_property
    def opens_line(self) -> Array:
        return self._line_breaks > 0

    @cached_property
    def opens_paragraph(self) -> Array:
        """A name may run over one line break, as in wrapped text, but not over a blank line."""
        return self._line_breaks > 1

    @cached_property
    def is_attached(self) -> Array:
        """Whether no space stands before a token."""
        return np.append(False, self.start[1:] == self.end[:-1])[: len(self)]

    @cached_property
    def inside_word(self) -> Array:
        """Whether a token continues a run of katakana, which spells one word. It has one more entry, for the end."""
        codes = self.codes[self.start]
        katakana = (codes >= _KATAKANA[0]) & (codes <= _KATAKANA[1]) & (self.kind != PUNCTUATION)
        return np.append(self.is_attached & katakana & np.roll(katakana, 1), False)

    @cached_property
    def opens_sentence(self) -> Array:
        """Whether a token follows a line break, or a full stop that does not close an initial."""
        closes = np.isin(self.codes[self.start], _SENTENCE_ENDS)
        closes[1:] &= ~((self.end - self.start <= 2) & (self.case == UPPER))[:-1]
        opens = self.opens_line.copy()
        opens[1:] |= closes[:-1]
        opens[1:] |= (opens & ~self.is_word)[:-1]  # after an opening quotation mark
        return opens

    def spellings(self, tokens: Array) -> list[str]:
        return self.slices(self.start[tokens], self.end[tokens])

    def covering(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The tokens [first, last) that each span of characters touches."""
        return np.searchsorted(self.end, start, "right"), np.searchsorted(self.start, end)

    def slices(self, starts: Array, ends: Array) -> list[str]:
        text = self.text
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def name_hashes(names: Sequence[str]) -> Array:
    return Tokens(names).text_hashes
