"""What is worked out for a word is kept, as most words come again."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from xel_model.arrays import Array
from xel_model.key_table import KeyTable
from xel_model.text.tokens import Tokens

_MOST_WORDS = 150_000


class WordCache:
    """A row of numbers for each word, whatever its case. When it is full it starts afresh. Threads may share it."""

    def __init__(self, compute: Callable[[list[str]], Array], row: DTypeLike) -> None:
        self._compute, self._row, self._lock = compute, row, threading.Lock()
        self._places = KeyTable()
        self._rows: Array = np.zeros(_MOST_WORDS, row)  # pages are not touched until they are used

    def __reduce__(self) -> tuple[Any, ...]:
        return WordCache, (self._compute, self._row)

    def rows(self, tokens: Tokens) -> Array:
        """The row of each of `tokens.distinct`."""
        words = tokens.distinct.example
        if len(words) > _MOST_WORDS:
            return self._compute(tokens.spellings(words))
        keys = tokens.hashes[words]
        with self._lock:
            if len(self._places) + len(keys) > _MOST_WORDS:
                self._places = KeyTable()
            places = self._places.find(keys)
            if len(new := np.flatnonzero(places < 0)):
                rows = self._compute(tokens.spellings(words[new]))  # if this raises, nothing has changed
                places[new] = self._places.add(keys[new])[0]
                self._rows[places[new]] = rows
            return self._rows.take(places, axis=0)
