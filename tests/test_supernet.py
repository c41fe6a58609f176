"""The fast supernet against the full mixture."""

import contextlib
import copy
import itertools

import numpy as np
import pytest
import torch
from torch import nn

from drfkit import encodings, kernels
from drfkit.datasets import generate
from drfkit.mpnndrf.fusions import FUSIONS
from drfkit.mpnndrf.neighbours import Unlabelled, neighbourhoods, rewire
from drfkit.mpnndrf.space import Architecture, Space
from drfkit.mpnndrf.supernet import Supernet, node_classifier
from drfkit.training.lockstep import LockstepModel, Streams

from .reference.mixture import full_mixture, gumbel_sample, with_loops

FORMS = {"fused": contextlib.nullcontext, "plain": kernels.plain}
EVERYTHING = Space(fusions=tuple(FUSIONS))


class Scene:
    """A graph prepared for both implementations."""

    def __init__(self, n, space=EVERYTHING):
        data = generate(n, 0.5, classes=3, degree=3, features=11, words=4)
        self.x = data.x * torch.rand(data.x.shape, generator=torch.Generator().manual_seed(0))
        self.fast = (
            kernels.Features.of(self.x),
            neighbourhoods([Unlabelled(self.x, data.edge_index)], space.neighbours, space.weights),
        )
        self.graphs = [with_loops(rewire(name, self.x, data.edge_index), n) for name in space.neighbours]
        self.encodings = {
            "rel_lepe": encodings.laplacian(data.edge_index, n, 16),
            "rel_rwpe": encodings.random_walk(data.edge_index, n, 16),
        }


def assert_close(ours, exact, name):
    scale = max(exact.abs().max().item(), 1e-2)
    torch.testing.assert_close(ours.double(), exact, rtol=0, atol=2e-4 * scale, msg=lambda text: f"{name}: {text}")


def assert_equals_mixture(model, scene, form):
    """Outputs and every gradient, run by run, against float64. Returns the architectures that were sampled."""
    oracle, allowed = copy.deepcopy(model).double(), torch.from_numpy(model.controller.allowed)
    noise = oracle.streams.gumbel(*allowed.shape)  # the copy's generators repeat the model's draws
    keep = oracle.streams.survivors(0.5, len(scene.x), model.encoder.bias.size(1)) * 2
    with FORMS[form]():
        out = model(*scene.fast)
        direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
        ours = torch.autograd.grad(out, list(model.parameters()), direction, materialize_grads=True)
    samples = [gumbel_sample(a, g, allowed, 0.5) for a, g in zip(oracle.controller.log_alpha, noise, strict=True)]
    for run, sample in enumerate(samples):
        expected = full_mixture(oracle, run, scene.x.double(), scene.graphs, scene.encodings, sample, keep[run]).T
        assert_close(out[run], expected.detach(), "output")
        exact = torch.autograd.grad(expected, list(oracle.parameters()), direction[run].double(), allow_unused=True)
        for (name, _), a, b in zip(model.named_parameters(), ours, exact, strict=True):
            assert_close(a[run], b[run], name)
    return [model.controller.decode(sample.argmax(0).numpy()) for sample in samples]


