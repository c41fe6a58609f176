"""Hop shells: who is at distance exactly k from whom. Found by breadth-first search, and used as one CSR a hop."""

import functools

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import parallel, serial
from .memory import Array

STRIPES = 16  # tasks in a search
OUTSIDE = "The hop shells point outside the graph. Apply HopShells after any change."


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
    return bool(found.sum() <= limit)


@serial
def _by_hop(sizes: Array, offsets: Array, hops: int) -> tuple[Array, Array, Array]:
    """Regroup the first `hops` shells from node by node to hop by hop. Counting is enough; nothing is sorted.

    Last come the rows before which the nodes can be parted without cutting a pair, from 0 to n.
    """
    n = len(sizes)
    start, counts = np.empty((hops, n + 1), np.uint64), np.zeros(hops + 1, np.uint64)
    for v in range(n):
        for k in range(hops):
            counts[k + 1] += np.uint64(sizes[v, k])
    filled = np.cumsum(counts)
    source, e, crossing = np.empty(filled[-1], np.uint32), 0, np.zeros(n + 1, np.int64)
    for v in range(n):
        low = high = v
        for k in range(sizes.shape[1]):
            if k < hops:
                start[k, v] = to = filled[k]
                for i in range(sizes[v, k]):
                    u = v + offsets[np.uint64(e + i)]
                    source[to + np.uint64(i)], low, high = u, min(low, u), max(high, u)
                filled[k] += np.uint64(sizes[v, k])
            e += sizes[v, k]
        if low < 0 or high >= n:
            raise ValueError(OUTSIDE)
        if low < high:
            crossing[low + 1] += 1
            crossing[high + 1] -= 1
    start[:, n] = filled[:-1]
    return start, source, np.flatnonzero(np.cumsum(crossing) == 0)


class Shells:
    """Symmetric 0/1 matrices A_1..A_K on n nodes, given as `HopShells` sets them, on any device.

    On the host, row v of A_k is source[start[k − 1, v]:start[k − 1, v + 1]]. Operations take a `hop`, where 0 stands
    for the identity.
    """

    # A batch that is joined on a GPU points into its whole data set's offsets, and ends in rows of padding.
    first: Tensor | None = None  # [n, K]: where each shell starts
    real_rows: Tensor | None = None  # how many come before the padding

    def __init__(self, sizes: Tensor, offsets: Tensor, hops: int) -> None:
        self.sizes, self.offsets, self.hops, self.num_nodes = sizes, offsets, hops, len(sizes)
        self._pairs: dict[tuple[int, torch.device], tuple[Tensor, Tensor]] = {}

    @classmethod
    def checked(cls, sizes: Tensor, offsets: Tensor, hops: int) -> Shells:
        shells = cls(sizes, offsets, hops)
        if sizes.sum() != len(offsets):
            raise ValueError("The hop shells do not fit the graph. Apply HopShells after any change to it.")
        if sizes.is_cpu:
            _ = shells.start
        else:
            source = torch.repeat_interleave(sizes.sum(1), output_size=len(offsets)) + offsets
            if ((source < 0) | (source >= len(sizes))).any():
                raise ValueError(OUTSIDE)
        return shells

    @classmethod
    def of_types(cls, edge_index: Tensor, edge_type: Tensor, types: int, n: int) -> Shells:
        """An undirected graph's edges by type: type r takes the place of hop r + 1."""
        (u, v), place = edge_index, edge_index[1] * types + edge_type
        sizes = place.bincount(minlength=n * types).view(n, types)
        return cls(sizes.int(), (u - v)[place.argsort(stable=True)].int(), types)

    @functools.cached_property
    def _on_host(self) -> tuple[Array, Array, Array]:
        return _by_hop(self.sizes.cpu().contiguous().numpy(), self.offsets.cpu().numpy(), self.hops)

    @property
    def start(self) -> Array:
        return self._on_host[0]

    @property
    def source(self) -> Array:
        return self._on_host[1]

    @functools.cached_property
    def scale(self) -> Array:
        """(1 + degree)^-1/2 in each hop's graph, [K, n]."""
        return 1 / np.sqrt(1 + np.diff(self.start.view(np.int64)).astype(np.float32))

    def cuts(self, pieces: int) -> Array:
        """Rows from 0 to n that make so many pieces, as even as can be without cutting a pair. Some may be empty."""
        free = self._on_host[2]
        return free[free.searchsorted(np.arange(pieces + 1) * self.num_nodes // pieces)]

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
