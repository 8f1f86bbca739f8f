import json
import shutil
import subprocess
import sys

import pytest
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.helpers import REPOSITORY, documents, labelled, manifest, rows, write_jsonl
from xel_model import Linker, UserError
from xel_model.training import trainer

SMALL = {
    "sil2018": ["filters=16", "hidden=32", "bins=12", "ldc_filters=4"],
    "fl2016": ["filters=16"],
    "default": ["hidden=16"],
}


@pytest.fixture
def train(xel, sample, tmp_path):
    def run(*options, out="model", preset="default", settings=()):
        chosen = [argument for setting in (*SMALL[preset], *settings) for argument in ("--set", setting)]
        return xel(
            "train",
            "--kb",
            sample.kb,
            "--pairs",
            sample.pairs,
            "--out",
            tmp_path / out,
            "--preset",
            preset,
            "--device",
            "cpu",
            "--json",
            *chosen,
            *options,
        )

    return run


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_pairs(xel, sample, tmp_path):
    train, validation = (rows(sample.pairs, f"{split}-*") for split in ("train", "validation"))
    assert validation and not {row["page"] for row in train} & {row["page"] for row in validation}
    sun = next(row for row in train + validation if row["page"] == "Sun")
    mercury = next(m for m in sun["mentions"] if sun["text"][m["start"] : m["end"]] == "Mercury")
    assert (mercury["title"], mercury["wrong_candidates"]) == (
        "Mercury (planet)",
        ["Mercury (element)", "Mercury (mythology)"],
    )
    samples = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        xel("make-pairs", "--kb", sample.kb, "--out", tmp_path / name, "--max-mentions", 30, "--seed", seed)
        samples.append(rows(tmp_path / name, "train-*") + rows(tmp_path / name, "validation-*"))
    assert samples[0] == samples[1] != samples[2] and sum(len(row["mentions"]) for row in samples[0]) == 30


def test_a_seed_repeats_and_an_interrupted_run_resumes(train, tmp_path, monkeypatch):
    train("--max-steps", 30, out="whole")
    take_step, taken = trainer._take_step, []

    def interrupted(state, *arguments):
        taken.append(state.progress.step)
        if len(taken) == 25:
            raise KeyboardInterrupt
        return take_step(state, *arguments)

    monkeypatch.setattr(trainer, "_take_step", interrupted)
    assert train("--max-steps", 30).status == 130 and not (tmp_path / "model/manifest.json").exists()
    assert train("--max-steps", 30).json["counts"]["steps"] == 30 and taken[25:] == list(range(20, 30))
    assert weights(tmp_path / "model") == weights(tmp_path / "whole")
    assert train("--max-steps", 30, "--seed", 1).refused("another seed")
    assert train("--max-steps", 30, "--seed", 1, "--overwrite").status == 0 and weights(tmp_path / "model") != weights(
        tmp_path / "whole"
    )
    assert [event.step for event in EventAccumulator(str(tmp_path / "whole/logs")).Reload().Scalars("train/loss")][
        -1
    ] == 30


def test_training_stops_when_validation_stops_improving(train, monkeypatch):
    monkeypatch.setattr("xel_model.networks.base.Network.mentions_per_step", 4)
    losses = iter([3, 2, 4, 4, 4, 4])
    monkeypatch.setattr(
        "xel_model.training.ranker_course._validate",
        lambda *_: {"validation/loss": float(next(losses)), "validation/accuracy": 0.5},
    )
    counts = train("--max-steps", 200).json["counts"]
    assert (counts["best_step"], counts["steps"]) == (40, 120)


@pytest.mark.parametrize("preset", ["sil2018", "fl2016"])
def test_the_papers_presets_learn_and_link(preset, train, xel, sample, tmp_path):
    assert train("--max-steps", 150, "--learning-rate", 0.01, preset=preset).status == 0
    options = "--kb", sample.kb, "--model", tmp_path / "model"
    result = xel("evaluate", sample.pairs / "train-*", *options, "--json").json
    assert result["accuracy"] > result["prior_accuracy"]
    odd = [{"lang": lang, "text": "Xqz !", "mentions": [(0, 3), (4, 5)]} for lang in ("en", "zh", "fr")]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [*documents(20), *odd, {"lang": "de", "text": "Lionel Messi"}])
    counts = xel("link", corpus, *options, "--out", tmp_path / "links", "--json").json["counts"]
    assert (counts["linked"], counts["rejected"]) == (24, 0)
    filters = xel("inspect", corpus, *options, "--top", 2, "--json").json
    assert len(filters) == 16 and all(len(found["spans"]) == 2 for found in filters)
    assert xel("explain", "Mercury is a metal.", "--lang", "en", *options, "--json").json[0]["signals"]


def test_sil2018_gives_a_chain_one_link_and_fl2016_drops_words(train, sample, tmp_path):
    for preset in ("sil2018", "fl2016"):
        train("--max-steps", 2, preset=preset, out=preset)
    links = Linker.load(sample.kb, tmp_path / "sil2018").link(
        "Lionel Messi, Messi, Real Madrid, Madrid", "en", [(0, 12), (14, 19), (21, 32), (34, 40)]
    )
    assert links[0].candidates == links[1].candidates != [] and links[2].candidates != links[3].candidates
    (link,) = Linker.load(sample.kb, tmp_path / "fl2016").link("Captain Lionel Messi", "en", [(0, 20)])
    assert link.candidates[0]["title"] == "Lionel Messi"


