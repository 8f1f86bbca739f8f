"""The common words of a language that has no text in the KB, from its titles and from the vectors' vocabulary."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from random import Random

import numpy as np
import regex

from xel_model.arrays import Array
from xel_model.candidates.known_names import known_names
from xel_model.kb import lexicon
from xel_model.kb.entity_types import Label
from xel_model.kb.reader import KnowledgeBase, Wiki
from xel_model.text.characters import LETTER, UPPER, to_simplified
from xel_model.text.identification import words_of_language
from xel_model.text.tokens import Tokens
from xel_model.vector_math import unit_rows
from xel_model.vectors.space import Bags
from xel_model.vectors.unigram import WORD_START
from xel_model.vectors.vocabulary import Vocabulary

_LATIN = regex.compile(r"\p{Latin}")
_MOST_FROM_VOCABULARY, _MOST_FROM_TITLES = 25_000, 15_000
_FEWEST_TRIED, _CHARACTERS_PER_TRIED = 5000, 10  # telling a word's language is slow, and a short text needs few
_USUAL_LETTER = 5  # titles that have it
_SHARED_WORD = 2  # another wiki's titles may have a word this many times as often
_ENGLISH_SIGHTINGS, _SAME_MEANING, _SAME_PLACE = 10, 0.45, 0.65
_SHORTEST_NOUN = 4
_COMPOUNDS = 0.3
_NEIGHBOURS, _NEIGHBOUR_SPREAD, _RANK_OFFSET = 6, 0.04, 50
_ROWS_AT_ONCE = 1000


def _cosines(vectors: Array, others: Array) -> Iterator[Array]:
    others = unit_rows(others).T
    return (
        unit_rows(vectors[first : first + _ROWS_AT_ONCE]) @ others for first in range(0, len(vectors), _ROWS_AT_ONCE)
    )


@lru_cache(maxsize=2)
def _vocabulary(vocabulary: Vocabulary, *, whole_words: bool) -> list[str]:
    """The commonest first."""
    numbers = vocabulary.tokenizer.get_vocab()
    pieces = (
        piece for piece in sorted(numbers, key=numbers.__getitem__) if piece.startswith(WORD_START) or not whole_words
    )
    return [word for piece in pieces if (word := piece.removeprefix(WORD_START)).isalpha()]


def _whole_labels(kb: KnowledgeBase, lang: str, words: list[str]) -> Array:
    """The label of the entity that each word names, else CONCEPT."""
    tokens, labels = Tokens(words), np.full(len(words), Label.CONCEPT)
    known = known_names(kb, lang, tokens)
    word = tokens.owner[known.first]
    whole = (known.first == tokens.token_offsets[word]) & (known.last == tokens.token_offsets[word + 1])
    labels[word[whole & ~known.is_borrowed]] = known.label[whole & ~known.is_borrowed]
    return labels


def _english_counts(kb: KnowledgeBase, words: list[str]) -> tuple[Array, Array]:
    """How often English text has each word in lower case, and capitalised."""
    tokens = Tokens(words)
    counts = kb.english.lexicon.token_counts(tokens)[tokens.token_offsets[:-1]]
    return counts[:, lexicon.LOWER_IN_TEXT], counts[:, lexicon.CAPITAL_IN_TEXT]


class CommonWords:
    """For a text of so many `characters`. `titles` are a sample of the wiki's, and `is_concept` tells their kinds."""

    def __init__(self, kb: KnowledgeBase, wiki: Wiki, titles: Tokens, is_concept: Array, characters: int) -> None:
        self._kb, self._wiki, self._titles, self._is_concept = kb, wiki, titles, is_concept
        self._words_tried = max(_FEWEST_TRIED, characters // _CHARACTERS_PER_TRIED)
        self._is_unspaced = titles.is_mostly_unspaced
        self._ends_concept = (titles.kind == LETTER) & is_concept[titles.owner] & np.roll(titles.opens_paragraph, -1)
        capitals = (titles.case == UPPER)[self._ends_concept & ~titles.opens_paragraph]
        self.capitalises_nouns = not self._is_unspaced and 2 * capitals.sum() > len(capitals)

    @cached_property
    def _letters(self) -> set[str]:
        """Those of the wiki's own script. Its titles have some Latin ones whatever that is."""
        counts = Counter(to_simplified(self._titles.text.lower()))
        letters = {letter for letter, count in counts.items() if count >= _USUAL_LETTER and letter.isalpha()}
        latin = set(filter(_LATIN.match, letters))
        is_latin = 2 * sum(map(counts.__getitem__, latin)) > sum(map(counts.__getitem__, letters))
        return latin if is_latin else letters - latin

    @cached_property
    def _is_latin(self) -> bool:
        return any(map(_LATIN.match, self._letters))

    def _may_be_noun(self, word: str) -> bool:
        return self.capitalises_nouns and word.istitle() and len(word) >= _SHORTEST_NOUN

    def _in_own_letters(self, words: list[str]) -> list[str]:
        return [word for word in words if self._letters.issuperset(to_simplified(word.lower()))]

    def _from_vocabulary(self) -> list[str]:
        words = self._in_own_letters(_vocabulary(self._wiki.vocabulary, whole_words=not self._is_unspaced))[
            : self._words_tried
        ]
        commonest_form = {word.lower(): word for word in reversed(words)}
        words = [w for w in words if commonest_form[w.lower()] == w and (w == w.lower() or self._may_be_noun(w))]
        if (spelt_alike := words_of_language(words, self._wiki.lang)) is not None:
            own = set(spelt_alike)
            words = [word for word in words if word in own or (self._is_unspaced and len(word) == 1)]
        elif self._is_latin:  # its letters serve too many languages to tell which words are this one's
            return []
        lower, capital = _english_counts(self._kb, words)
        common = [word for word, is_name in zip(words, capital > lower, strict=True) if word.islower() or not is_name]
        return common[:_MOST_FROM_VOCABULARY]

    def _from_titles(self) -> list[str]:
        """The commonest first, in the case that they have inside a sentence."""
        tokens = self._titles
        if self._is_unspaced:
            offsets = tokens.text_offsets
            return tokens.slices(offsets[:-1][self._is_concept], offsets[1:][self._is_concept] - 1)
        # Titles quote other languages. A word is theirs if their own titles have it more often.
        wikis = map(self._kb.wiki, self._kb.languages)
        uses = {wiki: wiki.lexicon.token_counts(tokens)[:, lexicon.LOWER_IN_TITLES] for wiki in wikis}
        is_own = uses[self._wiki] * _SHARED_WORD >= np.max(list(uses.values()), axis=0)
        counts = Counter(tokens.spellings(np.flatnonzero((tokens.kind == LETTER) & (tokens.case != UPPER) & is_own)))
        if self._is_latin and (spelt_alike := words_of_language(list(counts), self._wiki.lang)):
            counts = Counter({word: counts[word] for word in spelt_alike})
        nouns = tokens.spellings(np.flatnonzero(self._ends_concept & ~tokens.all_capitals))
        counts.update(filter(self._may_be_noun, nouns) if self.capitalises_nouns else map(str.lower, nouns))
        return [word for word, _ in counts.most_common()]

    def _labels_by_meaning(self, words: list[str]) -> Array:
        """The label of each word's nearest English word: a place, OTHER for any other name, or CONCEPT."""
        english = _vocabulary(self._kb.english.vocabulary, whole_words=True)
        lower, capital = _english_counts(self._kb, english)
        is_usual = (lower + capital >= _ENGLISH_SIGHTINGS) & ((lower > capital) == [word.islower() for word in english])
        english = [word for word, usual in zip(english, is_usual, strict=True) if usual]
        if not english or not words:
            return np.full(len(words), Label.CONCEPT)
        named = _whole_labels(self._kb, self._kb.english.lang, english)
        labels = np.select([(lower > capital)[is_usual], named == Label.GPE], [Label.CONCEPT, Label.GPE], Label.OTHER)
        blocks = _cosines(self._wiki.space.embed(words), self._kb.english.space.embed(english))
        cosine, nearest = map(np.concatenate, zip(*((b.max(1), labels[b.argmax(1)]) for b in blocks), strict=True))
        return np.select(
            [cosine > _SAME_PLACE, cosine > _SAME_MEANING], [nearest, np.maximum(nearest, Label.OTHER)], Label.CONCEPT
        )

    @cached_property
    def _labelled(self) -> dict[str, int]:
        pieces = self._from_vocabulary()
        titled = self._in_own_letters(self._from_titles())
        labels = dict.fromkeys([*pieces, *titled[:_MOST_FROM_TITLES]], int(Label.CONCEPT))
        labels.update(zip(pieces, self._labels_by_meaning(pieces).tolist(), strict=True))
        for word, label in zip(labels, _whole_labels(self._kb, self._wiki.lang, list(labels)).tolist(), strict=True):
            # A work may be called after a common word, and in a cased script so may anything.
            if label < Label.OTHER and len(word) > 1 and not word.islower() and labels[word] == Label.CONCEPT:
                labels[word] = Label.OTHER
        return labels

    @cached_property
    def all(self) -> list[str]:
        """Roughly the commonest first."""
        return [word for word, label in self._labelled.items() if label == Label.CONCEPT]

    @cached_property
    def places(self) -> list[str]:
        """Everyday names of places, such as 中国, which need not be titles."""
        return [
            word for word, label in self._labelled.items() if label == Label.GPE and len(word) > 1 and self._is_unspaced
        ]

    def any(self, random: Random) -> str:
        word, other = (self.all[int(len(self.all) * random.random() ** 2)] for _ in range(2))
        is_compound = self.capitalises_nouns and word.istitle() and other.istitle() and random.random() < _COMPOUNDS
        return random.choice([word + other.lower(), word + other.lower(), f"{word}-{other}"]) if is_compound else word

    def nearest(self, vectors: Array) -> list[tuple[list[str], list[float]]]:
        """For each vector, the words of like meaning and a weight for each."""
        bags = Bags(self._wiki.space, Tokens(self.all))
        # The mean of many pieces is near to everything.
        lengths = np.diff(bags.text_offsets)
        whole = np.flatnonzero(lengths <= max(1 + self._is_unspaced, lengths.min()))
        count = min(_NEIGHBOURS, len(whole))
        nearest: list[tuple[list[str], list[float]]] = []
        for cosines in _cosines(vectors, bags.of_texts()[whole]):
            best = np.argpartition(cosines, -count, axis=1)[:, -count:]
            weights = np.exp(np.take_along_axis(cosines, best, 1) / _NEIGHBOUR_SPREAD) / np.sqrt(
                whole[best] + _RANK_OFFSET
            )
            words = ([self.all[number] for number in row] for row in whole[best].tolist())
            nearest += zip(words, weights.tolist(), strict=True)
        return nearest
