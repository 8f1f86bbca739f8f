"""What each component of a ranker is worth on the gold sets, at an equal training budget.

--suite papers: the papers' ablations.  --suite default: the default model without each of its additions.
--only train, then --only score, let two machines share the work: the weights in --work are all that must travel.
Each whole model is also scored with its mentions moved into each other's contexts.
"""

import multiprocessing
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from benchmarks.measure import GOLD_SETS, arguments, gold_path, print_header, print_row
from xel_model import Linker
from xel_model.arrays import Array
from xel_model.documents import Document
from xel_model.evaluation.gold import GoldOptions, read_gold
from xel_model.evaluation.metrics import bootstrap_interval
from xel_model.kb.reader import KnowledgeBase
from xel_model.model import Model
from xel_model.networks.base import Network
from xel_model.networks.devices import choose_device
from xel_model.networks.saving import build_network
from xel_model.training.pair_sets import TRAIN, VALIDATION, open_split
from xel_model.training.processes import Processes
from xel_model.training.ranker_course import ranker_course
from xel_model.training.trainer import Schedule, fit


@dataclass(frozen=True)
class Variant:
    label: str
    preset: str
    off: str = ""  # the components that are switched off
    seed: int = 0

    def weights(self, work: Path) -> Path:
        return work / f"{'-'.join([self.preset, *self.off.split(), str(self.seed)])}.safetensors"

    def build(self, kb: KnowledgeBase) -> Network:
        torch.manual_seed(self.seed)
        return build_network(self.preset, dict.fromkeys(self.off.split(), False), kb)


_ADDITIONS = ("context_words", "similar", "hiding", "graph", "second_pass", "longer_names", "nicknames", "near_titles")
SUITES = {
    "papers": [
        Variant("`sil2018`", "sil2018"),
        Variant("without MPCM", "sil2018", "mpcm"),
        Variant("and without LDC", "sil2018", "ldc mpcm"),
        Variant("and without LSTMs (the base)", "sil2018", "lstms ldc mpcm"),
        Variant("`fl2016`", "fl2016"),
        Variant("sparse features only", "fl2016", "convolutions"),
        Variant("CNNs only", "fl2016", "sparse"),
    ],
    "default": [
        Variant("Default", "default"),
        Variant("with another seed", "default", seed=1),
        *(Variant(f"without `{name}`", "default", name) for name in _ADDITIONS),
    ],
}


def train_variant(variant: Variant, kb: Path, pairs: Path, work: Path, epochs: float, device: str) -> None:
    """The ranker that `xel train` would make, without its tagger."""
    if (path := variant.weights(work)).exists():
        return
    torch.set_num_threads(1)
    opened, began = KnowledgeBase(kb), time.process_time()
    network, processes = variant.build(opened), Processes(0, 1, choose_device(device))
    splits = open_split(str(pairs), TRAIN), open_split(str(pairs), VALIDATION)
    course = ranker_course(network, opened, splits, Schedule(variant.seed, epochs), processes)
    progress = fit(course, variant.seed, processes, 0, str(checkpoint := path.with_suffix(".run")), lambda *_: None)
    safetensors.torch.save_file({name: value.cpu().contiguous() for name, value in network.state_dict().items()}, path)
    checkpoint.unlink()
    print(f"{path.stem}: {progress}, {time.process_time() - began:.0f} CPU-s", flush=True)


def with_shuffled_contexts(documents: list[Document]) -> list[Document]:
    """Every mention, with its label, takes the place of another in the same set."""
    names = [(d.text[m.start : m.end], m) for d in documents for m in d.mentions or ()]
    random.Random(0).shuffle(names)
    shuffled = []
    for document in documents:
        text, position, mentions = "", 0, []
        for place in document.mentions or ():
            name, mention = names.pop()
            text += document.text[position : place.start] + name
            mentions.append(replace(mention, start=len(text) - len(name), end=len(text)))
            position = max(position, place.end)
        shuffled.append(replace(document, text=text + document.text[position:], mentions=tuple(mentions)))
    return shuffled


def right_answers(linker: Linker, documents: list[Document]) -> Array:
    gold = linker.kb.titles(linker.kb.resolve([m.title or "" for d in documents for m in d.mentions or ()]))
    said = [link.title for links in linker.link_documents(documents) for link in links]
    return np.array([title == expected for title, expected in zip(said, gold, strict=True)])


def _cell(right: Array, baseline: Array | None, documents: list[Document]) -> str:
    """The accuracy, and its difference from the baseline with half the 95% interval of that difference."""
    if baseline is None:
        return f"{100 * right.mean():.1f}"
    owner = np.repeat(np.arange(len(documents)), [len(document.mentions or ()) for document in documents])
    difference = right.astype(float) - baseline
    low, high = bootstrap_interval(difference, owner) or (0, 0)
    return f"{100 * right.mean():.1f} ({100 * difference.mean():+.1f} ± {50 * (high - low):.1f})"


def score_variants(variants: list[Variant], kb: KnowledgeBase, work: Path) -> None:
    """A whole model is compared with the prior, and the rows below it with that model."""
    sets = [list(read_gold(gold_path(name), GoldOptions())) for name in GOLD_SETS]
    print_header("Model", *GOLD_SETS)
    prior = whole = [right_answers(Linker(kb), documents) for documents in sets]
    print_row("Prior", *map(_cell, prior, [None] * len(sets), sets))
    for variant in variants:
        if not variant.weights(work).exists():
            print_row(variant.label, *["not trained"] * len(sets))
            continue
        network = variant.build(kb).eval()
        network.load_state_dict(safetensors.torch.load_file(variant.weights(work)))
        linker = Linker(kb, Model(network))
        right, is_whole = [right_answers(linker, documents) for documents in sets], not (variant.off or variant.seed)
        print_row(variant.label, *map(_cell, right, prior if is_whole else whole, sets))
        if is_whole:
            whole, shuffled = right, [right_answers(linker, with_shuffled_contexts(documents)) for documents in sets]
            print_row("with contexts shuffled", *map(_cell, shuffled, [None] * len(sets), sets))


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    options = arguments(__doc__, ["kb", "pairs"], suite="papers", epochs=1.0, device="auto", only="", cores=cores)
    if options.only != "score":
        shared = {name: getattr(options, name) for name in ("kb", "pairs", "work", "epochs", "device")}
        with ProcessPoolExecutor(options.cores, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(partial(train_variant, **shared), SUITES[options.suite]))
    if options.only != "train":
        score_variants(SUITES[options.suite], KnowledgeBase(options.kb), options.work)


if __name__ == "__main__":
    main()
