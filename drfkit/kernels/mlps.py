"""Two-layer MLPs, each on its own rows of one matrix, as in R-GIN's messages and LapPE's encoder."""

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from . import lanes
from .compiling import leaf, parallel, threads
from .dispatch import Pullback, fused_by
from .hop_linear import BLOCK, through_product
from .lanes import LANES, aligned, get, if_greater, load, maximum, minimum, padded, put, store
from .memory import Array, empty, zeros
from .product import add_columns, fill_rows, product
from .weights import pack


@leaf
def _activate(z: Array, elu: bool) -> None:
    for v in range(len(z)):
        for h in range(0, z.shape[1], LANES):
            value = load(z, (v, h))
            store(z, (v, h), lanes.elu(value) if elu else maximum(0.0, value))


@leaf
def _through_activation(value: Array, elu: bool, grad: Array, dz: Array) -> None:
    """The slope follows from the activation's value."""
    for v in range(len(value)):
        for h in range(0, value.shape[1], LANES):
            out, g = load(value, (v, h)), load(grad, (v, h))
            put(dz, (v, h), g * (minimum(0.0, out) + 1.0) if elu else if_greater(out, 0.0, g))


@leaf
def _take(x: Array, rows: Array, tile: Array) -> None:
    for t in range(len(rows)):
        for h in range(0, x.shape[1], LANES):
            put(tile, (t, h), load(x, (rows[t], h)))


@parallel
def _forward(
    x: Array, rows: Array, first: Array, second: Array, elu: bool, hidden: Array, out: Array, tasks: int
) -> None:
    inputs, width = len(first) - 1, len(second) - 1
    for task in prange(tasks):
        tile, end = aligned(BLOCK, inputs), (task + 1) * len(rows) // tasks
        for a in range(task * len(rows) // tasks, end, BLOCK):
            b = min(a + BLOCK, end)
            _take(x, rows[a:b], tile)
            ahead = rows[b - 1] + 1  # a guess, which is right if the group has most rows
            fill_rows(first[inputs], hidden[a:b])
            product(tile[: b - a, :inputs], first, width, hidden[a:b], True, x[ahead : ahead + BLOCK], out[a:b])
            _activate(hidden[a:b], elu)
            fill_rows(second[width], out[a:b])
            product(hidden[a:b, :width], second, out.shape[1], out[a:b], True, hidden[b : b + BLOCK], x[:0])
            _activate(out[a:b], elu)


@parallel
def _backward(
    x: Array,
    rows: Array,
    first: Array,
    second: Array,
    elu: bool,
    hidden: Array,
    out: Array,
    grad: Array,
    dx: Array,
    dfirst: Array,
    dsecond: Array,
) -> None:
    """`first` and `second` are transposed, and without their biases."""
    inputs, width, tasks = x.shape[1], len(first), len(dfirst)
    for task in prange(tasks):
        tile, dtile, end = aligned(BLOCK, inputs), aligned(BLOCK, inputs), (task + 1) * len(rows) // tasks
        dhidden, dout = aligned(BLOCK, width), aligned(BLOCK, out.shape[1])
        for a in range(task * len(rows) // tasks, end, BLOCK):
            b = min(a + BLOCK, end)
            inner, outer = dhidden[: b - a], dout[: b - a]
            first_row, end_row = rows[a], min(rows[b - 1] + 1, rows[a] + 2 * BLOCK)
            _through_activation(out[a:b], elu, grad[a:b], outer)
            add_columns(outer, dsecond[task, width])
            soon = hidden[a:b], x[first_row:end_row], dx[first_row:end_row]
            through_product(hidden[a:b, :width], second, outer, inner, False, dsecond[task, :width], soon)
            _through_activation(hidden[a:b], elu, inner, inner)
            add_columns(inner, dfirst[task, inputs])
            _take(x, rows[a:b], tile)
            soon = x[:0], out[b : b + BLOCK], grad[b : b + BLOCK]
            through_product(tile[: b - a, :inputs], first, inner, dtile[: b - a], False, dfirst[task, :inputs], soon)
            for t in range(b - a):
                for h in range(0, inputs, LANES):
                    store(dx, (rows[a + t], h), load(dx, (rows[a + t], h)) + get(dtile, (t, h)))


def _fused(x: Array, first: Array, second: Array, elu: bool, *groups: Array) -> tuple[Array, Pullback]:
    width, outputs, tasks = first.shape[2], second.shape[2], threads()
    ends = np.cumsum([len(rows) for rows in groups])
    spans = [slice(end - len(rows), end) for rows, end in zip(groups, ends, strict=True)]

    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        dx = zeros(*x.shape)
        dfirst, dsecond = (zeros(len(w), tasks, w.shape[1], padded(w.shape[2])) for w in (first, second))
        for r, (rows, span) in enumerate(zip(groups, spans, strict=True)):
            turned = pack(first[r, :-1].T), pack(second[r, :-1].T)
            _backward(x, rows, *turned, elu, hidden[span], out[span], grad[span], dx, dfirst[r], dsecond[r])
        return dx, dfirst[..., :width].sum(1), dsecond[..., :outputs].sum(1)

    hidden, out = empty(ends[-1], padded(width)), empty(ends[-1], outputs)
    for r, (rows, span) in enumerate(zip(groups, spans, strict=True)):
        _forward(x, rows, pack(first[r]), pack(second[r]), elu, hidden[span], out[span], tasks)
    return out, pullback


@fused_by(_fused, reads_output=True)
def row_mlps(x: Tensor, first: Tensor, second: Tensor, elu: bool, *groups: Tensor) -> Tensor:
    """σ(σ(x[groups[r]] W_r + b_r) V_r + c_r) for each r, one below the other. σ is ELU or ReLU.

    first [R, I + 1, H] and second [R, H + 1, O] have the bias as their last row. No group names a row twice.
    """
    act, parts = F.elu if elu else F.relu, []
    for rows, w, v in zip(groups, first, second, strict=True):
        parts.append(act(torch.addmm(v[-1], act(torch.addmm(w[-1], x.index_select(0, rows), w[:-1])), v[:-1])))
    return torch.cat(parts)
