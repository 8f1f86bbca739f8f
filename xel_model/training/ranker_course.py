"""What the ranker is taught, and how it is checked."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import torch

from xel_model.arrays import Array
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import Network
from xel_model.networks.devices import mixed_precision, to_device
from xel_model.networks.records import NIL, LabelledBatch
from xel_model.networks.scores import Scores
from xel_model.ops import segment_max
from xel_model.training.batches import Steps
from xel_model.training.pair_sets import Split
from xel_model.training.processes import Processes
from xel_model.training.trainer import Course, Schedule

_FEWEST_STEPS = 300
_VALIDATION_MENTIONS = 6000


def _right_answers(scores: Scores, batch: LabelledBatch[torch.Tensor]) -> torch.Tensor:
    label, nil = batch.labels.answer, scores.none[:, 0].float()
    best = segment_max(scores.candidates.float(), batch.inputs.mention_index, len(label), -1e9)
    chosen = torch.cat([scores.candidates.float(), nil.new_full((2,), -math.inf)])[label]
    return torch.where(label == NIL, nil > best, (chosen >= best) & (best >= nil)).sum()


def _loss(network: Network, device: torch.device, arrays: LabelledBatch[Array]) -> torch.Tensor:
    batch = to_device(arrays, device)
    return network(batch.inputs, batch.labels).loss


def _validate(network: Network, batches: Iterable[LabelledBatch[Array]], device: torch.device) -> dict[str, float]:
    network.eval()
    loss = right = mentions = 0.0
    with torch.no_grad(), mixed_precision(device):
        for arrays in batches:
            batch = to_device(arrays, device)
            scores = network(batch.inputs, batch.labels)
            loss += scores.loss.item() * len(batch.labels.answer)
            right += _right_answers(scores, batch).item()
            mentions += len(batch.labels.answer)
    network.train()
    return {"validation/loss": loss / mentions, "validation/accuracy": right / mentions}


def ranker_course(
    network: Network, kb: KnowledgeBase, splits: tuple[Split, Split], schedule: Schedule, processes: Processes
) -> Course:
    train, held_out = splits
    per_step = max(1, min(round(network.mentions_per_step * train.documents / train.mentions), train.documents))
    steps = math.ceil((schedule.epochs or network.epochs) * train.documents / per_step / processes.count)
    steps = min(steps if schedule.epochs else max(steps, _FEWEST_STEPS), schedule.max_steps or steps + _FEWEST_STEPS)
    stream = Steps(kb, network, train, per_step, schedule.seed, 0, steps, processes.rank, processes.count)
    validate = None
    # A handful of mentions cannot tell a better model from a worse one.
    if held_out.mentions >= network.mentions_per_step:
        documents = min(held_out.documents, _VALIDATION_MENTIONS * held_out.documents // held_out.mentions + 1)
        size = min(per_step, documents)
        checks = replace(
            stream,
            split=held_out,
            documents_per_step=size,
            last=documents // size,
            rank=0,
            processes=1,
            training=False,
        )
        validate = partial(_validate, network, [batch for batches in checks for batch in batches], processes.device)
    optimiser = network.to(processes.device).optimiser()
    return Course(
        network,
        optimiser,
        schedule.learning_rate or optimiser.defaults["lr"],
        steps,
        lambda first: replace(stream, first=first),
        partial(_loss, network, processes.device),
        validate,
    )
