import random
import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import spacy
from spacy.tokens import Doc

from pipelines.quickstart import EXAMPLES
from tests.helpers import documents
from xel_model import Link, Linker, Links
from xel_model.documents import Document, Mention
from xel_model.linker import passage_batches


def titles(links):
    return {link.mention: link.title for link in links}


def link_name(linker, name, lang, before="", **mention):
    mentions = [{"start": len(before), "end": len(before) + len(name), **mention}]
    return linker.link(before + name, lang, mentions)[0]


def test_one_name_goes_to_different_entities_by_context(linker):
    names = ["Mercury", "Mercury", "Sevilla", "Sevilla", "巴塞罗那", "巴塞罗那"]
    found = [titles(linker.link(text, lang))[name] for name, (lang, text) in zip(names, EXAMPLES, strict=True)]
    assert found == ["Mercury (planet)", "Mercury (element)", "Sevilla FC", "Seville", "FC Barcelona", "Barcelona"]


@pytest.mark.parametrize(
    ("name", "lang", "title"),
    [
        ("LIONEL MESSI", "en", "Lionel Messi"),
        ("Messi", "en", "Lionel Messi"),
        ("#LionelMessi", "en", "Lionel Messi"),
        ("Espana", "es", "Spain"),
        ("termómetros", "es", "Thermometer"),
        ("Coventry", "es", "Coventry"),
        ("España", "en", "Spain"),
        ("太陽", "zh", "Sun"),
        ("美西", "zh", "Lionel Messi"),
        ("ＬＡ ＬＩＧＡ", "zh", "La Liga"),
        ("RM", "en", "Real Madrid CF"),
    ],
)
def test_candidates_beyond_the_exact_name(linker, name, lang, title):
    assert title in [candidate["title"] for candidate in link_name(linker, name, lang).candidates]


def test_an_unknown_name_may_be_an_entity_that_the_text_names_otherwise(linker):
    def candidates(before):
        return [candidate["title"] for candidate in link_name(linker, "Qux", "en", before).candidates]

    assert candidates("Lionel Messi scored. They call him ") == ["Lionel Messi"]
    assert candidates("They call him ") == []


def test_nil(linker):
    local = link_name(linker, "Triana", "es", "El barrio de ")
    assert (local.title, local.source_title) == (None, "Triana")
    links = linker.link("Zork Qux met Wibble. Qux left.", "en", [(21, 24), (0, 8), (13, 19)])
    assert [(link.title, link.chain) for link in links] == [(None, "0"), (None, "1"), (None, "0")]


def test_given_candidates_and_chains(linker):
    assert [c["title"] for c in link_name(linker, "Venus", "en", candidates=["Mars", "No such page"]).candidates] == [
        "Mars"
    ]
    assert link_name(linker, "Venus", "en", candidates=[]).title is None
    links = linker.link(
        "Lionel Messi, the Flea", "en", [{"start": 0, "end": 12, "chain": 7}, {"start": 18, "end": 22, "chain": 7}]
    )
    assert [(link.title, link.chain) for link in links] == [("Lionel Messi", "7")] * 2


@pytest.mark.parametrize("gap", [None, "", " ", float("nan"), np.float32("nan"), pd.NA])
def test_a_gap_in_a_table_is_no_value(linker, gap):
    text, spans = "Venus, Lionel Messi and Spain", [(0, 5), (7, 19), (24, 29)]
    mentions = [{"Start": start, "END": end, "chain": gap, "candidates": gap, "title": gap} for start, end in spans]
    given = [{"text": text, "id": gap, "lang": gap, "mentions": np.array(mentions)}, {"Text": text, "mentions": gap}]
    assert list(linker.link_many(given, "en")) == [linker.link(text, "en", spans), linker.link(text, "en")]


def test_a_chain_is_the_same_as_a_whole_number_or_a_float(linker):
    mentions = [{"start": 0, "end": 5, "chain": 0}, {"start": 6, "end": 9, "chain": 0.0}, (10, 14)]
    links = linker.link("Venus Qux Mars", "en", mentions)
    assert [(link.title, link.chain) for link in links] == [("Venus", "0"), ("Venus", "0"), ("Mars", "1")]


def test_detection(linker):
    assert titles(linker.link("Real Madrid sunbathes; Marseille is no Romeo.", "en")) == {
        "Real Madrid": "Real Madrid CF"
    }
    surname = linker.link("Lionel Messi scored. Later, Messi left.", "en")[1]
    assert (surname.mention, surname.candidates[0]["title"]) == ("Messi", "Lionel Messi")
    assert titles(linker.link("Das Metal und das Gold von Lionel Messi", "de")) == {"Lionel Messi": "Lionel Messi"}


def test_offsets_hold_in_any_text(linker):
    pieces = [
        "Madrid",
        "Barc\u0327a",
        "太阳",
        "👩‍👩‍👧",
        "\r\n",
        " ",
        " ",
        "e\u0301",
        "\u0301",
        "İ",
        "ﬁ",
        "\0",
        ".",
        "\ud83d",
        "\ufeff",
        "ก",
    ]
    generator = random.Random(0)
    texts = ["".join(generator.choices(pieces, k=generator.randint(0, 12))) for _ in range(400)]
    for lang in ("es", "zh", "th"):
        linked = list(zip(texts, linker.link_many(texts, lang), strict=True))
        assert sum(len(links) for _, links in linked) > 50
        assert all(text[link.start : link.end] == link.mention for text, links in linked for link in links)
        given = [{"text": text, "mentions": [(0, len(text)), (len(text) - 1, len(text))]} for text in texts if text]
        assert all(len(links) == 2 and 0 <= links[0].confidence <= 1 for links in linker.link_many(given, lang))


