"""Labelled batches from a pair set, made by the same search as in linking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from random import Random

import numpy as np
import pyarrow as pa
from torch.utils.data import IterableDataset, get_worker_info

from xel_model.arrays import Array
from xel_model.candidates.search import Search
from xel_model.documents import Document, Mention
from xel_model.kb.reader import PERSON, KnowledgeBase
from xel_model.networks.base import Network
from xel_model.networks.records import MISSED, NIL, LabelledBatch, Labels
from xel_model.text.passages import split_passages
from xel_model.training.holdout import Hiding, Holdout
from xel_model.training.pair_sets import Example, LabelledMention, Split
from xel_model.training.variation import choose_hiding, sometimes_in_sentences, vary_text, with_repeats


def _document(example: Example) -> Document:
    """The stored wrong candidates are not read: with the right one added, a lack of evidence would mark it out."""

    def mention_of(labelled: LabelledMention) -> Mention:
        listed = labelled.get("candidates")
        candidates = None if listed is None else tuple(listed)
        return Mention(labelled["start"], labelled["end"], candidates, title=labelled["title"])

    return Document(example["text"], example["lang"], tuple(map(mention_of, example["mentions"])))


def _people(kb: KnowledgeBase, documents: Sequence[Document]) -> set[str]:
    titles = sorted({m.title for document in documents for m in document.mentions or () if m.title})
    types = kb.column("type", kb.resolve(titles))
    return {title for title, kind in zip(titles, types, strict=True) if kind == PERSON}


def _thin_unambiguous(search: Search, share: float, random: Random) -> Search:
    """A name with one candidate or none teaches no ranking. A few stay, to teach when there is no answer."""
    chance = np.random.default_rng(random.getrandbits(32)).random(len(search.queries))
    is_kept = (np.diff(search.hit_offsets) > 1) | (chance < share)
    mentions = np.flatnonzero(is_kept[search.mentions.query])
    return search.narrowed(mentions, np.arange(len(search.hits))) if len(mentions) else search


def _labels(search: Search) -> Labels[Array]:
    kb, mentions = search.kb, search.mentions
    gold = kb.resolve([(mention and mention.title) or "" for mention in mentions.given])
    entity = search.hits.entity[search.candidate_hit]
    label = np.where((gold >= 0) & search.view.visible(mentions.passage, np.maximum(gold, 0)), MISSED, NIL)
    right = np.flatnonzero(entity == gold[search.candidate_mention])
    label[search.candidate_mention[right]] = right
    return Labels(
        answer=label,
        mention_type=kb.column("type", gold).astype(np.int64) - 1,
        candidate_type=kb.column("type", entity).astype(np.int64) - 1,
    )


def labelled_batches(
    kb: KnowledgeBase, network: Network, examples: Sequence[Example], random: Random, *, training: bool
) -> list[LabelledBatch[Array]]:
    """One batch for each language among the examples."""
    documents = list(map(_document, examples))
    hidings = [Hiding()] * len(documents)
    varied = training and network.hides_evidence
    if network.hides_evidence:
        hidings = [choose_hiding(document, random, thin_links=training) for document in documents]
    # Editors link a name once, so a network that reads chains would meet hardly any without the repeats.
    if varied or (training and network.search.chains):
        vary, people = vary_text if varied else with_repeats, _people(kb, documents)
        documents = [vary(d, people, random) if e["page"] else d for d, e in zip(documents, examples, strict=True)]
    batches = []
    for lang in sorted({document.lang for document in documents}):
        passages = [
            p for i, document in enumerate(documents) if document.lang == lang for p in split_passages(document, i)
        ]
        if varied:
            passages = [part for passage in passages for part in sometimes_in_sentences(passage, random)]
        search = Search(kb, lang, passages, replace(network.search, view=Holdout(kb, examples, passages, hidings)))
        if training and network.unambiguous_share < 1:
            search = _thin_unambiguous(search, network.unambiguous_share, random)
        batches.append(LabelledBatch(network.inputs(search), _labels(search)))
    return batches


@dataclass
class Steps(IterableDataset[list[LabelledBatch[Array]]]):
    """The batches of steps [first, last). Each depends on the seed and its number alone, so a run can resume."""

    kb: KnowledgeBase
    network: Network
    split: Split
    documents_per_step: int
    seed: int
    first: int
    last: int
    rank: int = 0
    processes: int = 1
    training: bool = True

    def __iter__(self) -> Iterator[list[LabelledBatch[Array]]]:
        worker = get_worker_info()
        share, shares = (worker.id, worker.num_workers) if worker else (0, 1)
        documents = (document for epoch in count() for document in self.split.read((self.seed, epoch)))
        for number in range(self.last * self.processes):
            rows = list(islice(documents, self.documents_per_step))
            step, rank = divmod(number, self.processes)
            if rank == self.rank and step >= self.first and (step - self.first) % shares == share:
                examples = pa.concat_tables(rows).to_pylist()
                random = Random(f"{self.seed} {number}")
                yield labelled_batches(self.kb, self.network, examples, random, training=self.training)
