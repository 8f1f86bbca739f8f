"""From passages to mentions with their candidates. Training and linking both start here."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from xel_model.arrays import Array, best_per_group, expand_ranges, group_sum
from xel_model.candidates.by_name import NameCache, name_vectors, search_names, with_entity_evidence
from xel_model.candidates.detection import DEFAULT_LINK_RATE, Found, detect_mentions
from xel_model.candidates.first_ranker import belief_of, promise_of
from xel_model.candidates.hits import Evidence, Hits, merge
from xel_model.candidates.longer_names import longer_name_hits
from xel_model.candidates.nicknames import nickname_hits
from xel_model.candidates.queries import find_mentions, join_chains
from xel_model.candidates.substrings import SubstringMatches, match_substrings
from xel_model.candidates.view import View
from xel_model.kb.entities import pair_keys
from xel_model.kb.reader import PERSON, KnowledgeBase
from xel_model.kb.references import resolve_references
from xel_model.text.languages import ENGLISH
from xel_model.text.passages import Passage
from xel_model.text.tidy import Tidy
from xel_model.text.tokens import Tokens
from xel_model.vectors.space import Bags

if TYPE_CHECKING:
    from xel_model.tagging.tagger import Tagger

MAX_CANDIDATES = 30
SOURCES = ("similar", "longer_names", "nicknames", "near_titles")
_KNOWN = 0.5  # the evidence of a title, a redirect or a link
_LIKELY_PERSON = 0.5


@dataclass(frozen=True)
class SearchSettings:
    sources: tuple[str, ...] = SOURCES  # besides the exact name
    context: bool = True  # also search for the names that the text holds besides the given mentions
    chains: bool = False  # every mention takes the candidates of its chain's fullest name
    shortlist: bool = False  # in linking, the network scores only the contenders; not with `chains`
    link_rate: float = DEFAULT_LINK_RATE
    concepts: bool = False  # whether those in raw text are linked, or only lend context
    tagger: "Tagger | None" = None
    encode: Callable[[Tokens], Array] | None = None  # gives a vector for each token
    view: View = field(default_factory=View)
    cache: NameCache | None = None  # not with a view that hides something

    def sources_for(self, lang: str, *, is_raw: bool) -> tuple[str, ...]:
        """A name found in English text is no translation of an English title."""
        may_be_translated = lang != ENGLISH or not is_raw or self.concepts
        return tuple(source for source in self.sources if may_be_translated or source != "near_titles")


class Search:
    """The candidates for one batch of passages in one language."""

    def __init__(self, kb: KnowledgeBase, lang: str, passages: Sequence[Passage], settings: SearchSettings) -> None:
        self.kb, self.lang, self.passages, self.view = kb, lang, passages, settings.view
        self._encode = settings.encode
        self._tidied = [Tidy(passage.text, drop_addresses=passage.mentions is None) for passage in passages]
        self.tokens = Tokens([tidy.text for tidy in self._tidied])
        found = self._detect(settings)
        self.mentions, queries = find_mentions(passages, self._tidied, self.tokens, found, settings.concepts)
        self.queries = queries
        sources = settings.sources_for(lang, is_raw=passages[0].mentions is None)
        search = partial(search_names, kb, lang, sources, self.view)
        by_name = settings.cache.recall((lang, *sources), queries, search) if settings.cache else search(queries)
        hits, self.name_evidence = by_name.hits, by_name.name_evidence
        if settings.chains:
            as_person = hits[Evidence.PLAIN_PRIOR] * (kb.column("type", hits.entity) == PERSON)
            is_person = group_sum(hits.query, as_person, len(queries)) > _LIKELY_PERSON
            self.mentions = join_chains(self.mentions, queries, self.name_evidence >= _KNOWN, is_person)

        self.doubtful_longer_name = np.zeros(len(queries), np.float32)
        hits = self._with(hits, [self._substring_hits()] if "substrings" in settings.sources else [])
        hits = self._with(hits, self._hits_from_passage(settings.sources, hits))

        promise = promise_of(hits)
        limits = np.where(queries.is_open, MAX_CANDIDATES, np.where(queries.wanted, len(promise), 1))
        kept = best_per_group(hits.query, promise, limits)
        self.hits, self.promise, self.belief = hits, promise, belief_of(hits.query, promise, len(queries))
        self._keep(kept)

    def narrowed(self, mentions: Array, hits: Array) -> "Search":
        """The same search with only these of its mentions and hits."""
        narrow = copy(self)
        narrow.mentions = self.mentions.take(mentions)
        narrow._keep(hits)
        return narrow

    def _keep(self, rows: Array) -> None:
        self.hits, self.promise, self.belief = self.hits.take(rows), self.promise[rows], self.belief[rows]
        self.popularity = self.hits[Evidence.POPULARITY]
        self.hit_offsets = np.searchsorted(self.hits.query, np.arange(len(self.queries) + 1))
        self.first_hits = self.hit_offsets[:-1][np.diff(self.hit_offsets) > 0]  # each name's most promising
        # One candidate for each mention and each hit of its name.
        query = self.mentions.query
        self.candidate_mention, self.candidate_hit = expand_ranges(self.hit_offsets[query], self.hit_offsets[query + 1])

    def _detect(self, settings: SearchSettings) -> Found:
        is_raw = any(passage.mentions is None for passage in self.passages)
        if not (is_raw or settings.context):
            return Found.untyped(self.tokens.start[:0], self.tokens.start[:0], is_name=True)
        tag = None
        if is_raw and settings.tagger:
            pieces = self.bags.pieces if self.bags else self.kb.vocabulary(self.lang).pieces(self.tokens)
            tag = partial(settings.tagger.tag, self.lang, self.tokens, pieces, self.token_vectors)
        return detect_mentions(self.kb, self.lang, self.tokens, settings.link_rate, tag)

    def document_spans(self) -> tuple[Array, Array]:
        """Each mention's start and end in its document as it was given."""
        mentions = self.mentions
        spans = np.array([mentions.start, mentions.end]) - self.tokens.text_offsets[mentions.passage]
        bounds = np.searchsorted(mentions.passage, np.arange(len(self.passages) + 1)).tolist()
        for passage, tidy, own in zip(self.passages, self._tidied, map(slice, bounds, bounds[1:]), strict=True):
            if tidy.is_changed and passage.mentions:
                spans[:, own] = np.array([(given.start, given.end) for given in passage.mentions]).T - passage.offset
            elif tidy.is_changed:
                spans[:, own] = tidy.to_given(*spans[:, own])
        start, end = spans + np.array([passage.offset for passage in self.passages])[mentions.passage]
        return start, end

    def _substring_hits(self) -> Hits:
        found = self.substrings
        pair = np.unique(pair_keys(found.query, found.entity), return_inverse=True)[1]
        best = best_per_group(pair, found.prior, 1)
        return Hits.of(found.query[best], found.entity[best], {Evidence.SUBSTRING: found.prior[best]})

    def _hits_from_passage(self, sources: Sequence[str], hits: Hits) -> list[Hits]:
        """Candidates among the likely entities of the passage's other names."""
        if "longer_names" not in sources and "nicknames" not in sources:
            return []
        queries, found = self.queries, []
        belief = belief_of(hits.query, promise_of(hits), len(queries))
        if "longer_names" in sources:
            longer, self.doubtful_longer_name = longer_name_hits(queries, hits, belief)
            found.append(longer)
        if "nicknames" in sources and len(chosen := np.flatnonzero(queries.is_open & (self.name_evidence < _KNOWN))):
            found.append(nickname_hits(self.kb, queries, chosen, self.name_vectors, hits, belief))
        return found

    def _with(self, hits: Hits, more: list[Hits]) -> Hits:
        """Adds `more`. Where the user lists candidates, those are kept and no others."""
        listed = list(self.queries.given_candidates)
        if more := [*more, self._given] if listed else more:
            hits = merge([hits, with_entity_evidence(self.kb, self.lang, self.queries, merge(more), self.view)])
        return hits.take((hits[Evidence.GIVEN] > 0) | ~np.isin(hits.query, listed)) if listed else hits

    @cached_property
    def _given(self) -> Hits:
        lists = self.queries.given_candidates
        query = np.repeat(list(lists), [len(titles) for titles in lists.values()])
        entity = resolve_references(self.kb, [title for titles in lists.values() for title in titles])
        known = (entity >= 0) & self.view.visible(self.queries.passage[query], np.maximum(entity, 0))
        return Hits.of(query[known], entity[known], {Evidence.GIVEN: 1})

    @cached_property
    def substrings(self) -> SubstringMatches:
        return match_substrings(self.kb, self.lang, self.queries, self.view)

    @cached_property
    def token_vectors(self) -> Array | None:
        """One pass of the model's encoder, if it has one, serves both the tagger and the ranker."""
        return self._encode(self.tokens) if self._encode and len(self.tokens) else None

    @cached_property
    def bags(self) -> Bags | None:
        """None for a language that the vectors do not cover."""
        wiki = self.kb.vector_wiki(self.lang)
        return Bags(wiki.space, self.tokens) if wiki else None

    @cached_property
    def name_vectors(self) -> Array:
        return name_vectors(self.kb, self.lang, self.queries)
