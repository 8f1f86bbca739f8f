"""Do the word vectors cover a language? Its titles are matched against their English translations to see."""

from collections import Counter

import numpy as np

from transforms.execution.tasks import Counts, Target
from xel_model.arrays import mix
from xel_model.kb.catalog import Catalog
from xel_model.kb.entities import is_english_code
from xel_model.storage.columns import Columns
from xel_model.text.languages import ENGLISH
from xel_model.text.titles import without_qualifier
from xel_model.text.tokens import Tokens
from xel_model.vector_math import unit_rows
from xel_model.vectors.space import Space, SpaceParts

_SAMPLE = 400
_FEWEST_PAIRS = 50
_LOWEST_HIT_RATE = 0.05  # chance is 1 in _SAMPLE


def check_coverage(target: Target, lang: str, catalogs: list[str], space: SpaceParts, english_entities: str) -> Counts:
    own, english = Catalog(catalogs[0], lang), Catalog(catalogs[1], ENGLISH)
    mapped = np.flatnonzero(is_english_code(own["entity"]))
    rows = np.random.default_rng(0).choice(mapped, min(len(mapped), _SAMPLE * 20), replace=False)
    titles = list(map(without_qualifier, own.strings("title", rows)))
    ours, theirs = Tokens(titles), Tokens(english.strings("title", own["entity"][rows]))
    # Titles that begin a word alike would match in any language.
    alike = np.isin(mix(ours.bare_hashes(2), ours.owner), mix(theirs.bare_hashes(2), theirs.owner))
    source = unit_rows(Space(space).embed(titles))
    translated = np.setdiff1d(np.arange(len(rows)), ours.owner[alike])
    # Words that the vectors lack do no harm; wrong vectors do.
    known = translated[source[translated].any(axis=1)][:_SAMPLE]
    similarity = source[known] @ unit_rows(Columns(english_entities)["title_vector"][own["entity"][rows[known]]]).T
    hits = int((similarity.diagonal() >= similarity.max(axis=1, initial=1e-6)).sum())
    lacking = len(translated) >= _FEWEST_PAIRS and hits < _LOWEST_HIT_RATE * max(len(known), _FEWEST_PAIRS)
    return Counter(titles_checked=len(known), titles_aligned=hits, lacks_vectors=int(lacking))
