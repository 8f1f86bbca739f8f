"""Candidates for an unknown name among the entities that its passage names otherwise: "the Dutchman", 小罗."""

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from xel_model.arrays import Array, best_per_group, join
from xel_model.candidates.hits import Evidence, Hits
from xel_model.candidates.queries import Queries
from xel_model.kb.entities import pair_keys
from xel_model.kb.reader import KnowledgeBase
from xel_model.vector_math import paired_dots, unit_rows

_LEAST_BELIEF = 0.2
_ENTITIES_PER_PASSAGE = 64
_PER_QUERY = 3


def nickname_hits(
    kb: KnowledgeBase, queries: Queries, chosen: Array, vectors: Array, hits: Hits, belief: Array
) -> Hits:
    """`vectors` are the unit vectors of all queries."""
    sure = np.flatnonzero(belief >= _LEAST_BELIEF)
    keys = pair_keys(queries.passage[hits.query[sure]], hits.entity[sure])
    sure = sure[best_per_group(np.unique(keys, return_inverse=True)[1], belief[sure], 1)]
    sure = sure[best_per_group(queries.passage[hits.query[sure]], belief[sure], _ENTITIES_PER_PASSAGE)]
    short, named = join(queries.passage[hits.query[sure]], queries.passage[chosen])
    others = chosen[short] != hits.query[sure[named]]
    query, named = chosen[short[others]], named[others]
    hit, pages = sure[named], unit_rows(kb.column("page_vector", hits.entity[sure]))
    meaning = paired_dots(query, vectors, named, pages)
    names = queries.bare_names[query].tolist(), queries.bare_names[hits.query[hit]].tolist()
    fit = (meaning + cpdist(*names, scorer=LCSseq.normalized_similarity)).round(4)  # so that ties keep their order
    best = best_per_group(query, fit, _PER_QUERY)
    return Hits.of(query[best], hits.entity[hit[best]], {Evidence.NICKNAME: np.maximum(fit[best], 0)})
