"""A trained model: a ranker of some preset and a name tagger, stored as safetensors with a JSON config."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from xel_model.arrays import Array
from xel_model.candidates.search import SearchSettings
from xel_model.encoding.pretrained import FixedParts
from xel_model.encoding.windows import Windows
from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import Network, log_probabilities
from xel_model.networks.contextual import ContextualNetwork
from xel_model.networks.devices import choose_device, mixed_precision, to_device
from xel_model.networks.records import Inputs, Predictions, Scorer, Signal
from xel_model.storage import files
from xel_model.storage.cache import local_copy
from xel_model.stored_model import (
    CONFIG,
    CONTEXTUAL,
    ENCODER,
    RANKER,
    TAGGER,
    WEIGHT_FILES,
    check_model,
    device_for,
    stored_options,
)
from xel_model.tagging.network import TaggerConfig, TaggerNetwork
from xel_model.tagging.tagger import Tagger
from xel_model.watchdog import watchdog

_GPU_BATCHES = 4  # times as large as on the CPU


def build_network(preset: str, options: dict[str, Any], kb: KnowledgeBase, fixed: FixedParts | None = None) -> Network:
    module = importlib.import_module(f"xel_model.networks.{preset}")
    config_type = getattr(module, f"{preset.title()}Config")
    types = {option.name: type(option.default) for option in fields(config_type)}
    for name, value in options.items():
        if name not in types:
            raise UserError(f"The {preset} preset has no option {name!r}. It has: {', '.join(types)}.")
        if type(value) is not types[name] and (types[name], type(value)) != (float, int):
            raise UserError(f"The option {name} takes a value of type {types[name].__name__}, not {value!r}.")
    if preset == CONTEXTUAL:
        return ContextualNetwork(config_type(**options), kb, fixed)
    return getattr(module, f"{preset.title()}Network")(config_type(**options), kb.english.vocabulary.table)


def _save_weights(tensors: dict[str, torch.Tensor], path: str) -> dict[str, Any]:
    weights = safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
    files.write_bytes(path, weights)
    return {"size": len(weights), "checksum": files.checksum(path)}


def _read_weights(folder: str, part: str, stored: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Through a memory map, so the processes of a host share an encoder's table."""
    return safetensors.torch.load_file(local_copy(f"{folder}/{WEIGHT_FILES[part]}", stored["size"], stored["checksum"]))


def _load_weights(network: torch.nn.Module, folder: str, part: str, stored: dict[str, Any]) -> None:
    try:
        network.load_state_dict(_read_weights(folder, part, stored))
    except (SafetensorError, RuntimeError) as error:
        raise UserError(f"The weights in {folder} do not fit its {CONFIG}. Restore them, or train again.") from error
    network.eval()


def build_tagger(config: TaggerConfig, kb: KnowledgeBase) -> TaggerNetwork:
    return TaggerNetwork(config, kb.english.vocabulary.table.shape[1])


def save_networks(
    network: Network, tagger: TaggerNetwork | None, preset: str, kb: KnowledgeBase, folder: str
) -> dict[str, Any]:
    """Write the model's files, and give what its manifest must say of them."""
    config = {"preset": preset, "options": asdict(network.config), "tagger": tagger and asdict(tagger.config)}
    files.write_json(f"{folder}/{CONFIG}", config)
    parts = {part: module.state_dict() for part, module in ((RANKER, network), (TAGGER, tagger)) if module}
    if isinstance(network, ContextualNetwork):
        parts[ENCODER] = vars(network.encoder.fixed)
    return {
        "vectors": {"identity": kb.english.vocabulary.identity, "name": kb.manifest["settings"]["vectors"]},
        **{part: _save_weights(tensors, f"{folder}/{WEIGHT_FILES[part]}") for part, tensors in parts.items()},
    }


def load_networks(folder: str, kb: KnowledgeBase) -> tuple[Network, TaggerNetwork | None]:
    """The ranker and the tagger. A model of 0.2.0 has no tagger."""
    manifest, config = check_model(folder, kb), files.read_json(f"{folder}/{CONFIG}")
    fixed = FixedParts(**_read_weights(folder, ENCODER, manifest[ENCODER])) if ENCODER in manifest else None
    network, tagger = build_network(config["preset"], stored_options(config), kb, fixed), None
    _load_weights(network, folder, RANKER, manifest[RANKER])
    if TAGGER in manifest:
        tagger = build_tagger(TaggerConfig(**config["tagger"]), kb)
        _load_weights(tagger, folder, TAGGER, manifest[TAGGER])
    return network, tagger


@dataclass
class Model:
    network: Network
    device: torch.device
    tagger: Tagger | None = None
    shared: Scorer | None = None  # runs the encoder or, in a model without one, the ranker

    @classmethod
    def load(cls, folder: str, kb: KnowledgeBase, device: str) -> "Model":
        network, tagger = load_networks(folder, kb)
        chosen = choose_device(device_for(folder, device))
        return cls(network.to(chosen), chosen, Tagger(tagger, kb) if tagger else None)

    @property
    def _scores_elsewhere(self) -> bool:
        """Beside an encoder the ranker stays here, as sending its inputs would take longer than scoring them."""
        return bool(self.shared) and not isinstance(self.network, ContextualNetwork)

    @property
    def batch_scale(self) -> int:
        return _GPU_BATCHES if self.device.type == "cuda" or self._scores_elsewhere else 1

    def search_settings(self) -> SearchSettings:
        network, settings = self.network, replace(self.network.search, tagger=self.tagger)
        if isinstance(network, ContextualNetwork):
            return replace(settings, encode=lambda tokens: self.encode(network.windows(tokens)))
        return settings

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), mixed_precision(self.device):
                yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.device} ran out of memory") from error

    def encode(self, windows: Windows) -> Array:
        """A vector for each token. The time grows only with the length, so no text can make it hang."""
        assert isinstance(self.network, ContextualNetwork)
        if self.shared:
            return self.shared.encode(windows)
        with self._running(), watchdog.paused():
            return self.network.encoder(windows).cpu().numpy()

    def predict(self, inputs: Inputs[Array]) -> Predictions:
        """Each candidate's probability, each mention's of NIL, and their types if the network has them."""
        if self.shared and self._scores_elsewhere:
            return self.shared.predict(inputs)
        with self._running():
            batch = to_device(inputs, self.device)
            scores = self.network(batch)
            candidates, none = log_probabilities(scores.candidates, scores.none, batch.mention_index)
            outputs = [candidates.exp(), none[:, 0].exp()]
            if scores.entity_types is not None and scores.mention_types is not None:
                outputs += scores.entity_types.argmax(1), scores.mention_types.argmax(1)
            return Predictions(*(values.cpu().numpy() for values in outputs))

    def signals(self, inputs: Inputs[Array]) -> dict[str, Signal]:
        """What the network read of each candidate, by the name of the input."""
        scores = self.network(to_device(inputs, self.device))
        names, values, rows = scores.signals.names, scores.signals.values, scores.signals.row
        if not values.requires_grad:
            return {}
        slopes = torch.autograd.grad(scores.candidates.sum(), values)[0]
        if rows is not None:
            values, slopes = values[rows], slopes[rows] / torch.bincount(rows)[rows, None]
        return dict(zip(names, map(Signal, values.detach().T.cpu().numpy(), slopes.T.cpu().numpy()), strict=True))
