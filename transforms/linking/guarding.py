"""Link records so that one which raises, crashes or hangs is rejected, and costs no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import replace
from functools import partial

from transforms.corpus.fields import field_of
from transforms.corpus.html_pages import Page
from transforms.corpus.readers import RawRecord
from transforms.corpus.records import Record, parse_record
from transforms.execution.workers import Worker
from transforms.linking.job import LinkJob
from xel_model.answers import Answers
from xel_model.compiled import compile_from_now_on
from xel_model.documents import Document
from xel_model.errors import JobError, UserError
from xel_model.linker import GROUP_CHARACTERS, batched_by_size
from xel_model.watchdog import watchdog

Linked = tuple[list[Record], Sequence[Answers]]  # the records, and the links of those that have a document

_RECORD_OVERHEAD = 50
_PAGE_BYTES_PER_CHARACTER = 10
_CHARACTERS_PER_PATIENCE = 120_000  # far slower than any model links
_SAMPLE, _LANGUAGES_TRIED = "Pariz is in France, as Paris (巴黎) is.", 2
# These are faults of the host, not of a document.
_NOT_THE_DOCUMENT = (UserError, JobError, OSError, ImportError)


def _size(raw: RawRecord, job: LinkJob) -> int:
    """About its characters of text."""
    if isinstance(raw.value, Page):
        return _RECORD_OVERHEAD + len(raw.value.data) // (_PAGE_BYTES_PER_CHARACTER if raw.value.is_html else 1)
    values = (field_of(raw.value, name) for name in (*job.fields.text_parts, "mentions"))
    return _RECORD_OVERHEAD + sum(len(value) for value in values if isinstance(value, str | bytes | list))


def in_groups(
    records: Iterable[RawRecord], job: LinkJob, characters: int = GROUP_CHARACTERS
) -> Iterator[list[RawRecord]]:
    return batched_by_size(records, characters, partial(_size, job=job))


def documents_of(records: Sequence[Record]) -> list[Document]:
    return [record.document for record in records if record.document]


def rejecting_failures[Result](
    records: list[Record], process: Callable[[list[Document]], Result]
) -> tuple[list[Record], Result]:
    """Process the documents. If that raises, reject those that raise by themselves, and process the rest."""

    def checked(record: Record) -> Record:
        try:
            process(documents_of([record]))
            return record
        except _NOT_THE_DOCUMENT:
            raise
        except Exception as error:
            reason = f"the linker raised {type(error).__name__}: {error}"
            if not isinstance(error, MemoryError):
                return replace(record, document=None, reason=reason)
        process([Document("Paris", "en")])  # a host that has no memory left raises again
        return replace(record, document=None, reason=reason)

    try:
        return records, process(documents_of(records))
    except _NOT_THE_DOCUMENT:
        raise
    except Exception:
        pass  # outside the handler, what the failed call held is freed
    records = list(map(checked, records))
    return records, process(documents_of(records))


def _time_limit(group: Sequence[RawRecord], job: LinkJob) -> float:
    return job.patience * (1 + sum(_size(raw, job) for raw in group) / _CHARACTERS_PER_PATIENCE)


def process_group[Result](
    group: Sequence[RawRecord], job: LinkJob, process: Callable[[list[Document]], Result]
) -> tuple[list[Record], Result]:
    """Parse and process the records. If that hangs, this process ends."""
    with watchdog.limit(_time_limit(group, job)):
        return rejecting_failures([parse_record(raw, job.fields) for raw in group], process)


def _warm_up(job: LinkJob, device: str) -> None:
    """Loads, outside any time limit, what is loaded on first use."""
    job.linker.open(device).link("Paris is the capital of France.")


def _compile_loops(job: LinkJob, device: str) -> None:
    compile_from_now_on()
    linker = job.linker.open(device)
    for lang in linker.kb.languages[:_LANGUAGES_TRIED]:
        linker.link(_SAMPLE, lang)
        linker.link(_SAMPLE, lang, [(0, len("Pariz"))])


def _link_group(group: Sequence[RawRecord], job: LinkJob, device: str) -> Linked:
    return process_group(group, job, job.linker.open(device).answer)


class ChildLinker:
    """Links in a child process. A group that kills it is tried a record at a time, to find the cause."""

    def __init__(self, job: LinkJob, device: str = "cpu") -> None:
        self._job, self._device, self._child = job, device, Worker()

    def start(self) -> None:
        if not self._child.is_started:
            self._child.call(_warm_up, self._job, self._device)

    def start_at_full_speed(self) -> None:
        """It takes longer, and spares the first requests a pause."""
        self.start()
        self._child.call(_compile_loops, self._job, self._device)

    def _attempt(self, group: list[RawRecord]) -> Linked | None:
        self.start()  # if this fails, no document is to blame
        try:
            return self._child.call(_link_group, group, self._job, self._device)
        except (BrokenProcessPool, RecursionError):  # pickling recurses
            return None

    def _rejected(self, raw: RawRecord) -> Linked:
        name = field_of(raw.value.fields if isinstance(raw.value, Page) else raw.value, self._job.fields.id)
        document = f"the document {name!r}" if isinstance(name, str | int) else "the document"
        reason = f"{document} killed its worker, or took over {_time_limit([raw], self._job):,.0f} seconds"
        return [Record(raw.file, raw.position, None, reason=reason)], []

    def link(self, group: list[RawRecord]) -> Iterator[Linked]:
        if linked := self._attempt(group):
            yield linked
        else:
            yield from (self._attempt([raw]) or self._rejected(raw) for raw in group)

    def close(self) -> None:
        self._child.close()


def link_apart(groups: Iterable[list[RawRecord]], job: LinkJob, device: str = "cpu") -> Iterator[Linked]:
    with closing(ChildLinker(job, device)) as linker:
        for group in groups:
            yield from linker.link(group)
