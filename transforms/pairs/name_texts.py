"""The tagger's training text for one language: its own pages where they have links, and glosses where too few do."""

from collections import Counter
from collections.abc import Iterable, Iterator
from random import Random

import numpy as np

from transforms.execution.tasks import Counts, Target
from transforms.pairs.glosses import Unit, forms_of_address, glossed, units_of, with_other_names
from transforms.pairs.snippets import page_snippets
from transforms.pairs.stand_ins import StandIns
from xel_model.kb.reader import KnowledgeBase, Wiki
from xel_model.storage.tables import writing_table
from xel_model.text.tokens import Tokens
from xel_model.training.name_sets import DOUBTFUL, NAME_SCHEMA, NAMES, NamedTexts

_ENGLISH_SHARES = 3
_CHARACTERS_PER_UNSPACED = 4  # such a character costs the tagger as much as this many letters
_GLOSSED_SHARE = 0.9  # of a language's text that is missing
_TITLES_SAMPLED = 1000
_RENAMED_SHARE = 0.25


def character_quotas(kb: KnowledgeBase, total: int) -> dict[str, int]:
    shares = {lang: _ENGLISH_SHARES if kb.wikis[lang] is kb.english else 1 for lang in kb.languages}
    return {lang: total * share // sum(shares.values()) for lang, share in shares.items()}


def _character_cost(wiki: Wiki) -> int:
    rows = np.arange(0, len(wiki.catalog), len(wiki.catalog) // _TITLES_SAMPLED + 1)
    return _CHARACTERS_PER_UNSPACED if Tokens(wiki.catalog.strings("title", rows)).is_mostly_unspaced else 1


def _units(kb: KnowledgeBase, wiki: Wiki, quota: int, seed: int) -> list[list[Unit]]:
    sampled = page_snippets(kb, wiki, quota // _character_cost(wiki), seed)
    return [units for named in sampled for units in units_of(wiki, named)]


def _texts(kb: KnowledgeBase, wiki: Wiki, quota: int, seed: int) -> Iterator[NamedTexts]:
    cost, random, stand_ins = _character_cost(wiki), Random(seed), StandIns(kb, wiki, quota)
    missing = quota
    addresses: list[str] = []
    for named in page_snippets(kb, wiki, quota // (cost * (1 + stand_ins.is_unspaced)), seed):
        yield named
        missing -= cost * (1 + stand_ins.is_unspaced) * sum(map(len, named.texts))
        own = list(units_of(wiki, named))
        addresses += forms_of_address(own)
        # Where no capitals mark the names that editors left unlinked, renamed text is the surer teacher.
        for share in (1, 1) if stand_ins.is_unspaced else (_RENAMED_SHARE,):
            yield with_other_names([units for units in own if random.random() < share], stand_ins, addresses, random)
    if missing < quota / 2 or wiki is kb.english or not wiki.has_vectors or not stand_ins.words.all:
        return
    # Text in a script of the same kind has more of the language's habits than English has.
    linked = (other for other in map(kb.wiki, kb.languages) if other.has_vectors and kb.links_per_article(other.lang))
    alike = [other for other in linked if other not in (wiki, kb.english) and _character_cost(other) == cost]
    sources = [kb.english, *alike[:1]]
    for source in sources:
        if units := _units(kb, source, int(missing * _GLOSSED_SHARE / len(sources)), seed + wiki.slot):
            yield glossed(units, source, stand_ins, random)


def write_name_texts(target: Target, texts: Iterable[tuple[str, NamedTexts]]) -> Counts:
    """Each batch of texts comes with its language."""
    counts: Counts = Counter()
    with writing_table(target.file(NAMES + "-{}.parquet"), NAME_SCHEMA) as writer:
        for lang, named in texts:
            writer.write_table(named.to_table(lang))
            counts.update(tagger_texts=len(named.texts), tagger_names=int((named.spans.label != DOUBTFUL).sum()))
    return counts


def names_from_wiki(target: Target, kb: str, kb_fingerprint: str, lang: str, quota: int, seed: int) -> Counts:
    opened = KnowledgeBase(kb, kb_fingerprint)
    return write_name_texts(target, ((lang, named) for named in _texts(opened, opened.wiki(lang), quota, seed)))
