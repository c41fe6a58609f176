"""Generated graphs: RingTransfer, and random ones for demos and tests. They never stand in for real data."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import shortest_path
from torch_geometric.data import Data

from .. import checks, graphs
from .graph_set import flatten
from .source import Tensors


def generate(
    num_nodes: int,
    homophily: float,
    *,
    classes: int = 4,
    degree: float = 6,
    features: int = 200,
    words: int = 12,
    signal: float = 0.25,
    structured: bool = False,
    seed: int = 0,
) -> Data:
    """A graph with bag-of-words features, whose edges stay within a class with probability `homophily`.

    The other edges go to a random class or, if `structured`, to the next one, so that unlike neighbours are
    informative too. Each node draws `words` words, a share `signal` of them from its class's part of the vocabulary.
    """
    checks.whole("num_nodes", num_nodes, least=checks.whole("classes", classes, least=2))
    checks.whole("features", features, least=classes)
    rng = np.random.default_rng(seed)
    y = rng.permutation(num_nodes) % classes
    members, sizes = np.argsort(y, kind="stable"), np.bincount(y)

    u = rng.integers(num_nodes, size=round(num_nodes * degree / 2))
    shift = 1 if structured else rng.integers(1, classes, len(u))
    target = (y[u] + np.where(rng.random(len(u)) < homophily, 0, shift)) % classes
    v = members[(np.cumsum(sizes) - sizes)[target] + rng.integers(sizes[target])]

    shape, topic = (num_nodes, words), features // classes
    topical = y[:, None] * topic + rng.integers(topic, size=shape)
    drawn = np.where(rng.random(shape) < signal, topical, rng.integers(features, size=shape))
    x = torch.zeros(num_nodes, features).scatter_(1, torch.from_numpy(drawn), 1.0)
    edge_index = graphs.undirected(torch.from_numpy(np.stack([u, v])[:, u != v]), num_nodes)
    return Data(x=x, edge_index=edge_index, y=torch.from_numpy(y))


def chains(task: str, count: int = 100, seed: int = 0) -> Tensors:
    """Thin random trees with the fields of a molecule, and a target of each kind that depends on distant atoms."""
    rng = np.random.default_rng(seed)

    def one() -> dict[str, np.ndarray]:
        n = int(rng.integers(8, 18))
        child, element = np.arange(1, n), rng.integers(3, size=n)
        bonds = np.stack([np.maximum(child - rng.integers(1, 3, n - 1), 0), child], axis=1)
        distance = shortest_path(sp.csr_array((np.ones(n - 1), bonds.T), shape=(n, n)), directed=False)
        alike = np.stack([(element[:, None] == element) & (distance == k) for k in (1, 2, 3)])  # [3, n, n]
        kind, share = rng.integers(4, size=n - 1).repeat(2), alike.sum((1, 2)) / n
        graph = {"edge_index": bonds[:, [0, 1, 1, 0]].reshape(-1, 2)}
        if task in ("qm9", "nodes"):
            graph["x"] = np.eye(15 if task == "qm9" else 14, dtype=np.float32)[element]
            if task == "qm9":
                return graph | {"edge_type": kind, "y": np.resize(share, (1, 13)).astype(np.float32)}
            return graph | {"edge_attr": rng.random((len(kind), 2), np.float32), "y": alike[2].any(1).astype(np.uint8)}
        graph |= {"x": element[:, None] * (np.arange(9) == 0), "edge_attr": kind[:, None] * (np.arange(3) == 0)}
        if task == "links":
            return graph | {"edge_label_index": np.argwhere(alike[2]), "edge_label": np.ones(alike[2].sum(), np.uint8)}
        return graph | {"y": (share > 0.65 if task == "multilabel" else share)[None].astype(np.float32)}

    return flatten((one() for _ in range(count)), np.resize([0, 0, 0, 1, 2], count))


def motifs(kind: str, count: int, seed: int = 0) -> Tensors:
    """Graphs in two classes, which overlap, without a split of their own. What tells them apart depends on `kind`:

    "rings": a tree of random colours has three more edges, most of which close triangles, or else longer rings.
    "colours": such a tree's edges join like colours 60% of the time, or else 40%.
    "mixture": only the shares of the colours differ, and the edges say nothing.
    "communities": there are no features, and the nodes fall into two dense groups, or else three.
    """
    checks.known("kind", kind, ("rings", "colours", "mixture", "communities"))
    rng = np.random.default_rng(seed)

    def one(label: int) -> dict[str, np.ndarray]:
        n = int(rng.integers(14, 26))
        parent = np.maximum(np.arange(n) - rng.integers(1, 4, n), 0)
        colour = rng.choice(3, n, p=[0.45, 0.3, 0.25] if kind == "mixture" and label else [0.3, 0.35, 0.35])
        a = np.eye(n, dtype=bool)[parent]
        if kind == "colours":
            for v in range(1, n):
                colour[v] = (colour[parent[v]] + (rng.random() > 0.4 + 0.2 * label) * rng.integers(1, 3)) % 3
        if kind == "rings":
            distance = shortest_path(a, directed=False)
            for short in rng.random(3) < 0.15 + 0.7 * label:
                pairs = np.argwhere(distance == (2 if short else 4))
                a[*pairs[rng.choice(len(pairs))]] = True
        if kind == "communities":
            group = rng.integers(2 + label, size=n)
            a = np.triu(rng.random((n, n)) < np.where(group[:, None] == group, 0.5 + 0.2 * label, 0.06))
        x = np.eye(3, 0 if kind == "communities" else 3, dtype=np.float32)[colour]
        return {"x": x, "edge_index": np.argwhere((a | a.T) & ~np.eye(n, dtype=bool)), "y": np.array([label])}

    return flatten((one(i % 2) for i in range(count)), np.full(count, -1))


def rings(size: int, count: int = 2000) -> Tensors:
    """RingTransfer: node 0 must name the class, one of five, that only the opposite node of its ring holds."""
    ring = np.stack([np.arange(size), (np.arange(size) + 1) % size], axis=1)

    def one(label: int) -> dict[str, np.ndarray]:
        x = np.ones((size, 5), np.float32)
        x[0], x[size // 2] = 0, np.eye(5)[label]
        return {"x": x, "edge_index": np.concatenate([ring, ring[:, ::-1]]), "y": np.array([label])}

    return flatten((one(i % 5) for i in range(count)), np.digitize(np.arange(count) / count, [0.8, 0.9]))
