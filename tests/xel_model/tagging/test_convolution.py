import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.helpers import both_ways
from xel_model.tagging.convolution import Convolution, residual_stack
from xel_model.tagging.network import ResidualLayer


@pytest.mark.parametrize("tokens", [1, 23, 24, 25, 4000])
def test_the_fast_convolutions_equal_pytorchs(tokens):
    rng = np.random.default_rng(tokens)
    values = rng.normal(size=(tokens, 8)).astype(np.float32)
    row = np.arange(tokens) + 4 * np.cumsum(rng.random(tokens) < 0.1)
    layers = [(*(rng.normal(0, 0.3, shape).astype(np.float32) for shape in ((8, 8, 3), 8)), d) for d in (1, 2, 4, 1)]
    hidden, is_token = torch.zeros(8, row[-1] + 1), torch.zeros(row[-1] + 1)
    hidden[:, row], is_token[row] = torch.tensor(values.T), 1
    for weight, bias, dilation in layers:
        change = functional.conv1d(hidden, torch.tensor(weight), torch.tensor(bias), 1, dilation, dilation)
        hidden = hidden + change.relu() * is_token
    for fast in both_ways(lambda: residual_stack([Convolution(*layer) for layer in layers], values, row)):
        np.testing.assert_allclose(fast, hidden[:, row].T, atol=5e-4)


@pytest.mark.parametrize("dilation", [1, 4])
@pytest.mark.parametrize("tokens", [1, 4, 11])
def test_a_layers_gradients_are_those_of_finite_differences(tokens, dilation):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((tokens, 3), (3, 3, 3), 3)]
    is_token = (torch.arange(tokens) % 3 < 2)[:, None].double()
    assert torch.autograd.gradcheck(ResidualLayer.apply, (*inputs, is_token, dilation))
