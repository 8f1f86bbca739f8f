"""What the CUDA path relies on, as far as a CPU can show it, and the path itself where there is a GPU."""

from random import Random

import pytest
import torch

from tests.helpers import documents
from xel_model import Linker
from xel_model.errors import UserError
from xel_model.networks.devices import choose_device, to_device
from xel_model.networks.saving import build_network
from xel_model.stored_model import PRESETS
from xel_model.training.batches import labelled_batches
from xel_model.training.pair_sets import TRAIN, open_split


@pytest.mark.parametrize("preset", PRESETS)
def test_a_network_keeps_to_its_device_and_runs_in_half_precision(preset, linker, sample, monkeypatch, request):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # it has no LSTM in half precision
    examples = [row for table in open_split(str(sample.pairs), TRAIN).read((0, 0)) for row in table.to_pylist()][:4]
    torch.manual_seed(0)
    options = {"encoder": str(request.getfixturevalue("encoder")), "layers": 1} if preset == "contextual" else {}
    network = build_network(preset, options, linker.kb)
    (arrays,) = labelled_batches(linker.kb, network, examples, Random(0), training=True)
    batch = to_device(arrays, torch.device("cpu"))
    # A tensor made without a device lands on "meta" here, as it would on the CPU beside CUDA's, and cannot be used.
    with torch.device("meta"), torch.autocast("cpu", torch.float16):
        network(batch.inputs, batch.labels).loss.backward()
        half = network.eval()(batch.inputs).candidates
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.grad is not None)
    assert half.float().tolist() == pytest.approx(network(batch.inputs).candidates.tolist(), abs=0.02)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_links(linker, sample):
    def titles(chosen):
        return [link.title for links in chosen.link_many(documents(200)) for link in links]

    assert titles(Linker.load(sample.kb, sample.model, "cuda")) == titles(linker)


def test_an_old_driver_gives_a_message(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="newer driver"):
        choose_device("cuda")
