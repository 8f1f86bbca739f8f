"""The default networks train in PyTorch and link in NumPy."""

import pickle
import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch

from pipelines.quickstart import EXAMPLES
from tests.helpers import both_ways, documents, labelled
from xel_model import Linker
from xel_model.candidates.known_names import known_names
from xel_model.kb.reader import KnowledgeBase
from xel_model.model import Model
from xel_model.networks.ranking import FixedRanker
from xel_model.networks.saving import build_network, build_tagger
from xel_model.tagging.layers import TaggerConfig
from xel_model.tagging.places import describe_places
from xel_model.tagging.tagger import Tagger
from xel_model.tagging.words import describe_words
from xel_model.text.tokens import Tokens
from xel_model.training.batches import labelled_batches
from xel_model.training.pair_sets import TRAIN, open_split


def random_weights(network):
    torch.manual_seed(0)
    for weights in network.eval().requires_grad_(False).parameters():
        weights.normal_(0, 0.1)
    return {name: values.numpy() for name, values in network.state_dict().items()}


def some_examples(sample):
    return [row for table in open_split(str(sample.pairs), TRAIN).read((0, 0)) for row in table.to_pylist()][:8]


def test_the_ranker_gives_the_same_in_both(linker, sample):
    network = build_network("default", {"hidden": 24}, linker.kb)
    fixed = FixedRanker(network.config, random_weights(network))
    (batch,) = labelled_batches(linker.kb, network, some_examples(sample), Random(0), training=True)
    expected = vars(network.predict(batch.inputs))
    for name, values in vars(fixed.predict(batch.inputs)).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-5)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_tagger_gives_the_same_in_both(lang, linker):
    kb, tokens = linker.kb, Tokens([text for _, text in EXAMPLES])
    network = build_tagger(TaggerConfig(["en"], 8), kb)
    places = describe_places(kb, lang, tokens, kb.vocabulary(lang).pieces(tokens), known_names(kb, lang, tokens))
    words, first = describe_words(kb, lang, tokens.spellings(tokens.distinct.example)), np.arange(len(tokens) - 3)

    def judged(tagger):
        hidden = tagger.encode_places(places, tagger.encode_words(words, kb.vocabulary(lang), lang))
        return tagger.judge_spans(places, hidden, np.asarray(tagger.mark_edges(hidden)), first, first + 1 + first % 3)

    in_numpy = judged(Tagger(network.config, random_weights(network), kb))
    np.testing.assert_allclose(in_numpy, judged(network), atol=1e-4)
    with torch.autocast("cpu", torch.bfloat16):  # as some CPUs train it
        np.testing.assert_allclose(in_numpy, judged(network), atol=0.1)


def test_a_text_is_tagged_alike_whatever_stands_beside_it(linker):
    network, kb = build_tagger(TaggerConfig(["en"], 8), linker.kb), linker.kb
    tagger = Tagger(network.config, random_weights(network), kb)

    def judged(texts, own):
        tokens = Tokens(texts)
        places = describe_places(kb, "en", tokens, kb.vocabulary("en").pieces(tokens), known_names(kb, "en", tokens))
        words = describe_words(kb, "en", tokens.spellings(tokens.distinct.example))
        hidden = tagger.encode_places(places, tagger.encode_words(words, kb.vocabulary("en"), "en"))
        first = np.flatnonzero(tokens.owner == own)
        return tagger.judge_spans(places, hidden, tagger.mark_edges(hidden), first, first + 1)

    text = "Messi left Spain"
    np.testing.assert_allclose(judged([text], 0), judged(["Venus shines", text, "Mercury"], 1), atol=1e-4)


def test_compiled_loops_link_as_python_does(sample, linker):
    network = build_tagger(TaggerConfig(["en", "es"], 8), linker.kb)
    weights, given = (
        random_weights(network),
        [*documents(12), {"text": "Barcelon and 巴塞罗纳 saw Mesi.", "lang": "zh"}],
    )
    weights["judge.bias"][0] = 3  # so that it finds names

    def links():
        kb = KnowledgeBase(sample.kb)
        own = Linker(kb, Model(linker.model.network, Tagger(network.config, weights, kb)))
        return [link for found in own.link_many(given) for link in found]

    in_python, compiled = both_ways(links)
    assert [(link.mention, link.title) for link in in_python] == [(link.mention, link.title) for link in compiled]
    assert [link.confidence for link in in_python] == pytest.approx([link.confidence for link in compiled], abs=2e-4)
    assert any(link.title for link in compiled)


def test_compiled_loops_make_the_very_batches_that_python_does(sample, linker):
    """Else a model would depend on when its trainer loaded Numba."""
    network = build_network("default", {}, linker.kb)
    examples = some_examples(sample) + [
        {**labelled(text, lang, {text[:2]: None}), "page": None, "counted_links": []} for lang, text in EXAMPLES
    ]

    def batches():
        made = labelled_batches(KnowledgeBase(sample.kb), network, examples, Random(0), training=True)
        return [{name: values.tobytes() for name, values in vars(batch.inputs).items()} for batch in made]

    in_python, compiled = both_ways(batches)
    assert in_python == compiled


def test_a_linker_can_be_sent_to_another_process(linker):
    """As spaCy does with `n_process`."""
    network = build_tagger(TaggerConfig(["en"], 8), linker.kb)
    weights = random_weights(network)
    weights["judge.bias"][0] = 3
    own = Linker(linker.kb, Model(linker.model.network, Tagger(network.config, weights, linker.kb)))
    expected = list(own.link_many(documents(6)))
    assert any(expected) and list(pickle.loads(pickle.dumps(own)).link_many(documents(6))) == expected


def test_a_sentence_is_linked_without_pytorch_or_numba(sample):
    script = "import sys, xel_model; print(xel_model.Linker.load(*sys.argv[1:]).link('In Spain.', 'en'), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, sample.kb, sample.model], text=True)
    assert "title='Spain'" in printed and not {"torch", "numba"} & set(printed.split())
