"""The inverted index for inexact search: each term's best-known names."""

import numpy as np
import pyarrow as pa

from transforms.execution.spill import Partition, SpillWriter, hash_partition
from transforms.execution.tasks import Target
from transforms.kb.catalog import INDEX_FOLDER
from xel_model.arrays import Array, best_per_group, offsets_of
from xel_model.storage.columns import Columns, writing_columns
from xel_model.text.terms import MAX_NAMES_PER_TERM, name_terms
from xel_model.text.tokens import Tokens

TERM_SPILL = "work/{}.terms.arrow"
TERMS_PART = "work/{}"
TERM_SCHEMA = pa.schema({"term": pa.uint64(), "name": pa.int64(), "standing": pa.float32()})


def spill_terms(spill: SpillWriter, names: Tokens, first: int, standing: Array, rows: Partition) -> None:
    """`names` are those of the partition `rows`, from its `first` on."""
    name, term, _ = name_terms(names, as_query=False)
    name += first
    spill.write(hash_partition(term, rows.count), term=term, name=rows.index << 32 | name, standing=standing[name])


def group_terms(target: Target, rows: Partition) -> None:
    postings = rows.read(target, TERM_SCHEMA)
    terms, group = np.unique(postings["term"].to_numpy(), return_inverse=True)
    kept = best_per_group(group, postings["standing"].to_numpy(), MAX_NAMES_PER_TERM)
    with writing_columns(target.file(TERMS_PART)) as columns:
        columns.append(term=terms, frequency=np.bincount(group).astype(np.int32))
        columns.append(names=postings["name"].to_numpy()[kept])


def compile_terms(target: Target, parts: list[str], names: str) -> None:
    part_offsets = offsets_of(Columns(names)["part_sizes"])
    with writing_columns(target.file(INDEX_FOLDER)) as columns:
        for part in map(Columns, parts):
            rows = part_offsets[part["names"] >> 32] + (part["names"] & 0xFFFFFFFF)
            columns.append(term=part["term"], frequency=part["frequency"], names=rows.astype(np.int32))
            columns.append_offsets("name_offsets", np.minimum(part["frequency"], MAX_NAMES_PER_TERM))
