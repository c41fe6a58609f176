import tracemalloc

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from drfkit import encodings, graphs, metrics, rewiring
from drfkit.datasets import generate

from . import strategies
from .strategies import dense, path


def normalised(a):
    scale = np.maximum(a.sum(1), 1) ** -0.5
    return scale[:, None] * a * scale


def assert_top_k(edge_index, scores, allowed, k, tolerance):
    """Each node has its k best allowed senders, once each."""
    for v in range(len(scores)):
        senders = edge_index[0, edge_index[1] == v].numpy()
        best = np.sort(scores[v, allowed[v]])[::-1][:k]
        assert len(set(senders)) == len(senders) == len(best)
        assert allowed[v, senders].all()
        np.testing.assert_allclose(np.sort(scores[v, senders])[::-1], best, atol=tolerance)


@given(strategies.graphs(), st.booleans())
def test_two_hop_counts_walks(graph, pruned):
    a = dense(*graph)
    assert rewiring.two_hop(*graph, pruned).T.tolist() == np.argwhere(a @ a >= 1 + pruned).tolist()


def test_two_hop_in_blocks_is_the_same(monkeypatch):
    data = generate(200, 0.5)
    whole = rewiring.two_hop(data.edge_index, 200)
    monkeypatch.setattr(rewiring.neighbours, "WALKS_AT_ONCE", 100)
    assert torch.equal(rewiring.two_hop(data.edge_index, 200), whole)


@given(st.sampled_from([1, 2, 7, 70, 300]), st.integers(1, 20), st.integers(1, 9), st.floats(0, 1))
def test_knn_is_cosine(n, features, k, density):
    rng = np.random.default_rng(n + features)
    x = rng.normal(size=(n, features)) * (rng.random((n, features)) < density)
    unit = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-30)
    assert_top_k(rewiring.knn(torch.tensor(x), k), unit @ unit.T, ~np.eye(n, dtype=bool), k, 1e-5)


def test_knn_breaks_ties_towards_the_lower_node():
    assert rewiring.knn(torch.ones(4, 3), 2).tolist() == [[1, 2, 0, 2, 0, 1, 0, 1], [0, 0, 1, 1, 2, 2, 3, 3]]


@given(strategies.graphs(most=40), st.integers(1, 6), st.sampled_from(["ppr", "heat"]))
def test_diffusion_agrees_with_the_closed_forms(graph, k, kernel):
    identity = np.eye(graph[1])
    t = normalised(np.maximum(dense(*graph), identity))
    exact = 0.15 * np.linalg.inv(identity - 0.85 * t) if kernel == "ppr" else scipy.linalg.expm(4 * (t - identity))
    component = connected_components(t)[1]
    reachable = (component[:, None] == component) & (identity == 0)
    assert_top_k(rewiring.diffusion(*graph, k, kernel), exact, reachable, k, 2e-6)


@given(strategies.graphs(most=40), st.integers(1, 9))
def test_random_walk_is_the_return_probability(graph, steps):
    a = dense(*graph)
    walk = a / np.maximum(a.sum(0), 1)
    exact = np.stack([np.diag(np.linalg.matrix_power(walk, k + 1)) for k in range(steps)], axis=1)
    np.testing.assert_allclose(encodings.random_walk(*graph, steps), exact, atol=1e-6)


def assert_eigenvectors(edge_index, n, dim):
    a, found = dense(edge_index, n), encodings.laplacian(edge_index, n, dim).numpy()
    count, component = connected_components(a)
    assert found.shape == (n, dim)
    for nodes in (np.flatnonzero(component == c) for c in range(count)):
        laplacian = np.eye(len(nodes)) - normalised(a[np.ix_(nodes, nodes)])
        values = np.linalg.eigvalsh(laplacian)[1 : dim + 1]
        vectors, padding = np.split(found[nodes], [len(values)], axis=1)
        np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-6)
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-5)
        assert not padding.any()


@given(strategies.graphs(), st.integers(1, 8))
def test_laplacian_on_tiny_and_disconnected_graphs(graph, dim):
    assert_eigenvectors(*graph, dim)


@pytest.mark.parametrize("restarts", [300, 1])
@pytest.mark.parametrize("kind", ["path", "cycle", "star", "random"])
def test_laplacian_on_large_graphs_even_if_lanczos_gives_up(kind, restarts, monkeypatch):
    monkeypatch.setattr(encodings, "RESTARTS", restarts)
    shapes = {
        "path": path(700),
        "cycle": path(701) % 700,
        "star": path(700) * torch.tensor([[0], [1]]),
        "random": generate(700, 0.5).edge_index,
    }
    assert_eigenvectors(shapes[kind], 700, 8)
    assert torch.equal(encodings.laplacian(shapes[kind], 700, 8), encodings.laplacian(shapes[kind], 700, 8))


