"""Every neighbour graph that a search may choose, stored together with what its edge weights need."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .dispatch import Array

WEIGHTS = ("non_norm", "sys_norm", "rw_norm", "self_gating", "rel_lepe", "rel_rwpe")
AGGREGATIONS = ("sum", "mean", "max", "min")
NON_NORM, SYS_NORM, RW_NORM, SELF_GATING, REL_LEPE, REL_RWPE = range(len(WEIGHTS))
SUM, MEAN, MAX, MIN = range(len(AGGREGATIONS))


class EdgeArrays(NamedTuple):
    """Graph g's edges are contiguous, grouped by receiver: row i is node[g, i], with edges start[g, i:i + 2].

    Rows are sorted by degree, so that the processor predicts where each row's loop ends.
    """

    start: Array  # [G, n + 1]
    node: Array  # [G, n]
    source: Array  # [E]
    receiver: Array  # [E]
    table: Array  # [6, E]: for each of WEIGHTS, the weight itself or the distance that φ reads


class Neighbourhoods:
    """Neighbour graphs N̄(v) on one set of nodes. Each gets one self loop a node, and loses duplicate edges.

    `encodings` maps `rel_lepe` and `rel_rwpe`, where those weights will be used, to their encodings [n, d].
    The degree d̃ of Eq. 18 is the number of a node's senders, itself included.
    """

    def __init__(self, graphs: Sequence[Tensor], encodings: Mapping[str, Tensor], num_nodes: int) -> None:
        parts, offset = [], 0
        for edge_index in graphs:
            u, v = edge_index.cpu().numpy()
            matrix = sp.csr_array((np.ones(len(u), bool), (v, u)), shape=(num_nodes, num_nodes))
            matrix = matrix + sp.eye_array(num_nodes, dtype=bool, format="csr")
            degree = np.diff(matrix.indptr)
            node = np.argsort(degree, kind="stable")
            matrix = matrix[node]
            u, v = matrix.indices, np.repeat(node, degree[node])
            table = np.zeros((len(WEIGHTS), len(u)), np.float32)
            table[NON_NORM], table[RW_NORM] = 1, 1 / degree[u]
            table[SYS_NORM] = 1 / np.sqrt(degree[u].astype(float) * degree[v])
            for name, encoding in encodings.items():
                p = encoding.cpu().numpy()
                table[WEIGHTS.index(name)] = np.linalg.norm(p[u] - p[v], axis=1)
            parts.append((matrix.indptr.astype(np.int64) + offset, node, u, v, table))
            offset += len(u)
        start, nodes, source, receiver, tables = zip(*parts, strict=True)
        self.arrays = EdgeArrays(
            np.stack(start).astype(np.uint64),
            np.stack(nodes).astype(np.uint32),
            np.concatenate(source).astype(np.uint32),
            np.concatenate(receiver).astype(np.uint32),
            np.concatenate(tables, axis=1),
        )
        self.num_nodes = num_nodes
        self.tensors = functools.cache(self._tensors)

    def _tensors(self, graph: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """One graph's sources [E], receivers [E] and table [6, E] on a device."""
        start, _, source, receiver, table = self.arrays
        span = slice(start[graph, 0], start[graph, -1])
        u, v = (torch.tensor(ends[span].astype(np.int64), device=device) for ends in (source, receiver))
        return u, v, torch.tensor(table[:, span], device=device)
