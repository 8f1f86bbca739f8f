"""How xel's own processes live and end."""

import gc
import multiprocessing
import os
import threading

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def collect_seldom() -> None:
    """Imports and tasks make millions of objects, and hardly any cycles."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def exit_with_parent() -> None:
    """A child of `multiprocessing` must not outlive its parent, even one that was killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
