"""The second half of QM9's DRew-GIN layer: each MLP's last linear map, its hops, and their weighted sum."""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import leaf, parallel, threads
from .dispatch import Pullback, fused_by
from .hop_linear import BLOCK, Hops, gather, hops_of, plain_spread, through_product
from .lanes import LANES, aligned, get, load, padded, splat, store, total
from .memory import Array, empty, zeros
from .product import add_columns, fill_rows, product
from .shells import Shells
from .weights import pack, unpack

Routes = Sequence[tuple[int, int]]  # (term, hop), by rising term


@leaf
def _add_times(weight: float, tile: Array, out: Array, add: bool) -> None:
    for v in range(len(out)):
        for h in range(0, out.shape[1], LANES):
            value = weight * get(tile, (v, h))
            store(out, (v, h), value + load(out, (v, h)) if add else value)


@leaf
def _dot(a: Array, b: Array) -> float:
    summed = splat(0.0)
    for v in range(len(a)):
        row = splat(0.0)
        for h in range(0, a.shape[1], LANES):
            row = row + get(a, (v, h)) * get(b, (v, h))
        summed = summed + row
    return total(summed)


@parallel
def _messages(hidden: Array, matrix: Array, bias: Array, width: int, sent: Array, tasks: int) -> None:
    n = hidden.shape[1]
    for task in prange(tasks):
        end = (task + 1) * n // tasks
        for i in range(len(hidden)):
            for top in range(task * n // tasks, end, BLOCK):
                last = min(top + BLOCK, end)
                fill_rows(bias[i], sent[i, top:last])
                product(
                    hidden[i, top:last],
                    matrix[i],
                    width,
                    sent[i, top:last],
                    True,
                    hidden[i, last : last + BLOCK],
                    sent[i, last : last + BLOCK],
                )


@parallel
def _receive(hops: Hops, routes: Array, alpha: Array, sent: Array, out: Array, tasks: int) -> None:
    for task in prange(tasks):
        tile, end = aligned(BLOCK, out.shape[1]), (task + 1) * len(out) // tasks
        for top in range(task * len(out) // tasks, end, BLOCK):
            last = min(top + BLOCK, end)
            for j in range(len(routes)):
                gather(hops, routes[j, 1], sent[routes[j, 0]], 0, top, tile[: last - top])
                _add_times(alpha[j], tile, out[top:last], j > 0)


@parallel
def _backward(
    hops: Hops,
    routes: Array,
    alpha: Array,
    hidden: Array,
    turned: Array,
    sent: Array,
    grad: Array,
    dhidden: Array,
    dmatrices: Array,
    dbiases: Array,
    dalpha: Array,
) -> None:
    """Each task adds to its own share of the last three."""
    n, tasks = len(grad), len(dalpha)
    for task in prange(tasks):
        tile, dsent, end = aligned(BLOCK, grad.shape[1]), aligned(BLOCK, grad.shape[1]), (task + 1) * n // tasks
        for top in range(task * n // tasks, end, BLOCK):
            last = min(top + BLOCK, end)
            rows, summed = tile[: last - top], dsent[: last - top]
            for j in range(len(routes)):
                i = routes[j, 0]
                gather(hops, routes[j, 1], grad, 0, top, rows)
                dalpha[task, j] += _dot(rows, sent[i, top:last])
                _add_times(alpha[j], rows, summed, j > 0 and routes[j - 1, 0] == i)
                if j + 1 == len(routes) or routes[j + 1, 0] != i:
                    add_columns(summed, dbiases[task, i])
                    k, a, b = (i + 1, top, last) if i + 1 < len(hidden) else (0, last, last + BLOCK)
                    dmatrix, soon = dmatrices[task, i], (hidden[k, a:b], dhidden[k, a:b], sent[k, a:b])
                    through_product(hidden[i, top:last], turned[i], summed, dhidden[i, top:last], False, dmatrix, soon)


def _fused(
    hidden: Array, matrix: Array, bias: Array, alpha: Array, shells: Shells, routes: Routes
) -> tuple[Array, Pullback]:
    (count, n, inputs), width, tasks = hidden.shape, matrix.shape[2], threads()
    given, sent = (hops_of(shells, False), np.array(routes), alpha), empty(count, n, padded(width))

    def pullback(grad: Array) -> tuple[Array, ...]:
        dhidden, dalpha = empty(*hidden.shape), np.zeros((tasks, len(alpha)))
        dmatrices, dbiases = zeros(tasks, count, inputs, padded(width)), zeros(tasks, count, padded(width))
        _backward(*given, hidden, pack(matrix.mT), sent, grad, dhidden, dmatrices, dbiases, dalpha)
        return dhidden, unpack(dmatrices, width), unpack(dbiases, width), dalpha.sum(0).astype(np.float32)

    out = empty(n, width)
    _messages(hidden, pack(matrix), pack(bias), width, sent, tasks)
    _receive(*given, sent, out, tasks)
    return out, pullback


@fused_by(_fused, triton="hops")
def weighted_hops(
    hidden: Tensor, matrix: Tensor, bias: Tensor, alpha: Tensor, shells: Shells, routes: Routes
) -> Tensor:
    """Σ_j α_j A_k (H_i V_i + c_i) over the routes j = (i, k), in which every i occurs.

    hidden is [T, n, I], matrix [T, I, O] and bias [T, O]. The result is [n, O].
    """
    sent = torch.baddbmm(bias.unsqueeze(1), hidden, matrix).unbind()
    received = [weight * plain_spread(sent[i], shells, k, False) for weight, (i, k) in zip(alpha, routes, strict=True)]
    return sum(received[1:], received[0])
