import bz2
import gzip
import lzma
import random
from itertools import pairwise
from xml.etree import ElementTree

import pytest
import smart_open

from pipelines.sample_wiki import dump_xml
from transforms.dumps.extract import read_pages
from transforms.dumps.identify import identify
from transforms.dumps.xml_pages import Shard, page_elements, parse_page
from transforms.wikitext.site import Site
from xel_model import compiled
from xel_model.storage import files

GENERATOR = random.Random(0)
PAGES = [(f"Page {n}: é", GENERATOR.randbytes(GENERATOR.choice([5, 300, 3000, 3000, 90_000])).hex()) for n in range(40)]
XML = dump_xml("en", PAGES)
ENCODINGS = {
    "plain.xml": XML,
    "one.xml.bz2": bz2.compress(XML, 1),
    "many.xml.bz2": b"".join(bz2.compress(XML[start : start + 150_000], 1) for start in range(0, len(XML), 150_000)),
}


def read(path, cuts=()):
    info = files.stat(str(path))
    shards = (Shard(info, *span, identify(info).encoding) for span in pairwise([0, *cuts, info.size]))
    return [(page.title, page.wikitext.decode()) for shard in shards for page in map(parse_page, page_elements(shard))]


@pytest.mark.parametrize("name", ENCODINGS)
def test_any_split_gives_the_same_pages(tmp_path, name):
    data = ENCODINGS[name]
    (tmp_path / name).write_bytes(data)
    generator, tag = random.Random(1), XML.index(b"<page>", 1000)
    random_cuts = [sorted(generator.sample(range(1, len(data)), count)) for count in (0, 1, 5, 17)]
    for cuts in [*random_cuts, list(range(tag - 1, tag + 8)), [len(data) - 20, len(data) - 3]]:
        assert read(tmp_path / name, cuts) == PAGES


@pytest.mark.parametrize("name", ["a.xml.gz", "a.xml.xz", "a.xml.zst", "utf16.xml.bz2", "bom.xml"])
def test_other_compressions_and_encodings(tmp_path, name):
    with smart_open.open(tmp_path / name, "wb") as file:
        file.write(XML.decode().replace("\n", "\r\n").encode({"u": "utf-16", "b": "utf-8-sig"}.get(name[0], "utf-8")))
    assert read(tmp_path / name) == PAGES


@pytest.mark.parametrize("name", [*ENCODINGS, "a.xml.gz", "a.xml.xz"])
def test_a_file_cut_anywhere_is_noticed(tmp_path, name):
    data = ENCODINGS.get(name) or (gzip if name.endswith("gz") else lzma).compress(XML)
    for length in (len(data) // 2, len(data) - 3, len(data) - 13):
        (tmp_path / name).write_bytes(data[:length])
        for cuts in ([], [length // 2, length - 2]) if name in ENCODINGS else ([],):
            with pytest.raises(EOFError):
                read(tmp_path / name, cuts)


def test_a_multistream_file_cut_between_streams_is_noticed(tmp_path):
    (tmp_path / "a.xml.bz2").write_bytes(bz2.compress(XML.removesuffix(b"</mediawiki>\n")))
    with pytest.raises(EOFError):
        read(tmp_path / "a.xml.bz2")


def test_damage_anywhere_in_bz2_is_noticed(tmp_path):
    data = ENCODINGS["many.xml.bz2"]
    stream = data.index(b"BZh1", len(data) // 2)
    for position in (stream + 5, stream - 8, len(data) // 3, len(data) - 200):
        (tmp_path / "a.xml.bz2").write_bytes(data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :])
        for cuts in ([], [stream - 1000], [stream]):
            with pytest.raises(OSError, match="corrupt"):
                read(tmp_path / "a.xml.bz2", cuts)


def test_long_texts_are_read_as_the_xml_parser_reads_them(monkeypatch):
    monkeypatch.setattr(compiled, "_is_loaded", True)
    usual = [b"&lt;", b"&gt;", b"&amp;", b"&quot;", b"lt;", b"a >", b"\n", "é台".encode()]
    generator = random.Random(0)
    for odd in (b"", b"&#65;", b"&apos;", b"\r\n", b"<![CDATA[<]]>", b"&", b"<", b"\x01", b"\xff"):
        for revisions in (1, 2):
            texts = [b"".join(generator.choices(usual, k=1000)) + odd for _ in range(revisions)]
            inner = b"".join(b'<revision><text bytes="1">%b</text></revision>' % text for text in texts)
            element = b"<page><title>T</title><id>1</id>%b</page>" % inner
            if odd in (b"&", b"<", b"\x01", b"\xff"):
                with pytest.raises((ElementTree.ParseError, ValueError)):
                    parse_page(element)
            else:
                assert parse_page(element).wikitext.decode() == ElementTree.fromstring(element)[-1].findtext("text")


def test_old_schemas_and_odd_revisions():
    def page(inner):
        return parse_page(f"<page><title>T</title><id>7</id>{inner}</page>".encode())

    assert page("<revision><text>old</text></revision><revision><text>new</text></revision>").wikitext == b"new"
    assert page('<revision><text deleted="deleted" /></revision>').wikitext == b""
    for mark in ("", "<redirect />", '<redirect title="B c" />'):
        table, _ = read_pages([page(f"{mark}<revision><text>#REDIRECT [[b_c#D]]</text></revision>")], Site("en"))
        assert (table["redirect"].to_pylist(), table["redirect_to_section"].to_pylist()) == (["B c"], [True])
    spanish = Site("es", ((4, "Wikipedia"), (104, "Anexo")))
    assert [spanish.holds_articles(None, title) for title in ("Wikipedia:X", "Anexo:X", "Dune: X")] == [
        False,
        True,
        True,
    ]
    assert spanish.holds_articles(104, "Anexo:X") and not Site("en").holds_articles(104, "Anexo:X")


@pytest.mark.parametrize(
    "damage",
    [
        (b"<page><title>B", b"<pXge><title>B"),
        (b"<page><title>C", b"<pXge><title>C"),
        (b"b</text></revision></page>", b"b"),
    ],
)
def test_a_page_with_a_damaged_tag_is_still_seen(tmp_path, damage):
    (tmp_path / "a.xml").write_bytes(dump_xml("en", [("A", "a"), ("B", "b"), ("C", "c")]).replace(*damage))
    info = files.stat(str(tmp_path / "a.xml"))
    for cut in range(1, info.size, 7):
        assert len([*page_elements(Shard(info, 0, cut)), *page_elements(Shard(info, cut, info.size))]) == 3
