"""Texts as padded rows of word numbers, for the papers' networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, expand_ranges, rank_in_runs, sorted_set
from xel_model.candidates.search import Search
from xel_model.text.tokens import Tokens
from xel_model.vector_math import quantise
from xel_model.vectors.vocabulary import Pieces

_NO_WORD = -1


@dataclass(frozen=True)
class Words:
    """The distinct words of some texts. The first is the padding, whose vector is zero."""

    ids: Array  # [words] in ascending order
    vectors: Array  # [words, dimensions]
    english_ids: Array  # [words] the place in the English vocabulary, or -1

    def rows_of(self, texts: Array) -> Array:
        """The same texts, with each word as its row in `vectors`."""
        return np.searchsorted(self.ids, texts)


def _padded(row: Array, words: Array, rows: int, length: int) -> Array:
    place = rank_in_runs(row)
    kept = place < length
    texts = np.full((rows, place[kept].max(initial=0) + 1), _NO_WORD)
    texts[row[kept], place[kept]] = words[kept]
    return texts


class Sequences:
    """Makes texts of the document's and of English words: arrays of ids, [texts, at most `length`]."""

    def __init__(self, search: Search) -> None:
        self._english = search.kb.english.vocabulary
        wiki = search.kb.vector_wiki(search.lang)
        self._own = (wiki or search.kb.english).space
        # A language that the vectors do not cover has no words.
        self.pieces = search.bags.pieces if search.bags else Pieces(np.zeros(0, np.int64), np.zeros(0, np.int64))
        self._shift = 0 if wiki is search.kb.english else len(self._english.table)

    def at_positions(self, row: Array, positions: Array, rows: int, length: int) -> Array:
        """Texts of the document's pieces at `positions`. `row` is sorted."""
        return _padded(row, self.pieces.ids[positions] + self._shift, rows, length)

    def in_ranges(self, first: Array, last: Array, length: int, *, reverse: bool = False) -> Array:
        row, positions = expand_ranges(first, last)
        return self.at_positions(row, (first + last - 1)[row] - positions if reverse else positions, len(first), length)

    def in_english(self, texts: Sequence[str], length: int) -> Array:
        tokens = Tokens(texts)
        pieces = self._english.pieces(tokens)
        return _padded(np.searchsorted(tokens.text_offsets, pieces.start, "right") - 1, pieces.ids, len(texts), length)

    def words(self, *texts: Array) -> Words:
        used = sorted_set(np.concatenate([[_NO_WORD], *(rows.reshape(-1) for rows in texts)]))
        size = len(self._english.table)
        padding = np.zeros((1, self._english.table.shape[1]), np.int8)
        # With the KB's corrections, which bring another language's words nearer to their English translations.
        own = quantise(self._own.vectors(used[used >= size] - size))
        vectors = [padding, self._english.table[used[1:][used[1:] < size]], own]
        return Words(used, np.concatenate(vectors), np.where(used < size, used, -1))


def english_leads(search: Search, entities: Array) -> list[str]:
    """First paragraphs. A page with no English text has none, as the networks read English on that side."""
    titles = search.kb.titles(entities)
    return [lead or title if title else "" for lead, title in zip(search.kb.leads(entities), titles, strict=True)]
