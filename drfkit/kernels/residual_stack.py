"""A whole stack of residual one-hop layers on a batch of small graphs.

Nothing in these layers joins two graphs. So each task takes a few graphs through every layer while they are in cache.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import leaf, parallel, serial, threads
from .dispatch import Pullback, fused_by
from .gated import Graph, Rows, gate_rows, gated_means, to_receivers, to_senders
from .hop_linear import hop_linear
from .lanes import LANES, if_greater, inline, load, maximum, padded, splat, store
from .memory import Array, empty, widened
from .product import product
from .shells import Shells
from .weights import pack, unpack

MATRICES = {"gcn": 1, "gin": 2, "sage": 2, "gatedgcn": 4}  # in each layer
GCN, GIN, SAGE, GATED = range(4)
PIECE = 192  # nodes that go through the layers together

# Every layer starts with y = H [W₁ ‖ W₂ ‖ ...], as [n, matrices, P]. GIN's second matrix comes later.


@leaf
def _spread(
    graph: Graph, before: Array, after: Array, loop: float, x: Array, at: int, out: Array, to: int, rows: Rows
) -> None:
    """out[:, to] = diag(after) (A + loop · I) diag(before) x[:, at]."""
    start, source = graph
    for v in range(rows[0], rows[1]):
        for h in range(0, x.shape[2], LANES):
            total = loop * before[v] * load(x, (v, at, h))
            for e in range(start[v], start[v + 1]):
                total = total + before[source[e]] * load(x, (source[e], at, h))
            store(out, (v, to, h), after[v] * total)


@inline
def _flat(x: Array, rows: Rows) -> Array:
    """Those rows of [n, matrices, P], with the matrices side by side."""
    return x[rows[0] : rows[1]].reshape(rows[1] - rows[0], x.shape[1] * x.shape[2])


@serial
def _times(x: Array, weight: Array, out: Array, add: bool, rows: Rows) -> None:
    left = _flat(x, rows)
    product(left[:, : len(weight)], weight, weight.shape[1], _flat(out, rows), add, left[:0], left[:0])


@serial
def _outer(x: Array, grad: Array, out: Array, rows: Rows) -> None:
    """out += xᵀ grad."""
    left = _flat(x, rows)
    product(left[:, : len(out)].T, _flat(grad, rows), out.shape[1], out, True, left[:0], left[:0])


@leaf
def _gated_by(grad: Array, high: Array, low: Array, out: Array, sums: Array, rows: Rows) -> None:
    """Back through a ReLU that was open where high > low, adding the columns to `sums`."""
    for h in range(0, len(sums), LANES):
        total = load(sums, (h,))
        for v in range(rows[0], rows[1]):
            d = if_greater(
                load(high, (v, 0, h)), load(low, (v, 0, h)) if len(low) else splat(0.0), load(grad, (v, 0, h))
            )
            store(out, (v, 0, h), d)
            total = total + d
        store(sums, (h,), total)


@parallel
def _forward(
    kind: int,
    graph: Graph,
    scales: Array,
    cuts: Array,
    first: Array,
    second: Array,
    bias: Array,
    hs: Array,
    ys: Array,
    z: Array,
) -> None:
    """hs [L + 1, n, 1, P] takes the states, and ys [L, n, ·, P] what the backward pass needs."""
    for piece in prange(len(cuts) - 1):
        _forward_piece(kind, graph, scales, (cuts[piece], cuts[piece + 1]), first, second, bias, hs, ys, z)


@serial
def _forward_piece(
    kind: int,
    graph: Graph,
    scales: Array,
    rows: Rows,
    first: Array,
    second: Array,
    bias: Array,
    hs: Array,
    ys: Array,
    z: Array,
) -> None:
    n, width = hs.shape[1], hs.shape[3]
    for t in range(len(first)):
        x, out, y = hs[t], hs[t + 1], ys[t if len(ys) > 1 else 0]
        _times(x, first[t], y, False, rows)
        if kind == GATED:
            for v in range(rows[0], rows[1]):
                for h in range(0, width, LANES):
                    store(y, (v, 0, h), load(y, (v, 0, h)) + load(bias, (t, 1, h)))
            gate_rows(graph, y, y, bias[t, 2], z.reshape(n, width), False, rows)
        else:
            _spread(graph, scales[0], scales[1], 0.0 if kind == SAGE else 1.0, y, 0, z, 0, rows)
        if kind == GIN:
            for v in range(rows[0], rows[1]):
                for h in range(0, width, LANES):
                    store(y, (v, 0, h), maximum(0.0, load(z, (v, 0, h)) + load(bias, (t, 1, h))))
            _times(y, second[t], z, False, rows)
        for v in range(rows[0], rows[1]):
            for h in range(0, width, LANES):
                value = load(z, (v, 0, h)) + load(bias, (t, 0, h))
                value = value + load(y, (v, 1, h)) if kind >= SAGE else value
                store(out, (v, 0, h), load(x, (v, 0, h)) + maximum(0.0, value))


@serial
def _backward_piece(
    kind: int,
    graph: Graph,
    scales: Array,
    rows: Rows,
    weights: tuple[Array, Array],
    hs: Array,
    ys: Array,
    dh: Array,
    work: tuple[Array, Array, Array],
    sums: tuple[Array, Array, Array],
) -> None:
    """Takes dh from the last state's gradient to the first's. `weights` are transposed."""
    (first, second), (dz, dy, shares), (dfirst, dsecond, dbias) = weights, work, sums
    n, width = hs.shape[1], hs.shape[3]
    zeros = np.zeros(width, np.float32)
    for t in range(len(first) - 1, -1, -1):
        x, y = hs[t], ys[t if len(ys) > 1 else 0]
        _gated_by(dh, hs[t + 1], x, dz, dbias[t, 0], rows)
        if kind == GIN:
            _outer(y, dz, dsecond[t], rows)
            _times(dz, second[t], dy, False, rows)
            _gated_by(dy, y, y[:0], dz, dbias[t, 1], rows)
        if kind == GATED:
            to_receivers(graph, y, y, zeros, dz.reshape(n, width), dy, False, shares, rows)
            to_senders(graph, y, y, zeros, shares, dy, False, rows)
        else:
            _spread(graph, scales[1], scales[0], 0.0 if kind == SAGE else 1.0, dz, 0, dy, 0, rows)
        for h in range(0, width if kind >= SAGE else 0, LANES):
            total = load(dbias, (t, 1, h))
            for v in range(rows[0], rows[1]):
                store(dy, (v, 1, h), load(dz, (v, 0, h)))
                total = total + load(dy, (v, 0, h)) if kind == GATED else total
            store(dbias, (t, 1, h), total)
        _outer(x, dy, dfirst[t], rows)
        _times(dy, first[t], dh, True, rows)


@parallel
def _backward(
    kind: int,
    graph: Graph,
    scales: Array,
    cuts: Array,
    first: Array,
    second: Array,
    hs: Array,
    ys: Array,
    dh: Array,
    dz: Array,
    dy: Array,
    shares: Array,
    dfirst: Array,
    dsecond: Array,
    dbias: Array,
) -> None:
    """Each task sums the weights' gradients of its pieces."""
    pieces, tasks = len(cuts) - 1, len(dfirst)
    for task in prange(tasks):
        dfirst[task].fill(0)
        dsecond[task].fill(0)
        dbias[task].fill(0)
        for piece in range(task * pieces // tasks, (task + 1) * pieces // tasks):
            rows, sums = (cuts[piece], cuts[piece + 1]), (dfirst[task], dsecond[task], dbias[task])
            _backward_piece(kind, graph, scales, rows, (first, second), hs, ys, dh, (dz, dy, shares), sums)


def _fused(h: Array, weight: Array, bias: Array, shells: Shells, name: str) -> tuple[Array, Pullback]:
    (n, d), layers, kind = h.shape, len(weight), list(MATRICES).index(name)
    width, graph, count = padded(d), (shells.start[0], shells.source), 1 if kind == GIN else weight.shape[1]
    scales = np.ones((2, n), np.float32)
    if kind == GCN:
        scales[:] = shells.scale[0]
    elif kind == SAGE:
        scales[1] = 1 / np.maximum(np.diff(shells.start[0]), 1)
    cuts = shells.cuts((tasks := threads()) * -(-n // (tasks * PIECE)))
    first, second = weight[:, :count], weight[:, -1] if kind == GIN else weight[:0, 0]
    hs, ys = empty(layers + 1, n, 1, width), empty(layers if kind in (GIN, GATED) else 1, n, count, width)
    hs[0, :, 0, :d], hs[0, :, 0, d:] = h, 0
    packed = pack(first.transpose(0, 2, 1, 3).reshape(layers, -1, d)).reshape(layers, d, -1)
    z, biases = empty(n, 1, width), widened(bias, layers, 3, width)
    _forward(kind, graph, scales, cuts, packed, pack(second), biases, hs, ys, z)

    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        turned = pack((first if d == width else widened(first, layers, count, d, width)).mT).reshape(layers, -1, width)
        dh, work = widened(grad[:, None], n, 1, width), (z, empty(n, count, width), empty(n, 2, width))
        sums = empty(tasks, *packed.shape), empty(tasks, len(second), d, width), empty(tasks, layers, 2, width)
        _backward(
            kind,
            graph,
            scales,
            cuts,
            turned,
            pack(second.mT),
            hs,
            ys,
            dh,
            *work,
            *sums,
        )
        dweight = np.empty_like(weight)
        dweight[:, :count] = unpack(sums[0].reshape(tasks, layers, d, count, width), d).transpose(0, 2, 1, 3)
        dweight[: len(second), -1] = unpack(sums[1], d)
        return dh[:, 0, :d], dweight, unpack(sums[2], d)[:, : bias.shape[1]]

    return hs[-1, :, 0, :d].copy(), pullback


@fused_by(_fused)
def residual_stack(h: Tensor, weight: Tensor, bias: Tensor, shells: Shells, kind: str) -> Tensor:
    """H ← H + ReLU(Z + b₁) for each layer, where Z is

    gcn: Â H W₁.   gin: ReLU((H + A H) W₁ + b₂) W₂.   sage: mean(H) W₁ + H W₂.
    gatedgcn: H W₂ + the mean of H W₄ under the gates sigmoid(h_v W₁ + b₂ + h_u W₃).

    weight is [L, MATRICES[kind], d, d], and bias [L, 2, d], or [L, 1, d] for the kinds without b₂.
    """
    degree = torch.from_numpy(np.diff(shells.start[0]).astype(np.int64)).clamp(min=1).to(h).unsqueeze(1)
    for w, b in zip(weight, bias, strict=True):
        if kind == "gatedgcn":
            sent = torch.stack([h @ w[2], h @ w[3]], dim=1)
            z = h @ w[1] + gated_means(h @ w[0] + b[1], torch.zeros_like(b[0]), shells, [[1]], sent)
        else:
            z = hop_linear(h, w[0], shells, 1, kind == "gcn")
            z = z if kind == "gcn" else z / degree + h @ w[1] if kind == "sage" else (z + h @ w[0] + b[1]).relu() @ w[1]
        h = h + (z + b[0]).relu()
    return h
