"""Every neighbour graph that a search may choose, stored together with what its edge weights need."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .compiling import serial
from .memory import Array

WEIGHTS = ("non_norm", "sys_norm", "rw_norm", "self_gating", "rel_lepe", "rel_rwpe")
AGGREGATIONS = ("sum", "mean", "max", "min")
NON_NORM, SYS_NORM, RW_NORM, SELF_GATING, REL_LEPE, REL_RWPE = range(len(WEIGHTS))
SUM, MEAN, MAX, MIN = range(len(AGGREGATIONS))
EDGES_AT_ONCE = 2**16


class EdgeArrays(NamedTuple):
    """Graph g's edges are contiguous, grouped by receiver: row i is node[g, i], with edges start[g, i:i + 2].

    Within each member of a batch, rows are sorted by degree, so that the processor predicts where each row's loop ends.
    """

    start: Array  # [G, n + 1]
    node: Array  # [G, n]
    source: Array  # [E]
    receiver: Array  # [E]
    table: Array  # [6, E]: for each of WEIGHTS, the weight itself or the distance that φ reads


@serial
def _copy(whole: EdgeArrays, low: Array, high: Array, part: EdgeArrays) -> None:
    """Fill `part` with the rows low[i]:high[i] of every graph, renumbered."""
    to = np.uint64(0)
    for g in range(len(whole.start)):
        row = 0
        for i in range(len(low)):
            first, last, shift = whole.start[g, low[i]], whole.start[g, high[i]], row - low[i]
            for v in range(low[i], high[i]):
                part.start[g, row], part.node[g, row] = whole.start[g, v] - first + to, whole.node[g, v] + shift
                row += 1
            for e in range(last - first):
                part.source[to + e] = whole.source[first + e] + shift
                part.receiver[to + e] = whole.receiver[first + e] + shift
            for kind in range(len(whole.table)):
                for e in range(last - first):
                    part.table[kind, to + e] = whole.table[kind, first + e]
            to += last - first
        part.start[g, row] = to


class Neighbourhoods:
    """Neighbour graphs N̄(v) on one set of nodes, which `ptr` divides among the members of a batch."""

    def __init__(self, arrays: EdgeArrays, sizes: Sequence[int] | Array) -> None:
        self.arrays, self.ptr = arrays, np.concatenate([[0], np.cumsum(sizes)])
        self.num_nodes = int(self.ptr[-1])
        self.tensors = functools.cache(functools.partial(_tensors, arrays))

    @classmethod
    def of(cls, graphs: Iterable[Tensor], encodings: Mapping[str, Tensor], sizes: Sequence[int]) -> Neighbourhoods:
        """Each graph gets one self loop a node, and loses duplicate edges.

        `encodings` maps `rel_lepe` and `rel_rwpe`, where those weights will be used, to their encodings [n, d].
        The degree d̃ of Eq. 18 is the number of a node's senders, itself included.
        """
        member, n = np.repeat(np.arange(len(sizes)), sizes), sum(sizes)
        starts, nodes, sources, offset = [], [], [], 0
        for edge_index in graphs:
            u, v = edge_index.cpu().numpy()
            matrix = sp.csr_array((np.ones(len(u), bool), (v, u)), shape=(n, n)) + sp.eye_array(n, dtype=bool).tocsr()
            nodes.append(np.lexsort((np.diff(matrix.indptr), member)))
            matrix = matrix[nodes[-1]]
            starts.append(matrix.indptr.astype(np.int64) + offset)
            offset += matrix.nnz
            sources.append(matrix.indices.astype(np.uint32))
        start, node, source = np.stack(starts), np.stack(nodes).astype(np.uint32), np.concatenate(sources)
        receiver, table = node.repeat(np.diff(start).ravel()), np.zeros((len(WEIGHTS), len(source)), np.float32)
        for own, order in zip(start, node, strict=True):
            degree = np.diff(own)[np.argsort(order)]
            for span in (
                slice(top, min(top + EDGES_AT_ONCE, own[-1])) for top in range(own[0], own[-1], EDGES_AT_ONCE)
            ):
                u, v = source[span], receiver[span]
                table[NON_NORM, span], table[RW_NORM, span] = 1, 1 / degree[u]
                table[SYS_NORM, span] = 1 / np.sqrt(degree[u].astype(float) * degree[v])
                for name, encoding in encodings.items():
                    p = encoding.cpu().numpy()
                    table[WEIGHTS.index(name), span] = np.linalg.norm(p.take(u, 0) - p.take(v, 0), axis=1)
        return cls(EdgeArrays(start.astype(np.uint64), node, source, receiver, table), sizes)

    def take(self, members: Array) -> Neighbourhoods:
        """Those of a batch of these members, in this order."""
        low, high, start = self.ptr[members], self.ptr[members + 1], self.arrays.start
        n, edges = int((high - low).sum()), int((start[:, high] - start[:, low]).sum())
        rows = np.empty((len(start), n + 1), np.uint64), np.empty((len(start), n), np.uint32)
        source, receiver = np.empty((2, edges), np.uint32)
        part = EdgeArrays(*rows, source, receiver, np.empty((len(WEIGHTS), edges), np.float32))
        _copy(self.arrays, low, high, part)
        return Neighbourhoods(part, high - low)


def _tensors(arrays: EdgeArrays, graph: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """One graph's sources [E], receivers [E] and table [6, E] on a device."""
    span = slice(arrays.start[graph, 0], arrays.start[graph, -1])
    u, v = (torch.tensor(ends[span].astype(np.int64), device=device) for ends in (arrays.source, arrays.receiver))
    return u, v, torch.tensor(arrays.table[:, span], device=device)
