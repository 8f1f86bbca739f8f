"""Word vectors behind one interface: text to pieces, and pieces to vectors."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from itertools import chain, compress
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from xel_model.arrays import Array
from xel_model.compiled import compiled
from xel_model.key_table import KeyTable, factorise
from xel_model.storage.columns import Columns
from xel_model.text.characters import LETTER, UNSPACED, all_simplified
from xel_model.text.tokens import Tokens
from xel_model.vector_math import unit_rows
from xel_model.vectors.unigram import Splits, Unigram

_CACHED_WORDS = 400_000
_LONGEST_WORD = 40
_LONGEST_RUN = 256


@dataclass(frozen=True)
class Pieces:
    """The vocabulary's pieces in a text, in order. `start` is where each one's word begins."""

    ids: Array
    start: Array

    def at(self, offsets: Array) -> Array:
        """The first piece at or after each character offset."""
        return np.searchsorted(self.start, offsets)


def _merged(many: Pieces, few: Pieces) -> Pieces:
    if not len(many.ids) or not len(few.ids):
        return many if len(many.ids) else few
    places = many.at(few.start)
    return Pieces(np.insert(many.ids, places, few.ids), np.insert(many.start, places, few.start))


def _written(store: Array, at: int, values: Array) -> Array:
    if at + len(values) > len(store):
        store = np.resize(store, 2 * (at + len(values)))
    store[at : at + len(values)] = values
    return store


@compiled
def _recall(words: Array, starts: Array, offsets: Array, pieces: Array) -> tuple[Array, Array]:
    size = 0
    for word in words:
        size += offsets[word + 1] - offsets[word]
    ids, start, size = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for at in range(len(words)):
        for piece in range(offsets[words[at]], offsets[words[at] + 1]):
            ids[size], start[size] = pieces[piece], starts[at]
            size += 1
    return ids, start


class Vocabulary:
    """Threads may share it."""

    def __init__(self, columns: Columns) -> None:
        self.table = columns["table"]
        self._columns = columns
        self._unknown = int(columns["unknown"][0])
        self._lock = threading.Lock()
        self._words = KeyTable()
        self._word_offsets, self._word_pieces = np.zeros(1, np.int64), np.zeros(0, np.int32)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_vocabulary, (self._columns.folder,)

    @cached_property
    def _unigram(self) -> Unigram | None:
        return Unigram(self._columns) if "trie" in self._columns.layout else None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_buffer(self._columns["tokenizer"].tobytes())

    def tokenizer_from(self, stored: Array) -> Tokenizer:
        """The tokenizer of these bytes. It is often this vocabulary's own, and a second would take time and memory."""
        is_own = np.array_equal(stored, self._columns["tokenizer"])
        return self.tokenizer if is_own else Tokenizer.from_buffer(stored.tobytes())

    @property
    def identity(self) -> str:
        """Equal for equal vectors, wherever they came from."""
        return self._columns.layout["table"]["checksum"]

    def vectors(self, ids: Array) -> Array:
        return unit_rows(self.table.take(ids, axis=0))

    def pieces(self, tokens: Tokens) -> Pieces:
        return _merged(self._of_words(tokens), self._of_unspaced_runs(tokens))

    def _of_words(self, tokens: Tokens) -> Pieces:
        words = np.flatnonzero((tokens.kind == LETTER) & (tokens.end - tokens.start <= _LONGEST_WORD))
        keys = tokens.verbatim_hashes.take(words)
        with self._lock:
            if len(self._words) > _CACHED_WORDS:
                self._words = KeyTable()
            numbers, known = self._words.find(keys), len(self._words)
            if len(absent := np.flatnonzero(numbers < 0)):
                ids, counts = self._split_words(tokens.spellings(words[absent[factorise(keys[absent])[1]]]))
                end = self._word_offsets[known]
                self._word_offsets = _written(self._word_offsets, known + 1, end + counts.cumsum())
                self._word_pieces = _written(self._word_pieces, end, ids)
                numbers[absent] = self._words.add(keys[absent])[0]
            return Pieces(*_recall(numbers, tokens.start.take(words), self._word_offsets, self._word_pieces))

    def _split_words(self, words: list[str]) -> tuple[Array, Array]:
        """The pieces, and how many each word has. A word that the vocabulary cannot spell has none."""
        if self._unigram:
            parts = [word.split() for word in self._unigram.normalised(words)]
            splits = self._unigram.split(list(chain.from_iterable(parts)))
            word = np.arange(len(words)).repeat(list(map(len, parts))).repeat(splits.counts)
        else:
            splits = self._split_by_tokenizer(words)
            word = np.arange(len(words)).repeat(splits.counts)
        is_spelt = np.bincount(word, splits.ids == self._unknown, len(words))[word] == 0
        return splits.ids[is_spelt], np.bincount(word[is_spelt], minlength=len(words))

    def _split_by_tokenizer(self, words: list[str]) -> Splits:
        encode = partial(self.tokenizer.encode, is_pretokenized=True, add_special_tokens=False)
        encoded = [encode([word]) for word in words]
        ids = np.fromiter(chain.from_iterable(word.ids for word in encoded), np.int64)
        start = np.fromiter((start for word in encoded for start, _ in word.offsets), np.int64)
        return Splits(ids, start, np.fromiter(map(len, encoded), np.int64))

    def _split_runs(self, runs: list[str], starts: Array) -> Iterator[Pieces]:
        """Only the tokenizer knows where the pieces stand in a run that normalising makes longer or shorter."""
        is_plain = np.zeros(len(runs), bool)
        if self._unigram:
            normal = self._unigram.normalised(runs)
            is_plain[:] = [len(new) == len(old) and " " not in new for new, old in zip(normal, runs, strict=True)]
            splits = self._unigram.split(list(compress(normal, is_plain.tolist())))
            yield Pieces(splits.ids, starts[is_plain].repeat(splits.counts) + splits.start)
        if not is_plain.all():
            splits = self._split_by_tokenizer(list(compress(runs, ~is_plain)))
            yield Pieces(splits.ids, starts[~is_plain].repeat(splits.counts) + splits.start)

    def _of_unspaced_runs(self, tokens: Tokens) -> Pieces:
        unspaced = tokens.kind == UNSPACED
        starts, ends = tokens.start[unspaced], tokens.end[unspaced]
        if not len(starts):
            return Pieces(starts, starts)
        opens = np.append(True, starts[1:] != ends[:-1])
        place = np.arange(len(starts)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
        opens = place % _LONGEST_RUN == 0
        starts, ends = starts[opens], ends[np.append(opens[1:], True)]
        pieces = reduce(_merged, self._split_runs(all_simplified(tokens.slices(starts, ends)), starts))
        return Pieces(pieces.ids[pieces.ids != self._unknown], pieces.start[pieces.ids != self._unknown])


@lru_cache(maxsize=4)
def open_vocabulary(folder: str) -> Vocabulary:
    """One per process and folder: it remembers each word's pieces."""
    return Vocabulary(Columns(folder))
