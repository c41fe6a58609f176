"""The edge pass of DRew-GatedGCN. The fused form stores nothing for an edge: it recomputes the gates."""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import parallel, serial
from .dispatch import Pullback, fused_by
from .lanes import LANES, load, sigmoid, splat, store
from .memory import Array, empty
from .shells import Shells

EPS = 1e-6
Graph = tuple[Array, Array]  # one hop's start and source
Rows = tuple[int, int]  # from and to


def stripes(n: int) -> int:
    """How many tasks share n rows."""
    return min(32, 2 * -(-n // 512))


# Below, a node's own logit is own[v, 0], and what it sends is in the last two places of sent[u]: logit, then value.


@serial
def gate_rows(graph: Graph, own: Array, sent: Array, bias: Array, out: Array, add: bool, rows: Rows) -> None:
    (start, source), e_at, b_at = graph, sent.shape[1] - 2, sent.shape[1] - 1
    for v in range(rows[0], rows[1]):
        for h in range(0, own.shape[2], LANES):
            logit, offset, values, gates = load(own, (v, 0, h)), load(bias, (h,)), splat(0.0), splat(EPS)
            for e in range(start[v], start[v + 1]):
                gate = sigmoid(logit + load(sent, (source[e], e_at, h)))
                values, gates = values + gate * (load(sent, (source[e], b_at, h)) + offset), gates + gate
            store(out, (v, h), values / gates + load(out, (v, h)) if add else values / gates)


@serial
def to_receivers(
    graph: Graph, own: Array, sent: Array, bias: Array, grad: Array, down: Array, add: bool, shares: Array, rows: Rows
) -> None:
    """The gradient of `own`, and in `shares` [n, 2, d] the gradients of each node's numerator and denominator."""
    (start, source), e_at, b_at = graph, sent.shape[1] - 2, sent.shape[1] - 1
    for v in range(rows[0], rows[1]):
        for h in range(0, own.shape[2], LANES):
            logit, offset, gates = load(own, (v, 0, h)), load(bias, (h,)), splat(EPS)
            values = dvalues = dgates = splat(0.0)
            for e in range(start[v], start[v + 1]):
                gate = sigmoid(logit + load(sent, (source[e], e_at, h)))
                value, slope = load(sent, (source[e], b_at, h)) + offset, gate * (1.0 - gate)
                values, gates = values + gate * value, gates + gate
                dvalues, dgates = dvalues + slope * value, dgates + slope
            above = load(grad, (v, h)) / gates
            below = 0.0 - above * values / gates
            store(shares, (v, 0, h), above)
            store(shares, (v, 1, h), below)
            d = above * dvalues + below * dgates
            store(down, (v, 0, h), d + load(down, (v, 0, h)) if add else d)


@serial
def to_senders(
    graph: Graph, own: Array, sent: Array, bias: Array, shares: Array, dsent: Array, add: bool, rows: Rows
) -> None:
    (start, source), e_at, b_at = graph, sent.shape[1] - 2, sent.shape[1] - 1
    for u in range(rows[0], rows[1]):  # shells are symmetric, so u's senders are its receivers too
        for h in range(0, own.shape[2], LANES):
            logit, value = load(sent, (u, e_at, h)), load(sent, (u, b_at, h)) + load(bias, (h,))
            dlogit = load(dsent, (u, e_at, h)) if add else splat(0.0)
            dvalue = load(dsent, (u, b_at, h)) if add else splat(0.0)
            for e in range(start[u], start[u + 1]):
                v = source[e]
                gate, above = sigmoid(logit + load(own, (v, 0, h))), load(shares, (v, 0, h))
                dlogit = dlogit + gate * (1.0 - gate) * (above * value + load(shares, (v, 1, h)))
                dvalue = dvalue + gate * above
            store(dsent, (u, e_at, h), dlogit)
            store(dsent, (u, b_at, h), dvalue)


@parallel
def _forward(graph: Graph, own: Array, sent: Array, bias: Array, out: Array, add: bool, cuts: Array) -> None:
    for task in prange(len(cuts) - 1):
        gate_rows(graph, own, sent, bias, out, add, (cuts[task], cuts[task + 1]))


@parallel
def _receivers(
    graph: Graph, own: Array, sent: Array, bias: Array, grad: Array, down: Array, add: bool, shares: Array, cuts: Array
) -> None:
    for task in prange(len(cuts) - 1):
        to_receivers(graph, own, sent, bias, grad, down, add, shares, (cuts[task], cuts[task + 1]))


@parallel
def _senders(
    graph: Graph, own: Array, sent: Array, bias: Array, shares: Array, dsent: Array, add: bool, cuts: Array, sums: Array
) -> None:
    """Each task also sums its values' gradients, for the bias."""
    for task in prange(len(cuts) - 1):
        to_senders(graph, own, sent, bias, shares, dsent, add, (cuts[task], cuts[task + 1]))
        for h in range(0, len(bias), LANES):
            total = splat(0.0)
            for u in range(cuts[task], cuts[task + 1]):
                total = total + load(dsent, (u, 1, h))
            store(sums, (task, h), total)


def _fused(
    own: Array, bias: Array, shells: Shells, hops: Sequence[Sequence[int]], *sents: Array
) -> tuple[Array, Pullback]:
    (n, width), graphs = own.shape, [[(shells.start[hop - 1], shells.source) for hop in group] for group in hops]
    own, cuts = own.reshape(n, 1, width), np.linspace(0, n, stripes(n) + 1).astype(np.int64)

    def pullback(grad: Array) -> tuple[Array | None, ...]:
        down, shares, dsents = empty(n, 1, width), empty(n, 2, width), [empty(n, 2, width) for _ in sents]
        sums = empty(len(sents), len(cuts) - 1, width)
        for i, sent in enumerate(sents):
            for j, graph in enumerate(graphs[i]):
                _receivers(graph, own, sent, bias, grad, down, i + j > 0, shares, cuts)
                _senders(graph, own, sent, bias, shares, dsents[i], j > 0, cuts, sums[i])
        return down.reshape(n, width), sums.sum((0, 1)), None, None, *dsents

    out = empty(n, width)
    for i, sent in enumerate(sents):
        for j, graph in enumerate(graphs[i]):
            _forward(graph, own, sent, bias, out, i + j > 0, cuts)
    return out, pullback


@fused_by(_fused)
def gated_means(own: Tensor, bias: Tensor, shells: Shells, hops: Sequence[Sequence[int]], *sents: Tensor) -> Tensor:
    """Σ_k Σ_u g_vu ⊙ (sent[u, 1] + bias) / (Σ_u g_vu + 1e-6), with g_vu = sigmoid(own[v] + sent[u, 0]).

    u runs over the nodes k hops from v. The hops in hops[i] read sents[i], which is [n, 2, d]; own is [n, d].
    """
    out = zeros = torch.zeros_like(own)
    for group, sent in zip(hops, sents, strict=True):
        for hop in group:
            u, v = shells.pairs(hop, own.device)
            logit, value = sent.index_select(0, u).unbind(1)
            gate = (own.index_select(0, v) + logit).sigmoid()
            out = out + zeros.index_add(0, v, gate * (value + bias)) / (zeros.index_add(0, v, gate) + EPS)
    return out
