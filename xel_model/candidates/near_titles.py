"""Candidates whose English titles are near the mention in vector space."""

import numpy as np

from xel_model.arrays import Array
from xel_model.candidates.hits import Evidence, Hits
from xel_model.compiled import compiled
from xel_model.kb.reader import KnowledgeBase

_PROBES = 4
_PER_QUERY = 10
_LEAST_COSINE = np.float32(0.35)
_ROUNDING = np.float32(1e-5)  # sums vary with the batch, and equal titles must keep their order


@compiled
def _keep_nearest(cosines: Array, members: Array, first_title: int, nearest: Array, titles: Array) -> None:
    """Each of the `members` has a row of `cosines`, and rows of the `nearest` so far and of their `titles`."""
    for row in range(len(members)):
        own, own_titles = nearest[members[row]], titles[members[row]]
        for column in range(cosines.shape[1]):
            cosine, at = cosines[row, column], _PER_QUERY
            if cosine < max(own[at - 1], _LEAST_COSINE):
                continue
            while at and cosine > own[at - 1] + _ROUNDING:  # an insertion sort, into which the last place spills
                own[at], own_titles[at] = own[at - 1], own_titles[at - 1]
                at -= 1
            own[at], own_titles[at] = cosine, first_title + column


def near_title_hits(kb: KnowledgeBase, chosen: Array, vectors: Array) -> Hits:
    """`vectors` are the unit vectors of the `chosen` queries."""
    index = kb.english.part("clusters")
    offsets, titles = index["cluster_offsets"], index["vectors"]
    affinity = vectors @ index["centres"].T
    probes = min(_PROBES, affinity.shape[1])
    probed = np.argpartition(-affinity, probes - 1, axis=1)[:, :probes].reshape(-1)
    order = np.argsort(probed, kind="stable")
    clusters, firsts = np.unique(probed[order], return_index=True)
    nearest, title = (np.zeros((len(chosen), _PER_QUERY + 1), kind) for kind in (np.float32, np.int64))
    for cluster, members in zip(clusters.tolist(), np.split(order // probes, firsts[1:]), strict=False):
        first, last = offsets[cluster : cluster + 2].tolist()
        _keep_nearest(vectors[members] @ titles[first:last].T, members, first, nearest, title)
    found = np.nonzero(nearest[:, :_PER_QUERY])
    return Hits.of(chosen[found[0]], index["entity"][title[found]], {Evidence.NEAR_TITLE: nearest[found]})
