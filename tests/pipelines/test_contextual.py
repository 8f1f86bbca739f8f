import shutil
from random import Random

import pytest
import torch

from pipelines.beam_options import BeamOptions
from pipelines.link import _resolve_device
from tests.helpers import answers, documents, labelled, manifest, write_jsonl
from transforms.corpus.fields import Fields
from transforms.linking.job import LinkJob
from transforms.linking.scoring import Guarded
from transforms.linking.spec import LinkerSpec
from xel_model import Linker
from xel_model.documents import Document
from xel_model.encoding.encoder import Encoder
from xel_model.errors import JobError
from xel_model.networks.devices import choose_device
from xel_model.networks.saving import load_networks
from xel_model.training import joint_course, trainer


@pytest.fixture
def train(xel, sample, encoder, tmp_path):
    def run(*options, out="model", pairs=sample.pairs, layers=1, encoder=encoder):
        chosen = "--preset", "contextual", "--set", f"encoder={encoder}", "--set", f"layers={layers}"
        return xel("train", "--kb", sample.kb, "--pairs", pairs, "--out", tmp_path / out, *chosen, *options, "--json")

    return run


def links(linker, texts):
    return [(link.mention, link.title, link.confidence) for found in linker.link_many(texts) for link in found]


def test_a_bundle_carries_the_encoder_and_one_pass_serves_both(xel, sample, contextual_model, tmp_path, monkeypatch):
    assert xel("export", "--kb", sample.kb, "--model", contextual_model, "--out", tmp_path / "bundle").status == 0
    bundled, passes, forward = Linker.load(tmp_path / "bundle"), [], Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda *given: passes.append(1) or forward(*given))
    assert bundled.link("El Barça ganó el partido de La Liga.", "es") and len(passes) == 1
    assert links(bundled, documents(20)) == links(Linker.load(sample.kb, contextual_model), documents(20))
    assert not bundled.link("", "en") and len(bundled.link("? !", "en", [(1, 2), (2, 3)])) == 2
    assert xel("explain", "Mercury is a planet.", "--kb", tmp_path / "bundle", "--lang", "en").status == 0

    shutil.copytree(contextual_model, tmp_path / "damaged")
    (tmp_path / "damaged/encoder.safetensors").write_bytes(b"")
    assert xel("explain", "Paris", "--kb", sample.kb, "--model", tmp_path / "damaged").refused("encoder.safetensors")


def test_the_encoder_learns_what_only_the_order_of_words_tells(xel, train, sample, linker, tmp_path, monkeypatch):
    """Both senses stand among the same words."""
    random, senses = Random(0), ["Mercury (planet)", "Mercury (element)"]

    def example(sense):
        words = ["first", "last"][:: 1 - 2 * sense]
        filler = " ".join(random.choices(["and", "in", "the", "of", "is", "a"], k=6))
        return labelled(f"{words[0]} Mercury {words[1]} {filler}", "en", {"Mercury": senses[sense]})

    examples = write_jsonl(tmp_path / "examples.jsonl", [example(number % 2) for number in range(200)])
    assert xel("make-pairs", "--kb", sample.kb, "--annotated", examples, "--out", tmp_path / "pairs").status == 0
    monkeypatch.setitem(joint_course.SIZES, "short", joint_course.Size(70, 16, 60, 3e-3))
    assert train("--from", sample.model, "--device", "cpu", pairs=tmp_path / "pairs").status == 0

    unseen = [example(number % 2) for number in range(40)]

    def right(chosen):
        return sum(found[0].title == senses[n % 2] for n, found in enumerate(chosen.link_many(unseen)))

    assert right(Linker.load(sample.kb, tmp_path / "model")) >= 38 and right(linker) <= 28


