import random
from dataclasses import replace

import numpy as np
import pytest

from pipelines.quickstart import EXAMPLES
from tests.helpers import both_ways
from xel_model.candidates import by_name
from xel_model.candidates.by_name import NameCache
from xel_model.candidates.hits import Evidence
from xel_model.candidates.near_titles import near_title_hits
from xel_model.candidates.search import Search
from xel_model.documents import Document, Mention
from xel_model.shortlist import shortlisted
from xel_model.text.characters import Lines, all_without_accents, by_sound, lines_by_sound, without_accents
from xel_model.text.passages import Passage


@pytest.mark.parametrize("most_bytes", [0, 8000, 1 << 20])
def test_remembered_names_have_the_candidates_of_a_fresh_search(linker, most_bytes):
    def given(lang, name, **fields):
        return lang, Passage(0, 0, name, (Mention(0, len(name), **fields),))

    cases = [(lang, Passage(0, 0, text, None)) for lang, text in EXAMPLES]
    cases += [given(lang, name) for lang in ("en", "es") for name in ("Sevilla", "Barcelon", "planet", "Qux")]
    cases += [given("es", "Barcelon", candidates=("Sun",))]
    cache = NameCache(most_bytes)
    for lang, passage in random.Random(0).sample(cases * 3, len(cases) * 3):
        fresh, remembered = (
            Search(linker.kb, lang, [passage], replace(linker.settings, cache=used)) for used in (None, cache)
        )
        assert fresh.hits.entity.tolist() == remembered.hits.entity.tolist()
        assert fresh.name_evidence.tolist() == remembered.name_evidence.tolist()
        np.testing.assert_allclose(fresh.hits.evidence, remembered.hits.evidence, atol=1e-5)


def test_titles_of_like_meaning_are_not_sought_for_names_found_in_english(linker, monkeypatch):
    sought, search = [], by_name.near_title_hits
    monkeypatch.setattr(by_name, "near_title_hits", lambda *given: sought.append(1) or search(*given))
    monkeypatch.setattr(by_name, "_POOR_PROMISE", 10)
    settings = replace(linker.settings, cache=NameCache())
    for lang, mentions, total in (("en", None, 0), ("en", (Mention(0, 12),), 1), ("es", None, 2)):
        assert len(Search(linker.kb, lang, [Passage(0, 0, "Lionel Messi", mentions)], settings).hits)
        assert len(sought) == total


def test_the_nearest_titles_are_those_of_a_full_sort(linker):
    index, rng = linker.kb.english.part("clusters"), np.random.default_rng(0)
    titles = index["vectors"]
    blends = np.arange(21)[:, None] > rng.permutation(len(titles))  # of 0 to 20 titles
    vectors = blends * rng.uniform(0.5, 1, blends.shape).astype(np.float32) @ titles
    nearest = [[cosine for cosine in sorted(row)[:-11:-1] if cosine >= 0.35] for row in vectors @ titles.T]
    assert {0, 10} <= set(map(len, nearest))
    for hits in both_ways(lambda: near_title_hits(linker.kb, np.arange(21) + 5, vectors)):
        assert hits.query.tolist() == [query + 5 for query, cosines in enumerate(nearest) for _ in cosines]
        own = titles[[index["entity"].tolist().index(entity) for entity in hits.entity]]
        for cosines in (hits[Evidence.NEAR_TITLE], (vectors[hits.query - 5] * own).sum(axis=1)):
            np.testing.assert_allclose(cosines, np.concatenate(nearest), atol=1e-4)


def test_many_names_are_translated_as_each_one_is():
    rng = random.Random(0)
    for _ in range(200):
        names = ["".join(rng.choices("aé \0\u0301ø한美西\ud800ー😀" + "\n" * rng.randrange(2), k=rng.randrange(4)))]
        names += ["".join(rng.choices("aé\u0301한美", k=rng.randrange(4))) for _ in range(rng.randrange(3))]
        assert all_without_accents(names) == list(map(without_accents, names))
        assert lines_by_sound(Lines.of(names)).strings() == list(map(by_sound, names))


def test_a_shortlist_leads_back_to_every_mention_and_candidate(linker):
    text = "Barcelona beat Sevilla. Mercury, Barcelon and Mercury saw Lionel Messi. " * 5
    (search,) = linker.search([Document(text + "See FC Barcelona.", "en")])
    narrow, shortlist = shortlisted(search)
    assert len(narrow.mentions) < len(search.mentions) and len(narrow.hits) < len(search.hits)
    assert narrow.mentions.query[shortlist.mention].tolist() == search.mentions.query.tolist()
    scored = np.flatnonzero(shortlist.candidate >= 0)
    stand_in = shortlist.candidate[scored]
    assert (
        narrow.hits.entity[narrow.candidate_hit[stand_in]] == search.hits.entity[search.candidate_hit[scored]]
    ).all()
    assert (narrow.candidate_mention[stand_in] == shortlist.mention[search.candidate_mention[scored]]).all()
    assert set(stand_in) == set(range(len(narrow.candidate_hit)))
