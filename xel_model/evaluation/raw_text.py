"""Measure the whole job, from raw text to names and links, on documents in which every name is labelled."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xel_model.documents import Document, Link, make_document, make_spans
from xel_model.evaluation.metrics import calibration, precision_recall
from xel_model.kb.reader import TYPES
from xel_model.kb.references import resolve_labels
from xel_model.linker import GROUP_CHARACTERS, Linker, batched_by_size

_NAMED_TYPES = set(TYPES) - {"OTHER"}
# Labelled sets disagree on whether these belong to a name.
_OPTIONAL_EDGES = re.compile(r"(?:[Tt]he |[#@] ?)?(.*?)(?: ?['’]s?|\.)?", re.DOTALL)
_Span = tuple[int, int]


@dataclass(frozen=True)
class NamedDocument:
    labelled: Document  # its mentions are all its names
    unjudged: list[_Span]  # where what is found counts neither way
    types: dict[_Span, str]  # of the names that state one

    @classmethod
    def of(cls, record: Mapping[str, Any], lang: str) -> "NamedDocument":
        names = make_document(record.get("text"), lang, record.get("names") or [])
        stated = (name for name in record.get("names") or () if isinstance(name, Mapping) and name.get("type"))
        types = {(name["start"], name["end"]): str(name["type"]).upper() for name in stated}
        return cls(names, make_spans(record.get("unjudged"), "unjudged", len(names.text)), types)

    def core(self, start: int, end: int) -> _Span:
        match = _OPTIONAL_EDGES.fullmatch(self.labelled.text, start, end)
        return match.span(1) if match else (start, end)

    def judges(self, link: Link) -> bool:
        return not any(start < link.end and link.start < end for start, end in self.unjudged)


@dataclass
class _Count:
    wanted: int = 0
    given: list[tuple[float, bool]] = field(default_factory=list)  # confidence, and whether it is right

    def add(self, document: NamedDocument, gold: set[tuple[_Span, Any]], found: Iterable[tuple[Link, Any]]) -> None:
        self.wanted += len(gold)
        judged = ((link, (document.core(link.start, link.end), answer) in gold) for link, answer in found)
        self.given += [(link.confidence, right) for link, right in judged if right or document.judges(link)]

    def scores(self) -> dict[str, Any]:
        right = sum(right for _, right in self.given)
        return {"labelled": self.wanted, **precision_recall(right, len(self.given), self.wanted)}


def measure_raw_text(linker: Linker, documents: Iterable[NamedDocument]) -> dict[str, Any]:
    """`links` for documents whose names have titles, and `names` for those whose names have none."""
    kb, names, links, count = linker.kb, _Count(), _Count(), 0
    without_labels = []
    for batch in batched_by_size(documents, GROUP_CHARACTERS, lambda named: len(named.labelled.text)):
        found = linker.link_documents([Document(named.labelled.text, named.labelled.lang) for named in batch])
        for named, own in zip(batch, found, strict=True):
            count += 1
            mentions = named.labelled.mentions or ()
            typed = [(link, None) for link in own if link.type in _NAMED_TYPES]
            linked = [(link, link.title) for link in own if link.title and not link.mention.islower()]
            if any(mention.labelled for mention in mentions):
                titles = kb.titles(resolve_labels(kb, [mention.title or "" for mention in mentions]))
                answers = zip(mentions, titles, strict=True)
                links.add(
                    named, {(named.core(m.start, m.end), title or m.title) for m, title in answers if m.title}, linked
                )
            elif mentions:
                names.add(named, {(named.core(mention.start, mention.end), None) for mention in mentions}, typed)
            else:
                without_labels.append((named, typed, linked))
    # What is found in a document without names is wrong by whichever measure the others have.
    for named, typed, linked in without_labels:
        names.add(named, set(), typed)
        links.add(named, set(), linked)
    result: dict[str, Any] = {"documents": count}
    if names.wanted:
        result["names"] = names.scores()
    if links.wanted:
        result["links"] = links.scores() | {"calibration": calibration(*np.array(links.given, float).reshape(-1, 2).T)}
    return result
