import copy

import numpy as np
import pytest
import torch
from torch_geometric.nn import APPNP, GCNConv, SAGEConv

import drfkit
from drfkit import HopShells, kernels, metrics, plans
from drfkit.baselines.depth import DepthModel
from drfkit.baselines.zinc import MATRICES, MIXING_BODIES, width_for
from drfkit.datasets.prepare import with_marked_pair
from drfkit.datasets.zinc import FUNCTIONS, additive_error
from drfkit.drew.shells import shells_of
from drfkit.plans.shared.setups import SETUPS
from drfkit.plans.smoothing_squashing import points

from .conftest import real_data
from .reference.stock_mixing import StockNetwork
from .test_kernels import assert_forms_agree, random


def marked(function="tanh", quantile=0.8):
    return with_marked_pair(drfkit.load("demo_regression"), function, quantile)


def network(method, **settings):
    return SETUPS["zinc"].model(method, settings, marked())


def test_the_additive_lines():
    assert [additive_error(name) for name in FUNCTIONS] == pytest.approx([0.053, 0.060, 0.128], abs=5e-4)


@pytest.mark.parametrize("quantile", [0, 0.5, 1])
def test_two_atoms_are_marked_at_the_quantile_of_commute_time(quantile):
    for graph in marked(quantile=quantile, function="exp_wide")[:20]:
        u, v = graph.x[:, 0].nonzero().flatten()
        times = metrics.commute_time(graph.edge_index, graph.num_nodes)
        others = times[*torch.triu_indices(graph.num_nodes, graph.num_nodes, 1)]
        assert (
            (others < times[u, v] - 1e-6).double().mean() - 0.02
            <= quantile
            <= (others < times[u, v] + 1e-6).double().mean() + 0.02
        )
        assert graph.y.item() == pytest.approx(graph.x.sum().exp().item())


@pytest.mark.parametrize("method", MATRICES)
def test_the_zinc_models_equal_those_from_stock_layers(method):
    torch.manual_seed(0)
    ours, batch = network(method, layers=3, hidden=20), HopShells(1)(marked().batch(range(6)))
    with torch.no_grad():
        ours.body.bias.normal_(std=0.3)
    batch.x = torch.randn_like(batch.x)  # no ties, under which rounding would pick the readout's subgradient
    results = []
    for model in (ours, StockNetwork(copy.deepcopy(ours))):
        out = model(batch)
        out.square().sum().backward()
        results.append((out, model.encoder.weight.grad, sum(w.grad.square().sum() for w in model.parameters())))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("layers", [7, 32])
@pytest.mark.parametrize("method", MIXING_BODIES)
def test_every_model_has_about_100k_parameters(method, layers):
    model = network(method, layers=layers, hidden=width_for(method, layers))
    assert 89_000 < sum(weight.numel() for weight in model.parameters()) < 120_000


@pytest.mark.parametrize(("graphs", "d", "layers"), [(1, 3, 1), (7, 16, 3), (100, 21, 2)])
@pytest.mark.parametrize("kind", MATRICES)
def test_the_fused_stack_equals_the_plain_one(kind, graphs, d, layers):
    batch = HopShells(1)(marked().batch(range(graphs)))
    n, biases = batch.num_nodes, 1 + (kind in ("gin", "gatedgcn"))
    h, weight, bias = random((n, d), (layers, MATRICES[kind], d, d), (layers, biases, d))
    assert_forms_agree(
        lambda *args: kernels.residual_stack(*args, shells_of(batch, 1, n), kind), h, weight / d**0.5, bias
    )


def test_the_max_readout_shares_its_gradient_among_ties():
    assert_forms_agree(lambda h: kernels.graph_max(h, torch.tensor([0, 1, 9, 30])), random((30, 21))[0].round())


@pytest.mark.parametrize("kind", ["gcn", "sage", "appnp"])
def test_the_depth_models_equal_pygs_layers(kind):
    data = drfkit.datasets.generate(40, 0.5, features=8)
    ours = DepthModel(8, 4, kind, layers=3 if kind == "appnp" else 1, hidden=6, dropout=0.5, beta=0.2).eval()
    if kind == "appnp":
        expected = APPNP(3, 0.2)(ours.encoder(data.x), data.edge_index)
    elif kind == "gcn":
        layer = GCNConv(8, 4)
        layer.lin.weight.data = ours.weights[0]
        expected = layer(data.x, data.edge_index)
    else:
        layer = SAGEConv(8, 4, bias=False)
        layer.lin_r.weight.data, layer.lin_l.weight.data = ours.weights[0].chunk(2)
        expected = layer(data.x, data.edge_index)
    torch.testing.assert_close(ours(data.x, shells_of(HopShells(1)(data), 1, 40)), expected)


def test_figure_3_measures_the_trained_model(tmp_path):
    plan = plans.smoothing_squashing(
        profile="demo", out=tmp_path, datasets="demo_heterophilic", models="MLP,GCN,MpnnDRF", tables="3"
    )
    assert plan.run() == (6, 0)
    means = points(plan.runs()).query("figure == 3").dropna().set_index(["model", "layers"])
    assert means.i_group["MLP"].tolist() == [1, 1]
    assert (means.i_group["GCN"] < 0.6).all()
    assert means["mad"].between(0, 1).all()


@real_data
def test_real_zinc():
    zinc = drfkit.load("zinc")
    assert [len(part) for part in zinc.splits.values()] == [10000, 1000, 1000]
    assert np.array([len(zinc.tensors[name]) for name in ("x", "edge_index")]).tolist() == [277_864, 597_970]
