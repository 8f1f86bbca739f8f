import bz2
import math
import shutil

import duckdb
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from pipelines.sample_wiki import read_pages
from tests.helpers import labelled, manifest, rows, versions, write_dump, write_jsonl, write_sql
from xel_model import Linker
from xel_model.kb.reader import KnowledgeBase
from xel_model.vector_math import unit_rows
from xel_model.vectors.word_files import WordVectors, write_word_vectors

ENGLISH = {
    "Cat": "The '''house cat''' eats [[mouse|mice]], [[mouse|mice]] and [[Nowhere]]. [[fr:Chat]]",
    "Mouse": "A mouse fears the [[Kitty]], a [[Loop A]] and [[Pet (disambiguation)]].",
    "Taiwan": "An island with mice.",
    "Kitty": "#REDIRECT [[Puss]]",
    "Puss": "#REDIRECT [[cat]]",
    "Loop A": "#REDIRECT [[Loop B]]",
    "Loop B": "#REDIRECT [[Loop A]]",
    "Pet (disambiguation)": "* [[Cat]], unlike [[Taiwan]]\n* [[Mouse]]",
    "Flagged": "Some list.",
}
LANGLINKS, PROPS = ["ll_from", "ll_lang", "ll_title"], ["pp_page", "pp_propname", "pp_value"]


@pytest.fixture
def build(xel, sample, tmp_path):
    def run(*options, dumps=tmp_path / "dumps"):
        return xel("build-kb", dumps, "--out", tmp_path / "kb", "--vectors", sample.vectors, "--json", *options)

    return run


@pytest.fixture
def kb_copy(sample, tmp_path):
    return shutil.copytree(sample.kb, tmp_path / "copy")


def test_tables(build, xel, tmp_path):
    dumps, kb = tmp_path / "dumps", tmp_path / "kb"
    write_dump(dumps / "en.xml", "en", ENGLISH)
    write_dump(dumps / "more.xml", "en", {"Dog": "Chases the [[cat]].", "Mouse": "A second copy of [[Taiwan]]."})
    properties = "(3,'wikibase_item','Q865'),(8,'disambiguation',''),(9,'disambiguation','')"
    write_sql(dumps / "enwiki-page_props.sql", "page_props", PROPS, properties)
    write_sql(dumps / "enwiki-langlinks.sql", "langlinks", LANGLINKS, "(2,'de','Maus')")
    write_dump(
        dumps / "es.xml",
        "es",
        {"Gato": "Un [[minino]].", "Minino": "#REDIRECCIÓN [[Gato]]", "Local": "El [[gato|michi]]."},
    )
    write_sql(dumps / "eswiki-langlinks.sql", "langlinks", LANGLINKS, "(1,'en','Kitty'),(3,'en','')")
    write_dump(dumps / "de.xml", "de", {"Maus": "Ein Tier."})
    write_dump(dumps / "fr.xml", "fr", {"Chat": "Un animal.", "Souris": "Petite. [[en:Mouse]]"})
    write_dump(dumps / "zh.xml", "zh", {"臺灣": "岛。", "本地": "在[[台湾|宝岛]]。"})
    write_sql(
        dumps / "zhwiki-page_props.sql", "page_props", PROPS, "(1,'wikibase_item','Q865'),(2,'wikibase_item','Q9')"
    )
    assert build().json["counts"]["en"]["repeated_pages"] == 1

    assert {row["title"]: row["qid"] for row in rows(kb / "entities")} == {
        "Cat": None,
        "Mouse": None,
        "Taiwan": "Q865",
        "Dog": None,
    }
    redirects = {row["title"]: row["target"] for row in rows(kb / "redirects")}
    assert redirects == {"Kitty": "Cat", "Puss": "Cat", "Loop A": None, "Loop B": None, "Minino": "Gato"}
    mapped = {row["source_title"]: row["title"] for row in rows(kb / "languages")}
    assert mapped == {
        "Gato": "Cat",
        "Local": None,
        "Maus": "Mouse",
        "Chat": "Cat",
        "Souris": "Mouse",
        "臺灣": "Taiwan",
        "本地": None,
    }
    edges = {(row["source"], row["target"]) for row in rows(kb / "graph") if row["lang"] == "en"}
    assert edges == {("Cat", "Mouse"), ("Mouse", "Cat"), ("Dog", "Cat")}
    anchors = duckdb.sql(f"select name, title, links, pages, sources from '{kb}/anchors/*.parquet'").fetchall()
    for row in [
        ("mice", "Mouse", 2, 1, ["link"]),
        ("kitty", "Cat", 1, 1, ["link", "redirect"]),
        ("house cat", "Cat", 0, 0, ["bold"]),
        ("pet", "Mouse", 0, 0, ["disambiguation"]),
        ("michi", "Cat", 1, 1, ["link"]),
        ("宝岛", "Taiwan", 1, 1, ["link"]),
    ]:
        assert row in anchors
    assert not {("pet", "Taiwan"), ("nowhere", None)} & {row[:2] for row in anchors}
    phrases = {
        row["name"]: (row["seen_lower"], row["linked_lower"]) for row in rows(kb / "phrases") if row["lang"] == "en"
    }
    assert (phrases["mice"], phrases["mouse"]) == ((1, 1), (1, 0))

    (local,) = xel("lookup", "本地", "--kb", kb, "--lang", "zh-Hant", "--json").json
    assert (local["title"], local["qid"], local["source_title"]) == (None, "Q9", "本地")
    gold = write_jsonl(tmp_path / "gold.jsonl", [labelled("寶島", "zh", {"寶島": "wikidata:Q865"})])
    assert xel("evaluate", gold, "--kb", kb, "--json").json["accuracy"] == 1


