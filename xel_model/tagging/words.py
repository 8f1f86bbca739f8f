"""What the tagger knows of a word wherever it stands, and whatever its case."""

import unicodedata
from functools import cache

import numpy as np
import regex

from xel_model.arrays import Array, group_sum, saturating
from xel_model.kb import lexicon
from xel_model.kb.reader import KnowledgeBase
from xel_model.text.characters import fold_name
from xel_model.text.tokens import Tokens

# Marks and scripts that behave alike in every language. A word takes the first class that its first character fits.
_CLASSES = [
    regex.compile(pattern)
    for pattern in (
        "[,،]", "、", r"[.。।]", "[!?؟]", "[:;]", "-", "·", "&", "'", "[/|]", "[#@]", r"[\"«»「」『』《》〈〉]",
        r"\p{Ps}", r"\p{Pe}", r"\p{N}", r"\p{Han}", r"\p{Hiragana}", r"[\p{Katakana}ー]", r"\p{Latin}",
        r"\p{L}", "(?s).",
    )
]  # fmt: skip
_LENGTHS = np.array([1, 2, 3, 5, 8, 12])
COUNT_FEATURES = lexicon.COUNTERS + 3
RARITY = 0  # the place, among COUNT_FEATURES, of how few titles hold the word
LEXICONS = 3  # the word in its own wiki, its base forms there, and the word in English
SPELLING_FEATURES = len(_CLASSES) + len(_LENGTHS) + 7
_FEWEST_TITLES = 2  # one title would give away the name that it is the title of
_PIECE_RANK_SCALE = 12
_MOST_PIECES = 5  # of a longer word, the first ones and the last
WORD = np.dtype(
    [
        ("spelling", np.float32, SPELLING_FEATURES),
        ("counts", np.float32, (LEXICONS, COUNT_FEATURES)),
        ("pieces", np.int32, (2, _MOST_PIECES)),  # in lower case and capitalised; the last is last, and -1 is none
    ]
)


@cache
def _class_of(character: str) -> int:
    folded = fold_name(unicodedata.normalize("NFKC", character))[:1] or character
    return next(number for number, pattern in enumerate(_CLASSES) if pattern.match(folded))


def count_features(counts: Array) -> Array:
    """A lexicon's counters as shares, which do not change with the size of the wiki."""
    lower, capital = counts[:, lexicon.LOWER_IN_TEXT], counts[:, lexicon.CAPITAL_IN_TEXT]
    in_titles = counts[:, lexicon.FIRST_TITLE_COUNTER :]
    # A title of one word both opens and closes with it.
    places = in_titles.reshape(len(counts), lexicon.TITLE_CLASSES, len(lexicon.TITLE_PLACES)).sum(axis=1)
    titles = places[:, lexicon.CONTINUES] + np.maximum(places[:, lexicon.OPENS], places[:, lexicon.CLOSES])
    enough = titles >= _FEWEST_TITLES
    columns = [
        enough * 4 / (titles + 4),
        enough * saturating(titles, 50),
        enough * counts[:, lexicon.LOWER_IN_TITLES] / (titles + 1),
        lower / (lower + capital + 2),
        capital / (lower + capital + 2),
        counts[:, lexicon.CAPITAL_BEFORE_MARK] / (capital + 2),
        saturating(lower + capital, 50),
    ]
    return np.column_stack([*columns, np.sqrt(in_titles * (enough / (titles + 1))[:, None])]).astype(np.float32)


def describe_words(kb: KnowledgeBase, lang: str, spellings: list[str]) -> Array:
    """A WORD for each."""
    size, lower = len(spellings), [word.lower() for word in spellings]
    forms = Tokens([*lower, *(word.capitalize() for word in lower)])
    own, keys = kb.wikis.get(lang), forms.bare_hashes()[forms.token_offsets[:size]]
    words = np.zeros(size, WORD)
    counts = words["counts"]
    counts[:, 2] = count_features(kb.english.lexicon.counts(keys))
    if own:
        counts[:, 0] = count_features(own.lexicon.counts(keys))
        counts[:, 1] = count_features(own.lexicon.base_counts(forms)[forms.token_offsets[:size]])

    pieces = kb.vocabulary(lang).pieces(forms)
    offsets = pieces.at(forms.text_offsets)
    lengths = np.diff(offsets)
    # A vocabulary lists its commonest pieces first. So this says which case is usual, in any language that it covers.
    cost = group_sum(np.repeat(np.arange(2 * size), lengths), np.log(pieces.ids + 10) / _PIECE_RANK_SCALE, 2 * size)
    (lower_cost, capital_cost), lengths = cost.reshape(2, size), lengths.reshape(2, size)
    spelling = [
        np.eye(len(_CLASSES))[[_class_of(word[0]) for word in lower]],
        np.fromiter(map(len, lower), int, size)[:, None] > _LENGTHS,
        *(saturating(cost, 2) for cost in (lower_cost, capital_cost)),
        np.tanh(lower_cost - capital_cost),
        np.tanh(10 * (lower_cost - capital_cost)),
        *(lengths == 1),
        [not word.isalpha() for word in lower],
    ]
    words["spelling"] = np.column_stack(spelling)
    places = offsets[:-1, None] + np.arange(_MOST_PIECES)
    places[places >= offsets[1:, None] - 1] = -1
    places[:, -1] = np.where(offsets[1:] > offsets[:-1], offsets[1:] - 1, -1)
    words["pieces"] = np.append(pieces.ids, -1)[places].reshape(2, size, -1).swapaxes(0, 1)
    return words
