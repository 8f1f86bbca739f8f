"""What the contextual preset's encoder is taught: to serve the ranker and the tagger at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset

from xel_model.encoding.windows import Windows
from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import RATE_SHARE
from xel_model.networks.contextual import ContextualNetwork
from xel_model.tagging.network import TaggerNetwork
from xel_model.text.tokens import Tokens
from xel_model.training.name_batches import NameBatch, tagger_loss
from xel_model.training.pair_sets import Split
from xel_model.training.processes import Processes
from xel_model.training.ranker_course import ranker_course
from xel_model.training.tagger_course import name_steps
from xel_model.training.trainer import Course, Schedule


@dataclass(frozen=True)
class Size:
    steps: int
    mentions: int  # for the ranker, in each step
    name_tokens: int  # in each of the tagger's batches
    rate: float  # the encoder's


SIZES = {"short": Size(550, 64, 800, 1.5e-4), "long": Size(2400, 256, 3500, 1e-4)}
_NAME_BATCHES = 2  # in each step. A batch is in one language.
_MOST_EPOCHS = 2.0
_TOKENS_PER_NAME = 20  # the tagger's loss is for each token, and the ranker's for each mention
_ENCODER_ALONE = 0.4  # the share of batches in which the tagger is denied its word vectors and the KB's names
_NEW_WEIGHTS, _TRAINED_WEIGHTS = 10, 3  # times the encoder's rate


class _ReadNames(NamedTuple):
    names: NameBatch
    windows: Windows


def size_of(schedule: str, device: torch.device) -> Size:
    if schedule == "auto":
        schedule = "short" if device.type == "cpu" else "long"
    if schedule not in SIZES:
        raise UserError(f"There is no schedule {schedule!r}. Use auto, {' or '.join(SIZES)}.")
    return SIZES[schedule]


@dataclass
class _Steps(IterableDataset[list[Any]]):
    network: ContextualNetwork
    mentions: IterableDataset[list[Any]]
    names: IterableDataset[list[NameBatch]]

    def __iter__(self) -> Iterator[list[Any]]:
        for mentions, names in zip(self.mentions, self.names, strict=True):
            yield [*mentions, *(_ReadNames(batch, self.network.windows(Tokens(batch.texts))) for batch in names)]


def _name_loss(network: ContextualNetwork, tagger: TaggerNetwork, kb: KnowledgeBase, batch: _ReadNames) -> Tensor:
    """A tagger that knows the KB's names already would leave the encoder little to learn."""
    names, is_alone = batch.names, bool(torch.rand(()) < _ENCODER_ALONE)
    if is_alone:
        names = replace(names, places=replace(names.places, names=np.zeros_like(names.places.names)))
    context = network.encoder(batch.windows)
    return _TOKENS_PER_NAME * tagger_loss(tagger, kb, names, context, reads_words=not is_alone)


def _optimiser(network: ContextualNetwork, both: nn.Module) -> torch.optim.Optimizer:
    pretrained = list(network.encoder.transformer.parameters())
    new = [*network.encoder.project.parameters(), *network.read_entity.parameters()]
    new += [network.trust, *network.none.parameters()]
    placed = {*pretrained, *new}
    trained = [weights for weights in both.parameters() if weights not in placed]
    shares = (pretrained, 1), (new, _NEW_WEIGHTS), (trained, _TRAINED_WEIGHTS)
    groups = [{"params": weights, RATE_SHARE: share} for weights, share in shares]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)


def joint_course(
    network: ContextualNetwork,
    tagger: TaggerNetwork | None,
    kb: KnowledgeBase,
    splits: tuple[Split, Split],
    texts: pa.Table,
    schedule: Schedule,
    processes: Processes,
) -> Course:
    size = size_of(network.config.schedule, processes.device)
    network.mentions_per_step, network.epochs = size.mentions, _MOST_EPOCHS
    if not schedule.epochs:
        schedule = replace(schedule, max_steps=min(size.steps, schedule.max_steps or size.steps))
    ranking = ranker_course(network, kb, splits, schedule, processes)
    both = nn.ModuleList(filter(None, [network, tagger])).to(processes.device)
    rate = schedule.learning_rate or size.rate
    course = replace(ranking, network=both, optimiser=_optimiser(network, both), peak_rate=rate, validates_once=True)
    if not tagger or not len(texts):
        return course
    names = name_steps(kb, texts, schedule.seed, processes, size.name_tokens, _NAME_BATCHES)
    name_loss = partial(_name_loss, network, tagger, kb)
    return replace(
        course,
        stream=lambda first: _Steps(network, ranking.stream(first), replace(names, first=first, last=course.steps)),
        loss=lambda batch: name_loss(batch) if isinstance(batch, _ReadNames) else ranking.loss(batch),
    )
