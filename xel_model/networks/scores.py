"""What a ranker gives, and the probabilities that follow from it. The values are arrays or tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xel_model import ops
from xel_model.arrays import Array
from xel_model.networks.records import Predictions
from xel_model.ops import Values


@dataclass(frozen=True)
class NamedValues:
    """The numbers that the logits come from, for explaining a link."""

    names: Sequence[str]
    values: Values  # [rows, names]
    row: Values | None = None  # [candidates] each one's row, unless the rows are the candidates


@dataclass
class Scores:
    candidates: Values  # [candidates] logits
    none: Values  # [mentions, 2] logits for NIL and for an entity that the search missed
    entity_types: Values | None = None  # [candidates, TYPES] logits
    mention_types: Values | None = None  # [mentions, TYPES] logits
    loss: Values | None = None  # when labels were given
    signals: NamedValues | None = None

    def predictions(self, mention: Values, to_array: Callable[[Values], Array]) -> Predictions:
        candidates, none = log_probabilities(self.candidates, self.none, mention)
        outputs = [ops.exp(candidates), ops.exp(none[:, 0])]
        if self.entity_types is not None and self.mention_types is not None:
            outputs += self.entity_types.argmax(1), self.mention_types.argmax(1)
        return Predictions(*map(to_array, outputs))


def log_probabilities(candidates: Values, none: Values, mention: Values) -> tuple[Values, Values]:
    """A softmax over each mention's candidates and its two ways of having none."""
    candidates, none, size = ops.as_float(candidates), ops.as_float(none), len(none)
    top = ops.maximum(ops.segment_max(candidates, mention, size, -1e9), ops.maximum(none[:, 0], none[:, 1]))
    top = ops.detached(top)
    mass = ops.segment_sum(ops.exp(candidates - top[mention]), mention, size) + ops.exp(none - top[:, None]).sum(1)
    normaliser = ops.log(mass) + top
    return candidates - normaliser[mention], none - normaliser[:, None]
