import json
import random

import pyarrow as pa
import pytest

from tests.helpers import both_ways
from transforms.wikitext.article import parse_article, parse_articles
from transforms.wikitext.classify import redirect_target
from transforms.wikitext.site import Site
from transforms.wikitext.wikis import wiki_table

ENGLISH = Site("en")


def read(wikitext, site=ENGLISH):
    article = parse_article(wikitext, site)
    return article.text, [(article.text[start:end], target) for start, end, target in article.links]


@pytest.mark.parametrize(
    ("wikitext", "text", "links"),
    [
        ("Two [[bus]]es.", "Two buses.", [("buses", "Bus")]),
        ("[[bus]]<nowiki/>es", "buses", [("bus", "Bus")]),
        ("[[Titanic (1997 film)|''Titanic'']] sank", "Titanic sank", [("Titanic", "Titanic (1997 film)")]),
        ("[[A|{{lang|fr|B}}]]", "B", [("B", "A")]),
        ("x &amp; [[AT&amp;T]]", "x & AT&T", [("AT&T", "AT&T")]),
        ("(x[[new_york#Parks| parks ]])", "(x parks )", [("parks", "New york")]),
        ("[[File:x.jpg|thumb|A [[cat]] [http://a.b c]]]Dog", "Dog", []),
        ("<gallery>\nx.jpg|A cat\n</gallery>Dog<imagemap>\nImage:y.png\n</imagemap>", "Dog", []),
        ("a<!-- [[b]] {{ -->c", "ac", []),
        ("<nowiki>[[b]] {{</nowiki> [[c]]", "[[b]] {{ c", [("c", "C")]),
        ("<pre>[[a]]</pre><math>{{x</math><syntaxhighlight lang=c>}}[[b]]</syntaxhighlight>[[c]]", "c", [("c", "C")]),
        ('a<ref name="a/b" /> [[b]]<ref>[[c]]</ref>', "a b", [("b", "B")]),
        ("[[Star Trek: Voyager]]", "Star Trek: Voyager", [("Star Trek: Voyager", "Star Trek: Voyager")]),
        ("[[CSI: Miami]]", "CSI: Miami", [("CSI: Miami", "CSI: Miami")]),
        (
            "[[wikt:dog|dog]] [[:Category:X|x]] [[Special:X|y]] [[:fr:Paris|p]][[fr:Paris]][[Category:Z]]",
            "dog x y p",
            [],
        ),
        ("an area of {{convert|5|to|7|km2|sqmi}} and", "an area of 5 to 7 km2 and", []),
        ("{{nowrap|the [[a|b]]}} {{ill|Foo|de}}", "the b Foo", [("b", "A"), ("Foo", "Foo")]),
        ("Ann ({{IPA|x}}; born 1950) ({{audio|y}})", "Ann (born 1950)", []),
        ("Ely {{IPA|x}}, a city (Elig, {{IPA|y}}) of .NET {{fact}}.", "Ely, a city (Elig) of .NET.", []),
        ("(4 km&sup2;) (&sigma; )", "(4 km²) (σ)", []),
        ("== Life ==\n* an [[item]]\n[http://a.b site]", "Life\nan item\nsite", [("item", "Item")]),
        ("a\n{|\n| [[b]]\n{|\n| c\n|}\n|}\nd", "a\nd", []),
        ("😀 e\u0301 [[x]]", "😀 e\u0301 x", [("x", "X")]),
    ],
)
def test_prose_and_links(wikitext, text, links):
    assert read(wikitext) == (text, links)


@pytest.mark.parametrize(
    "opening", ["<ref>", "<!--", "{{cite", "\n{|\n| cell\n", "[[", "[[File:x|", "{{Infobox\n| a = b\n"]
)
def test_unclosed_markup_does_not_cost_the_rest(opening):
    text, links = read(f"Start {opening} one\n\nThen [[Paris]].<ref>r</ref><!-- c -->{{{{x}}}}")
    assert text.endswith("Then Paris.")
    assert links == [("Paris", "Paris")]


def test_link_trails_differ_by_language():
    assert read("[[país]]és", Site("es"))[1] == [("paísés", "País")]
    assert read("[[Москв]]ы", Site("ru"))[1] == [("Москвы", "Москв")]
    assert read("[[台湾]]abc的", Site("zh"))[1] == [("台湾", "台湾")]


def test_chinese_markup():
    wikitext = "-{zh-hant:軟體;zh-hans:软件}-和-{字}--{H|zh-cn:a;zh-tw:b}-{{link-en|甲|A}}{{tsl|en|B|乙|丙}}"
    assert read(wikitext, Site("zh")) == ("软件和字甲丙", [("甲", "甲"), ("丙", "乙")])


def test_local_and_english_namespace_names():
    site = Site("es", ((6, "Archivo"), (14, "Categoría"), (104, "Anexo")))
    wikitext = "[[Archivo:a.png|x]][[Imagen:b.png|y]][[Image:c.png]][[Categoría:Z]][[Anexo:Ríos|ríos]]"
    assert read(wikitext, site) == ("ríos", [("ríos", "Anexo:Ríos")])


