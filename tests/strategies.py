"""Awkward graphs for property tests: one node, no edges, isolated nodes, duplicates, self loops, one-way edges."""

import numpy as np
import torch
from hypothesis import strategies as st


@st.composite
def graphs(draw, most=22):
    n = draw(st.integers(1, most))
    node = st.integers(0, n - 1)
    pairs = draw(st.lists(st.tuples(node, node), max_size=3 * n))
    return torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T, n


def dense(edge_index, n):
    """The symmetric 0/1 adjacency matrix."""
    a = np.zeros((n, n))
    a[edge_index[0].numpy(), edge_index[1].numpy()] = 1
    return np.maximum(a, a.T)


def path(n):
    return torch.stack([torch.arange(n - 1), torch.arange(1, n)])
