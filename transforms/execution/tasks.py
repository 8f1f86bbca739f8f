"""A task writes its files and then a marker. Retries, resuming and manifests follow from the markers."""

import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass
from itertools import pairwise
from typing import Any

from xel_model.errors import UserError
from xel_model.storage import files
from xel_model.storage.backends import FileInfo
from xel_model.storage.output import MARKERS
from xel_model.storage.ownership import recording
from xel_model.storage.publishing import is_table

Counts = Counter[str]
Marker = dict[str, Any]
# Raise this when tasks write something else for the same input, so that old and new work never mix.
WORK_VERSION = 6
_SHARDS_PER_FILE = 32
_TASK_IN_PATH = re.compile(r'/([\w-]+-[0-9a-f]{16})(?=[."])')
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    """Where one task writes. Every path holds the task's id, so other tasks can name it in advance."""

    root: str
    id: str
    is_retry: bool = False  # an earlier attempt did not finish
    hides_tables: bool = False  # the folder holds earlier work, which they must not mix with
    _hidden: dict[str, str] = field(default_factory=dict)

    def file(self, pattern: str) -> str:
        name = pattern.format(self.id)
        if self.hides_tables and is_table(name):
            self._hidden[files.hidden(name)] = name
            name = files.hidden(name)
        return f"{self.root}/{name}"

    def published_name(self, name: str) -> str:
        return self._hidden.get(name, name)


@dataclass(frozen=True)
class Task:
    root: str
    id: str
    function: Callable[..., Counts | None]
    arguments: dict[str, Any]
    weight: int = 1  # its share of its step's work
    after: tuple[str, ...] = ()  # the tasks whose files it reads
    hides_tables: bool = False

    def path(self, pattern: str) -> str:
        return f"{self.root}/{pattern.format(self.id)}"

    @property
    def marker(self) -> str:
        return marker_path(self.root, self.id)


@dataclass(frozen=True)
class Workspace:
    """An output folder, as one job writes in it."""

    root: str
    generation: int = 0  # --overwrite starts another, whose tasks have other names
    hides_tables: bool = False

    def task(self, label: str, function: Callable[..., Any], weight: int = 1, /, **arguments: Any) -> Task:
        """A task named by all that it depends on. Paths of earlier tasks' files carry those tasks' names."""
        described = files.describe(arguments)
        # The output's own location is left out, so that it can be moved or copied.
        movable = described.replace(files.describe(self.root + "/")[1:-1], "")
        digest = files.fingerprint(WORK_VERSION, self.generation, function.__name__, movable)
        after = tuple(dict.fromkeys(_TASK_IN_PATH.findall(described)))
        return Task(self.root, f"{label}-{digest}", function, arguments, weight, after, self.hides_tables)


def marker_path(root: str, task_id: str) -> str:
    return f"{root}/{MARKERS}/{task_id}.json"


def _inputs_in(value: Any) -> Iterator[FileInfo]:
    if isinstance(value, FileInfo):
        yield value
    elif isinstance(value, list | tuple) or is_dataclass(value):
        for inner in value if isinstance(value, list | tuple) else vars(value).values():
            yield from _inputs_in(inner)


@contextmanager
def _unchanging_inputs(task: Task) -> Iterator[None]:
    """An input that was replaced explains any error, and spoils any result."""
    try:
        yield
    finally:
        for info in set(_inputs_in(list(task.arguments.values()))):
            if files.stat(info.path) != info:
                raise UserError(
                    f"{files.printable(info.path)} was changed or removed while the job ran. "
                    "Run the same command again, once it no longer changes."
                )


def run_task(task: Task, **supplied: Any) -> Marker | None:
    """Write the task's files, each recorded beforehand, and then its marker. Gives None if it was done before.

    `supplied` arguments say how the work is done, and do not change its result.
    """
    if files.stat(task.marker):
        return None
    began = time.thread_time()
    with recording(task.root, task.id) as journal:
        target = Target(task.root, task.id, journal.is_resumed, task.hides_tables)
        with _unchanging_inputs(task):
            counts = task.function(target, **task.arguments | supplied)
        marker = {
            "counts": counts or {},
            "files": {target.published_name(name): size for name, size in sorted(journal.sizes.items())},
            "cpu_seconds": round(time.thread_time() - began, 3),
            "after": task.after,
        }
        files.write_json(task.marker, marker)
    if not journal.is_resumed:  # else it names what an earlier attempt left, which the job's end deletes
        files.remove(journal.path)
    _log.info("Finished %s in %.1f CPU-seconds.", task.id, marker["cpu_seconds"])
    return marker


def total_counts(markers: Iterable[Marker]) -> Counts:
    total: Counts = Counter()
    for marker in markers:
        total.update(marker["counts"])
    return total


def byte_ranges(size: int, smallest: int, largest: int) -> list[tuple[int, int]]:
    """Ranges of like size that depend on the input alone, not on the number of workers."""
    count = max(1, min(size // smallest, _SHARDS_PER_FILE), -(-size // largest))
    return list(pairwise(size * index // count for index in range(count + 1)))