def test_what_stands_outside_the_prose():
    article = parse_article(
        "{{about|x}}\n:''For the god, see [[Mars (god)]].''\n{{Infobox planet|moon=[[Phobos (moon)|Phobos]]}}\n"
        "[[File:m.jpg|The [[sky]]]]\n__NOTOC__\n"
        "'''Mars''', or the '''[[Red]] Planet''', is a world.\n\n'''Later'''.[[es:Marte]]",
        ENGLISH,
    )
    assert article.text[slice(*article.lead)] == "Mars, or the Red Planet, is a world."
    assert article.bold_names == ["Mars", "Red Planet"]
    assert article.other_links == [("Phobos", "Phobos (moon)"), ("sky", "Sky")]
    assert article.language_links == [("es", "Marte")]


@pytest.mark.parametrize(
    "wikitext", ["#REDIRECT [[A b]]", "#redirect:[[A b|c]]", "#REDIRECCIÓN [[A b]]", "#重定向 [[A b]]"]
)
def test_redirects_in_any_language(wikitext):
    assert redirect_target(wikitext.encode()) == "A b"
    assert redirect_target(b"# [[A b]] is first in a list") is None


@pytest.mark.parametrize(
    ("lang", "title", "wikitext", "expected"),
    [
        ("en", "Ash", "'''Ash''' is a residue of fire.\n* [[Ash (tree)]]\n{{Place name disambiguation}}", True),
        ("en", "Ash", "Ash may refer to:", True),
        ("en", "Ash (disambiguation)", "Some words.", True),
        ("it", "Pesca", "{{Disambigua}}\nIl termine indica:\n* [[Frutto]], che è dolce e si mangia.", True),
        ("eu", "Ibai", "Ibai hitzak esanahi hauek ditu:\n* [[Ibai (ura)]]\n* [[Ibai (izena)]]", True),
        ("en", "Ash", "x {{disambiguation needed}} {{about|b}} {{italic disambiguation}}", False),
        ("en", "Rivers of Wales", "The rivers of Wales are:\n* [[Dee]]\n* [[Wye]]", False),
        ("it", "1200", "{{Nota disambigua}}\n== Eventi ==\n* Una [[guerra]]", False),
        ("it", "Pisa", "{{disambigua}}\nPisa è una città della [[Toscana]].", False),
        ("ru", "Тверь", "{{Другие значения}}\nТверь — город на [[Волга|Волге]].", False),
        ("pt", "Faro", "{{Ver desambiguação}}\nFaro é uma cidade do [[Algarve]].", False),
        ("fr", "Metz", "{{Voir homonymie}}\nMetz est une ville de [[Lorraine]].", False),
    ],
)
def test_the_guess_at_disambiguation_pages(lang, title, wikitext, expected):
    assert parse_article(wikitext, Site(lang), title).disambiguation == expected


@pytest.mark.parametrize(
    ("lang", "wikitext", "text", "links"),
    [
        ("vi", "[[Hình:Cầu.JPG|nhỏ|250px|Cầu]]Một [[cầu]].\n[[Thể loại:Cầu]]", "Một cầu.", [("cầu", "Cầu")]),
        ("sv", "[[fil:bro.png|mini]]En bro [[:Bild:bro.png|här]].", "En bro här.", []),
        ("en", "She saw [[Tron:Legacy]].", "She saw Tron:Legacy.", [("Tron:Legacy", "Tron:Legacy")]),
        (
            "tr",
            "[[inek]] [[ırmak]] [[il_adı]]",
            "inek ırmak il_adı",
            [("inek", "İnek"), ("ırmak", "Irmak"), ("il_adı", "İl adı")],
        ),
        ("jbo", "[[gerku]]", "gerku", [("gerku", "gerku")]),
        ("zh", "-{zh-cn; zh-tw|山水}-，-{R|河}-，-{[[湖|湖泊]]}--{T|题}-", "山水，河，湖泊", [("湖泊", "湖")]),
        ("zh", "-{电脑=>zh-tw:電腦;}-和-{zh-cn:{{lang|zh|甲}};zh-tw:乙}-", "電腦和甲", []),
        ("sr", "-{Linux}- и -{sr-ec:Ниш;sr-el:Niš}-", "Linux и Ниш", []),
        (
            "ja",
            "{{仮リンク|北の湖|en|Lake|label=湖}}（{{IPA|x}}、古名）と（{{要出典}}）川",
            "湖（古名）と川",
            [("湖", "北の湖")],
        ),
        ("fr", "le {{date-|9|mai|1950}}, au {{s-|XX|e}}", "le 9 mai 1950, au XXe siècle", []),
        ("ru", "{{нп5|Лесное озеро|озера|en|Lake}} {{num|300|км}}", "озера 300 км", [("озера", "Лесное озеро")]),
        ("it", "dell'''Iliade'' e l''''oro'''", "dell'Iliade e l'oro", []),
        (
            "en",
            "{{HMS|Wren|1919}} and {{ill|de|Tor}}",
            "HMS Wren and Tor",
            [("HMS Wren", "HMS Wren (1919)"), ("Tor", "Tor")],
        ),
        ("en", "{{lang|2=a=b|1=fr}} {{nowrap|[[c|{{em|d}}]]{{fact}}}} {{formatnum:12}}", "a=b d 12", [("d", "C")]),
    ],
)
def test_each_wiki_is_read_by_its_own_rules(lang, wikitext, text, links):
    assert read(wikitext, Site(lang)) == (text, links)


