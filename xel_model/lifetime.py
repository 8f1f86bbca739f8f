"""How xel's own processes live and end."""

import atexit
import gc
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def collect_seldom() -> None:
    """Imports and tasks make millions of objects, and hardly any cycles."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def exit_quickly(work: Callable[[], int]) -> NoReturn:
    """Exit with the status that `work` gives. Taking Beam's modules apart, as Python would, costs half a second."""
    status = None

    @atexit.register  # before those of the work, so that it runs after them
    def leave() -> None:
        if status is not None:
            with suppress(OSError):  # Python reports that as it goes on
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(status)

    sys.exit(status := work())


def exit_with_parent() -> None:
    """A child of `multiprocessing` must not outlive its parent, even one that was killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
