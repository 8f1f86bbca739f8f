"""Which of many link targets are titles as they stand. Nearly all are, but for their first letter."""

import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.wikitext import spans
from transforms.wikitext.spans import SPACE, character_at
from xel_model.arrays import Array
from xel_model.compiled import compiled
from xel_model.text.titles import DIRECTION_MARKS

IS_UNUSUAL = 1  # it has a prefix, an escape, a section, odd spaces or a direction mark
MAY_COMPOSE = 2  # NFC may change it
MAY_CAPITALISE = 4
_ODD = ":%&_#" + DIRECTION_MARKS
_TABLE_SIZE = 0x10000  # its last entry stands for every later code point
_VOWELS_AND_FINALS = range(0x1160, 0x1200)  # of Hangul, which join the letter before them


@cache
def _flags_of_characters() -> Array:
    def flags(character: str) -> int:
        category = unicodedata.category(character)
        is_odd = character in _ODD or (character.isspace() and character != " ")
        joins = category[0] == "M" or ord(character) in _VOWELS_AND_FINALS
        composes = joins or not unicodedata.is_normalized("NFC", character)
        return is_odd * IS_UNUSUAL | composes * MAY_COMPOSE | (character.upper() != character) * MAY_CAPITALISE

    return np.array([*map(flags, map(chr, range(_TABLE_SIZE - 1))), MAY_COMPOSE | MAY_CAPITALISE], np.uint8)


@compiled
def _read_flags(text: Array, lengths: Array, of_character: Array) -> Array:
    flags, at = np.zeros(len(lengths), np.uint8), 0
    for target in range(len(lengths)):
        start, end, found, before = at, at + int(lengths[target]), 0, SPACE
        while at < end:
            code, length = character_at(text, at)
            own = int(of_character[min(code, _TABLE_SIZE - 1)])
            found |= own if at == start else own & ~MAY_CAPITALISE
            found |= IS_UNUSUAL * (code == SPACE and before == SPACE)
            at, before = at + length, code
        flags[target] = found | IS_UNUSUAL * (before == SPACE)
    return flags


def target_flags(targets: pa.Array) -> Array:
    return _read_flags(spans.content(targets), pc.binary_length(targets).to_numpy(), _flags_of_characters())