def test_page_embeddings_follow_equation_3_with_a_models_input_table(xel, tmp_path):
    table = np.array([[-1, -1, -1], [1, 0, 0], [0, 1, 0], [0, 0, 1]], np.float32)
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "a": 1, "b": 2, "c": 3}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    (tmp_path / "model").mkdir()
    tokenizer.save(str(tmp_path / "model/tokenizer.json"))
    save_file({"embeddings.word_embeddings.weight": table}, tmp_path / "model/model.safetensors")
    dump = write_dump(tmp_path / "en.xml", "en", {"One": "a a b unknown", "Two": "A c"})
    assert xel("build-kb", dump, "--out", tmp_path / "kb", "--vectors", tmp_path / "model").status == 0
    common, rare = math.log(4 / 3), math.log(4 / 2)
    assert {row["piece"]: row["idf"] for row in rows(tmp_path / "kb/idf")} == pytest.approx(
        {"a": common, "b": rare, "c": rare}
    )
    page = rows(tmp_path / "kb/embeddings")[0]
    assert np.array(page["embedding"]) * page["scale"] == pytest.approx(
        np.array([2 * common, rare, 0]) / (2 * common + rare), abs=0.005
    )
    assert xel("make-pairs", "--kb", tmp_path / "kb", "--out", tmp_path / "pairs").refused("no links")


def test_a_change_redoes_only_what_it_touches(build, sample, tmp_path):
    shutil.copytree(sample.dumps, tmp_path / "dumps")
    kb = tmp_path / "kb"

    def redone(*options):
        before = versions(kb)
        assert build(*options).status == 0
        return {
            path.stem.rsplit("-", 1)[0]
            for path, stamp in versions(kb).items()
            if before.get(path) != stamp and path.parent.name == "done"
        }

    redone("--langs", "en,es")
    before = versions(kb)
    assert build("--langs", "en,es").status == 0 and versions(kb) == before
    assert {task.rpartition("-")[2] for task in redone()} == {"zh", "vocabulary"}
    next((kb / "anchors").glob("anchors-es-*")).unlink()
    assert redone() == {"anchors-es"}
    other = shutil.copytree(sample.vectors, tmp_path / "other")
    stages = {task.partition("-")[0] for task in redone("--vectors", other)}
    assert stages == {
        "vocabulary",
        "pieces",
        "idf",
        "corrections",
        "title_vectors",
        "titles",
        "embeddings",
        "entities",
        "clusters",
        "coverage",
        "classifier",
        "typed",
        "types",
        "text_words",
        "title_words",
        "lexicon",
    }
    assert len(rows(kb / "embeddings")) == len(rows(sample.kb / "embeddings"))


