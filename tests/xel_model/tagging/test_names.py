"""Finding names in raw text, from a wiki of made-up people, firms and towns."""

import random

import pytest

from pipelines.cli import main
from tests.helpers import labelled, manifest, rows, write_dump, write_jsonl, write_sql
from xel_model import Linker

GIVEN_NAMES = ["Anna", "Boris", "Clara", "David", "Elena", "Felix", "Greta", "Hugo"]
SENTENCES = [
    "{person} said that the [[lobster]] was good.",
    "Last year {person} moved to {town}.",
    "The firm {firm} has an office in {town}.",
    "It was the last day in {town}.",  # else "Last" might be a name, for all that the wiki shows
    "In {town} they eat lobster every day.",
    "Shares of {firm} rose, and {person} was glad.",
    "They met {person} after the match. {surname} said that it was late.",
    "Yesterday {person} spoke to the people of {town}.",
]


def made_up(choose, syllables=3):
    return "".join(choose("bdgklmnprstv") + choose("aeiou") for _ in range(syllables)).capitalize()


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.fixture(scope="module")
def world(sample, tmp_path_factory):
    folder, choose = tmp_path_factory.mktemp("names"), random.Random(0).choice
    names = {
        "person": [f"{choose(GIVEN_NAMES)} {made_up(choose)}" for _ in range(60)] + ["Clara Norvik"],
        "town": [made_up(choose) for _ in range(40)] + ["Jordan", "Port Velden", "Sheffield"],
        "firm": [f"{made_up(choose, 2)} Motors" for _ in range(30)] + ["Norvik Motors"],
    }
    leads = {"person": "(born 1970) is a painter", "town": "is a town in the north", "firm": "is a company"}

    def story():
        links = ({kind: f"[[{choose(titles)}]]" for kind, titles in names.items()} for _ in range(5))
        return " ".join(choose(SENTENCES).format(**own, surname=own["person"].split()[1][:-2]) for own in links)

    pages = {title: f"'''{title}''' {leads[kind]}. {story()}" for kind, titles in names.items() for title in titles}
    pages["Lobster"] = "A '''lobster''' is an animal of the sea. The lobster has claws."
    write_dump(folder / "dumps/enwiki-20240101-pages-articles.xml", "en", pages)
    finnish = {
        "Jordan": "'''Jordan''' on kaupunki. [[Sheffield]]issä sataa. [[Port Velden]]issä ei.",
        "Sheffield": "'''Sheffield''' on kaupunki. Tie vie [[Port Velden|Port Veldeniin]].",
        "Port Velden": "'''Port Velden''' on satama.",
    }
    write_dump(folder / "dumps/fiwiki-20240101-pages-articles.xml", "fi", finnish)
    values = ",".join(f"({number},'en','{title}')" for number, title in enumerate(finnish, 1))
    write_sql(folder / "dumps/fiwiki-20240101-langlinks.sql", "langlinks", ["ll_from", "ll_lang", "ll_title"], values)
    one_worker = "--direct_num_workers", 1
    run("build-kb", folder / "dumps", "--out", folder / "kb", "--vectors", sample.vectors, *one_worker)
    run("make-pairs", "--kb", folder / "kb", "--out", folder / "pairs", *one_worker)
    small = "--set", "hidden=16", "--set", "projection=0", "--max-steps", 150
    run("train", "--kb", folder / "kb", "--pairs", folder / "pairs", "--out", folder / "model", *small)
    return folder


@pytest.fixture(scope="module")
def tagging(world):
    return Linker.load(world / "kb", world / "model")


def found(linker, text, lang="en"):
    return [(link.mention, link.title) for link in linker.link(text, lang)]


def test_a_name_that_the_kb_lacks_is_found_whole_and_is_nil(tagging):
    person, town = tagging.link("Last year Jordan Quixby moved to Sheffield.", "en")
    assert (person.mention, person.title, person.type, person.kind) == ("Jordan Quixby", None, "PER", "name")
    assert (town.title, town.type) == ("Sheffield", "GPE")


