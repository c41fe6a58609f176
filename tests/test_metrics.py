import math
import warnings

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GCN, MLP, GraphSAGE

import drfkit
from drfkit import SmoothMPNN, metrics
from drfkit.datasets import generate
from drfkit.datasets.molecules import HALOPERIDOL, from_smiles
from drfkit.metrics import influence
from drfkit.metrics.bound import message_matrix

from . import strategies
from .reference.influence import group_share, plain_influence
from .strategies import dense, path


def every_pair(n):
    return torch.cartesian_prod(torch.arange(n), torch.arange(n)).T


def edges_of(graph):
    return torch.tensor(list(graph.edges)).T


@given(strategies.graphs(most=9))
def test_commute_time_is_the_time_there_and_back(graph):
    a, n = dense(*graph) * (1 - np.eye(graph[1])), graph[1]
    hitting = np.where(np.eye(n), 0, np.inf)
    for component in nx.connected_components(nx.from_numpy_array(a)):
        for target in component:
            rest = sorted(component - {target})
            walk = a[np.ix_(rest, rest)] / a[rest].sum(1, keepdims=True)
            hitting[rest, target] = np.linalg.solve(np.eye(len(rest)) - walk, np.ones(len(rest)))
    np.testing.assert_allclose(metrics.commute_time(*graph), hitting + hitting.T, atol=1e-8)
    np.testing.assert_allclose(metrics.commute_time(*graph, every_pair(n)).view(n, n), hitting + hitting.T, atol=1e-7)


def test_closed_forms_on_paths_and_cycles():
    ends = torch.tensor([[0], [19_999]])
    assert metrics.commute_time(path(20_000), 20_000, ends).item() == pytest.approx(2 * 19_999**2)
    assert metrics.effective_resistance(path(10) % 9, 9)[0, 4].item() == pytest.approx(4 * 5 / 9)
    with pytest.raises(ValueError, match=r"3\.2 GB a matrix.*Pass pairs"):
        metrics.commute_time(path(20_000), 20_000)


@pytest.mark.parametrize(
    ("curvature", "expected"),
    [(0, [0, 0.0078125, 0.02365550, 0.04035461]), (1, [0, 0.0078125, 0.08249433, 0.18121054])],
)
def test_the_bound_between_the_ends_of_a_path(curvature, expected):
    bounds = [metrics.mixing_bound(path(5), 5, m, 1, 0.25, 0.1, 0.5, curvature)[0, 4].item() for m in range(1, 5)]
    assert bounds == pytest.approx(expected, abs=1e-8)
    assert metrics.over_squashing(path(5), 5, 1)[0, 4] == math.inf


def test_the_bound_can_be_met_and_needs_its_curvature_term():
    a = torch.tensor(message_matrix(path(3), 3).toarray())
    assert metrics.measured_mixing(lambda x: (a @ x).cos().sum(), torch.zeros(3, 1).double())[0, 2] == pytest.approx(
        0.5
    )
    assert metrics.mixing_bound(path(3), 3, 1)[0, 2] == pytest.approx(0.5)
    product = metrics.measured_mixing(lambda x: 2 * (0.1 * x.sin().prod()).sin(), torch.zeros(2, 1))[0, 1].item()
    bounds = [metrics.mixing_bound(path(2), 2, 1, w=0.1, c1=1, curvature=c)[0, 1].item() for c in (2, 0)]
    assert [product, *bounds] == pytest.approx([0.2, 0.42, 0.02])


@given(strategies.graphs(most=8), st.sampled_from(["sym", "rw", "raw"]))
def test_the_bound_is_its_formula_for_all_pairs_or_chosen_ones(graph, matrix):
    a, n, power = message_matrix(*graph, matrix).toarray(), graph[1], np.linalg.matrix_power
    s, expected = 0.3 / 0.7 * np.eye(n) + 0.2 * np.diag(a.sum(1)) + 0.6 * a, 0
    for k in range(3):
        sums, t = power(s, k).sum(0), power(s, 2 - k)
        p = t.T @ np.diag(sums) @ a @ t
        q = p + p.T + t.T @ np.diag(sums @ (np.diag(a.sum(1)) + a)) @ t
        expected += (1.1 * 0.7) ** (5 - k) * (0.7 * (s @ t).T @ np.diag(sums) @ s @ t + 0.4 * q)
    for pairs in (None, every_pair(n)):
        bounds = metrics.mixing_bound(*graph, 3, 0.7, 0.3, 0.2, 0.6, 0.4, c_sigma=1.1, matrix=matrix, pairs=pairs)
        np.testing.assert_allclose(bounds.view(n, n), expected)


NORM = st.floats(0.05, 2)


@settings(max_examples=120)
@given(
    strategies.graphs(most=6),
    st.tuples(st.integers(1, 3), st.integers(1, 4)),
    st.fixed_dictionaries(
        {
            "activation": st.sampled_from(["tanh", "sin", "softplus", "gelu"]),
            "message": st.sampled_from(["linear", "tanh"]),
            "matrix": st.sampled_from(["sym", "rw", "raw"]),
            "readout": st.sampled_from(["sum", "mean", "max"]),
        }
        | dict.fromkeys(("w", "omega", "c1", "c2"), NORM)
    ),
    st.integers(0, 1000),
)
def test_no_random_mpnn_exceeds_the_bound(graph, shape, options, seed):
    torch.manual_seed(seed)
    model = SmoothMPNN(*shape, **options).double()
    hessian = torch.autograd.functional.hessian(lambda x: model(x, graph[0]), torch.randn(graph[1], shape[0]).double())
    assert (hessian.abs().amax((1, 3)) <= model.bound(*graph) * (1 + 1e-9) + 1e-12).all()