@pytest.mark.parametrize(
    ("preset", "switches"),
    [
        ("sil2018", "chains page_embedding first_paragraph lstms lexical binning ldc mpcm balanced"),
        ("fl2016", "sparse convolutions latent_queries"),
        ("default", "similar longer_names nicknames near_titles context_words graph second_pass hiding"),
    ],
)
def test_each_component_can_be_switched_off(preset, switches, train, sample, tmp_path):
    def scores(out, *settings):
        assert train("--max-steps", 3, preset=preset, out=out, settings=settings).status == 0
        text = "Real Madrid left Old Madrid, the Mercury planets and Mercury. Real"
        linker = Linker.load(sample.kb, tmp_path / out)
        links = linker.link(text, "en", [(0, 11), (17, 27), (21, 27), (5, 11), (41, 48), (53, 60), (62, 66)])
        return [link.candidates for link in (*links, *linker.link("温度计", "zh", [(0, 3)]))]

    full = scores("full")
    assert [name for name in switches.split() if scores(name, f"{name}=false") == full] == []


def test_the_tagger_can_be_narrowed(train, sample, tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.train._FEWEST_NAMES", 0)
    assert train(settings=["tagger_width=129"]).refused("tagger_width", "1 to 128")
    assert train("--max-steps", 2, settings=["tagger_width=8"]).status == 0
    narrow = Linker.load(sample.kb, tmp_path / "model")
    assert narrow.model.tagger.edges.weight.shape[1] == 8 and narrow.link("Lionel Messi scored.", "en")


def test_tuned_vectors_are_for_english_only(train, sample, tmp_path):
    train("--max-steps", 3, preset="sil2018", settings=["tuned_words=1000", "sgd=true"])
    assert load_file(tmp_path / "model/model.safetensors")["word_changes"].any()
    with pytest.raises(UserError, match="cannot link es"):
        Linker.load(sample.kb, tmp_path / "model").link("Madrid", "es", [(0, 6)])


def test_fine_tuning_on_a_users_documents(xel, sample, linker, tmp_path):
    text = "El Sevilla ganó el partido de La Liga."
    own = write_jsonl(tmp_path / "own.jsonl", [labelled(text, "es", {"Sevilla": "Seville"})] * 5)
    assert xel("make-pairs", "--kb", sample.kb, "--annotated", own, "--out", tmp_path / "pairs").status == 0
    options = "--kb", sample.kb, "--pairs", tmp_path / "pairs", "--out", tmp_path / "tuned", "--max-steps", 60
    assert xel("train", *options, "--from", sample.model).status == 0
    assert [tuned.link(text, "es")[0].title for tuned in (linker, Linker.load(sample.kb, tmp_path / "tuned"))] == [
        "Sevilla FC",
        "Seville",
    ]


def test_causes_are_named(train, sample, tmp_path):
    assert train("--max-steps", 50, "--learning-rate", 1e30).refused("loss became", "--learning-rate")
    assert not (tmp_path / "model/manifest.json").exists()
    assert train(settings=["ldc=false"]).refused("no option 'ldc'")
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/manifest.json").write_text(json.dumps(manifest(sample.pairs) | {"counts": {}}))
    assert train("--pairs", tmp_path / "empty").refused("no training pairs")


def test_two_processes_under_torchrun(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        "-m",
        "pipelines",
    ]
    # torchrun's own store listens on every interface, so it gets a network of its own.
    isolated = [sys.executable, REPOSITORY / "deploy/flink/isolated.py"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("needs Linux's unshare")
    options = [
        "--kb",
        sample.kb,
        "--pairs",
        sample.pairs,
        "--out",
        tmp_path / "model",
        "--device",
        "cpu",
        "--epochs",
        "60",
    ]
    done = subprocess.run(
        [*isolated, *torchrun, "train", *options], capture_output=True, text=True, timeout=240, check=False
    )
    assert done.returncode == 0, done.stderr
    assert manifest(tmp_path / "model")["counts"]["steps"] == 30 and done.stdout.count("Model in") == 1
    assert Linker.load(sample.kb, tmp_path / "model").link("We saw Venus.", "en")[0].title == "Venus"


def test_names_without_links_train_only_the_tagger(xel, sample, contextual_model, tmp_path, monkeypatch):
    shutil.copytree(sample.pairs, tmp_path / "pairs", ignore=shutil.ignore_patterns("train-*", "validation-*"))
    stored = manifest(sample.pairs) | {"counts": {"tagger_names": manifest(sample.pairs)["counts"]["tagger_names"]}}
    (tmp_path / "pairs/manifest.json").write_text(json.dumps(stored))
    command = "train", "--kb", sample.kb, "--pairs", tmp_path / "pairs", "--out", tmp_path / "model", "--max-steps", 2
    assert xel(*command).refused("--from")
    assert xel(*command, "--from", sample.model).refused("1,000 names")
    assert xel(*command, "--from", contextual_model).refused("learns from links")
    monkeypatch.setattr("pipelines.train._FEWEST_NAMES", 0)
    assert xel(*command, "--from", sample.model, "--json").json["counts"]["tagger_steps"] == 2
    assert weights(tmp_path / "model") == weights(sample.model)
