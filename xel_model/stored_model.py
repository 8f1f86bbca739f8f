"""What can be known of a stored model without loading PyTorch."""

from typing import Any

from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.storage import files
from xel_model.storage.output import read_manifest

CONFIG = "config.json"
RANKER, TAGGER, ENCODER = "weights", "tagger", "encoder"  # their keys in the manifest
WEIGHT_FILES = {RANKER: "model.safetensors", TAGGER: "tagger.safetensors", ENCODER: "encoder.safetensors"}
DEFAULT, CONTEXTUAL = "default", "contextual"
PRESETS = (DEFAULT, CONTEXTUAL, "sil2018", "fl2016")
# What a model did before an option existed, where that is not the option's default.
_BEFORE_THE_OPTION = {"fl2016": {"centred": False, "text_only_ranks": False}, "sil2018": {"unknown_names": False}}


def stored_options(config: dict[str, Any]) -> dict[str, Any]:
    return _BEFORE_THE_OPTION.get(config["preset"], {}) | config["options"]


def check_model(folder: str, kb: KnowledgeBase) -> dict[str, Any]:
    """The model's manifest, if the model is whole and fits the KB."""
    manifest = read_manifest(folder, "model")
    if manifest["vectors"]["identity"] != kb.english.vocabulary.identity:
        raise UserError(
            f"The model {folder} was trained on other word vectors ({manifest['vectors']['name']}) than the KB "
            f"{kb.path} has ({kb.manifest['settings']['vectors']}). Train a model on this KB, or build the KB "
            "with the model's --vectors."
        )
    for part in WEIGHT_FILES.keys() & manifest:
        path = f"{folder}/{WEIGHT_FILES[part]}"
        if not files.stat(path) or files.checksum(path) != manifest[part]["checksum"]:
            raise UserError(f"{path} is missing or damaged. Restore it, or train again.")
    if not files.stat(f"{folder}/{CONFIG}") or files.read_json(f"{folder}/{CONFIG}").get("preset") not in PRESETS:
        raise UserError(f"{folder}/{CONFIG} is missing or names no known preset. Restore it, or train again.")
    return manifest


def device_for(folder: str, device: str) -> str:
    """`auto` links on the CPU with the default preset, whose ranker takes less time than sending it its inputs."""
    return "cpu" if device == "auto" and files.read_json(f"{folder}/{CONFIG}")["preset"] == DEFAULT else device
