"""What can be known of a stored model without loading PyTorch."""

from dataclasses import replace
from typing import Any

import safetensors.numpy

from xel_model.arrays import Arrays
from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.storage import files
from xel_model.storage.cache import local_copy
from xel_model.storage.output import read_manifest
from xel_model.tagging.layers import TaggerConfig

CONFIG = "config.json"
RANKER, TAGGER, ENCODER = "weights", "tagger", "encoder"  # their keys in the manifest
WEIGHT_FILES = {RANKER: "model.safetensors", TAGGER: "tagger.safetensors", ENCODER: "encoder.safetensors"}
DEFAULT, CONTEXTUAL = "default", "contextual"
PRESETS = (DEFAULT, CONTEXTUAL, "sil2018", "fl2016")
# What a model did before an option existed, where that is not the option's default.
_BEFORE_THE_OPTION = {"fl2016": {"centred": False, "text_only_ranks": False}, "sil2018": {"unknown_names": False}}


def checked_config[Config](config_type: type[Config], preset: str, options: dict[str, Any]) -> Config:
    types = {name: type(default) for name, default in vars(config_type()).items()}
    for name, value in options.items():
        if name not in types:
            raise UserError(f"The {preset} preset has no option {name!r}. It has: {', '.join(types)}.")
        if type(value) is not types[name] and (types[name], type(value)) != (float, int):
            raise UserError(f"The option {name} takes a value of type {types[name].__name__}, not {value!r}.")
    return config_type(**options)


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


class StoredModel:
    def __init__(self, folder: str, kb: KnowledgeBase) -> None:
        self._folder, self.manifest = folder, check_model(folder, kb)
        self.config = files.read_json(f"{folder}/{CONFIG}")
        self.preset: str = self.config["preset"]
        self.options: dict[str, Any] = _BEFORE_THE_OPTION.get(self.preset, {}) | self.config["options"]
        self.misfit = UserError(f"The weights in {folder} do not fit its {CONFIG}. Restore them, or train again.")

    def weight_file(self, part: str) -> str:
        """On this host."""
        stated = self.manifest[part]
        return local_copy(f"{self._folder}/{WEIGHT_FILES[part]}", stated["size"], stated["checksum"])

    def arrays(self, part: str) -> Arrays:
        try:
            return safetensors.numpy.load_file(self.weight_file(part))
        except safetensors.SafetensorError as error:
            raise self.misfit from error

    def tagger(self) -> tuple[TaggerConfig, Arrays]:
        config, weights = TaggerConfig(**self.config["tagger"]), self.arrays(TAGGER)
        rows = {"language": len(config.languages), "project.weight": config.projection, "mix_word.bias": config.width}
        self.check_fit(all(len(weights.get(name, ())) == expected for name, expected in rows.items()))
        # Not every model states the rest of its shape.
        word_hidden, span_hidden = (weights[name].shape[1] for name in ("language", "span_length"))
        config = replace(config, word_hidden=word_hidden, span_hidden=span_hidden)
        return replace(config, reads_neighbours="mix_span.weight" in weights), weights

    def check_fit(self, fits: bool) -> None:
        if not fits:
            raise self.misfit


def device_for(folder: str, device: str) -> str:
    """`auto` links on the CPU with the default preset, whose ranker takes less time than sending it its inputs."""
    return "cpu" if device == "auto" and files.read_json(f"{folder}/{CONFIG}")["preset"] == DEFAULT else device
