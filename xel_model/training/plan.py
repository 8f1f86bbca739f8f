"""The networks that a run starts from, and the courses that it takes them through."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import pyarrow as pa

from xel_model.errors import UserError
from xel_model.kb.reader import KnowledgeBase
from xel_model.networks.base import Network
from xel_model.networks.contextual import ContextualNetwork
from xel_model.networks.ranking import DefaultConfig
from xel_model.networks.saving import build_network, load_networks
from xel_model.storage import files
from xel_model.stored_model import CONFIG, CONTEXTUAL, DEFAULT, ENCODER, RANKER, TAGGER, check_model
from xel_model.tagging.network import TaggerNetwork
from xel_model.training.joint_course import joint_course
from xel_model.training.pair_sets import Split
from xel_model.training.processes import Processes
from xel_model.training.ranker_course import ranker_course
from xel_model.training.tagger_course import tagger_course
from xel_model.training.trainer import Course, Schedule


@dataclass(frozen=True)
class Start:
    preset: str
    network: Network
    tagger: TaggerNetwork | None = None
    fingerprint: str | None = None  # of the model that they come from


def new_start(preset: str | None, options: dict[str, Any] | None, kb: KnowledgeBase) -> Start:
    return Start(preset or DEFAULT, build_network(preset or DEFAULT, options or {}, kb))


def stored_start(model: str, preset: str | None, options: dict[str, Any] | None, kb: KnowledgeBase) -> Start:
    fingerprint, config = check_model(model, kb)["fingerprint"], files.read_json(f"{model}/{CONFIG}")
    if (config["preset"], preset) == (DEFAULT, CONTEXTUAL):
        if kept := sorted({option.name for option in fields(DefaultConfig)} & set(options or ())):
            raise UserError(f"--from keeps a model's options. Leave out --set {kept[0]}.")
        base, tagger = load_networks(model, kb)
        network = build_network(CONTEXTUAL, config["options"] | (options or {}), kb)
        network.get_submodule("base").load_state_dict(base.state_dict())
        return Start(CONTEXTUAL, network, tagger, fingerprint)
    if options or preset not in (None, config["preset"]):
        raise UserError("--from keeps a model's preset and options. Leave out --preset and --set.")
    return Start(config["preset"], *load_networks(model, kb), fingerprint)


class Stage(NamedTuple):
    subject: str  # for the user to read
    course: Course


def plan_stages(
    start: Start,
    tagger: TaggerNetwork | None,
    kb: KnowledgeBase,
    splits: tuple[Split, Split],
    texts: pa.Table,
    schedule: Schedule,
    processes: Processes,
) -> dict[str, Stage]:
    """In order. Before its encoder, the contextual preset trains what it lacks of a default model."""
    stages, network, mentions = {}, start.network, splits[0].mentions
    contextual = network if isinstance(network, ContextualNetwork) else None
    if mentions and not (contextual and start.fingerprint):
        course = ranker_course(contextual.base if contextual else network, kb, splits, schedule, processes)
        stages[RANKER] = Stage(f"the {start.preset} preset on {mentions:,} mentions", course)
    if tagger and len(texts) and not (contextual and start.tagger):
        course = tagger_course(tagger, kb, texts, schedule, processes, is_new=not start.tagger)
        stages[TAGGER] = Stage(f"the name tagger on {len(texts):,} short texts", course)
    if contextual:
        own = schedule if start.fingerprint else replace(schedule, learning_rate=None)
        course = joint_course(contextual, tagger, kb, splits, texts, own, processes)
        stages[ENCODER] = Stage(f"the encoder for {course.steps:,} steps", course)
    return stages
