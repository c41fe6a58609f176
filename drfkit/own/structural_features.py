"""Features from the edges alone, for a graph that has no others."""

import hashlib
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from .. import encodings, graphs
from ..storage import fingerprint

EIGENVECTORS, WALK_STEPS, COMPONENTS = 16, 8, 8
SAME_EDGES, SAME_NODES = 0.75, 0.5  # the least shares that a graph must have in common with that of training
REACH = 10  # hops, within which a new node takes its position from the old ones

OTHER_GRAPH = (
    "The model was trained on a graph without features, and knows each node by its position in that graph. "
    "Train a new model on this one."
)


def local_features(edge_index: Tensor, n: int) -> dict[str, np.ndarray]:
    """These mean the same on any graph."""
    returns = encodings.random_walk(edge_index, n, WALK_STEPS).T.numpy()
    degree = {"log degree": np.log1p(np.bincount(edge_index[1], minlength=n))}
    return degree | {f"return {step + 1}": chance for step, chance in enumerate(returns)}


def _hashed(ids: list[str]) -> np.ndarray:
    """So that a model file names nobody."""
    digests = (hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8).digest() for text in ids)
    return np.frombuffer(b"".join(digests), "<i8")


@dataclass(frozen=True)
class Positions:
    """Each node's component and Laplacian eigenvectors. A few other edges can turn them all, so a model keeps them."""

    names: list[str]
    graph: str  # a fingerprint
    ids: Tensor = field(compare=False)  # hashed
    edge_index: Tensor = field(compare=False)
    values: Tensor = field(compare=False)  # [n, names]

    @classmethod
    def of(cls, edge_index: Tensor, ids: list[str]) -> Positions:
        n = len(ids)
        component = connected_components(graphs.adjacency(edge_index, n), directed=False)[1]
        largest = np.argsort(-np.bincount(component), kind="stable")[:COMPONENTS]
        columns = {f"component {rank}": component == number for rank, number in enumerate(largest) if len(largest) > 1}
        vectors = encodings.laplacian(edge_index, n, min(EIGENVECTORS, 1 + n // 10)).T.numpy()
        columns |= {f"eigenvector {number + 1}": vector for number, vector in enumerate(vectors)}
        values = torch.from_numpy(np.stack(list(columns.values()), axis=1, dtype=np.float32))
        return cls(list(columns), fingerprint(ids, edge_index), torch.tensor(_hashed(ids)), edge_index.int(), values)

    def on(self, edge_index: Tensor, ids: list[str]) -> dict[str, np.ndarray]:
        """For a later state of the same graph: an old node keeps its position, and a new one gets its neighbours'."""
        old = pd.Index(self.ids.numpy()).get_indexer(_hashed(ids))
        placed, a = old >= 0, graphs.adjacency(edge_index, len(ids))
        if placed.mean() < SAME_NODES:
            raise ValueError(f"Only {placed.sum():,} of the {len(ids):,} ids are known. {OTHER_GRAPH}")
        before, now = graphs.adjacency(self.edge_index, len(self.ids))[old[placed]], a[placed][:, placed]
        shared, edges = before[:, old[placed]].multiply(now).nnz, max(before.nnz, now.nnz)
        if shared < SAME_EDGES * edges:
            raise ValueError(f"Only {shared / edges:.0%} of the known nodes' edges are as they were. {OTHER_GRAPH}")
        values = self.values.numpy()[old] * placed[:, None]
        for _ in range(REACH if not placed.all() else 0):
            reached = ~placed & ((neighbours := a @ placed) > 0)
            values[reached] = a[reached] @ values / neighbours[reached, None]
            placed |= reached
        if not placed.all():
            warnings.warn(
                f"{(~placed).sum():,} new nodes, such as {ids[placed.argmin()]!r}, are not within {REACH} hops of a "
                "known one. Their predictions rest on their degree and short cycles alone.",
                stacklevel=2,
            )
        return dict(zip(self.names, values.T, strict=True))
