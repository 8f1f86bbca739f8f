"""What goes into a network and what comes out. Nothing here needs PyTorch.

The comment on a field gives its shape. A batch has `mentions`, and their `candidates` follow one another in the
same order. `entities` are the distinct entities among the candidates.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from xel_model.arrays import Array
from xel_model.candidates.search import Search, SearchSettings
from xel_model.encoding.windows import Windows
from xel_model.text.tokens import Tokens

# A mention's label is the index of its right candidate, or one of these.
NIL = -1  # the KB has no entity for it
MISSED = -2  # the KB has one, but the search did not find it
NO_TYPE = -1


@dataclass(frozen=True)
class Inputs[Values]:
    """What every network reads. Each preset adds its own fields.

    `Values` are NumPy arrays when a record is made, and tensors once `to_device` has copied it.
    """

    mention_index: Values  # [candidates] the mention that each is for, in ascending order
    query: Values  # [mentions] equal where one name stands several times in a passage


@dataclass(frozen=True)
class Labels[Values]:
    answer: Values  # [mentions] the index of the right candidate, NIL or MISSED
    mention_type: Values  # [mentions] an index into TYPES, or NO_TYPE where the right entity has none
    candidate_type: Values  # [candidates] the same for each candidate


@dataclass(frozen=True)
class LabelledBatch[Values]:
    inputs: Inputs[Values]
    labels: Labels[Values]


@dataclass(frozen=True)
class Predictions:
    candidates: Array  # [candidates] the probability that each is right
    nil: Array  # [mentions] the probability that the KB has no entity for it
    entity_types: Array | None = None  # [candidates] an index into TYPES, if the network guesses types
    mention_types: Array | None = None  # [mentions] the same


@dataclass(frozen=True)
class Signal:
    """One named input of a network, for explaining a link."""

    values: Array  # [candidates]
    slopes: Array  # [candidates] how fast the candidate's logit rises with the value


class Ranker(Protocol):
    """A trained network of any preset."""

    search: SearchSettings  # how its candidates are found
    batch_bytes: int  # the most text that one batch may hold
    has_encoder: bool  # then it is a TextReader too

    @property
    def is_on_gpu(self) -> bool: ...

    def inputs(self, search: Search) -> Inputs[Array]: ...

    def predict(self, inputs: Any) -> Predictions: ...

    def signals(self, inputs: Any) -> dict[str, Signal]:
        """What it read of each candidate, by the name of the input."""


class TextReader(Protocol):
    def windows(self, tokens: Tokens) -> Windows: ...

    def encode(self, windows: Windows) -> Array:
        """A vector for each token."""


class Scorer(Protocol):
    """The work of a model that may be done in another process, such as one that holds a GPU."""

    def encode(self, windows: Windows) -> Array: ...

    def predict(self, inputs: Inputs[Array]) -> Predictions: ...
