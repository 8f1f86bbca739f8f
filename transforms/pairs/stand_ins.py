"""Names from a wiki's titles, to stand in for those of a text. Many are made up, as names in the news are new."""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import accumulate
from random import Random

import numpy as np
import regex

from transforms.pairs.common_words import CommonWords
from xel_model.kb.entity_types import Label
from xel_model.kb.reader import KnowledgeBase, Wiki
from xel_model.text.titles import without_qualifier
from xel_model.text.tokens import Tokens

_MOST_TITLES = 300_000
_SURE_TYPE = 0.9
_LONGEST_TITLE = 60
_FAME_SPREAD = 8  # turns popularity back into about the number of links
_PARTS_OF_NAME = regex.compile(r"([ ·・=＝])")
_FOREIGN = regex.compile(r"[\P{Han}]")
_FAMOUS, _RECOMBINED, _NATIVE, _COMPOSED, _EVERYDAY, _SHORTENED = 0.35, 0.5, 0.55, 0.5, 0.2, 0.4
_AFTER_PLACE = 0.1
_LONGEST_NATIVE_NAME, _LONGEST_ENDING, _USUAL_ENDING = 4, 5, 4


def _as_in_text(title: str, label: int) -> str:
    """ "Paris, Texas" is "Paris" in a text, and "Чехов, Антон Павлович" is "Антон Чехов"."""
    name, _, rest = without_qualifier(title).partition(", ")
    return f"{rest.partition(' ')[0]} {name}" if label == Label.PER and rest[:1].isupper() and " " not in name else name


def _endings(titles: list[str]) -> list[str]:
    """Each title's longest ending that others have too, such as 银行 or 空港, if it is in Chinese characters."""

    def of(title: str) -> list[str]:
        lengths = range(min(_LONGEST_ENDING, len(title) - 2), 0, -1)
        return [title[-length:] for length in lengths if not _FOREIGN.search(title[-length:])]

    counts = Counter(ending for title in titles for ending in of(title))
    usual = Counter(next((ending for ending in of(title) if counts[ending] >= _USUAL_ENDING), "") for title in titles)
    # Thousands of titles may end alike, so each ending counts by its square root.
    return [ending for ending, count in usual.items() for _ in range(round(count**0.5)) if ending]


class StandIns:
    def __init__(self, kb: KnowledgeBase, wiki: Wiki, characters: int) -> None:
        self.wiki = wiki
        rows = np.arange(0, len(wiki.catalog), len(wiki.catalog) // _MOST_TITLES + 1)
        entities = wiki.entities(wiki.catalog["entity"][rows])
        types, titles = kb.types(entities), wiki.catalog.strings("title", rows)
        fames = np.exp(_FAME_SPREAD * kb.popularity(entities, wiki.lang)) - 0.99
        self._titles: dict[int, list[str]] = defaultdict(list)
        weights: dict[int, list[float]] = defaultdict(list)
        sure = np.flatnonzero(types.confidence >= _SURE_TYPE)
        for row, label in zip(sure.tolist(), types.labels[sure].tolist(), strict=True):
            if len(name := _as_in_text(titles[row], label)) <= _LONGEST_TITLE:
                self._titles[label].append(name)
                weights[label].append(float(fames[row]))
        self._fame = {label: list(accumulate(own)) for label, own in weights.items()}
        tokens = Tokens(list(map(without_qualifier, titles)))
        self.is_unspaced = tokens.is_mostly_unspaced
        self.words = CommonWords(kb, wiki, tokens, ~types.is_name & (types.confidence >= _SURE_TYPE), characters)

    def has(self, label: int) -> bool:
        return label in self._fame

    @cached_property
    def _native_people(self) -> list[str]:
        people = self._titles[Label.PER] if self.is_unspaced else []
        return [name for name in people if 1 < len(name) <= _LONGEST_NATIVE_NAME and not _FOREIGN.search(name)]

    @cached_property
    def _usual_endings(self) -> dict[int, list[str]]:
        labels = (Label.ORG, Label.GPE, Label.LOC, Label.FAC) if self.is_unspaced else ()
        return {label: _endings(self._titles[label]) for label in labels if self.has(label)}

    def _title(self, label: int, random: Random) -> str:
        titles = self._titles[label]
        return (
            random.choices(titles, cum_weights=self._fame[label])[0]
            if random.random() < _FAMOUS
            else random.choice(titles)
        )

    def _person(self, random: Random, short: bool) -> str:
        if self._native_people and random.random() < _NATIVE:
            # Chinese and Japanese names are few among the titles, but not in the news.
            family, given = random.choices(self._native_people, k=2)
            name = family[: len(family) // 2] + given[len(given) // 2 :]
            return name[:2] if len(name) == _LONGEST_NATIVE_NAME and random.random() < _SHORTENED else name
        parts = _PARTS_OF_NAME.split(self._title(Label.PER, random))
        if len(parts) > 1 and random.random() < _RECOMBINED:
            parts[-1] = _PARTS_OF_NAME.split(random.choice(self._titles[Label.PER]))[-1]
        # People are called after places too: Jordan, Chad, Washington.
        is_after_place = len(parts) > 1 and self.has(Label.GPE) and random.random() < _AFTER_PLACE
        if is_after_place and " " not in (place := self._title(Label.GPE, random)):
            parts[0 if short or random.random() < _RECOMBINED else -1] = place
        return parts[-1] if short and len(parts[-1]) > 1 and not parts[-1].isupper() else "".join(parts)

    def _place(self, random: Random) -> str:
        if self.is_unspaced and self.words.places and random.random() < _EVERYDAY:
            return self.words.places[int(len(self.words.places) * random.random() ** 2)]
        name = self._title(Label.GPE, random)
        is_droppable = len(name) > 2 and name[-1] in self.wiki.lexicon.affixes.closers
        return name[:-1] if is_droppable and random.random() < _SHORTENED else name

    def _composed(self, label: int, random: Random) -> str:
        """A place or a family, perhaps a trade, and an ending: 三井銀行, 郑州公安局."""
        if self._native_people and (random.random() < _NATIVE / 2 or label == Label.GPE or not self.has(Label.GPE)):
            name = random.choice(self._native_people)
            owner = name[:2] if len(name) == _LONGEST_NATIVE_NAME else name[-2:]
        else:
            owner = self._place(random) if self.has(Label.GPE) else ""
        has_trade = label in (Label.ORG, Label.FAC) and self.words.all and random.random() < _COMPOSED
        return owner + (self.words.any(random) if has_trade else "") + random.choice(self._usual_endings[label])

    def name(self, label: int, random: Random, *, short: bool = False) -> str:
        """`short` asks for a person's surname alone."""
        if label == Label.PER:
            return self._person(random, short)
        if self._usual_endings.get(label) and random.random() < _COMPOSED / (1 + 2 * (label == Label.GPE)):
            return self._composed(label, random)
        return self._place(random) if label == Label.GPE else self._title(label, random)
