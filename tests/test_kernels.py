"""Each fused operation against its plain form, at sizes that leave every kind of tail."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from drfkit import HopShells, kernels
from drfkit.drew.shells import shells_of
from drfkit.kernels import Features, Neighbourhoods
from drfkit.layers.dropout import WideDropout

from .strategies import path

runs, small, nodes = st.integers(1, 3), st.integers(1, 9), st.sampled_from([1, 15, 16, 17, 300, 1030])


def random(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def gradients_after_a_change_in_place(operation, tensors):
    """None if the change is refused, as torch refuses it for its own tanh."""
    inputs = [tensor.detach().float().requires_grad_() for tensor in tensors]
    out = operation(*inputs).add_(1.5)
    try:
        return torch.autograd.grad(out, inputs, random(out.shape)[0], materialize_grads=True)
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
        return None


def assert_forms_agree(operation, *tensors):
    results = []
    for dtype in (torch.float32, torch.float64):  # float64 takes the plain form
        inputs = [tensor.to(dtype).requires_grad_() for tensor in tensors]
        out = operation(*inputs)
        direction = random(out.shape)[0].to(dtype)
        results.append([out, *torch.autograd.grad(out, inputs, direction, materialize_grads=True)])
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused.double(), plain, rtol=0, atol=2e-5 * max(1, plain.abs().max().item()))
    if changed := gradients_after_a_change_in_place(operation, tensors):
        torch.testing.assert_close(changed, tuple(results[0][1:]), rtol=0, atol=0)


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


widths = st.sampled_from([1, 7, 16, 17, 42, 64, 70, 130])


def paths(*sizes):
    batch = Batch.from_data_list([Data(edge_index=path(size), num_nodes=size) for size in sizes])
    return batch, shells_of(HopShells(3)(batch), 3, batch.num_nodes)


@given(widths, widths, nodes, st.integers(0, 3), st.booleans())
def test_hop_linear(inputs, outputs, n, hop, normalise):
    shells = paths(n, 4)[1]
    assert_forms_agree(
        lambda x, w: kernels.hop_linear(x, w, shells, hop, normalise), *random((n + 4, inputs), (inputs, outputs))
    )


@given(widths, widths, nodes)
def test_weighted_hops(inputs, outputs, n):
    shells, routes = paths(3, n)[1], [(0, 0), (1, 1), (1, 3), (2, 2)]
    tensors = random((3, n + 3, inputs), (3, inputs, outputs), (3, outputs), (4,))
    assert_forms_agree(lambda *args: kernels.weighted_hops(*args, shells, routes), *tensors)


@given(widths, widths, widths, nodes, st.booleans())
def test_row_mlps(inputs, hidden, outputs, n, elu):
    x, first, second = random((n, inputs), (3, inputs + 1, hidden), (3, hidden + 1, outputs))
    groups = torch.arange(n), torch.arange(0), torch.arange(0, n, 3)
    assert_forms_agree(lambda *args: kernels.row_mlps(*args, elu, *groups), x, first / inputs, second / hidden)


@given(widths.filter(lambda width: width > 1), nodes)
def test_the_ends_of_layers_and_the_readouts(width, n):
    h, y, scale, shift = random((n + 2, width), (n + 2, width), (width,), (width,))
    draws, batch = WideDropout(0.3).draw(h), paths(2, n)[0]
    assert_forms_agree(lambda *args: kernels.gelu_residual(*args, *draws), h, 3 * y, shift)
    assert_forms_agree(kernels.elu_norm, h, scale, shift)
    assert_forms_agree(lambda x: kernels.graph_max(x, batch.ptr), h)
    assert_forms_agree(lambda x: kernels.graph_mean(x, batch.ptr, batch.batch), h)


def test_wide_dropout_keeps_its_share_and_draws_afresh():
    first, second = (WideDropout(0.3)(torch.ones(300, 101)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    shares = [
        (first > 0).float().mean(),
        (first * second > 0).float().mean(),
        (first * first.roll(1) > 0).float().mean(),
    ]
    assert shares == pytest.approx([0.7, 0.49, 0.49], abs=0.01)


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


@given(st.sampled_from([15, 130, 300]), st.sampled_from([1, 16, 23]), st.sampled_from([0, 0.3]), st.booleans())
def test_norm_residual(n, width, momentum, drops):
    h, y, affine, running = random((n, width), (n, width), (2, width), (2, width))
    mask, moved = WideDropout(0.4).draw(y) if drops else (None, 0, 1.0), []

    def operation(h, y, affine):
        moved.append(running.exp().to(y.dtype))
        return kernels.norm_residual(h, y, affine, moved[-1], momentum, *mask)

    assert_forms_agree(operation, h, y + 3, affine)
    torch.testing.assert_close(moved[0], moved[1].float())
    assert torch.equal(moved[0], running.exp()) == (not momentum)


def test_asinh_keeps_its_precision_at_every_size():
    x = torch.tensor([0, 1e-30, -1e-6, 0.5, -3, 1e10, -1e30])
    torch.testing.assert_close(kernels.asinh(x), x.double().asinh().float(), rtol=1e-6, atol=0)
    assert_forms_agree(kernels.asinh, x)
