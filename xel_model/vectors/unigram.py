"""A unigram tokenizer's pieces as a trie in the KB. It splits words as the tokenizer does, but needs no loading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer, models

from xel_model.arrays import Array, Arrays, offsets_of
from xel_model.compiled import compiled
from xel_model.key_table import KeyTable, number_of
from xel_model.storage.columns import Columns
from xel_model.text.characters import Lines, code_points

WORD_START = "▁"
_CODE_BITS = 21  # the key of a node is its parent's number plus one, then a code point
_ROOT = _NO_PIECE = -1
_UNKNOWN_PENALTY = 10  # below the rarest piece, as in SentencePiece


class Splits(NamedTuple):
    """The pieces of some words, end to end."""

    ids: Array
    start: Array  # where each begins in its word
    counts: Array  # [words]


def _only_marks_words(tokenizer: Tokenizer) -> bool:
    """Whether the tokenizer's model is given each normalised word as it is, after a WORD_START."""
    probe = ["aB1é中ー", "x"]
    if not (isinstance(tokenizer.model, models.Unigram) and tokenizer.normalizer and tokenizer.pre_tokenizer):
        return False
    marked = [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(" ".join(probe))]
    added = tokenizer.get_added_tokens_decoder().values()
    return marked == [WORD_START + word for word in probe] and not any(token.content.isalnum() for token in added)


def trie_columns(tokenizer: Tokenizer, model: dict[str, Any]) -> Arrays:
    """What `Unigram` reads, or nothing for a tokenizer of another kind. `model` is that part of its JSON."""
    if not _only_marks_words(tokenizer) or model.get("byte_fallback") or model.get("unk_id") is None:
        return {}
    pieces, scores = zip(*model["vocab"], strict=True)
    codes, offsets = Lines.of(pieces)
    nodes, node, lengths = KeyTable(len(pieces)), np.full(len(pieces), _ROOT), np.diff(offsets)
    for depth in range(lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        node[longer] = nodes.add(node[longer] + 1 << _CODE_BITS | codes[offsets[longer] + depth])[0]
    piece_of_node = np.full(len(nodes), _NO_PIECE, np.int32)
    piece_of_node[node[lengths > 0]] = np.flatnonzero(lengths)
    bare = Tokenizer(models.Unigram())
    bare.normalizer = tokenizer.normalizer
    return {
        "trie": nodes.slots,
        "trie_piece": piece_of_node,
        "trie_score": np.array(scores, np.float64)[piece_of_node],
        "unknown_score": np.array([min(scores) - _UNKNOWN_PENALTY], np.float64),
        "normaliser": np.frombuffer(bare.to_str().encode(), np.uint8),
    }


@compiled
def _likeliest_pieces(
    codes: Array, offsets: Array, trie: Array, pieces: Array, scores: Array, unknown: int, unknown_score: float
) -> tuple[Array, Array]:
    """Viterbi's algorithm. Gives the piece that begins at each character, or _NO_PIECE, and each word's count."""
    best, back = np.full(len(codes) + 1, -np.inf), np.empty(len(codes) + 1, np.int64)
    ending, chosen = np.empty(len(codes) + 1, np.int64), np.full(len(codes), _NO_PIECE)
    counts = np.zeros(len(offsets) - 1, np.int64)
    for word in range(len(counts)):
        first, last = offsets[word], offsets[word + 1]
        best[first] = 0
        for start in range(first, last):
            if best[start] + unknown_score > best[start + 1]:
                best[start + 1], back[start + 1], ending[start + 1] = best[start] + unknown_score, start, unknown
            node = _ROOT
            for end in range(start + 1, last + 1):
                node = number_of(trie, node + 1 << _CODE_BITS | int(codes[end - 1]))
                if node < 0:
                    break
                if pieces[node] != _NO_PIECE and best[start] + scores[node] > best[end]:
                    best[end], back[end], ending[end] = best[start] + scores[node], start, pieces[node]
        while last > first:
            chosen[back[last]], last = ending[last], back[last]
            counts[word] += 1
    return chosen, counts


class Unigram:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._normalise = Tokenizer.from_buffer(columns["normaliser"].tobytes()).normalizer.normalize_str

    def normalised(self, words: list[str]) -> list[str]:
        """A word may become several, or none."""
        together = self._normalise(" ".join(words)).split(" ")
        return together if len(together) == len(words) and all(together) else list(map(self._normalise, words))

    def split(self, words: Sequence[str]) -> Splits:
        """`words` are normalised, and hold no space."""
        columns, offsets = self._columns, offsets_of([len(WORD_START) + len(word) for word in words])
        trie = columns["trie"], columns["trie_piece"], columns["trie_score"]
        unknown = int(columns["unknown"][0]), float(columns["unknown_score"][0])
        chosen, counts = _likeliest_pieces(code_points(WORD_START.join(["", *words])), offsets, *trie, *unknown)
        start = np.flatnonzero(chosen != _NO_PIECE)
        return Splits(chosen[start], np.maximum(start - offsets[:-1].repeat(counts) - len(WORD_START), 0), counts)
