"""Loops over arrays, which run as Python until there is enough work to repay loading Numba.

Both ways must give the same result, or one seed would not give one model. So a loop widens small integers before it
adds them, keeps hashes in uint64, and rounds as NumPy does.

Numba keeps the machine code on disk, and renews it only when a loop's own file changes. So after changing a
helper or a constant that another file uses, delete the `__pycache__` folders.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, wraps
from typing import Any, cast

import numpy as np

from xel_model.watchdog import watchdog

# Python loops over this many items, or for this long in all, in about the time that Numba takes to load.
FEWEST_COMPILED_ITEMS = 30_000
MOST_PYTHON_SECONDS = 0.5
_OPTIONS: Any = {"error_model": "numpy"}

_helpers: list[tuple[Callable[..., Any], Callable[..., Any], Any]] = []  # for Python, for Numba, and its options
_loading = threading.Lock()
_is_loaded = False
_python_seconds = 0.0


def is_loaded() -> bool:
    return _is_loaded


def compile_from_now_on() -> None:
    """For a process that will run long, and should not pause later."""
    global _is_loaded
    _is_loaded = True


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that compiled loops call."""
    _helpers.append((function, function, _OPTIONS))
    return function


def vector_helper[Function: Callable[..., Any]](
    in_numpy: Callable[..., Any], *, in_any_order: bool = False
) -> Callable[[Function], Function]:
    """A helper that loops over a whole vector. That would be too slow as Python, which calls `in_numpy` instead.

    With `in_any_order`, the compiler may reorder and fuse its sums, which is faster and rounds otherwise.
    """

    def register(function: Function) -> Function:
        _helpers.append((in_numpy, function, _OPTIONS | {"fastmath": in_any_order and {"reassoc", "contract"}}))
        return cast(Function, in_numpy)

    return register


def _always(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *types: body


def _in_turn(compile_for: Callable[[Any], Any], lock: AbstractContextManager[Any], signature: Any) -> Any:
    with watchdog.paused(), lock:
        return compile_for(signature)


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba
    from filelock import FileLock
    from numba.extending import overload

    with _loading:
        while _helpers:
            called, body, options = _helpers.pop()
            overload(called, options, strict=False)(_always(body))
    lock: AbstractContextManager[Any] = nullcontext()
    try:
        loop: Any = numba.njit(cache=True, **_OPTIONS)(function)
        # Processes take turns, so that one compiles for all. Side by side they could mix up the cache's files.
        lock = FileLock(os.path.join(loop.stats.cache_path, "compiling.lock"))
    except RuntimeError:  # neither the package nor the user's cache folder can be written to
        loop = numba.njit(**_OPTIONS)(function)
    loop.compile = partial(_in_turn, loop.compile, lock)
    return loop


def _interpret(function: Callable[..., Any], first: Any, arguments: tuple[Any, ...]) -> Any:
    global _python_seconds
    began = time.thread_time()
    with np.errstate(over="ignore"):
        # The items of a memoryview are Python's own integers, which do not wrap around as bytes do.
        result = function(first.data if first.dtype == np.uint8 else first, *arguments)
    _python_seconds += time.thread_time() - began
    return result


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """A loop that only reads its first argument, whose length tells its work. Compiled, it checks no index."""

    @wraps(function)
    def run(first: Any, *arguments: Any) -> Any:
        if not _is_loaded and len(first) < FEWEST_COMPILED_ITEMS and _python_seconds < MOST_PYTHON_SECONDS:
            return _interpret(function, first, arguments)
        compile_from_now_on()
        first = first.view()
        first.flags.writeable = False  # a writable array would be compiled for separately
        return _compile(function)(first, *arguments)

    return cast(Function, run)
