"""Each fused operation against its plain form, at sizes that leave every kind of tail."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from drfkit import kernels
from drfkit.kernels import Features, Neighbourhoods

runs, small, nodes = st.integers(1, 3), st.integers(1, 9), st.sampled_from([1, 15, 16, 17, 300, 1030])


def random(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def assert_forms_agree(operation, *tensors):
    results = []
    for dtype in (torch.float32, torch.float64):  # float64 takes the plain form
        inputs = [tensor.to(dtype).requires_grad_() for tensor in tensors]
        out = operation(*inputs)
        direction = random(out.shape)[0].to(dtype)
        results.append([out, *torch.autograd.grad(out, inputs, direction, materialize_grads=True)])
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused.double(), plain, rtol=0, atol=2e-5 * max(1, plain.abs().max().item()))


@given(runs, small, small, nodes, st.booleans())
def test_linear(r, inputs, outputs, n, bias):
    assert_forms_agree(kernels.linear, *random((r, inputs, n), (r, outputs, inputs + bias)))


@given(runs, small, nodes, st.sampled_from([0.01, 1, 100]))
def test_softmax_and_tanh(r, options, n, scale):
    for operation in (kernels.softmax, kernels.tanh):
        assert_forms_agree(operation, scale * random((r, options, n))[0])


@given(runs, small, small, nodes)
def test_lstm_scores_and_weigh(r, steps, width, n):
    states, weight, attention, gamma = random(
        (r, steps, width, n), (r, 2, 4 * width, 2 * width + 1), (r, 2, width), (r, steps, n)
    )
    assert_forms_agree(kernels.lstm_scores, states, weight / 2, attention)
    assert_forms_agree(kernels.weigh, states, gamma)


@given(runs, st.sampled_from([1, 16, 23, 64, 70]), small, nodes, st.booleans())
def test_relu_linear(r, hidden, outputs, n, dropout):
    z, bias, weight = random((r, n, hidden), (r, hidden), (r, outputs, hidden + 1))
    keep = z.flip(1) > 0 if dropout else None
    assert_forms_agree(lambda *args: kernels.relu_linear(*args, keep, 2.0), z, bias, weight)


@given(runs, small, st.sampled_from([1, 16, 23, 64, 70]), nodes)
def test_project(r, features, hidden, n):
    x, weight = random((n, features), (r, features, hidden))
    assert_forms_agree(lambda w: kernels.project(w, Features.of(x.relu().to(w.dtype))), weight)


@pytest.mark.parametrize("aggregation", [2, 3])
def test_ties_under_max_and_min_share_the_gradient(aggregation):
    graphs = Neighbourhoods.of([torch.tensor([[1, 2], [0, 0]])], {}, [3])
    choice = torch.tensor([[0, 0, aggregation]]).numpy()
    for dtype in (torch.float32, torch.float64):
        h, weights = torch.zeros(1, 1, 3, dtype=dtype, requires_grad=True), torch.zeros(1, 2, 2, dtype=dtype)
        kernels.propagate(h, weights[..., :1], weights, None, graphs, choice, None)[0, 0, 0].backward()
        assert h.grad.flatten().tolist() == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_adam_is_torchs(dtype):
    start, *grads = (tensor.to(dtype) for tensor in random(*[(3, 37)] * 21))
    ours, moments, theirs = start.clone(), torch.zeros(2, 3, 37, dtype=dtype), start.clone().requires_grad_()
    optimiser = torch.optim.Adam([theirs], lr=0.01, weight_decay=0.05)
    for step, grad in enumerate(grads, 1):
        theirs.grad = grad.where(grad < 2, 0)
        optimiser.step()
        kernels.adam_step(ours, grad.where(grad < 2, torch.nan), moments, step, 0.01, 0.05)  # NaN counts as zero
    torch.testing.assert_close(ours, theirs.detach())


def test_features_act_as_the_tensor_they_wrap_even_after_a_change():
    x, weight, bias = random((20, 7), (5, 7), (5,))
    features = Features.of(x)
    torch.testing.assert_close(F.linear(features, weight, bias), F.linear(x, weight, bias))
    assert type(features + 1) is torch.Tensor
    x.mul_(3)
    torch.testing.assert_close(F.linear(features, weight), F.linear(x, weight))