@pytest.mark.parametrize("form", FORMS)
def test_every_candidate_equals_the_full_mixture(form):
    triples = list(itertools.product(range(7), range(6), range(4)))
    model = node_classifier(Streams(range(len(triples))), 11, 3, 1, EVERYTHING, hidden=8)
    draws = copy.deepcopy(model.streams).gumbel(*model.controller.allowed.shape)
    with torch.no_grad():  # steer each run to its own candidate, narrowly, so that α's gradient is far from zero
        model.controller.log_alpha -= draws
        for run, triple in enumerate(triples):
            model.controller.log_alpha[run, [*triple, run // 8 % 3, (run + run // 24) % 8], range(5)] += 0.3
    sampled = assert_equals_mixture(model, Scene(21), form)
    assert len({a.layers[0][:3] for a in sampled}) == 7 * 6 * 4
    assert len({(a.layers[0].combination, a.fusion) for a in sampled}) == 3 * 8


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("n", "runs", "layers", "width", "hidden", "coupled"),
    [(30, 10, 3, None, 64, False), (30, 6, 2, 20, 70, True), (1100, 3, 2, None, 20, False), (17, 3, 2, 64, 5, False)],
)
# `none` lets two nodes reach one state by different sums. Under max, rounding then picks the subgradient.
@pytest.mark.parametrize("part", [{"combinations": ("sum", "concat")}, {"aggregations": ("sum", "mean")}])
def test_deep_wide_and_coupled_models_equal_the_full_mixture(form, n, runs, layers, width, hidden, coupled, part):
    space = Space(coupled=coupled, **part)
    model = node_classifier(Streams(range(runs)), 11, 3, layers, space, hidden=hidden, width=width)
    assert_equals_mixture(model, Scene(n), form)


def test_a_restricted_space_samples_only_its_members():
    space = Space(neighbours=("attr_rewire", "gdc_heat"), weights=("rw_norm", "self_gating"), fusions=("mean", "gpr"))
    sampled = assert_equals_mixture(node_classifier(Streams(range(12)), 11, 3, 2, space), Scene(20, space), "fused")
    around = Space.around(sampled)
    assert (around.neighbours, around.weights, around.fusions) == (space.neighbours, space.weights, space.fusions)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_a_fixed_model_is_the_mixture_at_its_one_hot_choice(fusion):
    named = Architecture.parse(f"gdc_ppr/self_gating/max/concat, high_order/rel_rwpe/mean/sum -> {fusion}")
    scene, model = Scene(25), node_classifier(Streams([0]), 11, 3, 2, EVERYTHING, [named]).eval()
    sample = nn.functional.one_hot(torch.from_numpy(model.controller.fixed[0]), 8).T.float()
    expected = full_mixture(model, 0, scene.x, scene.graphs, scene.encodings, sample)
    torch.testing.assert_close(model(*scene.fast)[0].T, expected)
    assert torch.equal(model(*scene.fast), model(*scene.fast))


def test_encoder_width_and_head_are_parameters():
    class Embedding(LockstepModel):
        def __init__(self):
            super().__init__()
            self.streams = Streams([0])
            self.table = nn.Parameter(self.streams.uniform(64, 5, fan_in=1))

        def finish(self, atoms):
            return self.table[:, :, atoms]

    model = Supernet(Embedding(), nn.AdaptiveAvgPool1d(1), width=64, layers=2, space=EVERYTHING)
    pooled = model(torch.arange(20) % 5, Scene(20).fast[1])
    pooled.square().sum().backward()
    assert pooled.shape == (1, 64, 1)
    assert model.encoder.table.grad.abs().sum() > 0
    assert model.controller.log_alpha.grad.abs().sum() > 0


def test_the_plain_form_keeps_every_tensor_on_the_models_device():
    """The meta device stands in for a GPU: mixing it with CPU tensors is an error just the same."""
    scene = Scene(20)
    fixed = [
        Architecture.parse(f"gdc_ppr/rel_lepe/max/concat, first_order/self_gating/mean/sum -> {f}") for f in FUSIONS
    ]
    model = node_classifier(Streams(range(len(fixed))), 11, 3, 2, EVERYTHING, fixed).to("meta")
    out = model(scene.x.to("meta"), scene.fast[1])
    grads = torch.autograd.grad(out.sum(), list(model.parameters()), materialize_grads=True)
    assert {tensor.device.type for tensor in (out, *grads)} == {"meta"}


def test_fused_forms_refuse_a_second_derivative_and_plain_ones_give_it():
    scene = Scene(8)
    named = Architecture.parse("first_order/self_gating/sum/concat -> lstm_att")
    model = node_classifier(Streams([0]), 11, 3, 1, EVERYTHING, [named], hidden=6).eval()

    def hessian():
        return torch.autograd.functional.hessian(lambda x: model(x, scene.fast[1]).sum(), scene.x)

    with pytest.raises(RuntimeError, match="second derivative"):
        hessian()
    with kernels.plain():
        assert np.count_nonzero(hessian()) > 0
