"""What a set-up will take, projected from the sizes of its dumps and the rates in docs/benchmarks.md."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipelines.download import disk_needed
from transforms.dumps.releases import Release
from xel_model.bundles import KB
from xel_model.storage import files
from xel_model.storage.backends import is_remote
from xel_model.storage.cache import cache_folder

GB = 10**9
MEMORY_PER_WORKER = 4 * GB
# English Wikipedia: 25 GB of dumps hold 100 GB of XML, and give a KB of 80 GB, of which 15 GB are its index.
_XML_PER_DUMP_BYTE, _KB_PER_DUMP_BYTE, _INDEX_PER_DUMP_BYTE = 4, 3.2, 0.6
_FIXED_BYTES = GB  # word vectors, pairs and the model
_XML_BYTES_PER_CORE_SECOND = 5.8e6
_TRAINING_SECONDS = 12 * 60
DOWNLOAD_BYTES_PER_SECOND = 4e6  # assumed


@dataclass(frozen=True)
class Estimate:
    dump_bytes: int
    disk_bytes: int  # still to be written on this machine
    free_bytes: int
    memory_bytes: int
    workers: int
    download_hours: float
    build_core_hours: float
    training_hours: float

    @property
    def hours(self) -> float:
        return self.download_hours + self.build_core_hours / self.workers + self.training_hours


def workers_that_fit(cores: int) -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(cores, round(memory / MEMORY_PER_WORKER)))


def _free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def estimate(releases: Sequence[Release], root: str, dumps: str, workers: int) -> Estimate:
    size = sum(release.size for release in releases)
    fetched = {os.path.basename(info.path) for info in files.walk(dumps)}
    to_fetch = sum(file.size for release in releases for file in release.files if file.name not in fetched)
    if is_remote(root):  # training still copies the index to this machine
        folder, to_build = cache_folder(), size * _INDEX_PER_DUMP_BYTE + _FIXED_BYTES
    else:
        built = sum(info.size for info in files.walk(f"{root}/{KB}"))
        folder, to_build = Path(root), max(0, size * _KB_PER_DUMP_BYTE + _FIXED_BYTES - built)
    return Estimate(
        dump_bytes=size,
        disk_bytes=disk_needed(releases, dumps) + round(to_build),
        free_bytes=_free_bytes(folder),
        memory_bytes=workers * MEMORY_PER_WORKER,
        workers=workers,
        download_hours=to_fetch / DOWNLOAD_BYTES_PER_SECOND / 3600,
        build_core_hours=size * _XML_PER_DUMP_BYTE / _XML_BYTES_PER_CORE_SECOND / 3600,
        training_hours=_TRAINING_SECONDS / 3600,
    )


def describe_estimate(expected: Estimate, releases: Sequence[Release]) -> str:
    wikis = ", ".join(f"{release.lang} of {release.date}" for release in releases)
    return (
        f"The dumps are {expected.dump_bytes / GB:,.1f} GB: {wikis}. Projected from measurements on smaller wikis:\n"
        f"  Disk    {expected.disk_bytes / GB:,.1f} GB more, of {expected.free_bytes / GB:,.1f} GB free\n"
        f"  Memory  up to {expected.memory_bytes / GB:,.0f} GB, for {expected.workers} worker(s) on this machine\n"
        f"  Hours   {expected.hours:,.1f}: {expected.download_hours:,.1f} to download at "
        f"{DOWNLOAD_BYTES_PER_SECOND / 1e6:.0f} MB/s, {expected.build_core_hours / expected.workers:,.1f} to build "
        f"({expected.build_core_hours:,.1f} core-hours), {expected.training_hours:,.1f} to train"
    )
