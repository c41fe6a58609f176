import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, laplacian

from drfkit import checks, graphs, rewiring
from drfkit.rewiring import remedies

from . import strategies
from .strategies import dense, path

GREEDY = [rewiring.fosr, rewiring.resistance]
ALL = [rewiring.virtual_node, *GREEDY]
SYMMETRIC = [nx.cycle_graph(12), nx.star_graph(7), nx.grid_2d_graph(3, 4), nx.barbell_graph(4, 2), nx.petersen_graph()]


def tensors(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return torch.tensor(list(graph.edges), dtype=torch.long).reshape(-1, 2).T, len(graph)


def connected(seed):
    """A random tree with a few more edges."""
    n = 12 + seed
    return tensors(nx.compose(nx.random_labeled_tree(n, seed=seed), nx.gnm_random_graph(n, seed % 7, seed=seed)))


def new_pairs(after, before, n):
    return np.argwhere(np.triu(dense(after, n) - dense(before, n))).tolist()


def spectral_gap(edges, n):
    return np.linalg.eigvalsh(laplacian(dense(edges, n), normed=True))[1]


def together(a):
    component = connected_components(a)[1]
    return component[:, None] == component


def total_resistance(a):
    green = np.linalg.pinv(laplacian(a), rtol=1e-10, hermitian=True)
    return (np.diag(green)[:, None] + np.diag(green) - 2 * green)[together(a)].sum() / 2


def brute_force(a, add):
    """Tries every missing pair within a component, and takes the first of the best."""
    a = a.copy()
    for _ in range(add):
        falls, before = {}, total_resistance(a)
        for u, v in np.argwhere(np.triu(together(a) & (a == 0), 1)):
            a[u, v] = a[v, u] = 1
            falls[u, v] = before - total_resistance(a)
            a[u, v] = a[v, u] = 0
        if falls:
            u, v = next(pair for pair, fall in falls.items() if fall >= (1 - 1e-8) * max(falls.values()))
            a[u, v] = a[v, u] = 1
    return a


def dense_fosr(a, add, power_steps):
    a, n = a.copy(), len(a)
    x = np.random.default_rng(0).uniform(-1, 1, n)
    for added in range(add):
        missing = np.triu(a == 0, 1)
        if not missing.any():
            break
        walked = a + np.diag(a.sum(1) == 0)
        root = np.sqrt(walked.sum(1))
        step = (np.eye(n) + walked / np.outer(root, root)) @ (np.eye(n) - np.outer(root, root) / (root @ root))
        for _ in range(1 if added else power_steps):
            x = step @ x
            x /= np.linalg.norm(x)
        y = x / np.sqrt(1 + a.sum(1))
        products = np.where(missing, np.outer(y, y), np.inf)
        u, v = np.argwhere(products <= products.min() + 1e-8 * (y**2).max())[0]
        a[u, v] = a[v, u] = 1
    return a


@given(strategies.graphs())
def test_the_virtual_node_is_joined_to_every_other(graph):
    expected = np.pad(dense(*graph), (0, 1), constant_values=1)
    expected[-1, -1] = 0
    assert rewiring.virtual_node(*graph).T.tolist() == np.argwhere(expected).tolist()


@given(strategies.graphs(), st.integers(0, 12), st.sampled_from([0, 5, 50]))
def test_fosr_equals_the_dense_form(graph, add, power_steps):
    expected = dense_fosr(dense(*graph), add, power_steps)
    assert rewiring.fosr(*graph, add, power_steps=power_steps).T.tolist() == np.argwhere(expected).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_ten_edges_of_fosr_raise_the_spectral_gap(seed):
    edges, n = connected(seed)
    assert spectral_gap(rewiring.fosr(edges, n), n) > 1.5 * spectral_gap(edges, n)


def test_one_edge_of_fosr_may_lower_the_gap():
    edges, n = tensors(nx.star_graph(5))
    assert spectral_gap(rewiring.fosr(edges, n, 1), n) < 0.9 * spectral_gap(edges, n)


def test_fosr_bridges_a_bottleneck_and_joins_components():
    edges, n = tensors(nx.barbell_graph(5, 0))
    ((u, v),) = new_pairs(rewiring.fosr(edges, n, 1), edges, n)
    assert u < 4 < 5 < v
    for apart in (tensors(nx.disjoint_union(nx.cycle_graph(4), nx.cycle_graph(5))), (path(4), 5)):
        assert together(dense(rewiring.fosr(*apart, 1), apart[1])).all()


@given(strategies.graphs(most=9), st.integers(0, 4))
def test_resistance_equals_brute_force_on_any_graph(graph, add):
    assert rewiring.resistance(*graph, add).T.tolist() == np.argwhere(brute_force(dense(*graph), add)).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_the_greedy_edges_lower_total_resistance_as_much_as_the_best(seed):
    edges, n = connected(seed)
    for add in (1, 3):
        lowered = total_resistance(dense(rewiring.resistance(edges, n, add), n))
        assert lowered == pytest.approx(total_resistance(brute_force(dense(edges, n), add)), rel=1e-10)
        assert lowered < total_resistance(dense(edges, n))


@pytest.mark.parametrize("graph", SYMMETRIC)
def test_ties_go_to_the_lowest_pair_whatever_the_rounding(graph, monkeypatch):
    edges, n = tensors(nx.disjoint_union(graph, graph) if len(graph) < 10 else graph)
    inverse, noise = np.linalg.inv, np.random.default_rng(0)
    monkeypatch.setattr(np.linalg, "inv", lambda a: inverse(a) * noise.normal(1, 1e-13, a.shape))
    assert (dense(rewiring.resistance(edges, n, 3), n) == brute_force(dense(edges, n), 3)).all()
    assert (dense(rewiring.fosr(edges, n, 10), n) == dense_fosr(dense(edges, n), 10, 50)).all()


def test_components_compete_by_the_fall_in_their_total():
    # Without the factor n, the path of three (2/3) would beat the star (2/3, with higher node numbers).
    edges, n = tensors(nx.disjoint_union(nx.path_graph(3), nx.star_graph(6)))
    assert new_pairs(rewiring.resistance(edges, n, 1), edges, n) == [[4, 5]]


def test_updates_in_blocks_agree_with_starting_anew_at_each_edge(monkeypatch):
    n, add = 60, 400
    anew = path(n)
    for _ in range(add):
        anew = rewiring.resistance(anew, n, 1)
    monkeypatch.setattr(remedies, "PAIRS_AT_ONCE", 7 * n)
    assert torch.equal(rewiring.resistance(path(n), n, add), anew)


@pytest.mark.filterwarnings("error")
def test_asking_for_too_many_edges_completes_every_graph_of_up_to_five_nodes():
    for edges, n in map(tensors, nx.graph_atlas_g()[1:53]):
        assert (dense(rewiring.fosr(edges, n, 10**30), n) == 1 - np.eye(n)).all()
        assert (dense(rewiring.resistance(edges, n, 10**30), n) == together(dense(edges, n)) - np.eye(n)).all()


@pytest.mark.parametrize("rewire", ALL)
@given(st.lists(strategies.graphs(most=8), min_size=1, max_size=4))
def test_each_graph_of_a_batch_gets_what_it_would_alone(rewire, parts):
    sizes = [n for _, n in parts]
    starts, total = [0, *itertools.accumulate(sizes)], sum(sizes)
    edges = torch.cat([part + starts[g] for g, (part, _) in enumerate(parts)], 1)
    alone = [(rewire(*part), part[1]) for part in parts]
    expected = torch.cat([torch.where(new == n, total + g, new + starts[g]) for g, (new, n) in enumerate(alone)], 1)
    batch = torch.repeat_interleave(torch.tensor(sizes))
    assert torch.equal(rewire(edges, total, batch=batch), graphs.undirected(expected, total + len(parts)))


@pytest.mark.parametrize("rewire", ALL)
def test_the_input_and_the_global_generators_are_left_alone(rewire):
    edges, n = connected(3)
    copy, numpy_state, torch_state = edges.clone(), str(np.random.get_state()), torch.get_rng_state()
    result = rewire(edges, n)
    assert torch.equal(edges, copy)
    assert str(np.random.get_state()) == numpy_state
    assert torch.equal(torch.get_rng_state(), torch_state)
    reordered = rewire(torch.cat([edges.flip(0, 1), edges[:, :3]], 1).int(), n)
    assert reordered.dtype == torch.long
    assert torch.equal(reordered, result)


def test_resistance_is_limited_by_its_components_and_fosr_not_at_all(monkeypatch):
    n = 100_000
    with pytest.raises(ValueError, match=r"largest has 100,000 nodes. The limit is one component of 8,000"):
        rewiring.resistance(path(n), n)
    assert rewiring.fosr(path(n), n, 2, power_steps=1).size(1) == 2 * (n + 1)
    assert rewiring.resistance(path(5), n, 2).size(1) == 2 * 6
    monkeypatch.setattr(checks, "MAX_DENSE_NODES", 6)
    with pytest.raises(ValueError, match="several with as many pairs"):
        rewiring.resistance(torch.cat([path(5), path(5) + 5], 1), 10)


@pytest.mark.parametrize("rewire", ALL)
def test_a_bad_graph_names_the_cause(rewire):
    for edges, n, cause in [(path(5), 4, "node 4"), (path(1), 0, "num_nodes"), (path(5).float(), 5, "integer tensor")]:
        with pytest.raises(ValueError, match=cause):
            rewire(edges, n)
    with pytest.raises(ValueError, match="different graphs"):
        rewire(path(3), 3, batch=torch.tensor([0, 0, 1]))


@pytest.mark.parametrize("bad", [-1, 2.5, True, None])
def test_a_bad_count_names_the_cause(bad):
    for rewire in GREEDY:
        with pytest.raises(ValueError, match="add must be a whole number"):
            rewire(path(5), 5, bad)
    with pytest.raises(ValueError, match="power_steps must be a whole number"):
        rewiring.fosr(path(5), 5, power_steps=bad)