def test_the_tagger_trains_the_encoder_and_reads_it(sample, linker, contextual_model):
    network, tagger = load_networks(str(contextual_model), linker.kb)
    assert network.encoder.project.weight[: tagger.config.width].abs().sum() > 0  # it began as zeros
    contextual = Linker.load(sample.kb, contextual_model)

    def chances():
        searches = contextual.search([Document(given["text"], given["lang"]) for given in documents(10)])
        return [chance for search in searches for chance in search.mentions.found.chance.tolist()]

    before = chances()
    with torch.no_grad():
        contextual.model.network.encoder.project.weight[: tagger.config.width] = 0
    assert before and chances() != pytest.approx(before, abs=1e-4)


def test_a_new_model_is_trained_in_stages_and_resumes_in_the_last(train, tmp_path, monkeypatch):
    monkeypatch.setitem(joint_course.SIZES, "short", joint_course.Size(21, 4, 40, 1e-4))
    monkeypatch.setattr("pipelines.train._FEWEST_NAMES", 0)
    monkeypatch.setattr("xel_model.training.tagger_course._TOKENS_PER_BATCH", 40)
    monkeypatch.setattr("xel_model.networks.default.DefaultNetwork.mentions_per_step", 4)
    options, take_step = ("--max-steps", 21, "--device", "cpu"), trainer._take_step
    assert train(*options, out="whole").json["counts"]["tagger_steps"] == 21

    def interrupted(state, course, *others):
        if course.validates_once and state.progress.step == 20:
            raise KeyboardInterrupt
        return take_step(state, course, *others)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_take_step", interrupted)
        assert train(*options).status != 0
    assert "the encoder for 21 steps, on cpu, from its checkpoint" in train(*options).err
    assert manifest(tmp_path / "model")["fingerprint"] == manifest(tmp_path / "whole")["fingerprint"]


def test_causes_are_named(train, sample, tmp_path):
    assert train(layers=3).refused("has 2 layers")
    assert train(encoder=tmp_path).refused("cannot be loaded", "tokenizer.json")
    assert train(encoder="no/such-model").refused("no/such-model", "network")
    assert train("--set", "schedule=brief").refused("short or long")
    assert train("--from", sample.model, "--set", "hidden=8").refused("--set hidden")
    assert not (tmp_path / "model").exists()


def test_workers_that_share_one_encoder_give_the_same_links(xel, sample, contextual_model, tmp_path, monkeypatch):
    """`auto` is kept from turning into the plain CPU run, so one process encodes on whatever this host has."""
    given = documents(200)
    corpus = write_jsonl(tmp_path / "corpus.jsonl", given)
    monkeypatch.setattr("pipelines.link._resolve_device", lambda *arguments: "auto")
    assert xel("link", corpus, "--kb", sample.kb, "--model", contextual_model, "--out", tmp_path / "links").status == 0
    found = Linker.load(sample.kb, contextual_model).link_many(given)
    expected = sorted((link.doc_id, link.start, link.end, link.title or "") for own in found for link in own)
    assert expected and answers(tmp_path / "links") == expected


def test_only_the_encoder_is_shared_and_its_failure_stops_the_job(sample, contextual_model):
    own, holder = (Linker.load(sample.kb, contextual_model) for _ in range(2))
    own.model.network.encoder.forward = holder.model.network.forward = None
    fed = own.scoring_with(Guarded(holder.model))
    assert links(fed, documents(20)) == links(Linker.load(sample.kb, contextual_model), documents(20))
    with pytest.raises(JobError, match="GPU failed"):
        own.scoring_with(Guarded(own.model)).link("Paris", "en")


def test_auto_takes_a_gpu_only_for_a_model_that_gains_from_it(sample, contextual_model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)

    def chosen(model, device):
        job = LinkJob(LinkerSpec.of(sample.kb, model), Fields(), "jsonl")
        return choose_device(_resolve_device(device, job, BeamOptions())).type

    assert chosen(contextual_model, "auto") == chosen(sample.model, "cuda") == "cuda"
    assert chosen(sample.model, "auto") == "cpu"
    assert not Linker.load(sample.kb, sample.model, "auto").model.network.is_on_gpu
