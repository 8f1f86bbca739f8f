"""A trained model as the linker uses it: a ranker of some preset, and a name tagger.

The default preset links on a CPU without PyTorch.
"""

from dataclasses import dataclass, replace
from typing import cast

from xel_model.arrays import Array
from xel_model.candidates.search import SearchSettings
from xel_model.encoding.windows import Windows
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.ranking import DefaultConfig, FixedRanker
from xel_model.networks.records import Inputs, Predictions, Ranker, Scorer, TextReader
from xel_model.stored_model import DEFAULT, RANKER, TAGGER, StoredModel, checked_config, device_for
from xel_model.tagging.tagger import Tagger

_GPU_BATCHES = 4  # times as large as on the CPU


def _load_ranker(stored: StoredModel, kb: KnowledgeBase, device: str) -> Ranker:
    if stored.preset == DEFAULT and device == "cpu":
        config, weights = checked_config(DefaultConfig, DEFAULT, stored.options), stored.arrays(RANKER)
        stored.check_fit(FixedRanker.fits(config, weights))
        return FixedRanker(config, weights)
    from xel_model.networks.devices import choose_device
    from xel_model.networks.saving import load_ranker

    return load_ranker(stored, kb).to(choose_device(device))


@dataclass
class Model:
    network: Ranker
    tagger: Tagger | None = None  # a model of 0.2.0 has none
    shared: Scorer | None = None  # runs the encoder or, in a model without one, the ranker

    @classmethod
    def load(cls, folder: str, kb: KnowledgeBase, device: str) -> "Model":
        stored = StoredModel(folder, kb)
        tagger = Tagger(*stored.tagger(), kb) if TAGGER in stored.manifest else None
        return cls(_load_ranker(stored, kb, device_for(folder, device)), tagger)

    @property
    def _scores_elsewhere(self) -> bool:
        """Beside an encoder the ranker stays here, as sending its inputs would take longer than scoring them."""
        return bool(self.shared) and not self.network.has_encoder

    @property
    def batch_scale(self) -> int:
        return _GPU_BATCHES if self.network.is_on_gpu or self._scores_elsewhere else 1

    def search_settings(self) -> SearchSettings:
        settings, reader = replace(self.network.search, tagger=self.tagger), cast(TextReader, self.network)
        if self.network.has_encoder:
            return replace(settings, encode=lambda tokens: self.encode(reader.windows(tokens)))
        return settings

    def encode(self, windows: Windows) -> Array:
        return (self.shared or cast(TextReader, self.network)).encode(windows)

    def predict(self, inputs: Inputs[Array]) -> Predictions:
        return (self.shared if self.shared and self._scores_elsewhere else self.network).predict(inputs)
