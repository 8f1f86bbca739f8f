"""The name tagger: dilated convolutions mark where names may start and end, and a classifier judges each span.

`network.py` trains it with PyTorch, and `tagger.py` runs it with NumPy.
"""

from dataclasses import dataclass

import numpy as np

from xel_model import ops
from xel_model.arrays import Array, expand_ranges, find_sorted, offsets_of
from xel_model.candidates.known_names import span_keys
from xel_model.key_table import factorise
from xel_model.ops import Layer, Values
from xel_model.tagging.places import NAME_FEATURES, SHAPE_FEATURES, Places, Unspaced
from xel_model.tagging.words import COUNT_FEATURES
from xel_model.vectors.vocabulary import Vocabulary

STARTS, ENDS, INSIDE = EDGES = range(3)
MAX_NAME_TOKENS = 24
USUAL_WIDTH, FULL_WIDTH = 64, 128
DILATIONS = (1, 2, 4, 1)
_GAP = max(DILATIONS)  # rows of zeros between texts, so that none sees another
_LEAST_LOGIT = -3.5
_ENDS_PER_START = 4
_VECTOR_SCALE = 8


@dataclass(frozen=True)
class TaggerConfig:
    languages: list[str]  # those that it was trained on
    width: int = USUAL_WIDTH
    projection: int = 64
    word_hidden: int = 256
    span_hidden: int = 128
    reads_neighbours: bool = True  # whether a span is judged with the token on each side, in one more layer


def likely_spans(edges: Array, breaks: Array) -> tuple[Array, Array]:
    """The spans of tokens [first, last) that are worth judging. None holds a token in `breaks`, but as its first."""
    possible = edges > _LEAST_LOGIT
    first, ends = (np.flatnonzero(possible[:, edge] & possible[:, INSIDE]) for edge in (STARTS, ENDS))
    stops = np.append(np.flatnonzero(~possible[:, INSIDE] | breaks), len(edges))
    limit = np.minimum(stops[np.searchsorted(stops, first, "right")], first + MAX_NAME_TOKENS)
    nearest = np.searchsorted(ends, first)
    start, end = expand_ranges(nearest, np.minimum(np.searchsorted(ends, limit), nearest + _ENDS_PER_START))
    return first[start], ends[end] + 1


