"""What the tagger is taught."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch.utils.data import IterableDataset, get_worker_info

from xel_model.arrays import Array
from xel_model.kb.reader import KnowledgeBase
from xel_model.tagging.layers import FULL_WIDTH
from xel_model.tagging.network import TaggerNetwork
from xel_model.tagging.words import WORD, describe_words
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache
from xel_model.training.name_batches import NameBatch, name_batch, tagger_loss
from xel_model.training.name_sets import NamedTexts
from xel_model.training.processes import Processes
from xel_model.training.trainer import Course, Schedule

_TOKENS_PER_BATCH = 3500
_EPOCHS, _FEWEST_STEPS = 2.0, 100
_PEAK_RATE, _PEAK_RATE_IF_WIDE, _FINE_TUNING_RATE = 5e-3, 3e-3, 3e-4
_MEASURED_TEXTS = 300


@dataclass(frozen=True)
class _Language:
    lang: str
    rows: Array  # of the table of texts
    tokens_per_text: float
    words: WordCache

    @property
    def tokens(self) -> float:
        return len(self.rows) * self.tokens_per_text


@dataclass
class NameSteps(IterableDataset[list[NameBatch]]):
    """The batches of steps [first, last). Each depends on the seed and its number alone, so a run can resume."""

    kb: KnowledgeBase
    texts: pa.Table
    languages: list[_Language]
    seed: int
    processes: Processes
    tokens_per_batch: int
    batches_per_step: int
    first: int = 0
    last: int = 0

    def _batch(self, language: _Language, place: int, random: Random) -> NameBatch:
        size = min(len(language.rows), math.ceil(self.tokens_per_batch / language.tokens_per_text))
        rows = language.rows.take(np.arange(place * size, (place + 1) * size), mode="wrap")
        return name_batch(self.kb, language.lang, NamedTexts.of(self.texts.take(rows)), language.words, random)

    def __iter__(self) -> Iterator[list[NameBatch]]:
        worker, processes = get_worker_info(), self.processes
        share, shares = (worker.id, worker.num_workers) if worker else (0, 1)
        # Languages take turns in proportion to their text, at even intervals.
        count, weights = self.last * processes.count * self.batches_per_step, [lang.tokens for lang in self.languages]
        quotas = np.ceil(np.array(weights) / sum(weights) * count).astype(int)
        turns = sorted(
            ((place + 0.5) / quota, n, place) for n, quota in enumerate(quotas.tolist()) for place in range(quota)
        )
        for step in range(self.first + share, self.last, shares):
            number = step * processes.count + processes.rank
            random = Random(f"{self.seed} {number}")
            own = turns[number * self.batches_per_step : (number + 1) * self.batches_per_step]
            yield [self._batch(self.languages[language], place, random) for _, language, place in own]


def _language(kb: KnowledgeBase, texts: pa.Table, lang: str, seed: int) -> _Language:
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(pc.equal(texts["lang"], lang).to_numpy()))
    sample = texts["text"].take(rows[:_MEASURED_TEXTS]).to_pylist()
    return _Language(lang, rows, len(Tokens(sample)) / len(sample), WordCache(partial(describe_words, kb, lang), WORD))


def name_steps(
    kb: KnowledgeBase, texts: pa.Table, seed: int, processes: Processes, tokens_per_batch: int, batches_per_step: int
) -> NameSteps:
    languages = [_language(kb, texts, lang, seed) for lang in sorted(texts["lang"].unique().to_pylist())]
    return NameSteps(kb, texts, languages, seed, processes, tokens_per_batch, batches_per_step)


def tagger_course(
    network: TaggerNetwork,
    kb: KnowledgeBase,
    texts: pa.Table,
    schedule: Schedule,
    processes: Processes,
    *,
    is_new: bool,
) -> Course:
    stream = name_steps(kb, texts, schedule.seed, processes, _TOKENS_PER_BATCH, 1)
    tokens = _EPOCHS * sum(language.tokens for language in stream.languages)
    steps = max(_FEWEST_STEPS, math.ceil(tokens / (_TOKENS_PER_BATCH * processes.count)))
    steps = min(steps, schedule.max_steps or steps)
    optimiser = torch.optim.AdamW(
        network.to(processes.device).parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True
    )
    new_rate = _PEAK_RATE if network.config.width < FULL_WIDTH else _PEAK_RATE_IF_WIDE
    rate = new_rate if is_new else _FINE_TUNING_RATE
    return Course(
        network,
        optimiser,
        rate,
        steps,
        lambda first: replace(stream, first=first, last=steps),
        partial(tagger_loss, network, kb),
    )
