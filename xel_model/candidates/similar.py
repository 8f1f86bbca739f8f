"""Candidates whose names resemble the mention: accents, inflection, partial names, acronyms."""

from dataclasses import dataclass

import numpy as np

from xel_model.arrays import Array, best_per_group, find_sorted, group_sum, offsets_of, saturating
from xel_model.candidates.exact import HALF_SURE_LINKS, entries_of
from xel_model.candidates.hits import Evidence, Hits
from xel_model.candidates.queries import Queries
from xel_model.candidates.view import View
from xel_model.compiled import compiled
from xel_model.kb.entities import pair_keys
from xel_model.kb.names import MAX_NAME_CHARACTERS, Source
from xel_model.kb.reader import KnowledgeBase, Wiki
from xel_model.key_table import factorise
from xel_model.text import terms
from xel_model.text.characters import Lines, lines_by_sound, lines_without_accents
from xel_model.text.likeness import Likeness, compare_names
from xel_model.text.tokens import Tokens

_NAMES_PER_QUERY = 24
_ENTITIES_PER_NAME = 4
_TERMS_PER_QUERY = 18
_SLOTS = 1 << (2 * _TERMS_PER_QUERY * terms.MAX_NAMES_PER_TERM).bit_length()
_WORTH_OF_KIND = np.array([1.0, 0.6, 0.6, 1.0, 1.0, 1.5, 1.0], np.float32)
_LOSS_PER_PLACE = 0.004  # a term lists its best-known names first
_LARGEST_SHARE = 2  # terms for the whole name count beyond those of its words
_ACRONYM_LIKENESS = 0.6
_PRIOR_WEIGHT = 0.4
_POOLING_SHARPNESS, _UNPOOLED, _HALF_SURE_POOL = 8, 0.1, 0.5
_WHOLE_NAME_TERMS = {
    Evidence.SAME_STEMS: terms.STEMS,
    Evidence.SAME_LETTERS: terms.LETTERS,
    Evidence.IS_ACRONYM: terms.INITIALS,
}


@dataclass(frozen=True)
class _Retrieved:
    """One row for each query and each name that shares rare terms with it."""

    query: Array
    name: Array
    term_share: Array
    kinds: Array  # a bit for each kind of term for the whole name that they share


@compiled
def _best_names(query: Array, bounds: Array, listed: Array, worth: Array, kinds: Array) -> tuple[Array, ...]:
    """Each term, by query, lists the names within its `bounds`. Gives the fields of `_Retrieved`, with a raw score."""
    room = (len(query) + 1) * _NAMES_PER_QUERY + 1
    queries, names, matched = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    scores = np.empty(room)
    # A small hash table of the names of one query.
    name_in, kinds_in, score_in = np.full(_SLOTS, -1), np.zeros(_SLOTS, np.int64), np.zeros(_SLOTS)
    used, count, size = np.empty(_SLOTS, np.int64), 0, 0
    for term in range(len(query)):
        for place in range(bounds[term, 1] - bounds[term, 0]):
            name = int(listed[bounds[term, 0] + place])
            slot = name % _SLOTS
            while name_in[slot] != name and name_in[slot] >= 0:
                slot = (slot + 1) % _SLOTS
            used[count] = slot
            count += int(name_in[slot] < 0)
            name_in[slot] = name
            score_in[slot] += worth[term] * (1 - _LOSS_PER_PLACE * place)
            kinds_in[slot] += kinds[term]
        if term + 1 < len(query) and query[term + 1] == query[term]:
            continue
        first = size
        for slot in used[:count]:  # an insertion sort, whose last place is lost once the list is full
            name, score, at = name_in[slot], np.float32(score_in[slot]), size
            while at > first and (scores[at - 1], name) < (score, names[at - 1]):
                names[at], scores[at], matched[at] = names[at - 1], scores[at - 1], matched[at - 1]
                at -= 1
            names[at], scores[at], matched[at], queries[size] = name, score, kinds_in[slot], query[term]
            size = min(size + 1, first + _NAMES_PER_QUERY)
            name_in[slot], score_in[slot], kinds_in[slot] = -1, 0, 0
        count = 0
    return queries[:size], names[:size], scores[:size], matched[:size]


def _retrieve(wiki: Wiki, queries: Queries, query: Array, hashes: Array, kinds: Array) -> _Retrieved:
    """`query`, `hashes` and `kinds` list the terms. A query's own name is left out."""
    index = wiki.part("terms")
    rows = find_sorted(index["term"], hashes)
    frequency = np.where(rows >= 0, index["frequency"][rows], 1)
    # Rarity is relative to the number of names, so it does not change with the size of the wiki.
    worth = (1 - np.log(frequency) / np.log(len(wiki.names) + 2)) * _WORTH_OF_KIND[kinds]
    possible = group_sum(query, worth * (kinds <= terms.PAIR), len(queries))
    known = np.flatnonzero(rows >= 0)
    known = known[best_per_group(query[known], worth[known], _TERMS_PER_QUERY)]
    starts = index["name_offsets"][rows[known]]
    bounds = np.column_stack(
        [starts, np.minimum(index["name_offsets"][rows[known] + 1], starts + terms.MAX_NAMES_PER_TERM)]
    )
    bits = (kinds[known] > terms.PAIR) << kinds[known]
    query, name, score, matched = _best_names(query[known], bounds, index["names"], worth[known], bits)
    others = wiki.names["hash"][name] != queries.tokens.text_hashes[query]
    share = np.minimum(score[others] / possible[query[others]], _LARGEST_SHARE) / _LARGEST_SHARE
    return _Retrieved(query[others], name[others], share, matched[others])


