"""The compiled KB, opened through memory maps. It takes and gives entities as ids, which `entities.py` explains."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xel_model.arrays import Array, find_sorted, look_up, sorted_set
from xel_model.bundles import kb_and_model
from xel_model.errors import UserError
from xel_model.kb.catalog import MISSING, Catalog
from xel_model.kb.entities import Entities
from xel_model.kb.entity_types import EntityTypes
from xel_model.kb.graph import Graph
from xel_model.kb.lexicon import Lexicon
from xel_model.kb.names import Names
from xel_model.kb.phrases import PhraseCounts
from xel_model.ops import plus_at
from xel_model.storage.columns import Columns
from xel_model.storage.versions import hold_version
from xel_model.text.languages import ENGLISH
from xel_model.text.titles import normalise_title
from xel_model.vector_math import unit_rows
from xel_model.vectors.space import Space, SpaceParts
from xel_model.vectors.vocabulary import Vocabulary, open_vocabulary

CUSTOM = "custom"  # the user's own entities and aliases, stored like a wiki
TYPES = ("PER", "ORG", "GPE", "LOC", "FAC", "OTHER")
PERSON, OTHER = 1, len(TYPES)  # the `type` column counts TYPES from 1; 0 is unstated
_STATED_CONFIDENCE = 0.9  # about how often the type that a KB of 0.2.0 states is right
_QID = re.compile(r"wikidata:Q([1-9]\d{0,15})")


class Wiki:
    """The parts of the index that belong to one language."""

    def __init__(self, root: str, lang: str, slot: int, parts: dict[str, Any]) -> None:
        self.lang, self.slot = lang, slot
        self.has_vectors: bool = parts["has_vectors"]
        self._root, self._parts = root, parts
        self._opened: dict[str, Columns] = {}

    def check_pages(self) -> None:
        if not self.has_part("pages"):
            raise UserError(f"{self._root} was exported for linking, without its pages. Give the KB that it came from.")

    @property
    def page_files(self) -> list[str]:
        self.check_pages()
        return [f"{self._root}/{path}" for path in self._parts["pages"]]

    def _folder(self, part: str) -> str:
        return f"{self._root}/{self._parts[part]}"

    def has_part(self, name: str) -> bool:
        """English has no `corrections` or `titles`, nor has any wiki in a KB of version 0.1.0."""
        return name in self._parts

    def part(self, name: str) -> Columns:
        if name not in self._opened:
            self._opened[name] = Columns(self._folder(name))
        return self._opened[name]

    def column(self, name: str) -> Array:
        """A column with a value for each of this wiki's own entities."""
        return self.part("types" if name in EntityTypes._fields and self.has_part("types") else "entities")[name]

    def types(self, places: Array) -> EntityTypes:
        if self.has_part("types"):
            return EntityTypes(*map(self.column, EntityTypes._fields)).take(places)
        # A KB of 0.2.0 has only the types that pages state. Its concepts are the titles seen mostly in lower case.
        stated = self.column("type")[places]
        is_name = np.ones(len(places), bool)
        if self.lang == ENGLISH:
            counts = PhraseCounts.of(self.part("phrases")["title_counts"][places])
            is_name = counts.seen_lower <= counts.seen_capitalised
        return EntityTypes(stated, is_name, _STATED_CONFIDENCE * (stated > 0))

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self._folder("catalog"), self.lang)

    @cached_property
    def names(self) -> Names:
        return Names(self._folder("names"))

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.part("lexicon") if self.has_part("lexicon") else None)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return open_vocabulary(self._folder("vocabulary"))

    @cached_property
    def space(self) -> Space:
        return Space(SpaceParts(*map(self._folder, filter(self.has_part, ("vocabulary", "idf", "corrections")))))

    def entities(self, codes: Array) -> Array:
        """The id of each code that this wiki stores."""
        return Entities.of_codes(codes, self.slot).ids()

    def rows_of(self, entities: Array) -> Array:
        """This wiki's article for each entity, or MISSING."""
        unpacked = Entities.of_ids(entities)
        return np.where(unpacked.can_be_in(self.slot), self.catalog.rows_of(unpacked.codes()), MISSING)


@dataclass(frozen=True)
class Entity:
    title: str | None = None
    qid: str | None = None
    page_id: int | None = None
    source_title: str | None = None
    entity_id: str | None = None


