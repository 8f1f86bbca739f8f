"""How each character is folded and classed. Tables fill as characters are first seen."""

import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import regex
import xxhash
from anyascii import anyascii

from xel_model.arrays import Array, mix, offsets_of, sorted_set

# An ATTACHED character belongs to the one before it: an accent, a joiner, part of a Hangul syllable.
UNSEEN, SPACE, PUNCTUATION, LETTER, UNSPACED, ATTACHED = range(6)
CASELESS, LOWER, UPPER = range(3)

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]")
_ACCENT = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\p{Variation_Selector}\xad\u200c\u200d]")
_SYLLABLE_PART = regex.compile(r"[\u1160-\u11ff\u3099\u309a\uff9e\uff9f]")
_VARIANTS = dict(zip("’‘`´ʼ“”„–—‐‑−・•‧ς", "'''''\"\"\"-----···σ", strict=True))
_STROKED = dict(zip("øłđıħ", "oldih", strict=True))
_CODE_POINTS = _NOT_SINGLE = 0x110000


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Lines(NamedTuple):
    """Strings as arrays."""

    codes: Array  # their code points, end to end
    offsets: Array  # [strings + 1]

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Lines":
        return cls(code_points("".join(strings)), offsets_of(np.fromiter(map(len, strings), np.int64, len(strings))))

    def strings(self) -> list[str]:
        text = self.codes.tobytes().decode("utf-32-le", "surrogatepass")
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]


@cache
def _to_simplified() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


@cache
def simplified(character: str) -> str:
    if not "\u3400" <= character <= "\U0002ffff" or not _UNSPACED.match(character):
        return character
    converted = _to_simplified().convert(character)
    return character if converted == character or len(converted) != 1 else simplified(converted)


def _fold(character: str) -> str:
    narrow = unicodedata.normalize("NFKC", _VARIANTS.get(character, character))
    lower = (narrow if len(narrow) == 1 else character).lower()[0]
    return simplified(_VARIANTS.get(lower, lower))


class Translation(dict[int, str]):
    """A table for str.translate that fills itself."""

    def __init__(self, convert: Any) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self._convert(chr(code))
        return self[code]

    @cached_property
    def _single(self) -> Array:
        """The one code point that each becomes. 0 is not yet known."""
        return np.zeros(_CODE_POINTS, np.uint32)

    def of_lines(self, lines: Lines) -> Lines:
        """Through an array, which is several times as fast as str.translate."""
        codes = lines.codes
        if not (changed := self._single.take(codes)).all():
            for code in sorted_set(codes[changed == 0]).tolist():
                self._single[code] = ord(self[code]) if len(self[code]) == 1 and code else _NOT_SINGLE
            changed = self._single.take(codes)
        if not len(others := np.flatnonzero(changed == _NOT_SINGLE)):
            return Lines(changed, lines.offsets)
        written, lengths = Lines.of(list(map(self.__getitem__, codes[others].tolist()))), np.ones(len(codes), np.int64)
        lengths[others] = np.diff(written.offsets)
        changed = changed.repeat(lengths)
        changed[changed == _NOT_SINGLE] = written.codes
        return Lines(changed, offsets_of(lengths)[lines.offsets])

    def of_all(self, strings: list[str]) -> list[str]:
        """ASCII must stay as it is."""
        return strings if all(map(str.isascii, strings)) else self.of_lines(Lines.of(strings)).strings()


_FOLDED = Translation(_fold)
_SIMPLIFIED = Translation(simplified)
_UNACCENTED = Translation(lambda c: _STROKED.get(c) or _ACCENT.sub("", unicodedata.normalize("NFD", c)))


def _homophone(character: str) -> str:
    """One private-use character for each syllable, as foreign names are spelt in many ways in Chinese."""
    if not "\u3400" <= character <= "\u9fff":
        return character
    return chr(0xF0000 + xxhash.xxh3_64_intdigest(anyascii(character).encode()) % 0xFFFE)


_HOMOPHONES = Translation(_homophone)


def by_sound(folded: str) -> str:
    return folded if folded.isascii() else folded.translate(_HOMOPHONES)


def fold_name(name: str) -> str:
    """The name in lower case, narrow forms and Simplified Chinese, with single spaces."""
    folded = name.lower() if name.isascii() and "`" not in name else name.translate(_FOLDED)
    return unicodedata.normalize("NFC", " ".join(folded.split()))


def to_simplified(text: str) -> str:
    return text if text.isascii() else text.translate(_SIMPLIFIED)


def without_accents(folded: str) -> str:
    return folded if folded.isascii() else folded.translate(_UNACCENTED)


all_without_accents, all_simplified = _UNACCENTED.of_all, _SIMPLIFIED.of_all
lines_without_accents, lines_by_sound = _UNACCENTED.of_lines, _HOMOPHONES.of_lines


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if _ACCENT.match(character) or _SYLLABLE_PART.match(character):
        return ATTACHED
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return SPACE
    if category[0] in "LMN" and character not in _VARIANTS.keys() - {"ς"}:
        return UNSPACED if _UNSPACED.match(character) else LETTER
    return PUNCTUATION


def _value(text: str) -> int:
    # A sum over the decomposed form, so that "é" and "e" + "´" are worth the same.
    parts = unicodedata.normalize("NFD", text)
    return sum(xxhash.xxh3_64_intdigest(ord(part).to_bytes(4, "little")) for part in parts) % 2**64


class _Tables:
    def __init__(self) -> None:
        self.kind = np.zeros(_CODE_POINTS, np.uint8)
        self.case = np.zeros(_CODE_POINTS, np.uint8)
        self.value = np.zeros(_CODE_POINTS, np.uint64)
        self.verbatim_value = np.zeros(_CODE_POINTS, np.uint64)
        self.bare_value = np.zeros(_CODE_POINTS, np.uint64)
        self.sound_value = np.zeros(_CODE_POINTS, np.uint64)

    def learn(self, codes: Array) -> None:
        """Fill in every table for these code points."""
        unseen = sorted_set(codes)
        self.verbatim_value[unseen] = mix(unseen)
        for code in unseen.tolist():
            character, folded = chr(code), _FOLDED[code]
            self.case[code] = UPPER if character.isupper() else LOWER if character.islower() else CASELESS
            self.value[code] = 0 if _INVISIBLE.match(character) else _value(folded)
            self.bare_value[code] = _value(without_accents(folded))
            self.sound_value[code] = _value(by_sound(folded))
            self.kind[code] = _kind(character)


TABLES = _Tables()