def test_the_dump_says_whether_titles_begin_with_a_capital():
    assert read("[[iPod]]", Site("xx", case="case-sensitive"))[1] == [("iPod", "iPod")]


def test_the_largest_wikis_have_rules():
    largest = "en ceb de fr sv nl ru es it pl arz zh ja uk vi war ar pt fa ca"
    assert set(largest.split()) <= set(wiki_table())
    for lang in wiki_table():
        assert parse_article("{{PAGENAME}} {{nowrap|b}}{{reflist}}", Site(lang), "A").text == "A b"


def test_links_outside_the_prose():
    article = parse_article(
        "{{Infobox lake|shores={{plainlist|{{flag|Peru}}}}|isle=[[Taquile|''Taquile'']]}}\nA lake.\n"
        "{{Box top}}\n|-\n| [[reed]]s\nand [[boat]]s\n|}\n<gallery>\na.jpg|[[Puno]] by day\n</gallery>\nThe end.",
        ENGLISH,
    )
    assert article.text == "A lake.\nThe end."
    assert [anchor for anchor, _ in article.other_links] == ["Peru", "Taquile", "reeds", "boats", "Puno"]


def test_the_shared_cases(shared):
    lines = (shared.parent / "cases.jsonl").read_text().splitlines()
    cases = [case for case in map(json.loads, lines) if case["type"] == "wikitext"]
    assert cases
    for case in cases:
        site, expected = Site(case["lang"]), case["expected"]
        assert read(case["input"], site) == (expected["text"], list(map(tuple, expected["links"])))
        assert parse_article(case["input"], site).other_links == list(map(tuple, expected.get("other_links", [])))


def test_titles_in_bulk_are_as_one_by_one():
    generator = random.Random(0)
    for letters in ("aiß Z_#:%20&;é台ა\xa0\u200e\u3000\t", "ae\u0301\u2126 ", "가\u11a8क़्𐐨ǆ\u202a\u200b\x1f"):
        targets = ["".join(generator.choices(letters, k=generator.randint(0, 4))) for _ in range(1000)]
        for site in (ENGLISH, Site("tr"), Site("jbo")):
            assert site.article_titles(pa.array(targets)).to_pylist() == list(map(site.article_title, targets))


def random_pages(count):
    pieces = "[[ ]] [ ] {{ }} { } {| |} | = '' ''' <ref> </ref> <!-- --> <nowiki> </nowiki> <b </table> <gallery> > "
    pieces += (
        "&amp; &#10; &nbsp; & File: x.png lang nowrap flag {{dab}} * : a é 台 😀 -{ }- ( ) （ ） __A__ [[x|y]] [//a"
    )
    choices = [*pieces.split(), "\n", "\n", " ", "\u3000"]
    generator = random.Random(0)
    return ["".join(generator.choices(choices, k=generator.randint(0, 30))).encode() for _ in range(count)]


def parsed(pages, site):
    return pa.table(parse_articles(["T"] * len(pages), pages, site).columns).to_pylist()


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_any_markup_gives_sound_offsets(lang):
    pages = random_pages(2000)
    rows = parsed(pages, Site(lang))
    for row in rows:
        position, text = 0, row["text"]
        for link in row["links"]:
            assert position <= link["start"] < link["end"] <= len(text) and link["target"]
            assert text[link["start"] : link["end"]] == text[link["start"] : link["end"]].strip()
            position = link["end"]
        assert 0 <= row["lead_start"] <= row["lead_end"] <= len(text)
        assert min(text, default="\n") >= "\t"
    assert [parsed([page], Site(lang))[0] for page in pages[:30]] == rows[:30]


def test_compiled_loops_do_as_python_does():
    pages = random_pages(2000)
    in_python, compiled = both_ways(lambda: parsed(pages, ENGLISH))
    assert in_python == compiled


def test_deep_nesting_is_dropped_not_fatal():
    assert read("a " + "{{nowrap|" * 5000 + "x" + "}}" * 5000 + " [[b]]") == ("a b", [("b", "B")])


def test_the_infobox_and_the_categories_on_any_wiki():
    site = Site("fi", ((14, "Luokka"),))
    form = "{{Joki_Suomessa\n| nimi = A\n| pituus = 3\n| alku = [[B]]\n| loppu = C\n}}"
    wikitext = f"{{{{Lähteetön|aika=2020}}}}\n{form}\nA on joki.\n[[Luokka:suomen_joet|A]] [[:Luokka:Muu]]"
    article = parse_article(wikitext, site)
    assert (article.infobox, article.categories) == ("joki suomessa", ["Suomen joet"])
    assert parse_article(f"A on joki.\n== Muut ==\n{form}", site).infobox is None
    assert parse_article(f"{form}{{{{Infobox river}}}}", site).infobox == "infobox river"
