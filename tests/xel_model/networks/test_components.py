"""Each component of each preset learns, alone, a task that the network cannot learn without it."""

from random import Random

import numpy as np
import pytest
import torch

from pipelines.cli import main
from tests import toy_wiki as tasks
from xel_model import Linker
from xel_model.candidates.search import Search, SearchSettings
from xel_model.documents import Mention
from xel_model.kb.reader import KnowledgeBase
from xel_model.model import Model
from xel_model.networks.devices import to_device
from xel_model.networks.layers.fine_context import FineContext
from xel_model.networks.saving import build_network
from xel_model.text.passages import Passage
from xel_model.training.batches import labelled_batches
from xel_model.training.holdout import Hiding, Holdout
from xel_model.training.processes import Processes
from xel_model.training.trainer import Course, fit

CPU = torch.device("cpu")
TRAINING_FAMILIES, HELD_OUT_FAMILIES = 32, 20


def switched_off(names):
    return dict.fromkeys(names.split(), False)


BARE = {
    "sil2018": switched_off("chains page_embedding first_paragraph lstms lexical binning ldc mpcm balanced")
    | {"filters": 16, "hidden": 16, "bins": 20, "ldc_filters": 8, "perspectives": 4, "dropout": 0.0},
    "fl2016": switched_off("sparse convolutions latent_queries") | {"filters": 16},
    "default": switched_off("similar longer_names nicknames near_titles context_words graph second_pass hiding")
    | {"hidden": 16, "projection": 0},
}
# The preset, the component, its task, and what is there both with the component and without it.
CASES = [
    ("sil2018", {"page_embedding": True}, tasks.cue_words, {}),
    ("sil2018", {"first_paragraph": True}, tasks.cue_words, {}),
    ("sil2018", {"mpcm": True}, tasks.cue_words, {}),
    ("sil2018", {"lstms": True}, tasks.word_order, {}),
    ("sil2018", {"ldc": True}, tasks.words_of_the_page, {}),
    ("sil2018", {"ldc": True, "ldc_orthogonal": True}, tasks.words_of_the_page, {}),
    ("sil2018", {"lexical": True}, tasks.qualifier, {}),
    ("sil2018", {"binning": True}, tasks.second_likeliest, {"hidden": 1}),
    ("sil2018", {"chains": True}, tasks.cue_in_another_sentence, {"page_embedding": True}),
    ("sil2018", {"tuned_words": 1000}, tasks.words_with_one_vector, {"page_embedding": True}),
    ("fl2016", {"convolutions": True}, tasks.cue_words, {}),
    ("fl2016", {"sparse": True}, tasks.second_likeliest, {}),
    ("fl2016", {"latent_queries": True}, tasks.last_of_two_names, {"sparse": True}),
    ("default", {"similar": True}, tasks.misspelt_name, {}),
    ("default", {"longer_names": True}, tasks.surname_after_full_name, {}),
    ("default", {"nicknames": True}, tasks.nickname, {}),
    ("default", {"near_titles": True}, tasks.translation, {}),
    ("default", {"context_words": True}, tasks.words_of_the_page, {}),
    ("default", {"projection": 4}, tasks.cue_words, {"context_words": True}),
    ("default", {"graph": True}, tasks.linked_neighbour, {}),
    ("default", {"second_pass": True}, tasks.like_another_answer, {}),
]


@pytest.fixture(scope="module")
def wiki():
    return tasks.ToyWiki(TRAINING_FAMILIES + HELD_OUT_FAMILIES)


@pytest.fixture(scope="module")
def kb(wiki, tmp_path_factory):
    wiki.write(folder := tmp_path_factory.mktemp("toy"))
    options = ["--out", folder / "kb", "--vectors", folder / "en.vec", "--direct_num_workers", 1]
    assert main(list(map(str, ["build-kb", folder / "dumps", *options]))) == 0
    return KnowledgeBase(folder / "kb")


def examples(wiki, task, *, held_out=False):
    wiki.random.seed(int(held_out))
    families = wiki.families[TRAINING_FAMILIES:] if held_out else wiki.families[:TRAINING_FAMILIES]
    return [tasks.example(task, family, k) for family in families for k in (0, 1)]


