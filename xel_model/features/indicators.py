"""The sparse features of the fl2016 preset: indicators on a latent query, and on it with an entity."""

import numpy as np
from scipy.sparse import csr_array

from xel_model.arrays import Array, join
from xel_model.candidates.search import Search
from xel_model.features.lexical import names_and_titles, share_in
from xel_model.features.sequences import english_leads
from xel_model.kb.entities import pair_keys
from xel_model.text.tokens import Tokens

BUCKETS = 32  # for each kind of indicator
INDICATORS = (
    "dropped_words", "length_and_dropping", "capitals_and_dropping", "link_count", "prior_and_dropping", "rank",
    "kind_of_name", "title_match", "tf_idf_cosine",
)  # fmt: skip


def _tf_idf_cosines(search: Search) -> Array:
    """Between each hit's English passage and its first paragraph, over pieces."""
    english = search.kb.english
    if not len(search.hits.query):
        return np.zeros(0)

    def weighted(tokens: Tokens) -> csr_array:
        pieces, idf = english.vocabulary.pieces(tokens), english.space.idf
        rows = np.searchsorted(tokens.text_offsets, pieces.start, "right") - 1
        counts = csr_array((idf[pieces.ids], (rows, pieces.ids)), shape=(len(tokens.text_offsets) - 1, len(idf)))
        return csr_array(counts.multiply(1 / np.maximum(np.sqrt(counts.multiply(counts).sum(axis=1)), 1e-9)[:, None]))

    entities, entity = np.unique(search.hits.entity, return_inverse=True)
    cosines = (weighted(search.tokens) @ weighted(Tokens(english_leads(search, entities))).T).toarray()
    return cosines[search.queries.passage[search.hits.query], entity]


def _tf_idf_buckets(search: Search) -> Array:
    """Another language shares only chance words with an English page, so it gets a bucket that has no weight."""
    if search.lang != search.kb.english.lang:
        return np.full(len(search.hits.query), BUCKETS - 1)
    return np.digitize(_tf_idf_cosines(search), (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3))


def _title_matches(search: Search) -> Array:
    """Bits: the mention's words are all in the title, the title's in the mention, the title has a qualifier."""
    mentions, titles, qualifiers = names_and_titles(search)
    each, qualified = np.arange(len(search.hits.query)), np.diff(qualifiers.token_offsets) > 0
    return (share_in(mentions, titles, each) == 1) + 2 * (share_in(titles, mentions, each) == 1) + 4 * qualified


def latent_indicators(search: Search) -> tuple[Array, Array]:
    """For each candidate and each latent query that finds it: (candidate, a row of feature numbers).

    A candidate that no substring finds, such as one that the user lists, has one row of its own kind.
    """
    found, hits = search.substrings, search.hits
    candidate, match = join(
        pair_keys(found.query, found.entity), pair_keys(hits.query, hits.entity)[search.candidate_hit]
    )
    dropping = (found.dropped_before + found.dropped_after > 0).astype(int)
    of_query = [
        (found.dropped_before * 3 + found.dropped_after) * 2 + found.dropped_capital,
        np.minimum(found.words, 5) * 2 + dropping,
        found.capitals * 2 + dropping,
        np.minimum(np.log2(1 + found.weight * 2), 7),
        np.digitize(found.prior, (0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99)) * 2 + dropping,
        np.minimum(found.rank, 6),
        (found.sources & 7) * 2 + dropping,
    ]
    unfound = np.setdiff1d(np.arange(len(search.candidate_hit)), candidate)
    rows = np.concatenate([np.column_stack(of_query)[match], np.full((len(unfound), len(of_query)), BUCKETS - 1)])
    candidate = np.append(candidate, unfound)
    of_entity = np.column_stack([_title_matches(search), _tf_idf_buckets(search)])[search.candidate_hit[candidate]]
    return candidate, np.column_stack([rows, of_entity]).astype(np.int64) + np.arange(len(INDICATORS)) * BUCKETS
