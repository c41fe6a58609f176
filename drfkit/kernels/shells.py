"""Hop shells: who is at distance exactly k from whom. Found by breadth-first search, and used as one CSR a hop."""

import functools

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .dispatch import Array, parallel, serial

STRIPES = 16  # tasks in a search


@serial
def neighbour_lists(source: Array, receiver: Array, n: int) -> tuple[Array, Array]:
    """The edges in both directions, as CSR. Duplicates stay, since a search does not mind them."""
    start = np.zeros(n + 2, np.int64)
    for e in range(len(source)):
        start[source[e] + 2] += 1
        start[receiver[e] + 2] += 1
    start, index = np.cumsum(start), np.empty(2 * len(source), np.uint32)
    for e in range(len(source)):
        for u, v in ((source[e], receiver[e]), (receiver[e], source[e])):
            index[start[v + 1]] = u
            start[v + 1] += 1
    return start[:-1].astype(np.uint64), index


@serial
def _search_stripe(
    start: Array, index: Array, sizes: Array, place: Array, offsets: Array, limit: int, found: Array, stripe: int
) -> None:
    n, hops = sizes.shape
    seen, queue = np.full(n, -1, np.int32), np.empty(n, np.uint32)
    for v in range(stripe * n // STRIPES, (stripe + 1) * n // STRIPES):
        if v % 64 == 0 and found.sum() > limit:
            return
        seen[v], queue[0], head, tail = v, v, 0, 1
        for k in range(hops):
            end = tail
            for i in range(head, end):
                u = queue[i]
                for e in range(start[u], start[u + 1]):
                    if seen[index[e]] != v:
                        seen[index[e]], queue[tail] = v, index[e]
                        tail += 1
            head, sizes[v, k] = end, tail - end
        for i in range(1, tail if len(offsets) else 0):
            offsets[place[v] + i - 1] = np.int64(queue[i]) - v
        found[stripe, 0] += tail - 1


@parallel
def search(start: Array, index: Array, sizes: Array, place: Array, offsets: Array, limit: int) -> bool:
    """Search from every node. Fills sizes [n, K] and, unless empty, each node's offsets from `place[v]` on.

    Gives up and returns False beyond `limit` pairs.
    """
    found = np.zeros((STRIPES, 8), np.int64)  # a cache line for each stripe's count
    for stripe in prange(STRIPES):
        _search_stripe(start, index, sizes, place, offsets, limit, found, np.int64(stripe))
    return found.sum() <= limit


@serial
def _by_hop(sizes: Array, offsets: Array, hops: int) -> tuple[Array, Array]:
    """Regroup the first `hops` shells from node by node to hop by hop. Counting is enough; nothing is sorted."""
    n = len(sizes)
    start, filled = np.empty((hops, n + 1), np.int64), np.zeros(hops + 1, np.int64)
    for v in range(n):
        for k in range(hops):
            filled[k + 1] += sizes[v, k]
    filled = np.cumsum(filled)
    source, e = np.empty(filled[-1], np.uint32), 0
    for v in range(n):
        for k in range(sizes.shape[1]):
            if k < hops:
                start[k, v] = filled[k]
                for offset in offsets[e : e + sizes[v, k]]:
                    if not 0 <= v + offset < n:
                        raise ValueError("The hop shells point outside the graph. Apply HopShells after any change.")
                    source[filled[k]] = v + offset
                    filled[k] += 1
            e += sizes[v, k]
    start[:, n] = filled[:-1]
    return start.astype(np.uint64), source


class Shells:
    """Symmetric 0/1 matrices A_1..A_K on n nodes: row v of A_k is source[start[k − 1, v]:start[k − 1, v + 1]].

    Operations take a `hop`, where 0 stands for the identity.
    """

    def __init__(self, start: Array, source: Array) -> None:
        self.start, self.source, self.num_nodes = start, source, start.shape[1] - 1
        self._pairs: dict[tuple[int, torch.device], tuple[Tensor, Tensor]] = {}

    @classmethod
    def unpack(cls, sizes: Tensor, offsets: Tensor, hops: int) -> "Shells":
        """From the attributes that `HopShells` sets."""
        counts = sizes.cpu().contiguous().numpy()
        if counts.sum() != len(offsets):
            raise ValueError("The hop shells do not fit the graph. Apply HopShells after any change to it.")
        return cls(*_by_hop(counts, offsets.cpu().numpy(), hops))

    @classmethod
    def of_types(cls, edge_index: Tensor, edge_type: Tensor, types: int, n: int) -> "Shells":
        """An undirected graph's edges by type: type r takes the place of hop r + 1."""
        u, v = edge_index.cpu().numpy()
        row = edge_type.cpu().numpy() * (n + 1) + v
        start = np.concatenate([[0], np.bincount(row, minlength=types * (n + 1)).cumsum()[:-1]])
        return cls(start.reshape(types, n + 1).astype(np.uint64), u[np.argsort(row, kind="stable")].astype(np.uint32))

    @functools.cached_property
    def scale(self) -> Array:
        """(1 + degree)^-1/2 in each hop's graph, [K, n]."""
        return 1 / np.sqrt(1 + np.diff(self.start).astype(np.float32))

    def pairs(self, hop: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The sources and receivers of one hop."""
        if (hop, device) not in self._pairs:
            start = self.start[hop - 1].astype(np.int64)
            ends = (
                self.source[start[0] : start[-1]].astype(np.int64),
                np.repeat(np.arange(self.num_nodes), np.diff(start)),
            )
            self._pairs[hop, device] = torch.from_numpy(ends[0]).to(device), torch.from_numpy(ends[1]).to(device)
        return self._pairs[hop, device]