@pytest.fixture
def trained(wiki, kb, tmp_path_factory):
    def train(preset, options, task, variations=1, steps=60, rate=0.05):
        torch.manual_seed(0)
        network, own = build_network(preset, BARE[preset] | options, kb), examples(wiki, task)
        batches = [labelled_batches(kb, network, own, Random(seed), training=True) for seed in range(variations)]
        stream = [[to_device(batches[step % variations][0], CPU)] for step in range(steps)]
        course = Course(
            network, network.optimiser(), rate, steps, lambda _: stream, lambda b: network(b.inputs, b.labels).loss
        )
        fit(course, 0, Processes(0, 1, CPU), 0, str(tmp_path_factory.mktemp("run") / "checkpoint"), lambda *_: None)
        return network.eval()

    return train


def held_out_accuracy(wiki, kb, network, task):
    documents = examples(wiki, task, held_out=True)
    said = [links[-1].title for links in Linker(kb, Model(network)).link_many(documents)]
    return np.mean(
        [title == document["mentions"][-1]["title"] for title, document in zip(said, documents, strict=True)]
    )


@pytest.mark.parametrize(
    ("preset", "component", "task", "besides"), CASES, ids=[f"{case[0]}-{[*case[1]][-1]}" for case in CASES]
)
def test_a_component_learns_its_task(preset, component, task, besides, wiki, kb, trained):
    with_it, without_it = (
        held_out_accuracy(wiki, kb, trained(preset, besides | options, task), task) for options in (component, {})
    )
    assert with_it >= 0.85 and without_it <= 0.7, (with_it, without_it)


def test_hiding_teaches_nil_from_texts_that_have_none(wiki, kb, trained, monkeypatch):
    monkeypatch.setattr("xel_model.training.variation._HIDDEN_ENTITIES", 0.25)  # enough for so short a training

    def accuracy(hiding):
        network = trained("default", {"context_words": True, "hiding": hiding}, tasks.always_a_page, 10, steps=120)
        return held_out_accuracy(wiki, kb, network, tasks.page_or_none)

    with_it, without_it = accuracy(True), accuracy(False)
    assert with_it >= 0.85 and without_it <= 0.7, (with_it, without_it)


def test_the_papers_optimiser_learns(wiki, kb, trained):
    network = trained("sil2018", {"lexical": True, "binning": True, "sgd": True}, tasks.qualifier, rate=0.3)
    assert held_out_accuracy(wiki, kb, network, tasks.qualifier) >= 0.85


@pytest.mark.parametrize(("balanced", "odds"), [(True, 1), (False, 1 / 2)])
def test_balanced_pairs_give_even_odds_to_one_of_three_lookalikes(balanced, odds, wiki, kb, trained):
    network = trained("sil2018", {"balanced": balanced}, tasks.words_of_the_page)
    held_out = examples(wiki, tasks.words_of_the_page, held_out=True)
    (batch,) = labelled_batches(kb, network, held_out, Random(0), training=False)
    assert network(to_device(batch.inputs, CPU)).candidates.exp().mean().item() == pytest.approx(odds, abs=0.1)


def test_the_lstm_branch_is_alive_at_its_full_size():
    torch.manual_seed(0)
    layer, words = FineContext(384, 300, 10), torch.nn.functional.normalize(torch.randn(200, 384))
    outputs = []
    layer.tensor.register_forward_hook(lambda *arguments: outputs.append(arguments[-1]))
    result = layer(words, *torch.randint(1, 200, (2, 30, 6)), torch.arange(30), 30)
    assert 0.1 < outputs[0].std(0).mean() < 0.35 and result.std(0).mean() > 0.1


@pytest.mark.parametrize("linked", [0, 1])
def test_an_articles_own_link_does_not_break_a_tie_in_its_favour(linked, wiki, kb):
    family = wiki.families[0]
    title, passages = family.by_topic[linked].title, [Passage(0, 0, family.name, (Mention(0, len(family.name)),))]
    view = Holdout(kb, [{"page": None, "counted_links": [{"anchor": "it", "title": title}]}], passages, [Hiding()])
    found = Search(kb, "en", passages, SearchSettings((), view=view)).substrings
    assert dict(zip(kb.titles(found.entity), found.rank, strict=True))[title] == 1
