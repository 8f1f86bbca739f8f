"""The mentions of a batch of passages, and the distinct names to search for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap

import numpy as np

from xel_model.arrays import Array, run_starts
from xel_model.candidates.detection import Found
from xel_model.documents import Mention
from xel_model.text.chains import resolve_chains
from xel_model.text.characters import all_without_accents, fold_name
from xel_model.text.passages import Passage
from xel_model.text.tidy import Tidy
from xel_model.text.tokens import Tokens


@dataclass(frozen=True)
class Mentions:
    """The spans to link, in passage order. Offsets refer to the batch's joined tidy text."""

    passage: Array
    start: Array
    end: Array
    query: Array
    given: list[Mention | None]
    head: Array  # the mention that stands for each one's chain
    found: Found

    def __len__(self) -> int:
        return len(self.start)

    def take(self, rows: Array) -> "Mentions":
        """`rows` are in order, and hold whole chains."""
        passage, start, end, query = (column[rows] for column in (self.passage, self.start, self.end, self.query))
        given = [self.given[row] for row in rows.tolist()]
        return Mentions(
            passage, start, end, query, given, np.searchsorted(rows, self.head[rows]), self.found.take(rows)
        )


@dataclass(frozen=True)
class Queries:
    """Each name once for each passage. Names that are not `wanted` only lend context to the others."""

    passage: Array
    names: list[str]
    wanted: Array
    given_candidates: dict[int, tuple[str, ...]]

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Array) -> "Queries":
        lists, chosen = self.given_candidates, rows.tolist()
        given = {new: lists[old] for new, old in enumerate(chosen) if old in lists}
        return Queries(self.passage[rows], [self.names[row] for row in chosen], self.wanted[rows], given)

    @cached_property
    def is_open(self) -> Array:
        """Whether each is to be linked, with no list of candidates given."""
        is_open = self.wanted.copy()
        is_open[list(self.given_candidates)] = False
        return is_open

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.names)

    @cached_property
    def bare_names(self) -> Array:
        return np.array(all_without_accents(list(map(fold_name, self.names))), object)


def _given_spans(passages: Sequence[Passage], tidied: Sequence[Tidy], tokens: Tokens) -> tuple[Array, Array]:
    spans = [np.zeros((2, 0), np.int64)]
    for passage, tidy, shift in zip(passages, tidied, tokens.text_offsets.tolist(), strict=False):
        if passage.mentions:
            given = np.array([(mention.start, mention.end) for mention in passage.mentions]).T - passage.offset
            spans.append((np.array(tidy.to_tidy(*given)) if tidy.is_changed else given) + shift)
    start, end = np.concatenate(spans, axis=1)
    return start, end


def find_mentions(
    passages: Sequence[Passage], tidied: Sequence[Tidy], tokens: Tokens, found: Found, concepts: bool
) -> tuple[Mentions, Queries]:
    """What is `found` beside given mentions only lends them context. So do concepts, unless they are wanted."""
    has_given = np.array([passage.mentions is not None for passage in passages])
    given = [mention for passage in passages for mention in passage.mentions or ()]
    start, end = _given_spans(passages, tidied, tokens)
    reach = np.append(0, np.maximum.accumulate(end))
    found = found.take(reach[np.searchsorted(start, tokens.end[found.last - 1])] <= tokens.start[found.first])
    spans = Found.untyped(*tokens.covering(start, end), is_name=True) + found
    start, end = np.append(start, tokens.start[found.first]), np.append(end, tokens.end[found.last - 1])
    passage = np.searchsorted(tokens.text_offsets, start, "right") - 1
    wanted = (np.arange(len(start)) < len(given)) | (~has_given[passage] & (spans.is_name | concepts))

    names = [" ".join(name.split()) for name in tokens.slices(start, end)]
    distinct: dict[tuple[int, str, tuple[str, ...] | None], int] = {}
    lists = [mention.candidates for mention in given] + [None] * (len(start) - len(given))
    query = np.array(
        [distinct.setdefault(key, len(distinct)) for key in zip(passage.tolist(), names, lists, strict=True)], np.int64
    )
    queries = Queries(
        passage=np.array([key[0] for key in distinct], np.int64),
        names=[key[1] for key in distinct],
        wanted=np.bincount(query, wanted, len(distinct)) > 0,
        given_candidates={index: key[2] for key, index in distinct.items() if key[2] is not None},
    )
    order = np.flatnonzero(wanted)[np.argsort(passage[wanted], kind="stable")]
    originals = [given[index] if index < len(given) else None for index in order.tolist()]
    heads = np.arange(len(order))
    return Mentions(
        passage[order], start[order], end[order], query[order], originals, heads, spans.take(order)
    ), queries


def _follows_a_preposition(name: str, full_name: str) -> bool:
    before = full_name[: max(full_name.rfind(name), 0)].split()
    return bool(before) and before[-1].islower()


def join_chains(mentions: Mentions, queries: Queries, is_known: Array, is_person: Array) -> Mentions:
    """Give each mention its chain's head and that head's query. Chains that the user names are kept.

    A query that `is_known` by itself joins a longer one only if that `is_person`: Texas is not its university.
    Even then it stays apart where it is a place that the person is called after: Spain is not Philip of Spain.
    """
    head = mentions.head.copy()
    for members in np.split(mentions.head, run_starts(mentions.passage)[1:]):
        named: dict[str, list[int]] = {}
        free = []
        for member in members.tolist():
            given = mentions.given[member]
            if not given or (given.chain is None and given.candidates is None):
                free.append(member)
            elif given.chain is not None and given.candidates is None:
                named.setdefault(given.chain, []).append(member)
        head[free] = np.array(free, np.int64)[resolve_chains([queries.names[mentions.query[m]] for m in free]).head]
        query, full = mentions.query[free], mentions.query[head[free]]
        pairs = ((queries.names[own], queries.names[longer]) for own, longer in zip(query, full, strict=True))
        is_realm = np.fromiter(starmap(_follows_a_preposition, pairs), bool, len(free)) & ~is_person[query]
        apart = np.array(free, np.int64)[is_known[query] & (~is_person[full] | is_realm) & (query != full)]
        _, first, repeat = np.unique(mentions.query[apart], return_index=True, return_inverse=True)
        head[apart] = apart[first][repeat]
        for chain in named.values():
            head[chain] = max(chain, key=lambda member: mentions.end[member] - mentions.start[member])
    return replace(mentions, head=head, query=mentions.query[head])
