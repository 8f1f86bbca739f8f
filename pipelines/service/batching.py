"""Requests that wait at the same time are linked as one batch."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import islice
from typing import NamedTuple

from transforms.corpus.readers import RawRecord
from transforms.corpus.records import Record
from transforms.linking.guarding import ChildLinker, Linked
from xel_model.answers import Answers

_BATCH_BYTES = 100_000  # a larger batch is no faster, and keeps its first request waiting


class _Request(NamedTuple):
    records: list[RawRecord]
    size: int
    answer: asyncio.Future[Linked]


def _one_by_one(groups: Iterable[Linked]) -> Iterator[tuple[Record, Answers | None]]:
    for records, links in groups:
        remaining = iter(links)
        yield from ((record, next(remaining) if record.document else None) for record in records)


def _link_together(linker: ChildLinker, batch: Sequence[_Request]) -> list[Linked]:
    outcomes = _one_by_one(linker.link([record for request in batch for record in request.records]))
    shares = (list(islice(outcomes, len(request.records))) for request in batch)
    return [([record for record, _ in own], [links for _, links in own if links is not None]) for own in shares]


class Batcher:
    """No request waits for a batch to fill: a free linker takes whatever has come."""

    def __init__(self, linkers: Sequence[ChildLinker]) -> None:
        self._linkers = linkers
        self._waiting: asyncio.Queue[_Request] = asyncio.Queue()

    async def link(self, records: list[RawRecord], size: int) -> Linked:
        request = _Request(records, size, asyncio.get_running_loop().create_future())
        self._waiting.put_nowait(request)
        return await asyncio.shield(request.answer)  # a cancelled request must not spoil its batch

    async def _next_batch(self) -> list[_Request]:
        batch = [await self._waiting.get()]
        while not self._waiting.empty() and sum(request.size for request in batch) < _BATCH_BYTES:
            batch.append(self._waiting.get_nowait())
        return batch

    async def _serve(self, linker: ChildLinker) -> None:
        while batch := await self._next_batch():
            try:
                results = await asyncio.to_thread(_link_together, linker, batch)
            except Exception as error:
                for request in batch:
                    request.answer.set_exception(error)
            else:
                for request, result in zip(batch, results, strict=True):
                    request.answer.set_result(result)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._serve(linker)) for linker in self._linkers]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
