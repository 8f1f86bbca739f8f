"""A folder of flat binary columns: written by appending, read through memory maps."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import xxhash

from xel_model.arrays import Array, Arrays, offsets_of
from xel_model.errors import UserError
from xel_model.storage import files
from xel_model.storage.cache import local_copy

LAYOUT = "columns.json"


class ColumnWriter:
    def __init__(self, folder: str, stack: ExitStack) -> None:
        self._folder = folder
        self._stack = stack
        self._files: dict[str, tuple[IO[bytes], xxhash.xxh3_64]] = {}
        self._totals: dict[str, int] = {}
        self.layout: dict[str, dict[str, Any]] = {}

    def append(self, **columns: Array) -> None:
        for name, values in columns.items():
            if name not in self._files:
                file = self._stack.enter_context(files.writing_bytes(f"{self._folder}/{name}.bin"))
                self._files[name] = file, xxhash.xxh3_64()
                self.layout[name] = {"dtype": values.dtype.str, "shape": [0, *values.shape[1:]], "size": 0}
            file, digest = self._files[name]
            entry = self.layout[name]
            data = np.ascontiguousarray(values, entry["dtype"]).reshape(-1).view(np.uint8).data
            file.write(data)
            digest.update(data)
            entry["shape"][0] += len(values)
            entry["size"] += len(data)
            entry["checksum"] = digest.hexdigest()

    def append_offsets(self, name: str, lengths: Array) -> None:
        """Extend the offsets of a ragged column by rows of these lengths."""
        offsets = offsets_of(lengths) + self._totals.get(name, 0)
        self.append(**{name: offsets[1:] if name in self._totals else offsets})
        self._totals[name] = int(offsets[-1])

    def append_strings(self, name: str, strings: list[str] | pa.Array | pa.ChunkedArray) -> None:
        column = pa.array(strings, pa.large_string()) if isinstance(strings, list) else strings.cast(pa.large_string())
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        offsets = np.frombuffer(column.buffers()[1], np.int64)[column.offset :][: len(column) + 1]
        self.append_offsets(f"{name}_offsets", np.diff(offsets))
        self.append(**{name: np.frombuffer(column.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]})


@contextmanager
def writing_columns(folder: str, existing: dict[str, Any] | None = None) -> Iterator[ColumnWriter]:
    """Write a folder of columns, or add to one whose layout is `existing`."""
    with ExitStack() as stack:
        writer = ColumnWriter(folder, stack)
        yield writer
    files.write_json(f"{folder}/{LAYOUT}", (existing or {}) | writer.layout)


class Columns:
    def __init__(self, folder: str) -> None:
        if not files.stat(f"{folder}/{LAYOUT}"):
            raise UserError(f"{folder} is missing. Restore it, or make it again with --overwrite.")
        self.folder = folder
        self.layout = files.read_json(f"{folder}/{LAYOUT}")
        self._arrays: Arrays = {}

    def __getstate__(self) -> dict[str, Any]:
        """Another process maps the files for itself."""
        return vars(self) | {"_arrays": {}}

    def _map(self, name: str, dtype: str, shape: list[int], size: int, checksum: str) -> Array:
        with open(local_copy(f"{self.folder}/{name}.bin", size, checksum), "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
        return np.frombuffer(data, dtype).reshape(shape)

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            try:
                self._arrays[name] = self._map(name, **self.layout[name])
            except (KeyError, TypeError, ValueError) as error:
                raise UserError(
                    f"{self.folder}/{LAYOUT} is damaged. Restore it, or make it again with --overwrite."
                ) from error
        return self._arrays[name]

    def string_array(self, name: str, rows: Array) -> pa.Array:
        offsets = self[f"{name}_offsets"]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self[name])]
        return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers).take(rows)

    def strings(self, name: str, rows: Array) -> list[str]:
        return self.string_array(name, rows).to_numpy(zero_copy_only=False).tolist()
