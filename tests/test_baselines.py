"""Table 4's baselines against PyG's layers, or against their equations written densely."""

import contextlib

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from torch_geometric import nn as gnn

import drfkit
from drfkit import kernels
from drfkit.baselines import struc2vec as structure
from drfkit.baselines.nodes import BASELINES
from drfkit.baselines.registry import MODELS
from drfkit.baselines.tuning import fit_baseline, trials, tune_baseline
from drfkit.datasets import TEST, generate
from drfkit.layers.dropout import Dropout
from drfkit.training.full_graph import Training
from drfkit.training.task import NodeTask

from .conftest import real_data
from .strategies import dense, graphs

DATA = generate(40, 0.5, classes=3, degree=3, features=12, words=4)
X, EDGES, A = DATA.x, DATA.edge_index, torch.tensor(dense(DATA.edge_index, 40)).float()


def built(name, **tuned):
    model = MODELS[name].build(12, 3, {"hidden": 8, "dropout": 0.5} | tuned).eval()
    for weight in model.parameters():
        weight.detach().add_(0.1 * torch.randn_like(weight) * weight.requires_grad)
    return model, model(kernels.Features.of(X), model.prepare(EDGES, 40))


def two_layers(model, layer):
    def apply(ours, h):
        return layer(h, *ours.linear.weight.chunk(ours.parts)) + ours.bias

    return apply(model.second, apply(model.first, X).relu())


def stock(conv, h, **weights):
    return torch.func.functional_call(
        conv, {name.replace("__", "."): weight for name, weight in weights.items()}, (h, EDGES)
    )


@pytest.mark.parametrize("form", [contextlib.nullcontext, kernels.plain])
def test_an_operator_equals_its_dense_matrix(form):
    matrix = sp.random_array((7, 9), density=0.4, rng=0, format="csr")
    operator, h = kernels.Operator(matrix, "cpu"), torch.randn(9, 70, requires_grad=True)
    values = operator.values.clone().requires_grad_()
    with form():
        ours = operator(h, values)
    exact = torch.zeros(7, 9).index_put((operator.receiver, operator.source), values) @ h
    for a, b in zip(
        *([out, *torch.autograd.grad(out.square().sum(), [h, values])] for out in (ours, exact)), strict=True
    ):
        torch.testing.assert_close(a, b)
    torch.testing.assert_close(operator(h), torch.tensor(matrix.toarray()).float() @ h)


@pytest.mark.parametrize("form", [contextlib.nullcontext, kernels.plain])
@pytest.mark.parametrize("spread", [1, 100])
def test_attention_equals_a_masked_softmax(form, spread):
    matrix = sp.random_array((150, 40), density=0.08, rng=0, format="csr")  # some rows are empty
    operator, mask = kernels.Operator(matrix, "cpu"), torch.tensor(matrix.toarray() == 0)
    at_v, at_u = ((spread * torch.randn(size)).requires_grad_() for size in matrix.shape)
    with form():
        ours = operator.attention(at_v, at_u)
    exact = F.leaky_relu(at_v[:, None] + at_u, 0.2).masked_fill(mask, -1e30).softmax(1)[~mask]
    pull = torch.randn_like(exact)
    torch.testing.assert_close(*([out, *torch.autograd.grad(out, [at_v, at_u], pull)] for out in (ours, exact)))
    with pytest.raises(ValueError, match="do not fit"):
        operator.attention(at_u, at_v)


def test_gat_equals_pygs_in_values_and_gradients():
    model, ours = built("gat", hidden=16)

    def layer(ours, h):
        heads, width, _ = ours.attention.shape
        at_v, at_u = ours.attention.unsqueeze(0).unbind(3)
        conv = gnn.GATConv(h.size(1), width, heads)
        return stock(conv, h, lin__weight=ours.linear.weight, att_dst=at_v, att_src=at_u, bias=ours.bias)

    theirs = layer(model.second, F.elu(layer(model.first, X)))
    weights = list(model.parameters())
    torch.testing.assert_close(*([out, *torch.autograd.grad(out.square().mean(), weights)] for out in (ours, theirs)))


@pytest.mark.parametrize("name", BASELINES)
def test_a_stem_is_the_same_in_training_and_evaluation(name):
    model = built(name)[0]
    graph = model.prepare(EDGES, 40)
    torch.testing.assert_close(model.train().stem(X, graph), model.eval().stem(X, graph), rtol=0, atol=0)


def test_gcn_sage_and_sgc_equal_pygs():
    model, ours = built("gcn")
    torch.testing.assert_close(
        ours, two_layers(model, lambda h, w: stock(gnn.GCNConv(*w.T.shape, bias=False), h, lin__weight=w))
    )
    model, ours = built("sage")

    def sage(h, kept, sent):
        return stock(gnn.SAGEConv(*kept.T.shape, bias=False), h, lin_r__weight=kept, lin_l__weight=sent)

    torch.testing.assert_close(ours, two_layers(model, sage))
    model, ours = built("sgc")
    torch.testing.assert_close(
        ours, stock(gnn.SGConv(12, 3, 2), X, lin__weight=model.layer.linear.weight, lin__bias=model.layer.bias)
    )


@pytest.mark.parametrize("order", [1, 2, 3])
def test_chebnet_equals_pygs(order):
    model, ours = built("chebnet", order=order)

    def cheb(h, *weights):
        conv = gnn.ChebConv(*weights[0].T.shape, K=order + 1, bias=False)
        return stock(conv, h, **{f"lins__{k}__weight": weight for k, weight in enumerate(weights)})

    torch.testing.assert_close(ours, two_layers(model, cheb))


