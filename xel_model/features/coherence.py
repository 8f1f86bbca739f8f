"""How a candidate stands, in the link graph, to the likeliest entities of the other names in its passage."""

import numpy as np

from xel_model.arrays import Array, best_per_group, group_max, group_sum, sorted_set
from xel_model.candidates.search import Search
from xel_model.compiled import compiled
from xel_model.kb.entities import pair_keys, split_keys
from xel_model.key_table import KeyTable, number_of

GRAPH_FEATURES = (
    "named_elsewhere", "links_to_others", "links_to_surest", "linked_from_others", "linked_from_surest",
    "shared_neighbours", "shared_share", "degree",
)  # fmt: skip
_LEAST_BELIEF = 0.1
_BEST, _SECOND, _TOTAL = range(3)


@compiled
def _tally(group: Array, voters: Array, weights: Array, size: int) -> tuple[Array, Array]:
    leader, weighed = np.full(size, -1), np.zeros((size, 3))
    for vote in range(len(group)):
        own, weight = weighed[group[vote]], weights[vote]
        own[_TOTAL] += weight
        if leader[group[vote]] < 0 or np.float32(weight) > np.float32(own[_BEST]):
            leader[group[vote]], own[_BEST], own[_SECOND] = voters[vote], weight, own[_BEST]
        else:
            own[_SECOND] = max(own[_SECOND], weight)
    return leader, weighed


@compiled
def _look_up(keys: Array, own: Array, slots: Array, leader: Array, weighed: Array) -> tuple[Array, Array, Array]:
    found, surest, total, size = np.empty(len(keys), np.int64), np.empty(len(keys)), np.empty(len(keys)), 0
    for at in range(len(keys)):
        row = number_of(slots, keys[at])
        if row >= 0:
            found[size], surest[size], total[size] = at, weighed[row, _BEST], weighed[row, _TOTAL]
            if leader[row] == own[at]:
                surest[size], total[size] = weighed[row, _SECOND], total[size] - surest[size]
            size += 1
    return found[:size], surest[:size], total[:size]


class _Votes:
    """Weights under keys. A name's own vote can be taken out of the answer."""

    def __init__(self, keys: Array, voters: Array, weights: Array) -> None:
        self._table = KeyTable(len(keys))
        self._leader, self._weighed = _tally(self._table.add(keys)[0], voters, weights, len(self._table))

    def besides(self, keys: Array, own: Array) -> tuple[Array, Array, Array]:
        """Which keys have votes and, for those, the surest and the sum without the voter `own` if it leads."""
        return _look_up(keys, own, self._table.slots, self._leader, self._weighed)


def likeliest_hits(search: Search) -> Array:
    """Each name's first hit, where it is likely enough to serve as context."""
    return search.first_hits[search.belief[search.first_hits] >= _LEAST_BELIEF]


def _neighbours(search: Search, hits: Array) -> tuple[Array, Array]:
    """(index into `hits`, neighbour)."""
    found = [graph.neighbours(search.hits.entity[hits]) for graph in search.kb.graphs(search.lang)]
    owner, neighbour = (
        found[0] if len(found) == 1 else split_keys(sorted_set(np.concatenate([pair_keys(*part) for part in found])))
    )
    others = neighbour != search.view.own_page(search.queries.passage[search.hits.query[hits]])[owner]
    return owner[others], neighbour[others]


def graph_features(search: Search) -> Array:
    """A row of GRAPH_FEATURES for each hit."""
    hits, size = search.hits, len(search.hits.query)
    passage = search.queries.passage[hits.query]
    keys = pair_keys(passage, hits.entity)
    features = np.zeros((size, len(GRAPH_FEATURES)), np.float32)
    column = dict(zip(GRAPH_FEATURES, features.T, strict=True))

    voters = likeliest_hits(search)
    found, surest, _ = _Votes(keys[voters], hits.query[voters], search.belief[voters]).besides(keys, hits.query)
    column["named_elsewhere"][found] = surest

    # From here on an entity votes once, and a hub such as "United States" counts for little.
    voters = voters[best_per_group(np.unique(keys[voters], return_inverse=True)[1], search.belief[voters], 1)]
    weight = search.belief[voters] * (1.1 - search.popularity[voters])
    own = hits.entity[search.hit_offsets[hits.query]]
    voter, neighbour = _neighbours(search, voters)
    nearby = _Votes(pair_keys(passage[voters][voter], neighbour), hits.entity[voters][voter], weight[voter])
    found, surest, total = nearby.besides(keys, own)
    column["linked_from_surest"][found], column["linked_from_others"][found] = surest, np.log1p(total)

    scored = np.flatnonzero(search.queries.wanted[hits.query])
    hit, neighbour = _neighbours(search, scored)
    hit = scored[hit]
    degree = np.bincount(hit, minlength=size)
    neighbour_keys, own = pair_keys(passage[hit], neighbour), own[hit]
    found, surest, _ = _Votes(keys[voters], hits.entity[voters], weight).besides(neighbour_keys, own)
    column["links_to_surest"][:] = group_max(hit[found], surest, size)
    column["links_to_others"][:] = np.log1p(group_sum(hit[found], surest, size))
    found, surest, total = nearby.besides(neighbour_keys, own)
    shared = group_sum(hit[found], np.log1p(total) * (1.1 - search.kb.popularity(neighbour[found], search.lang)), size)
    column["shared_neighbours"][:] = np.log1p(shared) / 2
    column["shared_share"][:] = shared / (degree + 2)
    column["degree"][:] = np.log1p(degree) / 4
    return features