class TaggerLayers:
    """Its subclasses hold the weights, as arrays or as PyTorch's modules."""

    config: TaggerConfig
    project: Layer
    language: Values
    read_word: Layer
    mix_word: Layer
    read_place: Layer
    read_unspaced: Layer
    edges: Layer
    read_span: Layer
    span_length: Values
    mix_span: Layer
    judge: Layer

    def _values(self, array: Array) -> Values:
        """Of the kind that the weights are."""
        return array

    def _forgetting(self, counts: Values) -> Values:
        return counts

    def _knows(self, lang: str) -> bool:
        return lang in self.config.languages

    def _convolve(self, tokens: Values, rows: Array) -> Values:
        """Each layer adds its rectified output. `rows` are the tokens' places among rows that otherwise stay zero."""
        raise NotImplementedError

    def _projected(self, vectors: Array) -> Values:
        return ops.linear(self.project, self._values(vectors)) * _VECTOR_SCALE

    def _means(self, rows: Values, index: Array, lengths: Array) -> Values:
        weights = (1 / np.maximum(lengths, 1, dtype=np.float32)).repeat(lengths)
        return ops.bag_sums(rows, *map(self._values, (index, offsets_of(lengths), weights)))

    def encode_words(self, words: Array, vocabulary: Vocabulary, lang: str) -> Values:
        """A vector for each WORD."""
        ids = np.append(-1, words["pieces"])
        rows, example = factorise(ids)
        rows = rows[1:].reshape(words["pieces"].shape)  # 0 is no piece
        projected = ops.after_zeros(self._projected(vocabulary.vectors(ids[example[1:]])))
        means = self._means(ops.as_float(projected), rows[rows > 0], (rows > 0).sum(axis=2).reshape(-1))
        first = np.where(rows[:, 1, 0] > 0, rows[:, 1, 0], rows[:, 1, -1])
        outer = (ops.take(projected, self._values(row)) for row in (first, rows[:, 1, -1]))
        counts = self._forgetting(self._values(words["counts"])).reshape(len(words), -1)
        read = ops.side_by_side([means.reshape(len(words), -1), *outer, self._values(words["spelling"]), counts])
        hidden = ops.linear(self.read_word, read)
        if self._knows(lang):
            hidden = hidden + self.language[self.config.languages.index(lang)]
        return ops.linear(self.mix_word, ops.relu(hidden))

    def _read_unspaced(self, unspaced: Unspaced) -> Values:
        """One layer over each character's piece and features. A piece is multiplied once, however often it stands."""
        weight, features = self.read_unspaced.weight, self._values(unspaced.features)
        pieces = ops.product(
            self._projected(unspaced.vectors), weight[:, : self.config.projection], self.read_unspaced.bias
        )
        features = ops.side_by_side([self._forgetting(features[:, :COUNT_FEATURES]), features[:, COUNT_FEATURES:]])
        return ops.plus_taken(
            ops.product(features, weight[:, self.config.projection :]), pieces, self._values(unspaced.piece)
        )

    def encode_places(self, places: Places, words: Values, context: Values | None = None) -> Values:
        """A vector for each token, from those of its distinct `words` and from an encoder's, if there is one."""
        tokens = ops.product(self._values(places.shape), self.read_place.weight[:, :SHAPE_FEATURES])
        tokens = ops.plus_taken(tokens, words + self.read_place.bias, self._values(places.word))
        for role, (token, name) in enumerate(places.roles):
            weight = self.read_place.weight[:, SHAPE_FEATURES + role * NAME_FEATURES :][:, :NAME_FEATURES]
            tokens = ops.plus_at(tokens, self._values(token), ops.product(self._values(places.names[name]), weight))
        if context is not None:
            tokens = tokens + ops.like(context[:, : self.config.width], tokens)
        if len(places.unspaced.token):
            tokens = ops.plus_at(tokens, self._values(places.unspaced.token), self._read_unspaced(places.unspaced))
        return self._convolve(tokens, np.arange(len(places.word)) + _GAP * places.text)

    def mark_edges(self, hidden: Values) -> Values:
        """[tokens, EDGES] logits."""
        return ops.as_float(ops.linear(self.edges, hidden))

    def _neighbours(self, places: Places, hidden: Values, token: Array, step: int) -> Values:
        """The vector beside each token, or zeros at the edge of its text."""
        beside = np.clip(token + step, 0, len(hidden) - 1)
        is_there = (beside != token) & (places.text[beside] == places.text[token])
        return ops.take(hidden, self._values(beside)) * self._values(is_there[:, None])

    def judge_spans(self, places: Places, hidden: Values, edges: Array, first: Array, last: Array) -> Values:
        """Logits of each `Label`, where CONCEPT stands for any span that is no name."""
        token, offsets = expand_ranges(first, last)[1], offsets_of(last - first)[:-1]
        # What speaks for the span, and what inside it speaks for a cut.
        inner = edges[token] * np.array([1, 1, -1], np.float32)
        inner[offsets, STARTS] = inner[offsets + last - first - 1, ENDS] = _LEAST_LOGIT
        outer = edges[first, STARTS], edges[last - 1, ENDS], edges[first, INSIDE]
        signs = np.tanh(np.column_stack([*outer, np.maximum.reduceat(inner, offsets)]) / 4)
        name = places.names[find_sorted(places.name_spans, span_keys(first, last))]
        ends = [ops.take(hidden, self._values(at)) for at in (first, last - 1)]
        if self.config.reads_neighbours:
            ends += (self._neighbours(places, hidden, at, step) for at, step in ((first, -1), (last - 1, 1)))
        parts = [*ends, self._means(hidden, token, last - first), self._values(name), self._values(signs)]
        read = ops.linear(self.read_span, ops.side_by_side(parts))
        read = ops.relu(ops.plus_taken(read, self.span_length, self._values(last - first)))
        if self.config.reads_neighbours:
            read = read + ops.relu(ops.linear(self.mix_span, read))
        return ops.as_float(ops.linear(self.judge, read))
