"""A document's links, kept as a few numbers for each mention. A `Link` is made only when it is read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise, starmap
from typing import Any

import numpy as np

from xel_model.arrays import Array, run_starts, sorted_set
from xel_model.coreference import assign_chains
from xel_model.decisions import DECISION, RIVAL, SCORE_STEPS, Decisions
from xel_model.documents import KINDS, Document, Link
from xel_model.entity_lists import AnswerFilter
from xel_model.kb.reader import TYPES, Entity, KnowledgeBase

_TYPE_NAMES = (None, *TYPES)
_SHOWN_FIELDS = [
    "start",
    "end",
    "entity",
    "confidence",
    "type",
    "is_name",
    "first_rival",
    "rival_count",
    "chain",
    "shown",
]
_ROWS_AT_ONCE = 10_000


def _only_nil() -> dict[int, Entity]:
    return {-1: Entity()}


@dataclass
class _Shared:
    """What the rows of some documents refer to."""

    pages: dict[str, dict[int, Entity]] = field(default_factory=lambda: defaultdict(_only_nil))
    titles: dict[int, str] = field(default_factory=dict)
    rivals: Array = field(default_factory=lambda: np.zeros(0, RIVAL))


@dataclass(frozen=True)
class Answers:
    """The links of one document, in order."""

    document: Document
    rows: Array  # a DECISION for each mention, those that are filtered out too
    _shared: _Shared

    def __len__(self) -> int:
        return int(np.count_nonzero(self.rows["shown"]))

    @property
    def nil_count(self) -> int:
        pages = self._shared.pages[self.document.lang]
        return sum(pages[entity].title is None for entity in map(int, self.rows["entity"][self.rows["shown"]]))

    def choices(self) -> Iterator[tuple[Entity, int, float, str | None]]:
        """Each link's page, start, confidence and type, which cost far less than a `Link`."""
        pages = self._shared.pages[self.document.lang]
        for first in range(0, len(self.rows), _ROWS_AT_ONCE):
            rows = self.rows[first : first + _ROWS_AT_ONCE]
            columns = (rows[name].tolist() for name in ("entity", "start", "confidence", "type", "shown"))
            for entity, start, confidence, kind, shown in zip(*columns, strict=True):
                if shown:
                    yield pages[entity], start, confidence / SCORE_STEPS, _TYPE_NAMES[kind]

    def __iter__(self) -> Iterator[Link]:
        return starmap(Link, self.values())

    def values(self) -> Iterator[tuple[Any, ...]]:
        """The fields of each `Link`, which is quicker for a table."""
        document, titles, rivals = self.document, self._shared.titles, self._shared.rivals
        pages, mentions = self._shared.pages[document.lang], document.mentions
        taken = {mention.chain for mention in mentions or ()}
        chains: dict[int, str] = defaultdict((name for name in map(str, count()) if name not in taken).__next__)
        for first in range(0, len(self.rows), _ROWS_AT_ONCE):
            for index, row in enumerate(self.rows[_SHOWN_FIELDS][first : first + _ROWS_AT_ONCE].tolist(), first):
                start, end, entity, confidence, type_code, is_name, first_rival, rival_count, chain_key, shown = row
                chain = (mentions and mentions[index].chain) or chains[chain_key]
                if not shown:
                    continue
                page, best = pages[entity], rivals[first_rival : first_rival + rival_count].tolist()
                yield (
                    document.id, start, end, document.text[start:end], document.lang, page.title, page.qid,
                    page.page_id, confidence / SCORE_STEPS, _TYPE_NAMES[type_code], KINDS[is_name], chain,
                    page.source_title, page.entity_id,
                    [{"title": titles[rival], "score": score / SCORE_STEPS} for rival, score in best],
                )  # fmt: skip


def collect_answers(
    kb: KnowledgeBase, documents: Sequence[Document], batches: Iterator[tuple[str, Decisions]], wanted: AnswerFilter
) -> list[Answers]:
    """Join the batches, each with its language, in which a document's mentions follow one another."""
    shared = _Shared()
    row_bytes, rival_bytes = bytearray(), bytearray()  # these grow in place
    for lang, batch in batches:
        chosen, rivals = sorted_set(batch.rows["entity"]), sorted_set(batch.rivals["entity"])
        shared.pages[lang].update(zip(chosen.tolist(), kb.describe(chosen, lang), strict=True))
        shared.titles.update(zip(rivals.tolist(), kb.titles(rivals), strict=True))
        batch.rows["first_rival"] += len(rival_bytes) // RIVAL.itemsize
        row_bytes += batch.rows.tobytes()
        rival_bytes += batch.rivals.tobytes()
    rows, shared.rivals = np.frombuffer(row_bytes, DECISION), np.frombuffer(rival_bytes, RIVAL)
    own_rows, starts = [rows[:0]] * len(documents), run_starts(rows["document"])
    for index, (first, last) in zip(
        rows["document"][starts].tolist(), pairwise([*starts.tolist(), len(rows)]), strict=True
    ):
        own_rows[index] = rows[first:last]
    assign_chains(kb, documents, rows)
    wanted.apply(rows, np.array([document.mentions is not None for document in documents], bool)[rows["document"]])
    return [Answers(document, own, shared) for document, own in zip(documents, own_rows, strict=True)]
