"""Link labelled documents and measure the result, beside the prior's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xel_model.arrays import Array
from xel_model.documents import Document, Link
from xel_model.evaluation.metrics import Outcomes, error_kinds, precision_recall, share, summarise
from xel_model.kb.reader import Entity
from xel_model.kb.references import resolve_labels
from xel_model.linker import GROUP_CHARACTERS, Linker, batched_by_size

_TITLES_SHOWN = 20
_THRESHOLDS = np.linspace(0, 0.95, 20)


@dataclass(frozen=True)
class Judged:
    """One document's gold mentions, and what became of them."""

    document: Document
    gold: list[str | None]  # through redirects; as given where the KB lacks the label; None if it has no English page
    in_kb: list[bool]
    right: list[bool]
    links: Sequence[Link]
    prior_right: list[bool]
    candidates: list[set[str]]
    found: Sequence[Link]  # with no mentions given


def _is_right(link: Link, gold: str | None, page: Entity) -> bool:
    """A page that English lacks is NIL, and the link must also have its QID, or else its title in its own wiki."""
    if gold or link.title:
        return link.title == gold
    return link.qid == page.qid if page.qid else page.source_title in (None, link.source_title)


def judge(linker: Linker, documents: Iterable[Document]) -> Iterator[Judged]:
    kb = linker.kb
    # Showing every candidate is how their recall is measured.
    ranker, prior = Linker(kb, linker.model, top=1 << 30), Linker(kb)
    finder = Linker(kb, linker.model, concepts=True)  # labelled mentions may be concepts
    for batch in batched_by_size(documents, GROUP_CHARACTERS, lambda document: len(document.text)):
        labels = [mention.title or "" for document in batch for mention in document.mentions or ()]
        sizes = [len(document.mentions or ()) for document in batch]
        resolved = np.split(resolve_labels(kb, labels), np.cumsum(sizes)[:-1])
        raw = [replace(document, mentions=None) for document in batch]
        outputs = ranker.link_documents(batch), prior.link_documents(batch), finder.link_documents(raw)
        for document, entities, links, prior_links, found in zip(batch, resolved, *outputs, strict=True):
            pages = kb.describe(entities, document.lang)
            answers = zip(document.mentions or (), entities, pages, strict=True)
            gold = [page.title if entity >= 0 else mention.title for mention, entity, page in answers]
            right, prior_right = (list(map(_is_right, said, gold, pages)) for said in (links, prior_links))
            candidates = [{candidate["title"] for candidate in link.candidates} for link in links]
            in_kb = [page.title is not None for page in pages]
            yield Judged(document, gold, in_kb, right, links, prior_right, candidates, found)


@dataclass
class Tally:
    """Collects judged documents as a few numbers for each mention."""

    rows: list[tuple[Any, ...]] = field(default_factory=list)
    found: list[tuple[float, bool]] = field(default_factory=list)
    missing_titles: Counter[str] = field(default_factory=Counter)
    documents: int = 0

    def add(self, judged: Judged) -> None:
        columns = judged.gold, judged.in_kb, judged.links, judged.right, judged.prior_right, judged.candidates
        spans = set()
        for gold, in_kb, link, right, prior_right, candidates in zip(*columns, strict=True):
            row = gold is None, in_kb, link.title is None, right, prior_right, gold in candidates
            self.rows.append((self.documents, *row, link.confidence, link.lang))
            spans.add((link.start, link.end, gold))
            if gold and not in_kb:
                self.missing_titles[gold] += 1
        self.found += [
            (link.confidence, (link.start, link.end, link.title) in spans) for link in judged.found if link.title
        ]
        self.documents += 1

    def outcomes(self) -> Outcomes:
        return Outcomes(*map(np.array, zip(*self.rows, strict=True)))

    def result(self) -> dict[str, Any]:
        outcomes = self.outcomes()
        confidence, right = np.array(self.found, float).reshape(-1, 2).T
        linkable = int(outcomes.in_kb.sum())

        def accuracy_of(kept: Array) -> dict[str, Any]:
            return {"mentions": int(kept.sum()), "accuracy": share(outcomes.right[kept].sum(), kept.sum())}

        return {
            "documents": self.documents,
            **summarise(outcomes),
            "end_to_end": precision_recall(right.sum(), len(right), linkable),
            "end_to_end_curve": [
                {
                    "least_confidence": float(least),
                    **precision_recall(right[confidence >= least].sum(), (confidence >= least).sum(), linkable),
                }
                for least in _THRESHOLDS.round(2)
            ],
            "by_language": {
                str(lang): summarise(outcomes.where(outcomes.lang == lang)) for lang in np.unique(outcomes.lang)
            },
            "prior_right": accuracy_of(outcomes.prior_right),
            "prior_wrong": accuracy_of(~outcomes.prior_right),
            "errors": dict(Counter(filter(None, error_kinds(outcomes).tolist())).most_common()),
            "not_in_kb": {
                "mentions": self.missing_titles.total(),
                "titles": dict(self.missing_titles.most_common(_TITLES_SHOWN)),
            },
        }
