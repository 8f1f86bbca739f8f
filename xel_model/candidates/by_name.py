"""The candidates that follow from a name alone, whatever its passage. Linking remembers them, as names recur."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, group_max
from xel_model.candidates.exact import exact_hits
from xel_model.candidates.first_ranker import promise_of
from xel_model.candidates.hits import Evidence, Hits, merge
from xel_model.candidates.near_titles import near_title_hits
from xel_model.candidates.queries import Queries
from xel_model.candidates.similar import similar_hits
from xel_model.candidates.view import View
from xel_model.kb.reader import KnowledgeBase
from xel_model.vector_math import unit_rows
from xel_model.vectors.space import Bags

# A name's evidence is counted in links. With this much, inexact search would hardly ever change the answer.
_WELL_KNOWN = 3
_POOR_PROMISE = 0.4  # titles of like meaning are sought only for a name whose best hit has less
_CACHE_BYTES = 128 << 20
_BYTES_PER_ENTRY = 400  # besides its hits
_STORED_HIT = np.dtype([("entity", np.int64), ("evidence", np.float32, len(Evidence))])


@dataclass(frozen=True)
class NameHits:
    hits: Hits  # by query, then entity
    name_evidence: Array  # [queries]: in the document's language, or else in English


def name_vectors(kb: KnowledgeBase, lang: str, queries: Queries) -> Array:
    """Unit vectors; zeros in a language that the vectors do not cover."""
    if not (wiki := kb.vector_wiki(lang)):
        return np.zeros((len(queries), kb.english.vocabulary.table.shape[1]), np.float32)
    return unit_rows(Bags(wiki.space, queries.tokens).of_texts())


def with_entity_evidence(kb: KnowledgeBase, lang: str, queries: Queries, hits: Hits, view: View) -> Hits:
    own_links = view.own_links(queries.passage[hits.query], hits.entity)
    hits[Evidence.POPULARITY][:] = kb.popularity(hits.entity, lang, own_links)
    hits[Evidence.EDITIONS][:] = kb.editions(hits.entity, lang)
    return hits


def search_names(kb: KnowledgeBase, lang: str, sources: Sequence[str], view: View, queries: Queries) -> NameHits:
    exact, name_evidence = exact_hits(kb, lang, queries, view)
    parts = [exact]
    if "similar" in sources:
        parts += similar_hits(kb, lang, queries, np.flatnonzero(queries.wanted & (name_evidence < _WELL_KNOWN)), view)
    hits = with_entity_evidence(kb, lang, queries, merge(parts), view)
    best = group_max(hits.query, promise_of(hits), len(queries))
    chosen = np.flatnonzero(queries.is_open & (best < _POOR_PROMISE))
    if "near_titles" in sources and kb.vector_wiki(lang) and len(chosen):
        near = near_title_hits(kb, chosen, name_vectors(kb, lang, queries.take(chosen)))
        near = with_entity_evidence(kb, lang, queries, near, view)
        # Only linked entities are indexed, and a training article's own link must not be what put one there.
        is_usable = (near[Evidence.POPULARITY] > 0) & view.visible(queries.passage[near.query], near.entity)
        hits = merge([hits, near.take(is_usable)])
    return NameHits(hits, name_evidence)


class NameCache:
    """For one linker, so for one KB and model. When it is full, the half that was used longest ago is dropped."""

    def __init__(self, most_bytes: int = _CACHE_BYTES) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._recent: dict[tuple[Hashable, str, bool, bool], tuple[float, bytes]] = {}
        self._older = self._recent.copy()

    def recall(self, scope: Hashable, queries: Queries, search: Callable[[Queries], NameHits]) -> NameHits:
        """What `search` gives, which is asked only for the names that are new. Each `scope` has its own."""
        if self._bytes > self._most_bytes // 2:
            self._older, self._recent, self._bytes = self._recent, {}, 0
        recent, older = self._recent, self._older
        flags = queries.wanted.tolist(), queries.is_open.tolist()
        keys = list(zip([scope] * len(queries), queries.names, *flags, strict=True))
        absent = {key: query for query, key in enumerate(keys) if key not in recent}
        added = {key: older[key] for key in absent if key in older}
        if new := {key: query for key, query in absent.items() if key not in added}:
            added.update(zip(new, _packed(search(queries.take(np.array(list(new.values()))))), strict=True))
        recent.update(added)
        self._bytes += sum(_BYTES_PER_ENTRY + len(key[1]) + len(hits) for key, (_, hits) in added.items())
        return _unpacked([recent[key] for key in keys])


def _packed(found: NameHits) -> list[tuple[float, bytes]]:
    rows = np.empty(len(found.hits), _STORED_HIT)
    rows["entity"], rows["evidence"] = found.hits.entity, found.hits.evidence
    bounds = np.searchsorted(found.hits.query, np.arange(len(found.name_evidence) + 1)) * _STORED_HIT.itemsize
    data, spans = rows.tobytes(), map(slice, bounds[:-1].tolist(), bounds[1:].tolist())
    return [(evidence, data[span]) for evidence, span in zip(found.name_evidence.tolist(), spans, strict=True)]


def _unpacked(entries: list[tuple[float, bytes]]) -> NameHits:
    rows = np.frombuffer(b"".join([hits for _, hits in entries]), _STORED_HIT)
    sizes = np.array([len(hits) for _, hits in entries], np.int64) // _STORED_HIT.itemsize
    hits = Hits(np.repeat(np.arange(len(entries)), sizes), rows["entity"].copy(), rows["evidence"].copy())
    return NameHits(hits, np.array([evidence for evidence, _ in entries]))
