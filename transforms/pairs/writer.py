"""Add wrong candidates to labelled documents, and write them to the train or the validation split."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import islice

import pyarrow as pa
import xxhash

from transforms.execution.tasks import Counts, Target
from xel_model.candidates.search import Search, SearchSettings
from xel_model.documents import Document, Mention
from xel_model.kb.reader import KnowledgeBase
from xel_model.linker import BATCH_BYTES, passage_batches
from xel_model.storage.tables import writing_table
from xel_model.training.holdout import Hiding, Holdout
from xel_model.training.pair_sets import GROUP_DOCUMENTS, PAIR_SCHEMA, TRAIN, VALIDATION, Example

_VALIDATION_SHARE = 0.05


def chance_of(key: str, seed: int) -> float:
    """A number in [0, 1) that depends on the key and the seed alone."""
    return xxhash.xxh3_64_intdigest(f"{seed} {key}".encode()) / 2**64


def _add_wrong_candidates(kb: KnowledgeBase, examples: list[Example]) -> None:
    documents = [
        Document(e["text"], e["lang"], tuple(Mention(m["start"], m["end"]) for m in e["mentions"])) for e in examples
    ]
    unfilled = [iter(example["mentions"]) for example in examples]
    for lang, passages in passage_batches(documents, BATCH_BYTES):
        view = Holdout(kb, examples, passages, [Hiding()] * len(examples))
        search = Search(kb, lang, passages, SearchSettings((), False, view=view))
        titles = kb.titles(search.hits.entity)
        for passage, query in zip(search.mentions.passage.tolist(), search.mentions.query.tolist(), strict=True):
            mention = next(unfilled[passages[passage].document])
            found = titles[search.hit_offsets[query] : search.hit_offsets[query + 1]]
            mention["wrong_candidates"] = [title for title in found if title and title != mention["title"]]


def write_pairs(target: Target, kb: KnowledgeBase, examples: Iterable[Example], seed: int) -> Counts:
    counts: Counts = Counter()
    remaining = iter(examples)
    with ExitStack() as stack:
        writers = {}
        while group := list(islice(remaining, GROUP_DOCUMENTS)):
            _add_wrong_candidates(kb, group)
            splits = [VALIDATION if chance_of(f"split {e['id']}", seed) < _VALIDATION_SHARE else TRAIN for e in group]
            for split in sorted(set(splits)):
                if split not in writers:
                    writers[split] = stack.enter_context(writing_table(target.file(split + "-{}.parquet"), PAIR_SCHEMA))
                own = [example for example, name in zip(group, splits, strict=True) if name == split]
                writers[split].write_table(pa.Table.from_pylist(own, PAIR_SCHEMA))
                mentions = [mention for example in own for mention in example["mentions"]]
                counts.update({f"{split}_documents": len(own), f"{split}_mentions": len(mentions)})
                counts["wrong_candidates"] += sum(len(mention["wrong_candidates"]) for mention in mentions)
    return counts
