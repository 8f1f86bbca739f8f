"""The keys under which a name is filed for inexact search."""

import numpy as np

from xel_model.arrays import Array, expand_ranges, mix, sorted_set
from xel_model.text.characters import ATTACHED, LETTER, PUNCTUATION, TABLES, UNSPACED
from xel_model.text.tokens import SequenceHasher, Tokens

WORD, STEM, SOUNDS, PAIR, STEMS, LETTERS, INITIALS = range(7)
STEM_LETTERS = 4
MAX_NAMES_PER_TERM = 48  # a search reads no more, however large the KB
_LONGEST_ABBREVIATION = 3
_SHORTEST_KEY_WORD = 4  # shorter words, such as "of" and "de", may be left out of an acronym


def _sequence_per_text(tokens: Tokens, hashes: Array, owner: Array) -> Array:
    offsets = np.searchsorted(owner, np.arange(len(tokens.text_offsets)))
    return SequenceHasher(hashes)(offsets[:-1], offsets[1:])


def letter_hashes(tokens: Tokens) -> Array:
    """For each text, a hash of its letters alone: alike for "U.S.A." and "usa", or a hashtag and a name."""
    token, positions = expand_ranges(tokens.start, tokens.end)
    codes = tokens.codes[positions]
    kept = ~np.isin(TABLES.kind[codes], (PUNCTUATION, ATTACHED))
    return _sequence_per_text(tokens, TABLES.bare_value[codes[kept]], tokens.owner[token[kept]])


def acronym_hashes(tokens: Tokens) -> tuple[Array, Array]:
    """(text, what `letter_hashes` gives for its acronym), with and without its short words."""
    initials = TABLES.bare_value[tokens.codes[tokens.start]]
    words = tokens.kind == LETTER
    owners, hashes = [], []
    for kept in (words, words & (tokens.end - tokens.start >= _SHORTEST_KEY_WORD)):
        several = np.bincount(tokens.owner[kept], minlength=len(tokens.text_offsets) - 1) > 1
        owners.append(np.flatnonzero(several))
        hashes.append(_sequence_per_text(tokens, initials[kept], tokens.owner[kept])[several])
    return np.concatenate(owners), np.concatenate(hashes)


def _abbreviations(tokens: Tokens, as_query: bool) -> tuple[Array, Array]:
    """Chinese and Japanese shorten a name to its first character and some later ones, as in 北大 for 北京大学."""
    starts, ends = tokens.token_offsets[tokens.owner], tokens.token_offsets[tokens.owner + 1]
    place, unspaced = np.arange(len(tokens)) - starts, tokens.kind == UNSPACED
    fits = (place == ends - starts - 1) & (place < _LONGEST_ABBREVIATION) if as_query else place > 1
    later = np.flatnonzero(unspaced & unspaced[starts] & (place > 0) & fits)
    return tokens.owner[later], mix(tokens.hashes[starts[later]], tokens.hashes[later])


def name_terms(tokens: Tokens, *, as_query: bool) -> tuple[Array, Array, Array]:
    """Each text's distinct terms, as (text, term hash, kind of term).

    A name is filed under its initials; a query looks for its own letters among them.
    """
    words = np.flatnonzero(tokens.is_word)
    owner = tokens.owner[words]
    whole, stems = tokens.bare_hashes()[words], tokens.bare_hashes(STEM_LETTERS)[words]
    spaced = tokens.kind[words] != UNSPACED
    neighbours = owner[1:] == owner[:-1]
    sounds = TABLES.sound_value[tokens.codes[tokens.start[words]]]
    syllables = neighbours & ~spaced[1:] & ~spaced[:-1]
    texts = sorted_set(owner)
    letters = letter_hashes(tokens)[texts]
    initials = (texts, letters) if as_query else acronym_hashes(tokens)
    parts = {
        WORD: (owner, whole),
        STEM: (owner[spaced], stems[spaced]),
        SOUNDS: (owner[1:][syllables], mix(sounds[:-1], sounds[1:])[syllables]),
        PAIR: (owner[1:][neighbours], mix(stems[:-1], stems[1:])[neighbours]),
        STEMS: (texts, _sequence_per_text(tokens, stems, owner)[texts]),
        LETTERS: (texts, letters),
        INITIALS: tuple(map(np.concatenate, zip(initials, _abbreviations(tokens, as_query), strict=True))),
    }
    owners = np.concatenate([owner for owner, _ in parts.values()])
    kinds = np.repeat(list(parts), [len(owner) for owner, _ in parts.values()])
    hashes = mix(np.concatenate([hashes for _, hashes in parts.values()]), kinds)
    distinct = np.sort(np.unique(mix(hashes, owners), return_index=True)[1])
    return owners[distinct], hashes[distinct], kinds[distinct]
