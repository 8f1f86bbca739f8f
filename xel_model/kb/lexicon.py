"""What one wiki shows of single words: their case, their places in titles, and their endings and prefixes.

A word is filed under its hash without accents. A script without spaces has entries for characters and for pairs.
"""

from functools import cached_property

import numpy as np

from xel_model.arrays import Array, find_sorted, mix, offsets_of, rank_in_runs
from xel_model.kb.names import Readings
from xel_model.ops import segment_sum
from xel_model.storage.columns import Columns
from xel_model.text.affixes import Affix, Affixes, bare_word
from xel_model.text.characters import UNSPACED
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache

# A word's counters. The first three count running text, where a capital that opens a sentence is left out.
LOWER_IN_TEXT, CAPITAL_IN_TEXT, CAPITAL_BEFORE_MARK, LOWER_IN_TITLES, FIRST_TITLE_COUNTER = range(5)
TITLE_CLASSES = 5  # people, organisations, places, other names and concepts
OPENS, CONTINUES, CLOSES = TITLE_PLACES = range(3)
COUNTERS = FIRST_TITLE_COUNTER + TITLE_CLASSES * len(TITLE_PLACES)
CLASS_OF_LABEL = np.array([0, 1, 2, 2, 2, 3, 4])
_MOST_READINGS = 3
_STUDIED = np.dtype([("readings", np.uint64, _MOST_READINGS), ("base_counts", np.float32, COUNTERS)])


def character_pairs(tokens: Tokens) -> tuple[Array, Array]:
    """(first token, key) for each two neighbouring characters of a script without spaces."""
    unspaced = tokens.kind == UNSPACED
    first = np.flatnonzero(unspaced[:-1] & unspaced[1:] & tokens.is_attached[1:])
    return first, mix(tokens.hashes[first], tokens.hashes[first + 1])


class Lexicon:
    """A KB of 0.2.0 has no `columns`. Its lexicon knows no word."""

    def __init__(self, columns: Columns | None) -> None:
        self._columns = columns
        self._studied = WordCache(self._study, _STUDIED)

    @cached_property
    def affixes(self) -> Affixes:
        if not self._columns:
            return Affixes([])
        rows = np.arange(len(self._columns["is_prefix"]))
        sides = (self._columns.strings(name, rows) for name in ("in_text", "in_title"))
        return Affixes(list(map(Affix, self._columns["is_prefix"].tolist(), *sides)))

    def _values(self, name: str, keys: Array, empty: Array) -> Array:
        if self._columns:
            rows = find_sorted(self._columns["word"], keys)
            empty[rows >= 0] = self._columns[name][rows[rows >= 0]]
        return empty

    def counts(self, keys: Array) -> Array:
        """The COUNTERS of each word or pair of characters. Zeros for one that is not known."""
        return self._values("counts", keys, np.zeros((len(keys), COUNTERS), np.float32))

    def token_counts(self, tokens: Tokens) -> Array:
        return self.counts(tokens.bare_hashes()[tokens.distinct.example])[tokens.distinct.of_token]

    def _forms(self, words: list[str]) -> tuple[Array, Array, Array]:
        """(word, key, whether an affix was changed) for each form that a word may have in a title, itself first."""
        forms = [[bare, *self.affixes.bases(bare)] for bare in map(bare_word, words)]
        offsets = offsets_of(list(map(len, forms)))
        tokens = Tokens([form for own in forms for form in own])
        whole = np.flatnonzero(np.diff(tokens.token_offsets) == 1)
        word = np.searchsorted(offsets, whole, "right") - 1
        return word, tokens.bare_hashes()[tokens.token_offsets[whole]], whole > offsets[word]

    def _study(self, words: list[str]) -> Array:
        word, keys, is_changed = self._forms(words)
        studied = np.zeros(len(words), _STUDIED)
        studied["base_counts"] = segment_sum(self.counts(keys[is_changed]), word[is_changed], len(words))
        spelling, own = self._values("spelling", keys, np.zeros(len(keys), np.uint64)), Tokens(words)
        other = np.flatnonzero((spelling > 0) & (spelling != own.hashes[own.token_offsets[word]]))
        rank = rank_in_runs(word[other])
        other, rank = other[rank < _MOST_READINGS], rank[rank < _MOST_READINGS]
        studied["readings"][word[other], rank] = spelling[other]
        return studied

    def base_counts(self, tokens: Tokens) -> Array:
        """For each token, the counters of its forms in titles, other than itself, together."""
        return self._studied.rows(tokens)["base_counts"][tokens.distinct.of_token]

    @cached_property
    def _closers(self) -> Array:
        return Tokens(self.affixes.closers).hashes

    def readings(self, tokens: Tokens) -> Readings:
        return Readings(self._studied.rows(tokens)["readings"].take(tokens.distinct.of_token, axis=0), self._closers)
