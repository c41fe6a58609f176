"""Three remedies for over-squashing that add to a graph: a virtual node, FoSR and greedy total resistance.

Each returns the input's edges and the new ones together, once in each direction and sorted, on the input's device.
Input edges are read as undirected, duplicates count once and self loops stay. A graph needs at least one node. Given
PyG's `batch`, each graph gets what it would get alone.

Scores that agree to within `TIE` are equal, and the pair with the lowest node numbers wins. So a graph's symmetries
are broken in the same way whatever the machine's rounding.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from .. import checks

TIE = 1e-8  # relative to the scores' size
REFRESH = 1e-3  # resistances are computed anew once gains fall by this factor, since old rounding does not fall
PAIRS_AT_ONCE = 2**14  # a block of rows stays in the CPU's cache

Pair = tuple[int, int]


def virtual_node(edge_index: Tensor, num_nodes: int, *, batch: Tensor | None = None) -> Tensor:
    """The graph with one more node, number `num_nodes`, joined to every other node.

    With `batch`, graph g gets node `num_nodes + g`.
    """
    edges = checks.edges(edge_index, num_nodes).cpu().numpy()
    sizes = np.diff(_boundaries(edges, num_nodes, batch))
    spokes = np.stack([np.arange(num_nodes), num_nodes + np.repeat(np.arange(len(sizes)), sizes)])
    return torch.as_tensor(_both_ways(np.hstack([edges, spokes]), num_nodes + len(sizes)), device=edge_index.device)


def fosr(
    edge_index: Tensor, num_nodes: int, add: int = 10, *, power_steps: int = 50, batch: Tensor | None = None
) -> Tensor:
    """The graph with `add` more edges, each chosen to raise the spectral gap (Karhadkar et al., ICLR 2023).

    x estimates the second eigenvector of D^-1/2 A D^-1/2, by `power_steps` steps of power iteration at first and one
    more after each new edge. That edge is the missing pair with the least x_u x_v / √((1 + d_u)(1 + d_v)). The rule
    is of first order and x lags behind the graph, so single edges often lower the gap, while several together
    nearly always raise it.

    New edges may join components, though not always all of them. If fewer than `add` pairs are missing, the graph
    becomes complete. Nothing is dense: an edge usually takes a few passes over the edges and a sort of the nodes.

    The authors' program starts x from the global generator and takes 5 first steps. Here the start is fixed, and
    50 steps leave less of it in x. An isolated node, for which theirs divides by zero, is a component in which the
    walk stays put.
    """
    choose = functools.partial(_fosr_pairs, power_steps=checks.whole("power_steps", power_steps, 0))
    return _with_pairs(choose, edge_index, num_nodes, add, batch)


def resistance(edge_index: Tensor, num_nodes: int, add: int = 10, *, batch: Tensor | None = None) -> Tensor:
    """The graph with `add` more edges, each the one that lowers total resistance most (Black et al., ICML 2023).

    Total resistance sums the effective resistance R over the pairs within each component. In a component of n nodes,
    joining u and v lowers it by n B(u, v)² / (1 + R(u, v)), where B(u, v) = ‖L⁺ (e_u − e_v)‖ is the biharmonic
    distance. The authors' program leaves out the n, which matters only when there are several components.

    Components are never joined, so an isolated node stays so. If fewer than `add` pairs are missing within them, each
    becomes complete. Self loops carry no current. The method is dense, and takes time n³ + add · n². The limit is one
    component of 8,000 nodes, or several with as many pairs in all.
    """
    return _with_pairs(_resistance_pairs, edge_index, num_nodes, add, batch)


def _both_ways(edges: np.ndarray, n: int) -> np.ndarray:
    """`graphs.undirected` without its sparse matrices, which cost as much to build as a molecule does to rewire."""
    u, v = edges
    keys = np.sort(np.concatenate([u * n + v, v * n + u]))
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n))


def _boundaries(edges: np.ndarray, num_nodes: int, batch: Tensor | None) -> np.ndarray:
    ptr = checks.boundaries(batch, num_nodes)
    if batch is not None and np.not_equal(*batch.cpu().numpy()[edges]).any():
        raise ValueError("edge_index joins nodes that batch puts in different graphs.")
    return ptr


def _with_pairs(
    choose: Callable[[np.ndarray, int], Iterator[Pair]],
    edge_index: Tensor,
    num_nodes: int,
    add: int,
    batch: Tensor | None,
) -> Tensor:
    """Adds to each graph the first `add` pairs that `choose` yields for its sorted edges and its number of nodes."""
    edges = _both_ways(checks.edges(edge_index, num_nodes).cpu().numpy(), num_nodes)
    add = min(checks.whole("add", add, 0), int(num_nodes) ** 2)
    ptr = _boundaries(edges, num_nodes, batch)
    parts = [edges]
    for (low, high), inside in zip(itertools.pairwise(ptr), _split(edges, edges[0], ptr), strict=True):
        if high - low > 1:
            pairs = list(itertools.islice(choose(inside - low, int(high - low)), add))
            parts.append(low + np.array(pairs, np.int64).reshape(-1, 2).T)
    return torch.as_tensor(_both_ways(np.hstack(parts), num_nodes), device=edge_index.device)


def _split(edges: np.ndarray, keys: np.ndarray, bounds: np.ndarray) -> list[np.ndarray]:
    """The edges whose sorted `keys` lie between each bound and the next."""
    return [edges[:, first:end] for first, end in itertools.pairwise(np.searchsorted(keys, bounds))]


def _fosr_pairs(edges: np.ndarray, n: int, power_steps: int) -> Iterator[Pair]:
    u, v = edges
    x = np.random.default_rng(0).uniform(-1, 1, n)
    start = np.searchsorted(u, np.arange(n + 1))

    def neighbours(node: int) -> np.ndarray:
        new = slice(start[-1], None)  # these follow the input's sorted edges
        return np.concatenate([v[start[node] : start[node + 1]], v[new][u[new] == node]])

    for added in range((n * (n - 1) - np.count_nonzero(u != v)) // 2):
        degree = np.bincount(u, minlength=n)
        x = _power_iteration(x, u, v, degree, 1 if added else power_steps)
        pair = _least_product(x / np.sqrt(1 + degree), neighbours)
        yield pair
        u, v = np.concatenate([u, pair]), np.concatenate([v, pair[::-1]])


def _power_iteration(x: np.ndarray, u: np.ndarray, v: np.ndarray, degree: np.ndarray, steps: int) -> np.ndarray:
    """Steps of I + D^-1/2 A D^-1/2, less its top eigenvector √d. An isolated node counts as having a self loop.

    Iteration magnifies rounding, so the sums avoid BLAS, whose order of addition depends on the CPU.
    """
    root = np.sqrt(np.maximum(degree, 1))
    stay, weight, share = 1.0 + (degree == 0), 1 / (root[u] * root[v]), root / (root * root).sum()
    for _ in range(steps):
        x = x - (x * root).sum() * share
        x = stay * x + np.bincount(u, weight * x[v], len(x))
        x /= math.sqrt((x * x).sum())
    return x


def _least_product(y: np.ndarray, neighbours: Callable[[int], np.ndarray]) -> Pair:
    """The missing pair with the least y_u y_v. Only nodes whose best conceivable product could win are tried."""

    def products(node: int) -> np.ndarray:
        row = y[node] * y
        row[node] = row[neighbours(node)] = np.inf
        return row

    lowest, highest = y.min(), y.max()
    bound = np.minimum(y * lowest, y * highest)
    least = np.inf
    for node in bound.argsort():
        if bound[node] >= least:
            break
        least = min(least, products(node).min())
    tied = least + TIE * max(-lowest, highest) ** 2
    hopeful = map(int, np.flatnonzero(bound <= tied))
    return next((node, int(other)) for node in hopeful for other in np.flatnonzero(products(node) <= tied))


def _resistance_pairs(edges: np.ndarray, n: int) -> Iterator[Pair]:
    """Each component offers its best pair, and the best offer is taken."""
    offers = {}
    for nodes, inside in _components(edges, n):
        greedy = _greedy_pairs(nodes, inside)
        if offer := next(greedy, None):
            offers[greedy] = offer
    while offers:
        tied = (1 - TIE) * max(gain for gain, _ in offers.values())
        winner = min((greedy for greedy in offers if offers[greedy][0] >= tied), key=lambda greedy: offers[greedy][1])
        yield offers.pop(winner)[1]
        if offer := next(winner, None):
            offers[winner] = offer


def _components(edges: np.ndarray, n: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The sorted nodes and the edges of each component that is large enough to lack an edge."""
    u, v = edges
    matrix = sp.csr_array((np.ones(len(u)), v, np.searchsorted(u, np.arange(n + 1))), shape=(n, n))
    component = connected_components(matrix, connection="strong")[1]  # the same as weak here, and saves a transpose
    sizes = np.bincount(component)
    if (entries := np.square(sizes[sizes > 2]).sum()) > checks.MAX_DENSE_NODES**2:
        raise ValueError(
            f"Greedy total resistance holds all pairs of each component, {8 * entries / 1e9:.1f} GB a matrix here, and "
            f"the largest has {sizes.max():,} nodes. The limit is one component of {checks.MAX_DENSE_NODES:,} nodes, "
            "or several with as many pairs in all. Use fosr, or pass batch if these are separate graphs."
        )
    order = component[u].argsort()
    for inside in _split(edges[:, order], component[u[order]], np.arange(len(sizes) + 1)):
        if len(nodes := np.unique(inside[0])) > 2:
            yield nodes, np.searchsorted(nodes, inside)


