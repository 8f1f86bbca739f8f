"""Loops over arrays, which run as Python until there is enough work to repay loading Numba.

Both ways must give the same result. So a loop widens small integers before it adds them, and keeps hashes in uint64.
Numba keeps the machine code on disk, and renews it only when a loop's own file changes. So after changing a
`helper` or a constant that another file uses, delete the `__pycache__` folders.
"""

import threading
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np

# Python loops over this many items, or for this long in all, in about the time that Numba takes to load.
FEWEST_COMPILED_ITEMS = 30_000
MOST_PYTHON_SECONDS = 0.5
# Sums may be reordered and fused, which lets the compiler work on many numbers at once.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

_helpers: list[tuple[Callable[..., Any], Callable[..., Any]]] = []  # each as Python runs it, and as it is compiled
_loading = threading.Lock()
_is_loaded = False
_python_seconds = 0.0


def is_loaded() -> bool:
    return _is_loaded


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that compiled loops call."""
    _helpers.append((function, function))
    return function


def vector_helper[Function: Callable[..., Any]](in_numpy: Callable[..., Any]) -> Callable[[Function], Function]:
    """A helper that loops over a whole vector. That would be too slow as Python, which calls `in_numpy` instead."""

    def register(function: Function) -> Function:
        _helpers.append((in_numpy, function))
        return cast(Function, in_numpy)

    return register


def _always(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *types: body


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba
    from numba.extending import overload

    with _loading:
        while _helpers:
            called, body = _helpers.pop()
            overload(called, _OPTIONS, strict=False)(_always(body))
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the user's cache folder can be written to
        return numba.njit(**_OPTIONS)(function)


def _interpret(function: Callable[..., Any], first: Any, arguments: tuple[Any, ...]) -> Any:
    global _python_seconds
    began = time.thread_time()
    with np.errstate(over="ignore"):
        # The items of a memoryview are Python's own integers, which do not wrap around as bytes do.
        result = function(first.data if first.dtype == np.uint8 else first, *arguments)
    _python_seconds += time.thread_time() - began
    return result


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """A loop that only reads its first argument, whose size tells its work. Compiled, it checks no index."""

    @wraps(function)
    def run(first: Any, *arguments: Any) -> Any:
        global _is_loaded
        if not _is_loaded and first.size < FEWEST_COMPILED_ITEMS and _python_seconds < MOST_PYTHON_SECONDS:
            return _interpret(function, first, arguments)
        _is_loaded, first = True, first.view()
        first.flags.writeable = False  # a writable array would be compiled for separately
        return _compile(function)(first, *arguments)

    return cast(Function, run)
