"""A pair set: labelled documents in Parquet, one row an article."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa

from xel_model.storage.output import read_manifest, table_files
from xel_model.storage.tables import open_table

TRAIN, VALIDATION = "train", "validation"
_TITLES = pa.list_(pa.string())
_MENTION = pa.struct(
    {
        "start": pa.int32(),
        "end": pa.int32(),
        "title": pa.string(),
        "wrong_candidates": _TITLES,
        "candidates": _TITLES,  # only where a user's document lists them
    }
)
PAIR_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "lang": pa.string(),
        "text": pa.string(),
        "mentions": pa.list_(_MENTION),
        # The KB's page that this is, and its links. Training takes both out of the KB's counts.
        "page": pa.string(),
        "counted_links": pa.list_(pa.struct({"anchor": pa.string(), "title": pa.string()})),
    }
)
GROUP_DOCUMENTS = 128
_GROUPS_SHUFFLED_TOGETHER = 16


class LabelledMention(TypedDict):
    start: int
    end: int
    title: str | None  # None is NIL
    wrong_candidates: NotRequired[list[str]]  # added when the pair set is written
    candidates: NotRequired[Sequence[str] | None]


class CountedLink(TypedDict):
    anchor: str
    title: str


class Example(TypedDict):
    """A row of PAIR_SCHEMA."""

    id: str | None
    lang: str
    text: str
    mentions: list[LabelledMention]
    page: str | None
    counted_links: list[CountedLink]


@dataclass(frozen=True)
class Split:
    groups: list[tuple[str, int]]  # file and row group
    documents: int
    mentions: int

    def read(self, seed: tuple[int, ...]) -> Iterator[pa.Table]:
        """Every document once, as one-row tables in a seeded order, holding a few row groups at a time."""
        random = np.random.default_rng(seed)
        order = random.permutation(len(self.groups))
        for first in range(0, len(order), _GROUPS_SHUFFLED_TOGETHER):
            table = pa.concat_tables(
                _read_group(*self.groups[i]) for i in order[first : first + _GROUPS_SHUFFLED_TOGETHER]
            )
            yield from (table.slice(row, 1) for row in random.permutation(len(table)))


def _read_group(path: str, group: int) -> pa.Table:
    with open_table(path) as table:
        return table.read_row_group(group, use_threads=False)


def _groups(path: str) -> list[tuple[str, int]]:
    with open_table(path) as table:
        return [(path, group) for group in range(table.num_row_groups)]


def open_split(folder: str, name: str) -> Split:
    counts = read_manifest(folder, "pairs")["counts"]
    paths = table_files(folder, name)
    groups = list(chain.from_iterable(map(_groups, paths)))
    return Split(groups, counts.get(f"{name}_documents", 0), counts.get(f"{name}_mentions", 0))
