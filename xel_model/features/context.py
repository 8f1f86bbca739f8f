"""The words and the other entities around each mention, as unit vectors."""

import numpy as np

from xel_model.arrays import Array
from xel_model.candidates.search import Search
from xel_model.features.coherence import likeliest_hits
from xel_model.ops import segment_sum
from xel_model.vector_math import unit_rows

CONTEXTS = ("name", "near", "wide", "passage", "other_entities")
NEAR_PIECES, WIDE_PIECES = 7, 48


def window(search: Search, reach: int) -> tuple[Array, Array, tuple[Array, Array]]:
    """The pieces within `reach` of each mention in its passage, and the mention's own among them."""
    assert search.bags
    mentions, offsets = search.mentions, search.bags.text_offsets
    own = search.bags.pieces.at(mentions.start), search.bags.pieces.at(mentions.end)
    first = np.maximum(own[0] - reach, offsets[mentions.passage])
    return first, np.minimum(own[1] + reach, offsets[mentions.passage + 1]), own


def _other_entities(search: Search) -> Array:
    """For each query, the sum of the page vectors of the other names' likeliest entities."""
    voters = likeliest_hits(search)
    query = search.hits.query[voters]
    weight = (search.belief[voters] * (1.1 - search.popularity[voters])).astype(np.float32)
    votes = unit_rows(search.kb.column("page_vector", search.hits.entity[voters])) * weight[:, None]
    passage = search.queries.passage
    others = segment_sum(votes, passage[query], len(search.passages))[passage]
    others[query] -= votes
    return others


def context_vectors(search: Search) -> Array:
    """An array of CONTEXTS by mentions by dimensions. What is not known is zero."""
    mentions, bags = search.mentions, search.bags
    vectors = np.zeros((len(CONTEXTS), len(mentions), search.name_vectors.shape[1]), np.float32)
    vectors[0] = search.name_vectors[mentions.query]
    if bags:
        vectors[1] = unit_rows(bags.means(*window(search, NEAR_PIECES)))
        vectors[2] = unit_rows(bags.means(*window(search, WIDE_PIECES)))
        vectors[3] = unit_rows(bags.of_texts())[mentions.passage]
    vectors[4] = unit_rows(_other_entities(search))[mentions.query]
    return vectors
