from random import Random

import numpy as np
import pytest

from tests.helpers import rows
from xel_model.candidates.search import Search, SearchSettings
from xel_model.documents import Document, Mention, make_document
from xel_model.features.coherence import GRAPH_FEATURES, graph_features
from xel_model.networks.records import NIL
from xel_model.networks.saving import build_network
from xel_model.text.passages import split_passages
from xel_model.training.batches import labelled_batches
from xel_model.training.holdout import Hiding, Holdout
from xel_model.training.variation import vary_text

# Only Sevilla FC's article links "Barça" to FC Barcelona; a redirect and a bold name add 0.6.
EXAMPLE = {"page": "Sevilla FC", "counted_links": [{"anchor": "Barça", "title": "FC Barcelona"}]}
TINY = {"filters": 2, "hidden": 2}


def search(kb, hiding=None, text="Barça"):
    passages = list(split_passages(make_document(text, "en", [(0, 5)]), 0))
    view = {"view": Holdout(kb, [EXAMPLE], passages, [hiding])} if hiding else {}
    return Search(kb, "en", passages, SearchSettings((), **view))


def test_a_training_link_is_not_counted_in_its_own_favour(linker):
    whole, held_out = search(linker.kb), search(linker.kb, Hiding())
    assert np.allclose([whole.name_evidence[0], held_out.name_evidence[0]], [1.6, 0.6])
    assert held_out.popularity[0] < whole.popularity[0]
    degree = GRAPH_FEATURES.index("degree")
    assert graph_features(held_out)[0, degree] < graph_features(whole)[0, degree]


def test_hidden_evidence_and_entities(linker):
    assert search(linker.kb, Hiding(0.0, titles_only=True)).name_evidence[0] == 0
    assert len(search(linker.kb, Hiding(entities=["FC Barcelona"])).hits.entity) == 0


def test_varied_text_keeps_mentions_on_their_names():
    text = "The star Lionel Messi played in Madrid. Then he left Madrid, and we saw Messi again."
    document = Document(text, "en", (Mention(9, 21, title="Lionel Messi"), Mention(32, 38, title="Madrid")))
    seen = set()
    for seed in range(200):
        varied = vary_text(document, {"Lionel Messi"}, Random(seed))
        for mention in varied.mentions:
            assert varied.text[mention.start - 1] == " " and not varied.text[mention.end].isalpha()
            seen.add((varied.text[mention.start : mention.end], mention.title, len(varied.mentions) > 2))
    assert {("Messi", "Lionel Messi", False), ("Messi", "Lionel Messi", True), ("MADRID", "Madrid", True)} <= seen


def training_batch(kb, preset, examples, seed=0, **options):
    return labelled_batches(kb, build_network(preset, options, kb), examples, Random(seed), training=True)[0]


@pytest.fixture
def examples(sample):
    return rows(sample.pairs, "train-*")


@pytest.mark.parametrize(
    ("preset", "options"), [("default", {"hiding": False}), ("sil2018", {"chains": False}), ("fl2016", {})]
)
def test_what_a_network_reads_does_not_depend_on_the_right_answers(preset, options, linker, examples):
    unlabelled = [{**e, "mentions": [{**m, "title": None} for m in e["mentions"]]} for e in examples]
    labelled, blind = (training_batch(linker.kb, preset, own, **options) for own in (examples, unlabelled))
    assert (labelled.labels.answer >= 0).any() and (blind.labels.answer == NIL).all()
    np.testing.assert_equal(vars(labelled.inputs), vars(blind.inputs))


@pytest.mark.parametrize("preset", ["sil2018", "fl2016"])
def test_the_papers_presets_train_on_every_ambiguous_mention_and_on_few_others(preset, linker, examples, monkeypatch):
    def list_sizes():
        inputs = training_batch(linker.kb, preset, examples).inputs
        return np.bincount(inputs.mention_index, minlength=len(inputs.query))

    kept = list_sizes()
    monkeypatch.setattr(type(build_network(preset, {}, linker.kb)), "unambiguous_share", 1.0)
    every = list_sizes()
    assert (kept > 1).sum() == (every > 1).sum() > 0 and 0 < (kept <= 1).sum() < (every <= 1).sum() / 4


def test_sil2018_trains_on_chains_though_editors_link_a_name_once(linker):
    text = "Mercury is near the Sun. We saw Mercury at dawn."
    article = EXAMPLE | {"lang": "en", "text": text, "mentions": [{"start": 0, "end": 7, "title": "Mercury (planet)"}]}
    chains = {tuple(training_batch(linker.kb, "sil2018", [article], seed, **TINY).inputs.chain) for seed in range(12)}
    assert chains == {(0,), (0, 0)}