def test_measured_mixing_is_the_largest_entry_of_each_hessian_block():
    model, x = SmoothMPNN(3, 2, message="tanh", c1=0.5), torch.randn(6, 3)
    hessian = torch.autograd.functional.hessian(lambda x: model(x, path(6)), x)
    torch.testing.assert_close(metrics.measured_mixing(lambda x: model(x, path(6)), x), hessian.abs().amax((1, 3)))


@pytest.mark.parametrize(
    ("graph", "tau", "formula", "depth"),
    [
        (edges_of(nx.complete_graph(6)), 10, -2.7, 5),
        (edges_of(nx.cycle_graph(9)), 40, -41.5, 13),
        (path(10), 162, -569.8, 37),
        (torch.from_numpy(from_smiles(HALOPERIDOL)["edge_index"].T), 700, -12350.2, 136),
    ],
)
def test_the_depth_theorem_is_vacuous_where_the_bound_is_not(graph, tau, formula, depth):
    n = int(graph.max()) + 1
    times = metrics.commute_time(graph, n)
    pair = divmod(int(times.argmax()), n)
    assert times[pair].item() == pytest.approx(tau, abs=0.5)
    assert metrics.depth_theorem(graph, n, 0.77)[pair].item() == pytest.approx(formula, abs=0.05)
    assert metrics.depth_to_reach(graph, n, pair, 0.77, omega=0.5, c2=0.5) == depth


def test_the_depth_theorem_refuses_what_it_does_not_cover():
    with pytest.raises(ValueError, match="connected"):
        metrics.depth_theorem(path(3), 4, 1)
    with pytest.raises(ValueError, match=r"not 1\.5"):
        metrics.depth_theorem(path(3), 3, 1, omega=1)


@pytest.mark.parametrize("kind", ["gcn", "gin", "gatedgcn"])
def test_drew_mixes_without_preparation_and_relu_does_not_pass_for_no_mixing(kind):
    torch.manual_seed(0)
    model, data = drfkit.DRew(kind, 4, 2).eval(), drfkit.HopShells(2)(Data(edge_index=path(7), num_nodes=7))
    with warnings.catch_warnings(record=True, action="always") as caught:
        mixing = metrics.measured_mixing(lambda x: model(x, data).sum(), torch.randn(7, 4))
    assert any("piecewise-linear" in str(warning.message) for warning in caught) == (kind == "gin")
    assert mixing.diag(1).max() > 0
    assert mixing[0, 5] == 0  # out of reach


def test_an_additive_function_has_no_mixing_and_pairs_pick_entries():
    x = torch.rand(4, 2) + 0.1
    with warnings.catch_warnings(action="error"):
        assert not metrics.measured_mixing(lambda x: x.relu().sum() + x.square().sum(), x).triu(1).any()
    chosen = metrics.measured_mixing(lambda x: 3 * x[0, 1] * x[2, 0], x, torch.tensor([[2, 0, 2], [0, 1, 0]]))
    assert chosen.tolist() == [3, 0, 3]


class Attending(nn.Module):
    """Multiplies x by a matrix that depends on x, and uses x outside any product."""

    def forward(self, x, edge_index):
        return (x @ (x @ torch.eye(12)).T).softmax(1) @ x[:, :3] + x[:, 3:6].square()


MODELS = {
    "gcn": lambda: GCN(12, 8, 2, 3),
    "sage": lambda: GraphSAGE(12, 8, 1, 3),
    "deep": lambda: GCN(12, 8, 6, 3, jk="cat"),
    "attending": Attending,
    "mpnndrf": lambda: drfkit.MpnnDRF("first_order/self_gating/max/concat -> gating", 12, 3, hidden=8),
}


@pytest.mark.parametrize("name", MODELS)
def test_influence_equals_a_backward_pass_for_each_entry(name, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(influence, "GROUP", 2)  # so that nodes share passes even on a small graph
    data, model = generate(200, 0.6, degree=2, features=12, words=5), MODELS[name]().eval()
    data.y[:20] = -1

    def f(x):
        return model(x, data.edge_index)

    exact = plain_influence(f, data.x, range(200))
    torch.testing.assert_close(metrics.jacobian_influence(f, data.x), exact, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(metrics.jacobian_influence(f, data.x, [7, 3]), exact[[7, 3]], atol=1e-5, rtol=1e-4)
    share = metrics.group_influence(f, data.x, data.y)
    assert (share, share.standard_error) == (pytest.approx(group_share(exact, data.y, range(200)), abs=1e-5), 0)
    assert all(weight.grad is None for weight in model.parameters())


def test_an_mlp_scores_one_and_a_sample_is_within_its_error(monkeypatch):
    torch.manual_seed(0)
    data, model = generate(3000, 0.5, degree=3, features=12), GCN(12, 8, 2, 2).eval()
    assert metrics.group_influence(MLP([12, 8, 3]).eval(), data.x, data.y, samples=50) == 1
    exact = metrics.group_influence(lambda x: model(x, data.edge_index), data.x, data.y)
    monkeypatch.setattr(influence, "EXACT_IF_LOCAL_UP_TO", 0)
    drawn = metrics.group_influence(lambda x: model(x, data.edge_index), data.x, data.y)
    assert exact.standard_error == 0 < drawn.standard_error < 0.01
    assert abs(drawn - exact) < 3 * drawn.standard_error
