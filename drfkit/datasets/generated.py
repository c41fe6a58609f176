"""Random graphs with a chosen homophily. They serve demos and tests, and never stand in for real data."""

import numpy as np
import torch
from torch_geometric.data import Data

from .. import checks, graphs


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
    own = y[:, None] * topic + rng.integers(topic, size=shape)
    drawn = np.where(rng.random(shape) < signal, own, rng.integers(features, size=shape))
    x = torch.zeros(num_nodes, features).scatter_(1, torch.from_numpy(drawn), 1.0)
    edge_index = graphs.undirected(torch.from_numpy(np.stack([u, v])[:, u != v]), num_nodes)
    return Data(x=x, edge_index=edge_index, y=torch.from_numpy(y))