class KnowledgeBase:
    def __init__(self, path: str | os.PathLike[str], fingerprint: str | None = None) -> None:
        """Opens the newest version, or the one with this `fingerprint`, and goes on with it if the KB changes."""
        self.path, self.bundled_model = kb_and_model(path)
        self.manifest = hold_version(self.path, self, fingerprint)
        index = self.manifest["index"]
        order = sorted(index, key=lambda lang: (lang != ENGLISH, lang))
        self.wikis = {lang: Wiki(self.path, lang, slot, index[lang]) for slot, lang in enumerate(order)}
        self.english = self.wikis[ENGLISH]
        self.custom = self.wikis.get(CUSTOM)
        self._graphs: dict[str, Graph] = {}
        self._by_slot = list(self.wikis.values())

    @property
    def languages(self) -> list[str]:
        return [lang for lang in self.wikis if lang != CUSTOM]

    def graphs(self, lang: str) -> list[Graph]:
        """The English link graph, and the language's own if it has links."""
        if lang not in self._graphs and lang in self.languages:
            wiki = self.wikis[lang]
            self._graphs[lang] = Graph(wiki.part("graph"), wiki.slot, len(self.english.catalog))
        if lang == ENGLISH:
            return [self._graphs[lang]]
        own = self._graphs.get(lang)
        return self.graphs(ENGLISH) + ([own] if own and own.most_in_links else [])

    def wiki(self, lang: str) -> Wiki:
        if lang not in self.languages:
            raise UserError(
                f"The KB has no {lang}; it has {', '.join(self.languages)}. Use one, or build it with {lang}wiki."
            )
        return self.wikis[lang]

    def vector_wiki(self, lang: str) -> Wiki | None:
        """The wiki whose vectors and IDF serve this language, if any do."""
        wiki = self.wikis.get(lang)
        return wiki if wiki and wiki.has_vectors else None

    def vocabulary(self, lang: str) -> Vocabulary:
        """English's, where a language has none."""
        return (self.vector_wiki(lang) or self.english).vocabulary

    def _by_wiki(self, entities: Array) -> list[tuple[Wiki, Array, Array]]:
        """(wiki, positions in `entities`, places among the wiki's own entities). NIL is left out."""
        slots, places = Entities.of_ids(entities)
        owners = [(self._by_slot[slot], np.flatnonzero(slots == slot)) for slot in sorted_set(slots[slots >= 0])]
        return [(wiki, positions, places[positions]) for wiki, positions in owners]

    def column(self, name: str, entities: Array) -> Array:
        """A column of the entity table, such as `page_vector` or `type`. Zeros for NIL."""
        english = self.english.column(name)
        if Entities.of_ids(entities).is_english.all():
            return english.take(entities, axis=0)
        values = np.zeros((len(entities), *english.shape[1:]), english.dtype)
        for wiki, positions, rows in self._by_wiki(entities):
            values[positions] = wiki.column(name)[rows]
        return values

    def types(self, entities: Array) -> EntityTypes:
        """Each entity's type, whether it is a name, and the confidence in both. Zeros for NIL."""
        types = EntityTypes.zeros(len(entities))
        for wiki, positions, places in self._by_wiki(entities):
            types.put(positions, wiki.types(places))
        return types

    def title_vectors(self, entities: Array, lang: str) -> Array:
        """Where an entity has a title in this language too, the sum of both titles' directions."""
        vectors, wiki = self.column("title_vector", entities), self.vector_wiki(lang)
        if wiki and wiki.has_part("titles"):
            rows = wiki.rows_of(entities)
            local = unit_rows(wiki.part("titles")["vector"].take(rows[rows != MISSING], axis=0))
            return plus_at(unit_rows(vectors), np.flatnonzero(rows != MISSING), local)
        return vectors

    def is_linkable(self, entities: Array) -> Array:
        """Whether each has a title to link to: an English one, or a user's."""
        return Entities.of_ids(entities).can_be_in((self.custom or self.english).slot)

    def title_counts(self, entities: Array) -> PhraseCounts:
        """The counts of each entity's title in English text. Zeros if English lacks the entity."""
        is_english = Entities.of_ids(entities).is_english
        return PhraseCounts.of(
            self.english.part("phrases")["title_counts"][entities * is_english] * is_english[:, None]
        )

    def popularity(self, entities: Array, lang: str, fewer_links: Array | int = 0) -> Array:
        return np.maximum.reduce([graph.popularity(entities, fewer_links) for graph in self.graphs(lang)])

    def editions(self, entities: Array, lang: str) -> Array:
        """The share of the other wikis that have each entity. The text's own wiki weighs as much as all together."""
        distinct, inverse = np.unique(entities, return_inverse=True)
        present = {other: self.wikis[other].rows_of(distinct) != MISSING for other in self.languages[1:]}
        share = sum(present.values(), np.zeros(len(distinct), np.float32)) / max(1, len(present))
        return ((share + present.get(lang, share)) / 2)[inverse]

    def links_per_article(self, lang: str) -> float:
        counts = self.manifest["counts"].get(lang, {})
        return counts.get("links", 0) / max(1, counts.get("articles", 0))

    def leads(self, entities: Array) -> list[str]:
        leads = np.full(len(entities), "", object)
        for wiki, positions, rows in self._by_wiki(entities):
            leads[positions] = wiki.part("entities").strings("lead", rows)
        return leads.tolist()

    def titles(self, entities: Array, *, english_only: bool = True) -> list[Any]:
        """Each entity's English or custom title, else None, or its own wiki's title if that will do."""
        titles = np.full(len(entities), None, object)
        for wiki, positions, rows in self._by_wiki(entities):
            if wiki in (self.english, self.custom) or not english_only:
                titles[positions] = wiki.catalog.strings("title", wiki.catalog["own_rows"][rows])
        return titles.tolist()

    def local_titles(self, entities: Array, lang: str) -> list[str]:
        """Each entity's title in this language if it has one, else in its own wiki."""
        titles = self.titles(entities, english_only=False)
        if lang == ENGLISH or not (wiki := self.wikis.get(lang)):
            return titles
        return [
            local or title for local, title in zip(wiki.catalog.titles(wiki.rows_of(entities)), titles, strict=True)
        ]

    @cached_property
    def _by_qid(self) -> tuple[Array, Array]:
        order = np.argsort(self.english.catalog["qid"])
        return self.english.catalog["qid"][order], order

    def resolve(self, titles: Sequence[str]) -> Array:
        """The entity of each English or custom title, through redirects, or of "wikidata:Q42". Else MISSING."""
        entities = self.english.catalog.resolve([normalise_title(title) for title in titles])
        if qids := {index: int(match[1]) for index, match in enumerate(map(_QID.fullmatch, titles)) if match}:
            entities[list(qids)] = look_up(*self._by_qid, np.array(list(qids.values())), MISSING)
        if self.custom:
            # A user's titles are kept as written, so "iWidget" is not looked up as "IWidget".
            rows = self.custom.catalog.resolve([" ".join(title.split()) for title in titles])
            own = rows != MISSING
            entities[own] = self.custom.entities(self.custom.catalog["entity"][rows[own]])
        return entities

    def describe(self, entities: Array, lang: str) -> list[Entity]:
        qids, page_ids = np.zeros((2, len(entities)), np.int64)
        own_ids = np.full(len(entities), None, object)
        for wiki, positions, rows in self._by_wiki(entities):
            articles = wiki.catalog["own_rows"][rows]
            qids[positions] = wiki.catalog["qid"][articles]
            if wiki is self.english:
                page_ids[positions] = wiki.catalog["page_id"][articles]
            elif wiki is self.custom:
                own_ids[positions] = wiki.part("ids").strings("id", wiki.catalog["page_id"][articles])
        if self.custom and "english_row" in (ids := self.custom.part("ids")).layout:  # a KB of 0.2.0 has none
            found = find_sorted(ids["english_row"], entities)
            own_ids[found >= 0] = ids.strings("english_id", found[found >= 0])
        source_titles: list[str | None] = [None] * len(entities)
        if source := self.wikis.get(lang):
            rows = source.rows_of(entities)
            source_titles = source.catalog.titles(rows)
            lacking = (qids == 0) & (rows != MISSING)
            qids[lacking] = source.catalog["qid"][rows[lacking]]
        columns = self.titles(entities), qids.tolist(), page_ids.tolist(), source_titles, own_ids.tolist()
        return [
            Entity(title, f"Q{qid}" if qid else None, page_id or None, source_title, own_id or None)
            for title, qid, page_id, source_title, own_id in zip(*columns, strict=True)
        ]