def test_bad_input_is_refused_before_any_work(build, sample, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("hello")
    assert build(dumps=tmp_path / "nowhere").refused("No file at")
    assert build(dumps=notes).refused("notes.txt", "not a MediaWiki dump")
    assert build("--langs", "es", dumps=sample.dumps).refused("needs English")
    assert build("--langs", "en,fr", dumps=sample.dumps).refused("No pages dump for fr")
    assert build(dumps=sample.dumps / "*.xml").refused("eswiki-latest-langlinks.sql.gz")
    assert build("--runer=x", dumps=sample.dumps).refused("--runer")
    assert build("--vectors", tmp_path / "none.vec", dumps=sample.dumps).refused("No vectors at")
    assert not (tmp_path / "kb").exists()
    write_jsonl(tmp_path / "kb/mine.jsonl", [])
    assert build("--overwrite", dumps=sample.dumps).refused("did not write")


def test_damaged_dumps(xel, tmp_path):
    xml = write_dump(tmp_path / "a.xml", "es", {"A": "uno [[b]]", "B": "dos", "C": "tres", "D": "cuatro"}).read_bytes()
    cut = tmp_path / "cut [1].xml.bz2"
    cut.write_bytes(bz2.compress(xml.replace(b"dos", b"<dos")[:-40]))
    assert xel("extract", cut, "--out", tmp_path / "pages").refused(cut.name, "--allow-truncated")
    assert not (tmp_path / "pages/manifest.json").exists()
    result = xel("extract", cut, "--out", tmp_path / "pages", "--allow-truncated", "--json").json
    assert result["truncated"] == [str(cut)] and result["counts"] == {"pages_read": 3, "articles": 2, "rejected": 1}
    assert [(row["title"], row["links"]) for row in rows(tmp_path / "pages")] == [
        ("A", [{"start": 4, "end": 5, "target": "B"}]),
        ("C", []),
    ]
    assert rows(tmp_path / "pages", "rejected-*")[0]["position"] == "B"


def test_own_entities_and_aliases(xel, sample, kb_copy, tmp_path):
    product = {
        "title": "iWidget",
        "text": "A fast luxury car with an engine.",
        "aliases": {"de": ["Acme Eins"]},
        "id": 17,
    }
    entities = write_jsonl(tmp_path / "own.jsonl", [product])
    (tmp_path / "aliases.csv").write_text("\ufeffalias;title\r\nthe Flea;Lionel Messi\r\n")
    assert xel("add-entities", "--kb", kb_copy, "--entities", entities).status == 0
    assert xel("add-entities", "--kb", kb_copy, "--aliases", tmp_path / "aliases.csv").status == 0
    linker = Linker.load(kb_copy, sample.model)
    for lang, text in (("es", "Un Acme Eins y the Flea."), ("zh", "买iWidget的the Flea")):
        assert [(link.title, link.entity_id) for link in linker.link(text, lang)] == [
            ("iWidget", "17"),
            ("Lionel Messi", None),
        ]

    assert linker.link("Acme Eins is a toxic metal.", "en")[0].confidence == 1

    before = manifest(kb_copy)
    write_jsonl(entities, [{"title": "Quicksilver"}])
    assert xel("add-entities", "--kb", kb_copy, "--entities", entities).refused("Wikipedia already has 'Quicksilver'")
    assert xel("info", kb_copy, "--json").json["index"] == before["index"]
    write_jsonl(entities, [product, {"text": "no title"}])
    assert xel("build-kb", sample.dumps, "--out", tmp_path / "kb", "--entities", entities).refused("line 2", "title")


def test_own_entities_outlive_a_rebuild(build, xel, sample, tmp_path):
    kb, entities = tmp_path / "kb", write_jsonl(tmp_path / "own.jsonl", [{"title": "Acme"}])

    def links_after(*options):
        assert build(*options, dumps=sample.dumps).status == 0
        return [link.title for link in Linker.load(kb).link("We like Acme.", "en")]

    assert links_after("--langs", "en") == []
    assert xel("add-entities", "--kb", kb, "--entities", entities).status == 0
    assert links_after("--langs", "en,es") == ["Acme"]
    (kb / "manifest.json").unlink()  # as when a build is stopped
    assert links_after("--langs", "en") == ["Acme"]
    assert links_after("--langs", "en", "--overwrite") == ["Acme"]
    entities.unlink()
    assert build(dumps=sample.dumps).refused("own.jsonl", "is gone")
    assert links_after("--langs", "en", "--entities", write_jsonl(entities, [])) == []


def test_a_word_moves_towards_its_translation_in_titles(xel, tmp_path):
    words = ["north", "lake", "lago", "azul", "south", "hill", "monte", "rojo"]
    write_word_vectors(str(tmp_path / "words.vec"), WordVectors(words, np.vstack([np.eye(4), -np.eye(4)])))
    write_dump(tmp_path / "dumps/en.xml", "en", dict.fromkeys(["North lake", "South lake", "Hill"], "Text."))
    spanish = {"Lago north": "[[en:North lake]]", "Lago south": "[[en:South lake]]", "Monte": "[[en:Hill]]", "Lago": ""}
    write_dump(tmp_path / "dumps/es.xml", "es", spanish)
    assert (
        xel("build-kb", tmp_path / "dumps", "--out", tmp_path / "kb", "--vectors", tmp_path / "words.vec").status == 0
    )
    kb = KnowledgeBase(tmp_path / "kb")
    lago, monte, azul = unit_rows(kb.wiki("es").space.embed(["lago", "monte", "azul"]))
    # One title and the word's own vector weigh the same, so "monte" goes half way to "hill".
    assert monte == pytest.approx([0, -(0.5**0.5), -(0.5**0.5), 0], abs=0.01)
    assert lago[1] > 0.2 and azul.tolist() == [0, 0, 0, 1]
    english, both = (unit_rows(kb.title_vectors(kb.resolve(["Hill"]), lang))[0] for lang in ("en", "es"))
    assert english.tolist() == [0, -1, 0, 0] and both @ english == pytest.approx(both @ monte, abs=0.01)
    (local,) = [row for row in rows(tmp_path / "kb/embeddings") if row["lang"] == "es"]
    assert unit_rows(np.array([local["title_embedding"]]))[0] == pytest.approx(lago, abs=0.01)


def test_next_months_kb(build, xel, sample, tmp_path):
    pages = {title: text for title, _, text in read_pages("en")}
    june = {("Coventry, England" if title == "Coventry" else title): text for title, text in pages.items()}
    june |= {"Mars": "#REDIRECT [[Planet]]", "Pluto": "'''Pluto''' is a dwarf [[planet]]. Few have seen Pluto."}
    write_dump(tmp_path / "dumps/en.xml", "en", june)
    assert build("--entities", write_jsonl(tmp_path / "own.jsonl", [{"title": "Acme"}])).status == 0
    assert Linker.load(tmp_path / "kb", sample.model).link("We saw Pluto.", "en")[0].title == "Pluto"
    result = xel("diff", sample.kb, tmp_path / "kb", "--json").json
    assert [result[name]["examples"] for name in ("added", "removed", "renamed", "changed_anchors")] == [
        ["Pluto", "Acme"],
        ["Mars"],
        ["Coventry -> Coventry, England"],
        ["en: mars: Mars -> Planet"],
    ]
    gold = write_jsonl(tmp_path / "gold.jsonl", [labelled("España", "es", {"España": "Spain"})])
    failed = xel("diff", sample.kb, tmp_path / "kb", "--max-drop", 50, "--gold", gold, "--max-accuracy-drop", 1)
    assert failed.status == 1 and "es articles fell" in failed.out and "accuracy fell" in failed.out
    assert xel("diff", sample.kb, sample.kb, "--max-drop", 0).status == 0


@pytest.mark.parametrize("pattern", ["index/names-en-*/hash.bin", "anchors/anchors-en-*"])
def test_info_finds_damage(xel, kb_copy, pattern):
    assert xel("info", kb_copy).status == 0
    path = next(kb_copy.glob(pattern))
    data = bytearray(path.read_bytes())
    data[len(data) // 8] ^= 0xFF
    path.write_bytes(data)
    assert xel("info", kb_copy).refused(path.name, "damaged")
