"""What the tagger knows of a token where it stands: its shape, its text, and the KB's names around it."""

from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, best_per_group, expand_ranges, find_sorted, group_sum, mix, saturating, sorted_set
from xel_model.candidates.known_names import KnownNames, is_lower_case_nearby, is_outermost, span_keys
from xel_model.kb import lexicon
from xel_model.kb.reader import KnowledgeBase
from xel_model.key_table import factorise
from xel_model.tagging.words import COUNT_FEATURES, count_features
from xel_model.text.characters import CASELESS, LOWER, UNSPACED, UPPER
from xel_model.text.tokens import Tokens
from xel_model.vectors.vocabulary import Pieces

SHAPE_FEATURES = 16
NAME_FEATURES = lexicon.TITLE_CLASSES + 13
ROLES = 4  # a token is a whole name, or opens, closes or continues a longer one


@dataclass(frozen=True)
class Unspaced:
    """More on the characters of a script without spaces, which mean little by themselves."""

    token: Array
    piece: Array  # the row of `vectors` for the vocabulary's piece that holds the character
    vectors: Array
    features: (
        Array  # [characters, COUNT_FEATURES + 2]: it and the next in the lexicon; whether it opens, closes a piece
    )


@dataclass(frozen=True)
class Places:
    text: Array  # the number of each token's text
    word: Array  # its place among the distinct words
    shape: Array  # [tokens, SHAPE_FEATURES]
    roles: list[tuple[Array, Array]]  # for each role, its tokens and the longest of the `names` that each has it in
    names: Array  # [known names + 1, NAME_FEATURES]; the last row, of zeros, is no name
    name_spans: Array  # their sorted `span_keys`
    unspaced: Unspaced


def _shapes(tokens: Tokens) -> Array:
    upper, lower = tokens.case == UPPER, tokens.case == LOWER
    stressed = upper & ~tokens.opens_sentence
    keys = mix(tokens.hashes, tokens.owner)
    capitals = sorted_set(keys[stressed])
    sightings = np.append(np.bincount(np.searchsorted(capitals, keys[stressed]), minlength=len(capitals)), 0)
    follows_capital = np.roll(upper, 1) & ~tokens.opens_sentence
    surnames = sorted_set(keys[upper & follows_capital])
    sentence = np.cumsum((tokens.opens_sentence & tokens.is_word) | tokens.opens_paragraph)

    def share(flags: Array, group: Array) -> Array:
        return (group_sum(group, flags, 0) / (group_sum(group, upper | lower, 0) + 1))[group]

    letters = np.append(0, np.cumsum(tokens.letter_case == UPPER))
    columns = [
        upper,
        lower,
        tokens.all_capitals,
        letters[tokens.end] > letters[tokens.start + 1],  # a capital inside, as in "iPhone"
        tokens.opens_sentence,
        tokens.opens_line,
        tokens.opens_paragraph,
        tokens.is_attached,
        np.roll(tokens.is_attached, -1),
        upper & is_lower_case_nearby(tokens),
        sightings[find_sorted(capitals, keys)] > stressed,
        upper & (find_sorted(surnames, keys) >= 0) & ~follows_capital,
        share(upper, sentence),  # high in a headline
        share(tokens.all_capitals, sentence),
        (share(upper, sentence) == 0) & (tokens.case != CASELESS),
        (share(upper, tokens.owner) == 0) & (tokens.case != CASELESS),
    ]
    return np.array(columns, np.float32).T


def _name_features(kb: KnowledgeBase, lang: str, tokens: Tokens, known: KnownNames) -> Array:
    length = known.last - known.first
    columns = [
        *(np.eye(lexicon.TITLE_CLASSES)[lexicon.CLASS_OF_LABEL[known.label]] * known.label_confidence[:, None]).T,
        np.ones(len(known)),
        known.is_exact,
        known.is_title,
        known.is_borrowed,
        is_outermost(known.first, known.last, len(tokens)),
        length > 2,
        length > 4,
        saturating(known.rivals, 2),
        saturating(known.linked, 3),
        saturating(known.seen, 20),
        known.link_rate,
        known.lower_share,
        kb.popularity(known.entity, lang),
    ]
    features = np.zeros((len(known) + 1, NAME_FEATURES), np.float32)
    features[:-1] = np.array(columns, np.float32).T
    return features


def _roles(known: KnownNames) -> list[tuple[Array, Array]]:
    length = known.last - known.first
    whole, long = np.flatnonzero(length == 1), np.flatnonzero(length > 1)
    name, inner = expand_ranges(known.first[long] + 1, known.last[long] - 1)
    roles = [(known.first[whole], whole)]
    for names, token in ((long, known.first[long]), (long, known.last[long] - 1), (long[name], inner)):
        best = best_per_group(token, length[names], 1)
        roles.append((token[best], names[best]))
    return roles


def _unspaced(kb: KnowledgeBase, lang: str, tokens: Tokens, pieces: Pieces) -> Unspaced:
    token = np.flatnonzero((tokens.kind == UNSPACED) & (len(pieces.ids) > 0))
    piece = np.maximum(np.searchsorted(pieces.start, tokens.start[token], "right") - 1, 0)
    row, example = factorise(pieces.ids[piece])
    features = np.zeros((len(token), COUNT_FEATURES + 2), np.float32)
    if len(token):
        features[:, -2], features[:, -1] = np.diff(piece, prepend=-1) > 0, np.diff(piece, append=len(pieces.ids)) > 0
        if own := kb.wikis.get(lang):
            first, keys = lexicon.character_pairs(tokens)
            pair, pairs = factorise(keys)
            counts = own.lexicon.counts(keys[pairs])
            is_known = counts.any(axis=1)  # the others' features are zeros
            pair = np.where(is_known, is_known.cumsum() - 1, -1)[pair]
            features[np.searchsorted(token, first[pair >= 0]), :-2] = count_features(counts[is_known])[pair[pair >= 0]]
    return Unspaced(token, row, kb.vocabulary(lang).vectors(pieces.ids[piece[example]]), features)


def describe_places(kb: KnowledgeBase, lang: str, tokens: Tokens, pieces: Pieces, known: KnownNames) -> Places:
    return Places(
        tokens.owner,
        tokens.distinct.of_token,
        _shapes(tokens),
        _roles(known),
        _name_features(kb, lang, tokens, known),
        span_keys(known.first, known.last),
        _unspaced(kb, lang, tokens, pieces),
    )
