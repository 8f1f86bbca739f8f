"""Child processes that may die or hang without taking their parent along."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from xel_model.lifetime import collect_seldom, exit_with_parent


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher answers Ctrl-C
    collect_seldom()
    exit_with_parent()


class Worker:
    """One child process. If it dies, the call in hand raises BrokenProcessPool, and the next starts another."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None

    @property
    def is_started(self) -> bool:
        return self._executor is not None

    def submit[Result](self, function: Callable[..., Result], *arguments: Any, **named: Any) -> "Future[Result]":
        if not self._executor:
            self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_start_worker)
        return self._executor.submit(function, *arguments, **named)

    def call[Result](self, function: Callable[..., Result], *arguments: Any, **named: Any) -> Result:
        try:
            return self.submit(function, *arguments, **named).result()
        except BrokenProcessPool:
            self.close()
            raise

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(cancel_futures=True)