def _evidence_of(likeness: Likeness) -> dict[Evidence, Array]:
    mention_length, name_length = np.maximum(likeness.first_length, 1), np.maximum(likeness.second_length, 1)
    return {
        Evidence.SPELLING: 2 * likeness.common / (mention_length + name_length),
        Evidence.COVERS_MENTION: likeness.common / mention_length,
        Evidence.COVERS_NAME: likeness.common / name_length,
        Evidence.SAME_START: likeness.same_start / mention_length,
        Evidence.SAME_END: likeness.same_end / mention_length,
        Evidence.SAME_WORDS: likeness.best_part,
    }


def _compare(wiki: Wiki, queries: Queries, similar: _Retrieved) -> dict[Evidence, Array]:
    """By spelling; for a mention in Chinese characters, the mean of that and of their sounds."""
    query, (name, example) = similar.query, factorise(similar.name)
    mentions = Lines.of(queries.bare_names.tolist())
    names = lines_without_accents(Lines.of(wiki.names.strings("name", similar.name[example])))
    evidence = _evidence_of(compare_names(mentions, query, names, name))
    spoken = lines_by_sound(mentions)
    has_sounds = np.diff(offsets_of(spoken.codes != mentions.codes)[mentions.offsets]) > 0
    if len(rows := np.flatnonzero(has_sounds[query])):
        heard = _evidence_of(compare_names(spoken, query[rows], lines_by_sound(names), name[rows]))
        for kind, values in evidence.items():
            values[rows] = (values[rows] + heard[kind]) / 2
    return evidence


def _hits_in(wiki: Wiki, queries: Queries, similar: _Retrieved, view: View) -> Hits:
    query = similar.query
    evidence = _compare(wiki, queries, similar)
    evidence |= {kind: similar.kinds >> term & 1 for kind, term in _WHOLE_NAME_TERMS.items()}
    evidence[Evidence.TERM_SHARE], spelling = similar.term_share, evidence[Evidence.SPELLING]
    likeness = (similar.term_share + spelling + evidence[Evidence.SAME_WORDS] * evidence[Evidence.COVERS_MENTION]) / 3
    likeness = np.maximum(likeness, _ACRONYM_LIKENESS * evidence[Evidence.IS_ACRONYM])

    found = entries_of(wiki, view, similar.name, queries.passage[query], _ENTITIES_PER_NAME)
    prior = found.prior
    fit = likeness[found.name] * (1 - _PRIOR_WEIGHT + _PRIOR_WEIGHT * prior)
    pair = np.unique(pair_keys(query[found.name], found.entity), return_inverse=True)[1]
    best = best_per_group(pair, fit, 1)
    rows = found.name[best]
    # A prior over all names that are spelt nearly so, such as the forms of one adjective.
    pooled = np.bincount(pair, np.sqrt(found.weight) * spelling[found.name] ** _POOLING_SHARPNESS)
    pooled_total = group_sum(query[rows], pooled, len(queries))[query[rows]]
    evidence = {kind: values[rows] for kind, values in evidence.items()} | {
        Evidence.SIMILAR: fit[best],
        Evidence.POOLED_PRIOR: pooled / (pooled_total + _UNPOOLED),
        Evidence.POOLED_LINKS: saturating(pooled, _HALF_SURE_POOL),
        Evidence.SIMILAR_PRIOR: prior[best],
        Evidence.SIMILAR_IS_TITLE: found.sources[best] & (Source.TITLE | Source.SHORT_TITLE | Source.REDIRECT) > 0,
        Evidence.SIMILAR_LINKS: saturating(found.weight[best], HALF_SURE_LINKS),
    }
    return Hits.of(query[rows], found.entity[best], evidence)


def similar_hits(kb: KnowledgeBase, lang: str, queries: Queries, chosen: Array, view: View) -> list[Hits]:
    if not len(chosen):
        return []
    tokens = Tokens([queries.names[query][:MAX_NAME_CHARACTERS] for query in chosen.tolist()])
    owner, hashes, kinds = terms.name_terms(tokens, as_query=True)
    wikis = [wiki for wiki in dict.fromkeys((kb.wikis.get(lang), kb.english, kb.custom)) if wiki and len(wiki.names)]
    retrieved = ((wiki, _retrieve(wiki, queries, chosen[owner], hashes, kinds)) for wiki in wikis)
    return [_hits_in(wiki, queries, similar, view) for wiki, similar in retrieved if len(similar.query)]