def test_a_long_document_is_linked_to_its_end(linker):
    text = "Venus is a planet. " * 12_000
    assert [link.start for link in linker.link(text, "en") if link.title == "Venus"] == list(range(0, len(text), 19))


def peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_a_link_takes_few_bytes_until_it_is_read(sample):
    linker = Linker.load(sample.kb)
    linker.batch_bytes = 30_000  # so that both documents fill several batches

    def peak(count):
        document = Document("Mercury, " * count, "en")
        return peak_bytes(lambda: counted.append(sum(1 for _ in linker.answer([document])[0])))

    counted = []
    linker.link("Mercury", "en")  # the caches are made once
    assert peak(24_000) - peak(12_000) < 150 * 12_000
    assert counted == [24_000, 12_000]


def test_long_candidate_lists_are_searched_a_few_at_a_time():
    mentions = tuple(Mention(start, start + 1, ("Venus",) * 10_000) for start in range(32))
    batches = [passages for _, passages in passage_batches([Document("x" * 32, "en", mentions)], 120_000)]
    assert [sum(len(passage.mentions) for passage in passages) for passages in batches] == [2] * 16


@pytest.mark.parametrize("count", [1, 99, 100, 101, 140, 249, 700])
def test_a_batch_passes_its_budget_by_less_than_a_passage(count):
    sizes = [len(passages) for _, passages in passage_batches([Document("中é😀", "en", None)] * count, 1000)]
    assert sum(sizes) == count and max(sizes) <= 100 and len(sizes) == -(-count // 100)


def test_links_do_not_depend_on_the_batch(linker):
    given = documents(40)
    for document, together in zip(given, linker.link_many(given), strict=True):
        alone = next(linker.link_many([document]))
        assert [(a.start, a.title, a.chain) for a in alone] == [(b.start, b.title, b.chain) for b in together]
        assert [a.confidence for a in alone] == pytest.approx([b.confidence for b in together], abs=2e-4)


def test_a_smaller_batch_after_running_out_of_memory(sample, linker, monkeypatch):
    small = Linker.load(sample.kb, sample.model)
    predict = small.model.predict

    def cramped(inputs):
        if len(inputs.query) > 200:
            raise MemoryError
        return predict(inputs)

    monkeypatch.setattr(small.model, "predict", cramped)
    given = documents(300)
    assert list(map(titles, small.link_many(given))) == list(map(titles, linker.link_many(given)))


def test_results_for_notebooks(linker):
    links = linker.link("<script>Venus</script>", "en")
    assert isinstance(links, Links) and isinstance(links[0], Link)
    assert "<script>" not in links._repr_html_() and "wiki/Venus" in links._repr_html_()
    assert links.to_pandas().to_dict("records")[0]["title"] == asdict(links[0])["title"] == "Venus"


def test_spacy_as_component_and_as_detector(sample, tmp_path):
    config = {"kb": str(sample.kb)}
    plain, ruled = spacy.blank("es"), spacy.blank("es")
    ruled.add_pipe("entity_ruler").add_patterns(
        [{"label": "TEAM", "pattern": "Barça"}, {"label": "PER", "pattern": "Xqz"}]
    )
    ruled.to_disk(tmp_path / "ruler")
    for pipeline in (plain, ruled):
        pipeline.add_pipe("xel", config=config)
    text = "Xqz vio al Barça en España."
    assert [(e.text, e.kb_id_) for e in plain(text).ents] == [("Barça", "FC Barcelona"), ("España", "Spain")]
    assert [(e.label_, e.kb_id_, e._.xel["title"]) for e in ruled(text).ents] == [
        ("PER", "NIL", None),
        ("TEAM", "FC Barcelona", "FC Barcelona"),
    ]
    joined = Doc.from_docs([plain("Vive en España."), plain("Juega en el Barça.")])
    assert [entity._.xel["title"] for entity in joined.ents] == ["Spain", "FC Barcelona"]
    assert [entity.kb_id_ for entity in plain(Doc(plain.vocab, ["¡España!"])).ents] == ["Spain"]
    detecting = Linker.load(sample.kb, detector=f"spacy:{tmp_path / 'ruler'}")
    assert titles(detecting.link(text, "es")) == {"Xqz": None, "Barça": "FC Barcelona"}
    assert titles(detecting.link("Xqz 巴塞罗那", "zh")).keys() == {"巴塞罗那"}
    retargeted = Linker.load(sample.kb, detector=[f"zh,de=spacy:{tmp_path / 'ruler'}"])
    assert titles(retargeted.link("Xqz 巴塞罗那", "zh")) == {"Xqz": None}
    assert "Xqz" not in titles(retargeted.link(text, "es"))


def test_a_hugging_face_model_as_detector(sample, tmp_path):
    import transformers

    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "venus", "mars"]
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)}, model_max_length=64).save_pretrained(
        tmp_path
    )
    sizes = {
        "vocab_size": len(words),
        "hidden_size": 4,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "max_position_embeddings": 64,
    }
    model = transformers.BertForTokenClassification(transformers.BertConfig(**sizes, id2label={0: "O", 1: "B-LOC"}))
    model.classifier.bias.data[1] = 100  # every word is a name
    model.save_pretrained(tmp_path)
    (tmp_path / "README.md").write_text("---\nlanguage: [en, no]\n---\nA test model.")
    detecting = Linker.load(sample.kb, detector=f"hf:{tmp_path}")
    assert [link.title for link in detecting.link("Venus Mars " * 100, "en")] == ["Venus", "Mars"] * 100
    assert [len(detecting.link("vive en España", lang)) for lang in ("en", "nb", "es")] == [3, 3, 1]
