"""Does the default tagger gain from the labels of a contextual model?

Writes two copies of --model with a new tagger: `taught` learns from the pairs as --teacher relabels them, and
`control` from the pairs as they are. Measure both with `raw_text`.
"""

import multiprocessing
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from benchmarks.measure import arguments
from transforms.execution.workers import available_cores
from xel_model.candidates.known_names import known_names, without_overlaps
from xel_model.kb.reader import KnowledgeBase
from xel_model.model import Model
from xel_model.networks.devices import choose_device
from xel_model.networks.saving import build_tagger, load_networks, save_networks
from xel_model.storage import files
from xel_model.storage.output import Output, table_files
from xel_model.stored_model import DEFAULT
from xel_model.text.tokens import Tokens
from xel_model.training.name_sets import DOUBTFUL, NAMES, NO_NAME, NamedTexts, Spans, read_name_texts
from xel_model.training.processes import Processes
from xel_model.training.tagger_course import tagger_course
from xel_model.training.trainer import Schedule, fit

_SURE, _POSSIBLE = 0.7, 0.2
_TEXTS_AT_ONCE = 100


def _taught_spans(teacher: Model, kb: KnowledgeBase, lang: str, named: NamedTexts) -> Spans:
    """Linked names stay. Elsewhere the teacher's sure names are added, and its possible ones are doubtful."""
    tokens, settings = Tokens(named.texts), teacher.search_settings()
    assert settings.tagger and settings.encode
    pieces, known = kb.vocabulary(lang).pieces(tokens), known_names(kb, lang, tokens)
    found = settings.tagger.tag(lang, tokens, pieces, settings.encode(tokens), known)
    found = found.take(np.argsort(-found.chance)[: (found.chance >= _POSSIBLE).sum()])
    given = named.spans.take(~np.isin(named.spans.label, (DOUBTFUL, NO_NAME)))
    guessed = np.where(found.chance >= _SURE, found.types.argmax(1), DOUBTFUL)
    both = Spans(*map(np.append, given, (tokens.start[found.first], tokens.end[found.last - 1], guessed)))
    size = sum(len(text) + 1 for text in named.texts)
    kept = both.take(without_overlaps(both.start, both.end, np.arange(len(both.start)), size))
    return kept.take(np.argsort(kept.start))


def relabel(path: str, options: Namespace) -> pa.Table:
    torch.set_num_threads(1)
    kb, texts = KnowledgeBase(options.kb), read_name_texts([path])
    teacher, lang = Model.load(str(options.teacher), kb, options.device), texts["lang"][0].as_py()
    tables = []
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        named = NamedTexts.of(texts.slice(first, _TEXTS_AT_ONCE))
        tables.append(NamedTexts(named.texts, _taught_spans(teacher, kb, lang, named)).to_table(lang))
    return pa.concat_tables(tables)


def train_student(name: str, texts: pa.Table, options: Namespace) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    kb, out = KnowledgeBase(options.kb), str(options.work / name)
    ranker, old = load_networks(str(options.model), kb)
    assert old
    tagger, processes = build_tagger(old.config, kb), Processes(0, 1, choose_device(options.device))
    course = tagger_course(tagger, kb, texts, Schedule(max_steps=options.steps), processes, is_new=True)
    fit(course, 0, processes, available_cores() // 4, f"{out}.run", lambda *_: None)
    files.remove(f"{out}.run")
    output = Output(out, "model", [], {})
    output.claim(overwrite=True)
    stored = save_networks(ranker, tagger, DEFAULT, kb, out)
    output.finish(files.fingerprint(stored), **stored)


def main() -> None:
    options = arguments(__doc__, ["kb", "pairs", "model", "teacher"], device="auto", steps=0)
    paths = table_files(str(options.pairs), NAMES)
    with ProcessPoolExecutor(available_cores(), multiprocessing.get_context("spawn")) as pool:
        control = pool.submit(train_student, "control", read_name_texts(paths), options)
        taught = pa.concat_tables(pool.map(partial(relabel, options=options), paths)).combine_chunks()
        pool.submit(train_student, "taught", taught, options).result()
        control.result()


if __name__ == "__main__":
    main()
