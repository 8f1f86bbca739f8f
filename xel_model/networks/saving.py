"""A model's PyTorch networks, stored as safetensors with a JSON config."""

import importlib
from dataclasses import asdict
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from xel_model.encoding.pretrained import FixedParts
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import Network
from xel_model.networks.contextual import ContextualNetwork
from xel_model.storage import files
from xel_model.stored_model import (
    CONFIG,
    CONTEXTUAL,
    ENCODER,
    RANKER,
    TAGGER,
    WEIGHT_FILES,
    StoredModel,
    checked_config,
)
from xel_model.tagging.layers import TaggerConfig
from xel_model.tagging.network import TaggerNetwork


def build_network(preset: str, options: dict[str, Any], kb: KnowledgeBase, fixed: FixedParts | None = None) -> Network:
    module = importlib.import_module(f"xel_model.networks.{preset}")
    config = checked_config(getattr(module, f"{preset.title()}Config"), preset, options)
    if preset == CONTEXTUAL:
        return ContextualNetwork(config, kb, fixed)
    return getattr(module, f"{preset.title()}Network")(config, kb.english.vocabulary.table)


def _save_weights(tensors: dict[str, torch.Tensor], path: str) -> dict[str, Any]:
    weights = safetensors.torch.save({name: value.cpu().contiguous() for name, value in tensors.items()})
    files.write_bytes(path, weights)
    return {"size": len(weights), "checksum": files.checksum(path)}


def _load_weights(network: torch.nn.Module, stored: StoredModel, part: str) -> None:
    try:
        network.load_state_dict(safetensors.torch.load_file(stored.weight_file(part)))
    except (SafetensorError, RuntimeError) as error:
        raise stored.misfit from error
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


def load_ranker(stored: StoredModel, kb: KnowledgeBase) -> Network:
    fixed = None
    if ENCODER in stored.manifest:  # through a memory map, so the processes of a host share its table
        fixed = FixedParts(**safetensors.torch.load_file(stored.weight_file(ENCODER)))
    network = build_network(stored.preset, stored.options, kb, fixed)
    _load_weights(network, stored, RANKER)
    return network


def load_networks(folder: str, kb: KnowledgeBase) -> tuple[Network, TaggerNetwork | None]:
    """The ranker and the tagger. A model of 0.2.0 has no tagger."""
    stored, tagger = StoredModel(folder, kb), None
    if TAGGER in stored.manifest:
        tagger = build_tagger(stored.tagger()[0], kb)
        _load_weights(tagger, stored, TAGGER)
    return load_ranker(stored, kb), tagger
