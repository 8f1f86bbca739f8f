"""What a release stored must open in this one. Each release's own code makes the files."""

import json
import subprocess

import pytest

from pipelines.quickstart import EXAMPLES
from tests.helpers import REPOSITORY, XEL, answers, write_jsonl
from xel_model import Linker, UserError
from xel_model.kb.reader import TYPES, KnowledgeBase
from xel_model.networks.saving import build_network, build_tagger, load_networks, save_networks
from xel_model.storage.output import Output
from xel_model.tagging.layers import TaggerConfig

RELEASES = {"0.1.0": "3e6760ab15bb1f3146ebfbff2ab4564a395f3fdb", "0.2.0": "78fde8e9a058c2c383d9f0c5c55db74f355432aa"}


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASES[request.param]], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=tmp_path, check=True)
    subprocess.run([*XEL, "quickstart", "stored"], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "stored"


def test_a_releases_files_open(stored, xel, sample, tmp_path):
    kb, pairs, model, links = (stored / name for name in ("kb", "pairs", "model", "links"))
    assert [xel("info", folder).status for folder in (kb, pairs, model, links)] == [0] * 4
    assert xel("link", stored / "corpus.jsonl", "--kb", kb, "--model", model, "--out", tmp_path / "again").status == 0
    assert answers(tmp_path / "again") == answers(links)
    lang, text = EXAMPLES[2]
    assert "Sevilla FC" in [link.title for link in Linker.load(sample.kb, model).link(text, lang)]
    tuning = "--from", model, "--max-steps", 2, "--out", tmp_path / "tuned"
    assert xel("train", "--kb", kb, "--pairs", pairs, *tuning).status == 0
    assert xel("report", links, "--out", tmp_path / "report.html").status == 0
    assert xel("summarize", links, "--out", tmp_path / "summary", "--json").json["counts"]["linked_entities"] > 5

    linked, own = answers(links), links / "copy-000000-0123456789abcdef.jsonl"
    own.write_text("mine")
    rerun = xel("link", stored / "corpus.jsonl", "--kb", kb, "--model", model, "--format", "jsonl", "--out", links)
    assert rerun.status == 0 and answers(links) == linked and own.exists()

    own = write_jsonl(tmp_path / "own.jsonl", [{"title": "Acme", "text": "Acme is a company."}])
    assert xel("add-entities", "--kb", kb, "--entities", own).status == 0
    opened = KnowledgeBase(kb)
    types = opened.types(opened.resolve(["Seville", "Acme", "Orbit"]))
    assert [TYPES[number - 1] for number in types.type[:2]] == ["GPE", "ORG"]
    assert types.is_name.tolist() == [True, True, False]

    for folder in (kb, pairs, model):
        Output(str(folder), "pages", [], {}).claim(overwrite=True)
        left = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "logs"]
        assert left == [folder / "_xel/job.json"]


@pytest.mark.parametrize(
    ("preset", "option"), [("fl2016", "centred"), ("fl2016", "text_only_ranks"), ("sil2018", "unknown_names")]
)
def test_an_option_that_a_model_predates_is_off_in_it(preset, option, linker, tmp_path):
    stored = save_networks(build_network(preset, {"filters": 2}, linker.kb), None, preset, linker.kb, str(tmp_path))
    Output(str(tmp_path), "model", [], {}).finish("0", **stored)
    assert getattr(load_networks(str(tmp_path), linker.kb)[0].config, option)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["options"][option]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert not getattr(load_networks(str(tmp_path), linker.kb)[0].config, option)


@pytest.mark.parametrize("shape", [(16, 8, False), (256, 128, False), (256, 128, True)])
def test_a_tagger_takes_its_shape_from_its_weights(shape, linker, tmp_path):
    kb, path = linker.kb, tmp_path / "config.json"
    tagger = build_tagger(TaggerConfig(["en"], 8, 64, *shape), kb)
    stored = save_networks(build_network("default", {}, kb), tagger, "default", kb, str(tmp_path))
    Output(str(tmp_path), "model", [], {}).finish("0", **stored)
    config, stated = json.loads(path.read_text()), {"languages": ["en"], "width": 8, "projection": 64}
    path.write_text(json.dumps(config | {"tagger": stated}))
    assert load_networks(str(tmp_path), kb)[1].config == tagger.config
    assert Linker.load(kb.path, tmp_path).model.tagger.config == tagger.config

    path.write_text(json.dumps(config | {"tagger": stated | {"width": 16}}))
    with pytest.raises(UserError, match="do not fit"):
        Linker.load(kb.path, tmp_path)