def _greedy_pairs(nodes: np.ndarray, edges: np.ndarray) -> Iterator[tuple[float, Pair]]:
    """A connected graph's greedy pairs until it is complete, each with the fall in total resistance.

    `edges` number the nodes from 0, and the pairs are named by `nodes`.
    """
    n = len(nodes)
    joined = np.eye(n, dtype=bool)
    joined[edges[0], edges[1]] = True
    rows = max(1, PAIRS_AT_ONCE // n)
    blocks = [slice(top, top + rows) for top in range(0, n, rows)]
    while not joined.all():
        loop, biharmonic = _distances(joined)
        best = np.concatenate([(biharmonic[block] / loop[block]).max(1) for block in blocks])
        stale = REFRESH * best.max()
        while (gain := best.max()) >= stale:
            u = (best >= (1 - TIE) * gain).argmax()
            v = (biharmonic[u] / loop[u] >= (1 - TIE) * gain).argmax()
            yield n * gain, (nodes[u], nodes[v])
            joined[u, v] = joined[v, u] = True
            biharmonic[u, v] = biharmonic[v, u] = -np.inf
            # Sherman-Morrison: L⁺ falls by w wᵀ, with w = L⁺ (e_u − e_v) / √(1 + R(u, v)). So R(i, j) falls by
            # (w_i − w_j)², and B(i, j)² by (w_i − w_j)(z_i − z_j), with z = 2 L⁺ w − ‖w‖² w up to a constant.
            w = (loop[v] - loop[u]) / (2 * math.sqrt(loop[u, v]))
            w -= w.sum() / n
            z = -(loop @ w) - (w @ w) * w
            for block in blocks:
                across = w[block, None] - w
                loop[block] -= across * across
                biharmonic[block] -= across * (z[block, None] - z)
                best[block] = (biharmonic[block] / loop[block]).max(1)
        del loop, biharmonic  # before their successors are made


def _distances(joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1 + R, the resistance of the loop that a new edge closes, and B², which is −∞ where no edge can be added.

    `joined` [n, n] is a connected graph's A + I.
    """
    n = len(joined)
    green = 1 / n - joined  # a constant makes L invertible, and cancels from every difference
    green.flat[:: n + 1] += joined.sum(1)
    green = np.linalg.inv(green)
    squared = green @ green.T
    for gram in (green, squared):  # in place, inner products become squared distances
        diagonal = gram.diagonal().copy()
        gram += gram.T
        np.subtract(diagonal[:, None] + diagonal, gram, out=gram)
    green += 1
    squared[joined] = -np.inf
    return green, squared
