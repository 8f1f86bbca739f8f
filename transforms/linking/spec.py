"""A linker as a value that can be sent to workers."""

import logging
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache

from xel_model import entity_lists
from xel_model.candidates.detection import DEFAULT_LINK_RATE
from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.linker import Linker
from xel_model.model import Model
from xel_model.storage import files
from xel_model.storage.backends import FileInfo
from xel_model.storage.output import read_manifest
from xel_model.stored_model import check_model
from xel_model.text.user_files import read_list

_loading = threading.RLock()


@dataclass(frozen=True)
class LinkerSpec:
    kb: str
    model: str | None
    fingerprints: tuple[str, str | None]
    top: int = 5
    concepts: bool = False
    link_rate: float = DEFAULT_LINK_RATE
    types: tuple[str, ...] | None = None
    allow: FileInfo | None = None
    deny: FileInfo | None = None
    ignore_unknown: bool | None = None  # None, as in the settings of an output of 0.2.0
    detector: tuple[str, ...] | None = None

    @classmethod
    def of(cls, kb: str, model: str | None, **options: object) -> "LinkerSpec":
        """Checks that the KB and the model are whole and fit each other."""
        opened = KnowledgeBase(kb)
        model = files.absolute(model) if model else opened.bundled_model
        fingerprints = opened.manifest["fingerprint"], check_model(model, opened)["fingerprint"] if model else None
        return cls(opened.path, model, fingerprints, **options)  # type: ignore[arg-type]

    def open(self, device: str = "cpu") -> Linker:
        """One linker for each process, whatever the number of threads."""
        with _loading:
            return _open(self, device)

    def open_in_worker(self) -> Linker:
        log = logging.getLogger(entity_lists.__name__)
        with _loading:
            log.disabled = True  # the launcher has warned of unknown lines
            try:
                linker = self.open()
            finally:
                log.disabled = False
        if linker.model and (torch := sys.modules.get("torch")):  # workers fill the cores already
            torch.set_num_threads(1)
        return linker

    def warm_up(self) -> None:
        self.open_in_worker().link("Paris", "en", [(0, 5)])


@lru_cache(maxsize=8)
def _open(spec: LinkerSpec, device: str) -> Linker:
    kb, model = KnowledgeBase(spec.kb, spec.fingerprints[0]), None
    if spec.model and read_manifest(spec.model)["fingerprint"] != spec.fingerprints[1]:
        raise UserError(f"{spec.model} changed while the job ran. Run it again with --overwrite.")
    for file in filter(None, (spec.allow, spec.deny)):
        if files.stat(file.path) != file:
            raise UserError(f"{file.path} changed while the job ran. Run it again with --overwrite.")
    allow, deny = (read_list(file.path) if file else None for file in (spec.allow, spec.deny))
    if spec.model:
        model = Model.load(spec.model, kb, device)
    return Linker(
        kb,
        model,
        top=spec.top,
        concepts=spec.concepts,
        link_rate=spec.link_rate,
        types=spec.types,
        allow=allow,
        deny=deny,
        ignore_unknown=bool(spec.ignore_unknown),
        detector=spec.detector,
    )
