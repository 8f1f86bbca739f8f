"""An inverted file over the title vectors of the best-known entities, for search by meaning."""

import numpy as np

from transforms.execution.tasks import Target
from transforms.kb.catalog import INDEX_FOLDER
from xel_model.arrays import Array
from xel_model.storage.columns import Columns, writing_columns
from xel_model.vector_math import unit_rows

# Bounded, so that a search costs the same in any KB.
MAX_ENTITIES = 60_000
_CLUSTER_SIZE = 128
_ROUNDS = 4


def _nearest(vectors: Array, centres: Array) -> Array:
    return np.concatenate([(block @ centres.T).argmax(axis=1) for block in np.array_split(vectors, 16)])


def cluster_titles(target: Target, entities: str, graph: str) -> None:
    chosen = np.sort(np.argsort(-Columns(graph)["in_links"], kind="stable")[:MAX_ENTITIES])
    stored = Columns(entities)["title_vector"][chosen]
    vectors = unit_rows(stored)
    centres = np.random.default_rng(0).permutation(vectors)[: 1 + len(vectors) // _CLUSTER_SIZE]
    for _ in range(_ROUNDS):
        cluster = _nearest(vectors, centres)
        sizes = np.bincount(cluster, minlength=len(centres))
        members = np.split(vectors[np.argsort(cluster)], np.cumsum(sizes)[:-1])
        centres = unit_rows(np.stack([rows.sum(axis=0) for rows in members]))
    cluster = _nearest(vectors, centres)
    order = np.argsort(cluster, kind="stable")
    with writing_columns(target.file(INDEX_FOLDER)) as columns:
        columns.append(centres=centres, entity=chosen[order], vectors=vectors[order])
        columns.append_offsets("cluster_offsets", np.bincount(cluster, minlength=len(centres)))
