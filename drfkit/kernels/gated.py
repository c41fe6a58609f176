"""The edge pass of DRew-GatedGCN. The fused form stores nothing for an edge: it recomputes the gates."""

from collections.abc import Sequence

import torch
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel
from .lanes import LANES, load, sigmoid, splat, store
from .shells import Shells

EPS = 1e-6


@parallel
def _forward(start: Array, source: Array, own: Array, sent: Array, bias: Array, out: Array, add: bool) -> None:
    for v in prange(len(own)):
        for h in range(0, own.shape[1], LANES):
            logit, offset, values, gates = load(own, (v, h)), load(bias, (h,)), splat(0.0), splat(EPS)
            for e in range(start[v], start[v + 1]):
                gate = sigmoid(logit + load(sent, (source[e], 0, h)))
                values, gates = values + gate * (load(sent, (source[e], 1, h)) + offset), gates + gate
            store(out, (v, h), values / gates + load(out, (v, h)) if add else values / gates)


@parallel
def _to_receivers(
    start: Array,
    source: Array,
    own: Array,
    sent: Array,
    bias: Array,
    grad: Array,
    down: Array,
    add: bool,
    shares: Array,
) -> None:
    """The gradient of `own`, and in `shares` [n, 2, d] the gradients of each node's numerator and denominator."""
    for v in prange(len(own)):
        for h in range(0, own.shape[1], LANES):
            logit, offset, gates = load(own, (v, h)), load(bias, (h,)), splat(EPS)
            values = dvalues = dgates = splat(0.0)
            for e in range(start[v], start[v + 1]):
                gate, value = sigmoid(logit + load(sent, (source[e], 0, h))), load(sent, (source[e], 1, h)) + offset
                slope = gate * (1.0 - gate)
                values, gates = values + gate * value, gates + gate
                dvalues, dgates = dvalues + slope * value, dgates + slope
            above = load(grad, (v, h)) / gates
            below = 0.0 - above * values / gates
            store(shares, (v, 0, h), above)
            store(shares, (v, 1, h), below)
            d = above * dvalues + below * dgates
            store(down, (v, h), d + load(down, (v, h)) if add else d)


@parallel
def _to_senders(
    start: Array, source: Array, own: Array, sent: Array, bias: Array, shares: Array, dsent: Array, add: bool
) -> None:
    for u in prange(len(own)):  # shells are symmetric, so u's senders are its receivers too
        for h in range(0, own.shape[1], LANES):
            logit, value = load(sent, (u, 0, h)), load(sent, (u, 1, h)) + load(bias, (h,))
            dlogit = load(dsent, (u, 0, h)) if add else splat(0.0)
            dvalue = load(dsent, (u, 1, h)) if add else splat(0.0)
            for e in range(start[u], start[u + 1]):
                v = source[e]
                gate, above = sigmoid(logit + load(own, (v, h))), load(shares, (v, 0, h))
                dlogit = dlogit + gate * (1.0 - gate) * (above * value + load(shares, (v, 1, h)))
                dvalue = dvalue + gate * above
            store(dsent, (u, 0, h), dlogit)
            store(dsent, (u, 1, h), dvalue)


def _fused(own: Array, sent: Array, bias: Array, shells: Shells, hops: Sequence[int]) -> tuple[Array, Pullback]:
    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        down, dsent, shares = empty(*own.shape), empty(*sent.shape), empty(*sent.shape)
        for i, hop in enumerate(hops):
            _to_receivers(shells.start[hop - 1], shells.source, own, sent, bias, grad, down, i > 0, shares)
            _to_senders(shells.start[hop - 1], shells.source, own, sent, bias, shares, dsent, i > 0)
        return down, dsent, torch.from_numpy(dsent)[:, 1].sum(0).numpy()

    out = empty(*own.shape)
    for i, hop in enumerate(hops):
        _forward(shells.start[hop - 1], shells.source, own, sent, bias, out, i > 0)
    return out, pullback


@fused_by(_fused)
def gated_means(own: Tensor, sent: Tensor, bias: Tensor, shells: Shells, hops: Sequence[int]) -> Tensor:
    """Σ_k Σ_u g_vu ⊙ (sent[u, 1] + bias) / (Σ_u g_vu + 1e-6), with g_vu = sigmoid(own[v] + sent[u, 0]).

    u runs over the nodes k hops from v. own is [n, d], sent [n, 2, d] and bias [d].
    """
    out = zeros = torch.zeros_like(own)
    for hop in hops:
        u, v = shells.pairs(hop, own.device)
        logit, value = sent.index_select(0, u).unbind(1)
        gate = (own.index_select(0, v) + logit).sigmoid()
        out = out + zeros.index_add(0, v, gate * (value + bias)) / (zeros.index_add(0, v, gate) + EPS)
    return out
