"""Why each mention of a text got its link."""

from typing import Any

import numpy as np

from xel_model.arrays import Array
from xel_model.candidates.hits import ORIGINS, Evidence
from xel_model.candidates.search import Search
from xel_model.decisions import final_chances
from xel_model.documents import make_document
from xel_model.features.context import WIDE_PIECES, window
from xel_model.linker import Linker
from xel_model.networks.records import Signal
from xel_model.text.identification import document_language
from xel_model.vector_math import unit_rows

_SHOWN = 6
_LEAST_EFFECT = 0.05


def _deciding_words(search: Search, mention: int, entities: Array) -> list[str]:
    """The words nearby that lie nearer the winner's page than the runner-up's."""
    wiki, tokens = search.kb.vector_wiki(search.lang), search.tokens
    if not wiki or not search.bags:
        return []
    first, last, own = window(search, WIDE_PIECES)
    around = np.r_[first[mention] : own[0][mention], own[1][mention] : last[mention]]
    ids, starts = search.bags.pieces.ids[around], search.bags.pieces.start[around]
    pages = unit_rows(search.kb.column("page_vector", entities))
    pull = wiki.space.vectors(ids) @ (pages[0] - pages[1:].sum(axis=0)) * wiki.space.idf[ids]
    # An unspaced piece runs up to the next one.
    token = np.searchsorted(tokens.start, starts, "right") - 1
    following = np.append(search.bags.pieces.start, len(tokens.text))[around + 1]
    ends = np.where(tokens.end[token] - tokens.start[token] > 1, tokens.end[token], np.maximum(following, starts + 1))
    words = [word.strip(" \n.,;:。，") for word in tokens.slices(starts, ends)]
    return list(dict.fromkeys(words[index] for index in np.argsort(-pull) if pull[index] > 0.25 * pull.max() > 0))[
        :_SHOWN
    ]


def _deciding_signals(signals: dict[str, Signal], best: Array) -> dict[str, float]:
    """What each input adds to the winner's lead, in logits: the slope times the difference."""
    effects = {
        name: float(signal.slopes[best].mean() * (signal.values[best[0]] - signal.values[best[1:]].sum()))
        for name, signal in signals.items()
    }
    largest = sorted(effects, key=lambda name: -abs(effects[name]))[:_SHOWN]
    return {name: round(effects[name], 2) for name in largest if abs(effects[name]) >= _LEAST_EFFECT}


def explain(linker: Linker, text: str, lang: str | None) -> list[dict[str, Any]]:
    document = make_document(text, document_language(text, lang, linker.kb.languages))
    searches = list(linker.search([document]))
    scored = [(batch, linker.score(batch)) for batch in map(linker.prepare_search, searches)]
    links, explained = {link.start: link for link in linker.finish([document], scored)[0]}, []
    for search, (batch, outputs) in zip(searches, scored, strict=True):
        scores = final_chances(linker.kb, batch.lists, outputs)[0]
        signals = linker.model.network.signals(batch.inputs) if linker.model and batch.inputs else {}
        scored_as = batch.shortlist.candidate if batch.shortlist else np.arange(len(scores))
        for mention in range(len(search.mentions)):
            if not (link := links.get(batch.lists.start[mention])):
                continue
            own = np.flatnonzero(search.candidate_mention == mention)
            ranked = own[np.argsort(-scores[own], kind="stable")][:_SHOWN]
            hits = search.hits.take(search.candidate_hit[ranked])
            candidates = [
                {
                    "title": entity.title,
                    "source_title": entity.source_title,
                    "score": round(float(scores[candidate]), 4),
                    "prior": round(float(hits[Evidence.PLAIN_PRIOR][row]), 4),
                    "found_by": [label for kind, label in ORIGINS.items() if hits[kind][row] > 0],
                }
                for row, (candidate, entity) in enumerate(
                    zip(ranked, linker.kb.describe(hits.entity, search.lang), strict=True)
                )
            ]
            rivals = scored_as[ranked]
            reads_context = linker.model and len(ranked)
            explained.append(
                {name: getattr(link, name) for name in ("mention", "start", "end", "title", "confidence")}
                | {
                    "candidates": candidates,
                    "signals": _deciding_signals(signals, rivals[rivals >= 0][:2]) if reads_context else {},
                    "words": _deciding_words(search, mention, hits.entity[:2]) if reads_context else [],
                }
            )
    return explained
