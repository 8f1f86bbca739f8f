"""Word vectors behind one interface: text to pieces, and pieces to vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress
from operator import eq

import numpy as np
from tokenizers import Tokenizer, models

from xel_model.arrays import Array, expand_ranges, factorise, offsets_of, unit_rows
from xel_model.storage.columns import Columns
from xel_model.text.characters import LETTER, UNSPACED, all_simplified
from xel_model.text.tokens import Tokens

WORD_START = "▁"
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


class Vocabulary:
    def __init__(self, columns: Columns) -> None:
        self.table = columns["table"]
        self._columns = columns
        self._unknown = int(columns["unknown"][0])
        self._word_pieces: dict[int, tuple[int, ...]] = {}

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
        return unit_rows(self.table[ids])

    def pieces(self, tokens: Tokens) -> Pieces:
        words, runs = self._of_words(tokens), self._of_unspaced_runs(tokens)
        if not len(runs.ids):
            return words
        start = np.concatenate([words.start, runs.start])
        order = np.argsort(start, kind="stable")
        return Pieces(np.concatenate([words.ids, runs.ids])[order], start[order])

    def _of_words(self, tokens: Tokens) -> Pieces:
        words = np.flatnonzero((tokens.kind == LETTER) & (tokens.end - tokens.start <= _LONGEST_WORD))
        hashes, inverse = factorise(tokens.verbatim_hashes[words])
        if len(self._word_pieces) > _CACHED_WORDS:
            self._word_pieces = {}
        known, keys = self._word_pieces, hashes.tolist()
        if new := [index for index, key in enumerate(keys) if key not in known]:
            example = np.empty(len(keys), np.int64)
            example[inverse] = words
            spellings = tokens.slices(tokens.start[example[new]], tokens.end[example[new]])
            known.update(zip((keys[index] for index in new), self._encode_words(spellings), strict=True))
        encoded = [known[key] for key in keys]
        offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
        ids = np.fromiter(chain.from_iterable(encoded), np.int64, offsets[-1])
        word, positions = expand_ranges(offsets.take(inverse), offsets[1:].take(inverse))
        return Pieces(ids.take(positions), tokens.start.take(words).take(word))

    def _encode_words(self, words: list[str]) -> list[tuple[int, ...]]:
        return [() if self._unknown in ids else ids for ids, _ in self._encode(words, with_offsets=False)]

    @cached_property
    def _only_marks_words(self) -> bool:
        """Whether the tokenizer's model is given each normalised word as it is, after a WORD_START."""
        tokenizer, probe = self.tokenizer, "aB1é中ー"
        added = tokenizer.get_added_tokens_decoder().values()
        return (
            isinstance(tokenizer.model, models.Unigram)
            and bool(tokenizer.normalizer and tokenizer.pre_tokenizer)
            and not any(token.content.isalnum() for token in added)
            and [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(probe)] == [WORD_START + probe]
        )

    def _encode(self, words: list[str], *, with_offsets: bool) -> Iterator[tuple[tuple[int, ...], Sequence[int]]]:
        """Each word's pieces, and where each begins in it. The model alone is twice as fast as the whole tokenizer."""
        tokenizer, plain = self.tokenizer, set()
        if self._only_marks_words:
            normalised = tokenizer.normalizer.normalize_str(" ".join(words)).split(" ")
            plain = set(compress(words, map(eq, words, normalised)))
        split = tokenizer.model.tokenize
        for word in words:
            if word in plain:
                pieces = split(WORD_START + word)
                ends = accumulate([len(piece.value) for piece in pieces[:-1]]) if with_offsets else ()
                yield tuple([piece.id for piece in pieces]), [0, *[end - len(WORD_START) for end in ends]]
            else:
                encoding = tokenizer.encode([word], is_pretokenized=True, add_special_tokens=False)
                yield tuple(encoding.ids), [start for start, _ in encoding.offsets]

    def _of_unspaced_runs(self, tokens: Tokens) -> Pieces:
        unspaced = tokens.kind == UNSPACED
        starts, ends = tokens.start[unspaced], tokens.end[unspaced]
        if not len(starts):
            return Pieces(starts, starts)
        opens = np.append(True, starts[1:] != ends[:-1])
        place = np.arange(len(starts)) - np.flatnonzero(opens)[np.cumsum(opens) - 1]
        opens = place % _LONGEST_RUN == 0
        starts, ends = starts[opens], ends[np.append(opens[1:], True)]
        pieces, offsets = zip(
            *self._encode(all_simplified(tokens.slices(starts, ends)), with_offsets=True), strict=True
        )
        ids, within = (np.fromiter(chain.from_iterable(column), np.int64) for column in (pieces, offsets))
        start = np.repeat(starts, list(map(len, pieces))) + within
        return Pieces(ids[ids != self._unknown], start[ids != self._unknown])


@lru_cache(maxsize=4)
def open_vocabulary(folder: str) -> Vocabulary:
    """One per process and folder: loading a tokenizer takes most of a second."""
    return Vocabulary(Columns(folder))
