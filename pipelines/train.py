"""KB + pairs -> model. Plain PyTorch."""

import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from pipelines.terminal import say
from transforms.execution.workers import available_cores
from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.contextual import ContextualNetwork
from xel_model.networks.devices import choose_device
from xel_model.networks.saving import build_tagger, save_networks
from xel_model.storage import files
from xel_model.storage.backends import is_remote
from xel_model.storage.output import MANIFEST, STATE, Output, read_manifest, table_files
from xel_model.storage.ownership import recording
from xel_model.stored_model import CONTEXTUAL, ENCODER, RANKER, TAGGER, WEIGHT_FILES, check_model
from xel_model.tagging.layers import TaggerConfig
from xel_model.training.checkpoints import Progress
from xel_model.training.joint_course import size_of
from xel_model.training.name_sets import NAMES, read_name_texts
from xel_model.training.pair_sets import TRAIN, VALIDATION, open_split
from xel_model.training.plan import new_start, plan_stages, stored_start
from xel_model.training.processes import joining_processes
from xel_model.training.trainer import Log, Schedule, fit

_MOST_LOADERS = 8
_CORES_PER_ENCODER_LOADER = 16
_FEWEST_NAMES = 1000  # a tagger that learns from fewer takes common words for names
_CHECKPOINTS = {
    RANKER: f"{STATE}/checkpoint.safetensors",
    **{part: f"{STATE}/{part}-checkpoint.safetensors" for part in (TAGGER, ENCODER)},
}


@contextmanager
def _logging(root: str, part: str) -> Iterator[Log]:
    """Log to the terminal and to TensorBoard."""
    from torch.utils.tensorboard import SummaryWriter

    began, first_done = time.monotonic(), None
    folder, ending = f"{root}/logs", f".{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as scratch, recording(root, "training") as journal:
        with SummaryWriter(scratch if is_remote(folder) else folder, filename_suffix=ending) as writer:
            # TensorBoard names its own file, but for the ending.
            journal.record(*(info.path for info in files.walk(folder) if info.path.endswith(ending)))

            def log(step: int, values: dict[str, float]) -> None:
                nonlocal began, first_done
                for name, value in values.items():
                    writer.add_scalar(name if part == RANKER else f"{part}_{name}", value, step)
                if (done := values.get("train/done")) is None:
                    say("  validation loss {validation/loss:.3f}, accuracy {validation/accuracy:.1%}".format(**values))
                    return
                if first_done is None:
                    began, first_done = time.monotonic(), done
                left = (time.monotonic() - began) * (1 - done) / (done - first_done) if done > first_done else None
                ending = f", {tqdm.format_interval(left)} left" if left else ""
                say(f"Step {step:,} ({done:.0%}): loss {values['train/loss']:.3f}{ending}")

            yield log
        for events in Path(scratch).iterdir():
            files.write_bytes(f"{folder}/{events.name}", events.read_bytes())


def train(
    kb: str,
    pairs: str,
    out: str,
    schedule: Schedule,
    *,
    preset: str | None = None,
    options: dict[str, Any] | None = None,
    start_from: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any] | None:
    """Gives the manifest in the main process, and None in the others."""
    opened, pairs, root = KnowledgeBase(kb), files.absolute(pairs), files.absolute(out)
    splits = open_split(pairs, TRAIN), open_split(pairs, VALIDATION)
    texts = read_name_texts(table_files(pairs, NAMES))
    if not splits[0].mentions and not (start_from and len(texts)):
        cure = (
            "Give --from a model whose tagger is to learn their names"
            if len(texts)
            else "Make them from a KB whose English articles have links"
        )
        raise UserError(f"{pairs} holds no training pairs. {cure}.")
    torch.manual_seed(schedule.seed)
    start_from = files.absolute(start_from) if start_from else None
    start = stored_start(start_from, preset, options, opened) if start_from else new_start(preset, options, opened)
    preset, network, tagger, origin = start.preset, start.network, start.tagger, start.fingerprint
    if not tagger and read_manifest(pairs, "pairs")["counts"].get("tagger_names", 0) >= _FEWEST_NAMES:
        tagger = build_tagger(TaggerConfig(sorted(texts["lang"].unique().to_pylist()), network.tagger_width), opened)
    if not splits[0].mentions and (not tagger or preset == CONTEXTUAL):
        needs = "Its encoder learns from links too" if tagger else f"A new tagger needs {_FEWEST_NAMES:,} names"
        raise UserError(f"{pairs} holds only names, which cannot train {start_from}. {needs}: label more documents.")
    settings = {
        "kb": opened.manifest["fingerprint"],
        "pairs": read_manifest(pairs, "pairs")["fingerprint"],
        "preset": preset,
        "options": asdict(network.config),
        "starting_model": origin,
        **asdict(schedule),
    }
    if isinstance(network, ContextualNetwork):  # it depends on the device, and a run cannot go on with another
        settings["encoder_schedule"] = asdict(size_of(network.config.schedule, choose_device(device)))
    output = Output(root, "model", [], settings, [opened.path, pairs, start_from])
    with joining_processes(device) as processes:
        if processes.is_main:
            output.claim(
                overwrite, writes=[names[part] for names in (WEIGHT_FILES, _CHECKPOINTS) for part in (TAGGER, ENCODER)]
            )
        processes.wait_for_all()
        if files.stat(f"{root}/{MANIFEST}"):
            return check_model(root, opened) if processes.is_main else None
        cores = available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        # torchrun sets this variable to 1 unasked.
        most_threads = int(os.environ.get("OMP_NUM_THREADS") or cores) if processes.count == 1 else cores
        progress = {}
        for part, (subject, course) in plan_stages(start, tagger, opened, splits, texts, schedule, processes).items():
            checkpoint = f"{root}/{_CHECKPOINTS[part]}"
            is_heavy = part == ENCODER and processes.device.type == "cpu"
            loaders = min(cores // (_CORES_PER_ENCODER_LOADER if is_heavy else 2), _MOST_LOADERS)
            torch.set_num_threads(max(1, min(cores - loaders, most_threads)))
            if processes.is_main:
                resuming = ", from its checkpoint" if files.stat(checkpoint) else ""
                say(f"Training {subject}, on {processes.device}{resuming}.")
            with _logging(root, part) if processes.is_main else nullcontext(lambda step, values: None) as log:
                progress[part] = fit(course, schedule.seed, processes, loaders, checkpoint, log)
        if not processes.is_main:
            return None
    if not tagger:
        say("The pairs hold too few names to train a tagger. This model will find only names that the KB has.")
    stored = save_networks(network, tagger, preset, opened, root)
    ranker = progress.get(ENCODER, progress.get(RANKER, Progress()))
    counts = {"training_mentions": splits[0].mentions, "steps": ranker.step, "best_step": ranker.best_step}
    counts["tagger_steps"] = progress[TAGGER].step if TAGGER in progress else 0
    validation = {"loss": ranker.best_loss, "accuracy": ranker.best_accuracy}
    manifest = output.finish(files.fingerprint(stored, settings), **stored, counts=counts, validation=validation)
    for checkpoint in _CHECKPOINTS.values():
        files.remove(f"{root}/{checkpoint}")
    return manifest