def test_appnp_equals_pygs_and_gprgnn_learns_its_weights():
    model, ours = built("appnp", teleport=0.2)
    torch.testing.assert_close(ours, gnn.APPNP(10, 0.2)(model.encoder(X, None), EDGES))
    assert built("gprgnn")[0].gamma.requires_grad


def test_h2gcn_reads_the_exact_rings_separately():
    model, ours = built("h2gcn", rounds=2)
    hops = torch.tensor(nx.floyd_warshall_numpy(nx.from_numpy_array(A.numpy())))
    rings = [(hops == k).float() for k in (1, 2)]
    rings = [ring / (ring.sum(0) * ring.sum(1, keepdim=True)).sqrt().clamp(min=1) for ring in rings]
    states = [model.first(X).relu()]
    for _ in range(2):
        states.append(torch.cat([ring @ states[-1] for ring in rings], dim=1))
    torch.testing.assert_close(ours, model.last(torch.cat(states, dim=1)))


def test_gbk_gates_between_two_kernels_and_is_supervised_on_training_edges_alone():
    model, ours = built("gbk", gate_loss=3)
    gates, mean = [], A / A.sum(1, keepdim=True).clamp(min=1)

    def layer(h, kept, like, unlike):
        at_v, at_u = model.gates[len(gates)](h).T
        gates.append(F.leaky_relu(at_v[:, None] + at_u, 0.2).sigmoid())
        return h @ kept.T + (mean * gates[-1]) @ h @ like.T + (mean * (1 - gates[-1])) @ h @ unlike.T

    torch.testing.assert_close(ours, two_layers(model, layer))
    known, alike = A[:20, :20] > 0, (DATA.y[:20, None] == DATA.y[:20]).float()
    expected = 3 * sum(F.binary_cross_entropy(gate[:20, :20][known], alike[known]) for gate in gates)
    torch.testing.assert_close(model.penalty(DATA.y.where(torch.arange(40) < 20, -1)), expected)


def test_wrgat_attends_within_each_weighted_relation():
    model, ours = built("wrgat")
    relations = [torch.tensor(relation.toarray()).float() for relation in structure.multigraph(EDGES, 40)]
    attentions = iter([model.first.attention, model.second.attention])

    def layer(h, kept, *weights):
        out = h @ kept.T
        for relation, weight, attention in zip(relations, weights, next(attentions), strict=True):
            at_v, at_u = (h @ weight.T @ attention).T
            alpha = F.leaky_relu(at_v[:, None] + at_u, 0.2).masked_fill(relation == 0, -torch.inf).softmax(1)
            out = out + (relation * alpha.nan_to_num()) @ h @ weight.T
        return out

    torch.testing.assert_close(ours, two_layers(model, layer))


def test_structural_weights_by_hand():
    """On the path 0-1-2-3, the ends are alike, and an end differs from the middle by (2.5 / 1.5 − 1) at hop 0."""
    itself, near, far, given_edges = (
        m.toarray() for m in structure.multigraph(torch.tensor([[0, 1, 2], [1, 2, 3]]), 4)
    )
    assert itself[0, 3] == near[0, 3] == far[1, 2] == 1
    assert itself[0, 1] == pytest.approx(np.exp(-2 / 3))
    assert near[0, 1] == pytest.approx(np.exp(-2 / 3 - 2 / 3))  # the degrees [2] against [1, 2]
    assert given_edges.sum() == 6


@given(graphs(8))
def test_every_baseline_is_finite_on_any_graph(graph):
    edge_index, n = graph
    for name in BASELINES:
        model = MODELS[name].build(2, 3, {"hidden": 8, "dropout": 0.5})
        assert model(torch.ones(n, 2), model.prepare(edge_index, n)).isfinite().all()


def test_dropout_keeps_its_share_and_the_mean():
    out = Dropout(0.3)(torch.ones(301, 299))
    assert ((out == 0).float().mean(), out.mean()) == pytest.approx((0.3, 1), abs=0.01)
    assert torch.equal(Dropout(0.3).eval()(X), X)


def test_fused_dropout_equals_the_plain_form():
    h, results = torch.randn(33, 7, requires_grad=True), []
    for form in (contextlib.nullcontext, kernels.plain):
        torch.manual_seed(0)
        with form():
            out = Dropout(0.3)(h.T)
        results.append([out, *torch.autograd.grad(out.square().sum(), h)])
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("name", BASELINES)
def test_four_trials_are_judged_on_validation_and_never_on_test_labels(name):
    task, settings = NodeTask(DATA, "stratified", 0, "cpu"), Training(epochs=4, hidden=8)
    grid = list(trials(MODELS[name].tuning))
    fit, chosen = tune_baseline(name, task, 0, settings)
    each = [fit_baseline(name, task, 0, settings, trial) for trial in grid]
    assert len({trial.scores.tobytes() for trial in each}) == len(grid) == 4
    assert fit["val"] == max(trial["val"] for trial in each)
    task.y = np.where(task.parts[0] == TEST, (task.y + 1) % 3, task.y)
    scrambled, again = tune_baseline(name, task, 0, settings)
    assert (again, scrambled.scores.tobytes()) == (chosen, fit.scores.tobytes())


@real_data
@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_reaches_its_usual_accuracy_on_cora(name):
    fit = fit_baseline(name, NodeTask(drfkit.load("cora"), "stratified", 0, "cpu"), 0, Training(epochs=35), {})
    assert fit["test"] > (0.71 if name == "mlp" else 0.85)
