"""Labelled batches for the tagger, made as untidy as the text that users link."""

import re
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from xel_model.arrays import Array, expand_ranges, look_up, mix, saturating
from xel_model.candidates.known_names import KnownNames, known_names, span_keys
from xel_model.kb.entity_types import Label
from xel_model.kb.reader import KnowledgeBase
from xel_model.tagging.layers import EDGES, ENDS, INSIDE, MAX_NAME_TOKENS, STARTS, likely_spans
from xel_model.tagging.network import TaggerNetwork, fast_precision
from xel_model.tagging.places import Places, describe_places
from xel_model.text.characters import UNSPACED
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache
from xel_model.training.name_sets import ANY_NAME, DOUBTFUL, NO_NAME, NamedTexts, Spans

_WORD = re.compile(r"\b[^\W\d_]{2,}")
_SPACE = re.compile(" ")
_SENTENCE = re.compile(r"[^.\n]+")
_STRAY_CAPITALS, _STRAY_LOWER_CASE, _WRAPS, _RECASED_SENTENCES = 0.06, 0.15, 0.08, 0.4
_HIDDEN_NAMES, _HIDDEN_IF_RARE, _NO_DICTIONARY = 0.1, 0.35, 0.04
_SPANS_PER_TOKEN = 0.4  # bounds the work while the network is still young


@dataclass(frozen=True)
class NameBatch:
    lang: str
    texts: list[str]
    words: Array  # a WORD for each distinct one
    places: Places
    breaks: Array  # whether each token opens a paragraph
    first: Array  # the labelled spans, in tokens
    last: Array
    label: Array


def _sometimes(pattern: re.Pattern[str], change, chance: float, text: str, random: Random) -> str:  # type: ignore[no-untyped-def]
    return pattern.sub(lambda match: change(match[0]) if random.random() < chance else match[0], text)


def _headline(sentence: str) -> str:
    return _WORD.sub(lambda word: word[0] if len(word[0]) < 4 else word[0][0].upper() + word[0][1:], sentence)


_VARIATIONS = {
    lambda text, random: text: 0.79,
    lambda text, random: text.lower(): 0.04,
    lambda text, random: _sometimes(_SENTENCE, str.lower, _RECASED_SENTENCES, text, random): 0.02,
    lambda text, random: _sometimes(_SENTENCE, str.upper, _RECASED_SENTENCES, text, random): 0.03,
    lambda text, random: _sometimes(_SENTENCE, _headline, _RECASED_SENTENCES, text, random): 0.03,
    lambda text, random: _sometimes(_WORD, str.capitalize, _STRAY_CAPITALS, text, random): 0.02,
    lambda text, random: _sometimes(_WORD, str.upper, _STRAY_CAPITALS, text, random): 0.02,
    lambda text, random: _sometimes(_WORD, str.lower, _STRAY_LOWER_CASE, text, random): 0.02,
    lambda text, random: _sometimes(_SPACE, lambda _: "\n", _WRAPS, text, random): 0.03,
}


def _varied(text: str, random: Random) -> str:
    varied = random.choices(list(_VARIATIONS), list(_VARIATIONS.values()))[0](text, random)
    return varied if len(varied) == len(text) else text


def _partly_hidden(known: KnownNames, tokens: Tokens, random: Random) -> KnownNames:
    """Nearly every labelled name is in the KB, and most names in the news are not. So each text loses some."""
    seed, text = random.getrandbits(32), tokens.owner[known.first]
    chance = _HIDDEN_NAMES + _HIDDEN_IF_RARE * (1 - saturating(known.seen, 5))
    hidden = mix(known.key, text + seed) / 2.0**64 < chance
    return known.take(~hidden & (mix(text, seed) / 2.0**64 > _NO_DICTIONARY))


def name_batch(kb: KnowledgeBase, lang: str, named: NamedTexts, words: WordCache, random: Random) -> NameBatch:
    tokens = Tokens(texts := [_varied(text, random) for text in named.texts])
    known = _partly_hidden(known_names(kb, lang, tokens), tokens, random)
    places = describe_places(
        kb, lang, tokens, kb.vocabulary(lang).pieces(tokens if (tokens.kind == UNSPACED).any() else Tokens([])), known
    )
    first, last = tokens.covering(named.spans.start, named.spans.end)
    label = np.where(last - first > MAX_NAME_TOKENS, DOUBTFUL, named.spans.label)
    return NameBatch(
        lang, texts, words.rows(tokens), places, tokens.opens_paragraph, *Spans(first, last, label).take(first < last)
    )


def _edge_loss(edges: Tensor, batch: NameBatch, doubtful: Array) -> Tensor:
    named = batch.label != DOUBTFUL
    first, last = batch.first[named], batch.last[named]
    wanted = np.zeros((len(edges), len(EDGES)), np.float32)
    wanted[first, STARTS] = wanted[last - 1, ENDS] = wanted[expand_ranges(first, last)[1], INSIDE] = 1
    targets, weights = (torch.from_numpy(a).to(edges.device) for a in (wanted, ~doubtful[:, None]))
    return functional.binary_cross_entropy_with_logits(edges, targets, weights.float(), reduction="sum")


def _judged_spans(edges: Array, batch: NameBatch, doubtful: Array) -> tuple[Array, Array, Array]:
    """The labelled names, and the network's own guesses that are surely wrong."""
    named = batch.label != DOUBTFUL
    first, last = likely_spans(edges, batch.breaks)
    sure = np.append(0, np.cumsum(~doubtful))
    is_new = look_up(span_keys(batch.first, batch.last), np.ones(len(named)), span_keys(first, last)) == 0
    wrong = np.flatnonzero(is_new & (sure[last] > sure[first]))
    wrong = wrong[:: int(len(wrong) / (_SPANS_PER_TOKEN * len(edges))) + 1]
    label = np.append(batch.label[named], np.full(len(wrong), NO_NAME))
    return np.append(batch.first[named], first[wrong]), np.append(batch.last[named], last[wrong]), label


def tagger_loss(
    network: TaggerNetwork,
    kb: KnowledgeBase,
    batch: NameBatch,
    context: Tensor | None = None,
    *,
    reads_words: bool = True,
) -> Tensor:
    """For each token. `context` is an encoder's vector for each."""
    with fast_precision(network.judge.weight.device):
        words = network.encode_words(batch.words, kb.vocabulary(batch.lang), batch.lang)
        return _loss(network, batch, network.encode_places(batch.places, words * reads_words, context))


def _loss(network: TaggerNetwork, batch: NameBatch, hidden: Tensor) -> Tensor:
    edges = network.mark_edges(hidden)
    doubtful = np.zeros(len(edges), bool)
    doubtful[expand_ranges(batch.first[batch.label == DOUBTFUL], batch.last[batch.label == DOUBTFUL])[1]] = True
    loss = _edge_loss(edges, batch, doubtful) / 2
    guesses = edges.detach().cpu().numpy()
    first, last, label = _judged_spans(guesses, batch, doubtful)
    if len(first):
        chances = network.judge_spans(batch.places, hidden, guesses, first, last).log_softmax(1)
        chances = torch.cat([chances, chances[:, : Label.CONCEPT].logsumexp(1, keepdim=True)], 1)
        assert chances.shape[1] == ANY_NAME + 1
        loss = loss + functional.nll_loss(chances, torch.from_numpy(label).to(edges.device), reduction="sum")
    return loss / len(edges)
