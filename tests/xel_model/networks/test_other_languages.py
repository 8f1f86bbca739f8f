"""The papers' presets learn from English alone. These are the things that they need in other languages."""

import numpy as np
import pytest
import torch

from xel_model import Linker
from xel_model.candidates.detection import Found
from xel_model.candidates.queries import find_mentions, join_chains
from xel_model.documents import Document, Mention
from xel_model.features.indicators import latent_indicators
from xel_model.features.sequences import Sequences
from xel_model.model import Model
from xel_model.networks.saving import build_network
from xel_model.text.passages import Passage
from xel_model.text.tidy import Tidy
from xel_model.text.tokens import Tokens
from xel_model.vector_math import unit_rows


def fl2016(kb, **options):
    torch.manual_seed(0)
    network = build_network("fl2016", {"filters": 8, **options}, kb)
    network.sparse_weights.data.normal_(std=0.1)
    return Linker(kb, Model(network.eval()))


def opening_with_a_mention(text, lang):
    return [Document(text, lang, (Mention(0, text.index(" ")),))]


@pytest.mark.parametrize("text_only_ranks", [True, False])
def test_the_text_ranks_the_candidates_and_says_nothing_of_nil(text_only_ranks, linker):
    own = fl2016(linker.kb, text_only_ranks=text_only_ranks)
    texts = "Mercury is the smallest planet, and orbits the Sun.", "Mercury is a toxic liquid metal."
    first, second = (own.score(*own.prepare(opening_with_a_mention(text, "en"))) for text in texts)
    assert first.candidates != pytest.approx(second.candidates, rel=0.01)
    assert (first.nil == pytest.approx(second.nil, rel=1e-4)) == text_only_ranks


@pytest.mark.parametrize(("lang", "name", "counts"), [("en", "Mercury", True), ("es", "Mercurio", False)])
def test_words_shared_with_an_english_page_count_only_in_english_text(lang, name, counts, linker):
    def indicators(words):
        return latent_indicators(*fl2016(linker.kb).search(opening_with_a_mention(f"{name} {words}", lang)))[1].tolist()

    assert (indicators("toxic liquid metal") != indicators("club")) == counts


def test_words_have_the_vectors_that_the_kb_corrected(linker):
    (search,) = fl2016(linker.kb).search(opening_with_a_mention("Mercurio planeta metal España", "es"))
    sequences, space = Sequences(search), linker.kb.wiki("es").space
    ids = sequences.pieces.ids
    text = sequences.in_ranges(np.array([0]), np.array([len(ids)]), len(ids))
    words = sequences.words(text)
    read = unit_rows(words.vectors[words.rows_of(text)[0]])
    assert read == pytest.approx(unit_rows(space.vectors(ids)), abs=0.01)
    assert read != pytest.approx(space.vocabulary.vectors(ids), abs=0.01)


@pytest.mark.parametrize(
    ("full", "short", "short_is_a_person", "joins"),
    [
        ("Felipe II de España", "España", False, False),
        ("Michael Jordan", "Jordan", False, True),
        ("Michael Jordan", " ", False, False),
        ("Ludwig van Beethoven", "Beethoven", True, True),
    ],
)
def test_a_known_name_joins_a_person_unless_it_is_their_realm(full, short, short_is_a_person, joins):
    text = f"{full}, {short}"
    passage = Passage(0, 0, text, (Mention(0, len(full)), Mention(len(full) + 2, len(text))))
    nothing = Found.untyped(*np.zeros((2, 0), np.int64), is_name=True)
    mentions, queries = find_mentions([passage], [Tidy(text)], Tokens([text]), nothing, concepts=False)
    joined = join_chains(mentions, queries, np.ones(2, bool), np.array([True, short_is_a_person]))
    assert joined.head.tolist() == [0, 0 if joins else 1]