def test_a_surname_follows_its_full_name_even_to_nil(tagging):
    links = tagging.link("They met Hugo Jordan after the match. Jordan said that it was good.", "en")
    assert [(link.mention, link.title, link.chain) for link in links] == [
        ("Hugo Jordan", None, "0"),
        ("Jordan", None, "0"),
    ]
    text = "They met Clara Norvik after the match. Norvik said that it was good."
    assert found(tagging, text) == [("Clara Norvik", "Clara Norvik"), ("Norvik", "Clara Norvik")]


def test_a_surname_is_repeated_whole_and_a_sentences_capital_makes_no_name(sample, in_one_process, tmp_path):
    pages = {
        "Hugo O'Dell": "'''Hugo O'Dell''' (born 1970) is a painter. He sang in [[The Police]].",
        "The Police": "'''The Police''' is a band of [[Hugo O'Dell]]. He left [[The Police]].",
    }
    write_dump(tmp_path / "en.xml", "en", pages)
    run("build-kb", tmp_path / "en.xml", "--out", tmp_path / "kb", "--vectors", sample.vectors)
    text = "We met Hugo O'Dell of The Police. The police came for O'Dell."
    links = Linker.load(tmp_path / "kb").link(text, "en")
    assert [link.mention for link in links] == ["Hugo O'Dell", "The Police", "O'Dell"]


def test_concepts_are_linked_only_when_asked_for(world, tagging, xel, tmp_path):
    text = "In Sheffield they eat lobster every day."
    assert found(tagging, text) == [("Sheffield", "Sheffield")]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"lang": "en", "text": text}])
    options = "--kb", world / "kb", "--model", world / "model", "--direct_num_workers", 1
    assert xel("link", corpus, "--concepts", "--out", tmp_path / "links", *options).status == 0
    linked = [(row["title"], row["kind"]) for row in rows(tmp_path / "links", "links-*")]
    assert linked == [("Sheffield", "name"), ("Lobster", "concept")]


@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("Port\nVelden", "Port Velden"),
        ("Shef-\nfield", "Sheffield"),
        ("Shef\ufb01eld", "Sheffield"),
        ("Shef\u200bfield", "Sheffield"),
        ("Port&nbsp;Velden", "Port Velden"),
        ("Port Vélden", "Port Velden"),
    ],
)
def test_untidy_text_links_as_clean_text_does(world, tagging, with_model, name, title):
    linker = tagging if with_model else Linker.load(world / "kb")
    text = f"They met at http://a.example/Jordan &amp; eat. The firm has an office in {name}."
    assert found(linker, text) == [(name, title)]
    span = text.index(name), len(text) - 1
    assert [(link.start, link.end, link.title) for link in linker.link(text, "en", [span])] == [(*span, title)]


def test_endings_are_learned_from_the_wikis_links(world):
    text = "Hän asuu Jordanissä ja muuttaa Sheffieldiin."
    assert found(Linker.load(world / "kb"), text, "fi") == [("Jordanissä", "Jordan"), ("Sheffieldiin", "Sheffield")]


def test_a_text_gets_the_same_names_alone_and_among_others(tagging):
    texts = ["Last year Anna Quixby moved to Port", "Velden is far.", "", "They met Clara Norvik after the match."]
    together = [[(link.mention, link.title) for link in links] for links in tagging.link_many(texts, "en")]
    assert together == [found(tagging, text) for text in texts]


def test_links_are_spread_over_their_page_and_other_capitals_are_doubtful(world):
    import numpy as np

    from transforms.pairs.name_labels import LinkedTexts, label_names
    from xel_model.kb.reader import KnowledgeBase
    from xel_model.text.tokens import Tokens
    from xel_model.training.name_sets import SPAN_LABELS

    kb, text = KnowledgeBase(world / "kb"), "They met Clara Norvik. Then they saw Norvik eat lobster with Quixby."
    start, entity = np.array([text.index("Clara")]), kb.resolve(["Clara Norvik"])
    spans = label_names(kb, "en", LinkedTexts(Tokens([text]), start, start + 12, entity, [""], np.array([-1])))
    labels = {text[start:end]: SPAN_LABELS[label] for start, end, label in zip(*spans, strict=True)}
    assert labels.items() >= {"Clara Norvik": "PER", "Norvik": "PER", "Quixby": "DOUBTFUL"}.items()
    assert "lobster" not in labels


