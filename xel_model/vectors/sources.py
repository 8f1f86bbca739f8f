"""Where a KB's word vectors come from, and how they become a stored vocabulary."""

import os
import re
from dataclasses import dataclass, replace

import numpy as np
import orjson
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer, models, normalizers

from xel_model.arrays import Array
from xel_model.errors import UserError
from xel_model.storage import files
from xel_model.storage.backends import FileInfo, is_remote
from xel_model.storage.cache import local_copy
from xel_model.storage.columns import writing_columns
from xel_model.text.characters import UNSPACED, fold_name
from xel_model.text.languages import ENGLISH, wiki_code
from xel_model.text.tokens import Tokens
from xel_model.vector_math import quantise, unit_rows
from xel_model.vectors.unigram import WORD_START, trie_columns
from xel_model.vectors.word_files import read_word_vectors

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
EVERY_LANGUAGE = "*"

_WORD_FILE = re.compile(r"(?:\w+\.)?([a-z]{2,3}(?:[_-][a-z]{1,9})*|simple)(?:\.\w+)*\.(?:vec|bin)")
_INPUT_TABLE = re.compile(r"(word_embeddings|embed_tokens|wte|shared|tok_embeddings)\.weight$|^embeddings?(\.weight)?$")
_MODEL_FILES = ("model.safetensors", "tokenizer.json")


@dataclass(frozen=True)
class VectorSource:
    """A Hugging Face model by name and revision, or files: a model's two, or one of word vectors."""

    hub_model: str = ""
    revision: str | None = None
    paths: tuple[FileInfo, ...] = ()
    centre_on: FileInfo | None = None  # aligned files share English's mean, or centring would part them


def model_and_revision(name: str) -> tuple[str, str | None]:
    """Of NAME or NAME@REVISION on Hugging Face."""
    model, _, revision = name.partition("@")
    return model, revision or (DEFAULT_REVISION if model == DEFAULT_MODEL else None)


def find_sources(name_or_path: str) -> dict[str, VectorSource]:
    """The source for each language, or one for EVERY_LANGUAGE."""
    path = files.absolute(name_or_path)
    if info := files.stat(path):
        return {EVERY_LANGUAGE: VectorSource(paths=(info,))}
    if all(found := [files.stat(f"{path}/{name}") for name in _MODEL_FILES]):
        return {EVERY_LANGUAGE: VectorSource(paths=tuple(filter(None, found)))}
    if listed := files.walk(path):
        named = ((_WORD_FILE.fullmatch(files.plain_name(info.path)), info) for info in listed)
        sources: dict[str, VectorSource] = {}
        for lang, info in ((wiki_code(match[1]), info) for match, info in named if match):
            if (first := sources.setdefault(lang, VectorSource(paths=(info,))).paths[0]) != info:
                raise UserError(f"{first.path} and {info.path} are both for {lang}. Keep one in that folder.")
        if ENGLISH not in sources:
            raise UserError(f"{name_or_path} has no en.vec. Give the folder that `xel vectors align` wrote.")
        english = sources[ENGLISH]
        return {
            lang: own if own is english else replace(own, centre_on=english.paths[0]) for lang, own in sources.items()
        }
    model, revision = model_and_revision(name_or_path)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model) or files.plain_name(model).endswith((".vec", ".bin")):
        raise UserError(f"No vectors at {name_or_path}. Give a file, a folder or a Hugging Face model's name.")
    return {EVERY_LANGUAGE: VectorSource(model, revision)}


def store_vocabulary(source: VectorSource, folder: str) -> None:
    if len(source.paths) == 1:
        tokenizer, table = _from_word_file(source.paths[0].path)
    else:
        tokenizer, table = _from_model(*_model_files(source))
    described = tokenizer.to_str().encode()
    model = orjson.loads(described)["model"]
    unknown = model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))
    centre = _from_word_file(source.centre_on.path)[1] if source.centre_on else table
    if centre.shape[1] != table.shape[1]:
        raise UserError(
            f"{source.paths[0].path} has {table.shape[1]} dimensions and the English vectors have "
            f"{centre.shape[1]}. Align vectors of one size with `xel vectors align`."
        )
    mean = centre.mean(axis=0, dtype=np.float64).astype(np.float32)
    with writing_columns(folder) as columns:
        for first in range(0, len(table), 1 << 15):
            columns.append(table=quantise(table[first : first + (1 << 15)] - mean))
        columns.append(tokenizer=np.frombuffer(described, np.uint8), **trie_columns(tokenizer, model))
        columns.append(unknown=np.array([-1 if unknown is None else unknown]))


def _model_files(source: VectorSource) -> list[str]:
    if source.paths:
        return [
            local_copy(info.path, info.size, files.checksum(info.path)) if is_remote(info.path) else info.path
            for info in source.paths
        ]
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download

    try:
        return [hf_hub_download(source.hub_model, name, revision=source.revision) for name in _MODEL_FILES]
    except Exception as error:
        raise UserError(
            f"{source.hub_model} is no local path, and its {' and '.join(_MODEL_FILES)} cannot be fetched from "
            f"Hugging Face ({type(error).__name__}). Check the name and the network, or give --vectors a path."
        ) from error


def _from_model(weights_path: str, tokenizer_path: str) -> tuple[Tokenizer, Array]:
    try:
        tokenizer = Tokenizer.from_file(tokenizer_path)
    except Exception as error:  # the library raises nothing more exact
        raise UserError(f"{tokenizer_path} cannot be read: {error}. Fetch it again.") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    try:
        with safe_open(weights_path, "numpy") as weights:
            names = list(filter(_INPUT_TABLE.search, weights.keys()))
            if not names:
                raise UserError(f"{weights_path} has no input-embedding table. Choose another model.")
            table = weights.get_tensor(names[0])
    except (SafetensorError, TypeError) as error:
        raise UserError(f"{weights_path} cannot be read: {error}. Choose a model in fp32 or fp16.") from error
    return tokenizer, table.astype(np.float32, copy=False)


def _from_word_file(path: str) -> tuple[Tokenizer, Array]:
    """A unigram tokenizer over the file's words, which also segments scripts that have no spaces."""
    loaded = read_word_vectors(path)
    words = [fold_name(word) for word in loaded.words]
    tokens = Tokens(words)
    spaced = np.bincount(tokens.owner, tokens.kind != UNSPACED, len(words)) > 0
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        rows.setdefault(WORD_START + word if spaced[row] else word, row)
    scored = [(piece, -float(np.log(row + 2)) - 1) for piece, row in rows.items()]
    tokenizer = Tokenizer(models.Unigram([("<unk>", -20.0), *scored], unk_id=0, byte_fallback=False))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Prepend(WORD_START)]
    )
    return tokenizer, np.concatenate(
        [np.zeros_like(loaded.vectors[:1]), unit_rows(loaded.vectors[list(rows.values())])]
    )