def test_homophily_skips_unlabelled_nodes():
    assert metrics.homophily(path(5), torch.tensor([0, 0, 1, 1, -1])) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rewiring.two_hop(path(5), 4), "node 4"),
        (lambda: rewiring.diffusion(-path(5), 5, 2), "node -1"),
        (lambda: rewiring.diffusion(path(5), 5, 2, "hot"), "Unknown kernel 'hot'"),
        (lambda: rewiring.diffusion(path(5), 5, 2, teleport=1e-6), "spreads too far"),
        (lambda: rewiring.knn(torch.ones(3, 2), 0), "k must be"),
        (lambda: rewiring.knn(torch.tensor([[1.0], [torch.inf]]), 1), "node 1, column 0"),
        (lambda: encodings.laplacian(path(5).T, 5, 2), r"shape \[2, edges\]"),
        (lambda: encodings.random_walk(path(5).float(), 5, 2), "integer tensor"),
        (lambda: graphs.undirected(path(1), 0), "num_nodes"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@given(strategies.graphs())
def test_on_a_small_graph_the_local_walks_lose_almost_nothing(graph):
    exact, local = (encodings.random_walk(*graph, 7, exact=flag) for flag in (True, False))
    torch.testing.assert_close(local, exact, atol=1e-3, rtol=0)


def test_above_the_limit_the_approximations_take_over_and_agree(monkeypatch):
    edges, n = generate(3000, 0.7, degree=8).edge_index, 3000

    def everything():
        diffused = [rewiring.diffusion(edges, n, 10, kernel) for kernel in ("ppr", "heat")]
        return [u * n + v for u, v in diffused], encodings.random_walk(edges, n, 16), encodings.laplacian(edges, n, 16)

    exact = everything()
    monkeypatch.setattr(graphs, "EXACT_UP_TO", 2000)
    diffused, walks, vectors = everything()
    assert all(torch.isin(a, b).float().mean() > 0.97 for a, b in zip(exact[0], diffused, strict=True))
    assert 0 < (walks - exact[1]).norm() < 0.02 * walks.norm()
    assert not torch.equal(vectors, exact[2])
    assert (vectors.T @ exact[2]).square().sum() / 16 == pytest.approx(1, abs=0.01)


def test_what_would_take_too_long_is_refused_with_its_estimate(monkeypatch):
    star = torch.stack([torch.zeros(10**5, dtype=torch.long), torch.arange(10**5)])
    with pytest.raises(ValueError, match=r"1.0e\+10 walks .* hub has 100,000 edges"):
        rewiring.two_hop(star, 10**5)
    monkeypatch.setattr(rewiring.neighbours, "MAX_PRODUCTS", 1e4)
    with pytest.raises(ValueError, match=r"kNN on 100 nodes .* 3.0e\+04 products"):
        rewiring.knn(torch.ones(100, 2), 3)


def test_a_batch_must_be_sorted_and_keep_its_graphs_apart():
    with pytest.raises(ValueError, match="sorted"):
        rewiring.knn(torch.ones(3, 2), 1, torch.tensor([0, 1, 0]))
    with pytest.raises(ValueError, match="different graphs"):
        encodings.random_walk(path(3), 3, 2, batch=torch.tensor([0, 0, 1]))


@pytest.mark.parametrize("kernel", ["ppr", "heat"])
def test_approximate_diffusion_passes_over_an_isolated_node(kernel):
    edges = torch.tensor([edge for edge in nx.karate_club_graph().edges() if 5 not in edge]).T
    exact, local = (rewiring.diffusion(edges, 34, 33, kernel, exact=flag) for flag in (True, False))
    assert 5 not in local
    assert sorted(local.T.tolist()) == sorted(exact.T.tolist())


@pytest.mark.parametrize("compute", [encodings.random_walk, rewiring.diffusion])
def test_memory_stays_far_below_a_dense_matrix_and_flat_across_calls(compute):
    edges = generate(2000, 0.5).edge_index
    compute(edges, 2000, 20)
    tracemalloc.start()
    for _ in range(3):
        compute(edges, 2000, 20)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (held < 1e5, peak < 4 * 2000**2 / 3) == (True, True)