def test_evaluate_scores_names_and_links_in_raw_text(world, xel, tmp_path):
    text = "Last year Anna Quixby moved to Sheffield. In Jordan they eat."
    links = labelled(text, "en", {"Anna Quixby": None, "Sheffield": "Sheffield", "Last": "Jordan"})["mentions"]
    text += " They eat lobster every day." * 100  # what is unjudged may be longer than any mention
    document = {"lang": "en", "text": text, "unjudged": [[text.index("Jordan"), len(text)]]}
    write_jsonl(tmp_path / "links.jsonl", [document | {"names": links}])
    write_jsonl(
        tmp_path / "names.jsonl", [document | {"names": [{"start": links[0]["start"], "end": links[0]["end"]}]}]
    )
    result = xel("evaluate", tmp_path, "--kb", world / "kb", "--model", world / "model", "--json").json["raw_text"]
    assert [result["links.jsonl"]["links"][measure] for measure in ("precision", "recall")] == [1, 0.5]
    assert [result["names.jsonl"]["names"][measure] for measure in ("precision", "recall")] == [0.5, 1]


@pytest.mark.parametrize("spans_only", [False, True])
def test_own_labelled_documents_fine_tune_the_tagger(world, tagging, xel, tmp_path, spans_only):
    choose = random.Random(1).choice
    texts = [f"ticket for the {made_up(choose).lower()} is open" for _ in range(41)]
    documents = [labelled(text, "en", {text[11:-8]: "Norvik Motors"}) for text in texts[1:]]
    if spans_only:
        documents = [{"lang": "en", "text": text, "names": [[11, len(text) - 8]]} for text in texts[1:]]
    own, kb = write_jsonl(tmp_path / "own.jsonl", documents), ("--kb", world / "kb")
    assert (
        xel("make-pairs", *kb, "--annotated", own, "--out", tmp_path / "pairs", "--direct_num_workers", 1).status == 0
    )
    tuning = "--pairs", tmp_path / "pairs", "--from", world / "model", "--max-steps", 40
    assert xel("train", *kb, *tuning, "--out", tmp_path / "tuned").status == 0
    assert manifest(tmp_path / "tuned")["counts"]["tagger_steps"] == 40
    name = texts[0][11:-8]
    assert name not in dict(found(tagging, texts[0]))
    assert name in dict(found(Linker.load(world / "kb", tmp_path / "tuned"), texts[0]))


def test_documents_with_every_name_labelled_teach_their_types(world, xel, tmp_path):
    text = "Ticket for Quixby is open at Zed in Sheffield."
    names = [{"start": 11, "end": 17, "type": "fac"}, {"start": 36, "end": 45, "title": "Sheffield"}]
    own = write_jsonl(tmp_path / "own.jsonl", [{"lang": "en", "text": text, "names": names, "unjudged": [[29, 32]]}])
    command = "make-pairs", "--kb", world / "kb", "--annotated", own, "--direct_num_workers", 1
    assert xel(*command, "--out", tmp_path / "pairs").status == 0
    [row] = rows(tmp_path / "pairs", "names-*")
    spans = {text[span["start"] : span["end"]]: span["label"] for span in row["spans"]}
    assert spans == {"Quixby": "FAC", "Zed": "DOUBTFUL", "Sheffield": "GPE"}

    write_jsonl(own, [{"lang": "en", "text": text, "names": [names[0] | {"type": "PERSON"}]}])
    assert xel(*command, "--out", tmp_path / "other").refused("'PERSON'", "PER, ORG")
