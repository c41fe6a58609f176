"""The attention scores of `lstm_att`: a bidirectional LSTM that reads each node's states, layer by layer."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import parallel, serial
from .dispatch import Pullback, fused_by
from .lanes import LANES, load, sigmoid, splat, store, tanh, total
from .memory import Array, empty

CHUNK = 16 * LANES  # nodes in one task


@serial
def _workspace(steps: int, width: int) -> tuple[Array, Array, Array]:
    """For 16 nodes, step by step: the inputs [x, h, 1], the four gates, and the cell before each step."""
    inputs = np.zeros((steps + 1, 2 * width + 1, LANES), np.float32)
    inputs[:, 2 * width] = 1
    return inputs, np.empty((steps, 4 * width, LANES), np.float32), np.zeros((steps + 1, width, LANES), np.float32)


@serial
def _unroll(states: Array, v: int, backwards: int, weight: Array, inputs: Array, gates: Array, cells: Array) -> None:
    steps, width, _ = states.shape
    for s in range(steps):
        for c in range(width):
            store(inputs, (s, c, 0), load(states, (steps - 1 - s if backwards else s, c, v)))
        for c in range(width):
            ci, cf, cg, co = c, c + width, c + 2 * width, c + 3 * width
            i = f = g = o = splat(0.0)
            for j in range(2 * width + 1):
                z = load(inputs, (s, j, 0))
                i, f, g, o = i + weight[ci, j] * z, f + weight[cf, j] * z, g + weight[cg, j] * z, o + weight[co, j] * z
            store(gates, (s, ci, 0), sigmoid(i))
            store(gates, (s, cf, 0), sigmoid(f))
            store(gates, (s, cg, 0), tanh(g))
            store(gates, (s, co, 0), sigmoid(o))
        for c in range(width):
            i, f = load(gates, (s, c, 0)), load(gates, (s, c + width, 0))
            cell = f * load(cells, (s, c, 0)) + i * load(gates, (s, c + 2 * width, 0))
            store(cells, (s + 1, c, 0), cell)
            store(inputs, (s + 1, width + c, 0), load(gates, (s, c + 3 * width, 0)) * tanh(cell))


@parallel
def _forward(states: Array, weight: Array, attention: Array, out: Array) -> None:
    runs, steps, width, n = states.shape
    chunks = -(-n // CHUNK)
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        inputs, gates, cells = _workspace(steps, width)
        for v in range(chunk * CHUNK, min(n, (chunk + 1) * CHUNK), LANES):
            for backwards in range(2):
                _unroll(states[r], v, backwards, weight[r, backwards], inputs, gates, cells)
                for s in range(steps):
                    t = steps - 1 - s if backwards else s
                    score = load(out, (r, t, v)) if backwards else splat(0.0)
                    for c in range(width):
                        score = score + attention[r, backwards, c] * load(inputs, (s + 1, width + c, 0))
                    store(out, (r, t, v), score)


@serial
def _rewind(
    states: Array, first: int, backwards: int, weight: Array, attention: Array, grad: Array, dstates: Array, sums: Array
) -> None:
    """Back-propagate one direction for one chunk of nodes. The gates are recomputed, which beats storing them."""
    steps, width, n = states.shape
    inputs, gates, cells = _workspace(steps, width)
    partial = np.zeros((4 * width + 1, 2 * width + 1, LANES), np.float32)
    carried = np.empty((2, width, LANES), np.float32)  # gradients of h and of the cell, from the next step
    for v in range(first, min(n, first + CHUNK), LANES):
        _unroll(states, v, backwards, weight, inputs, gates, cells)
        carried[:] = 0
        for s in range(steps - 1, -1, -1):
            t = steps - 1 - s if backwards else s
            dscore = load(grad, (t, v))
            for c in range(width):
                ci, cf, cg, co = (s, c, 0), (s, c + width, 0), (s, c + 2 * width, 0), (s, c + 3 * width, 0)
                i, f, g, o = load(gates, ci), load(gates, cf), load(gates, cg), load(gates, co)
                squashed = tanh(load(cells, (s + 1, c, 0)))
                store(partial, (4 * width, c, 0), load(partial, (4 * width, c, 0)) + dscore * o * squashed)
                dh = load(carried, (0, c, 0)) + attention[c] * dscore
                dcell = load(carried, (1, c, 0)) + dh * o * (1.0 - squashed * squashed)
                store(carried, (1, c, 0), dcell * f)
                store(gates, ci, dcell * g * i * (1.0 - i))  # each gate gives way to its gradient
                store(gates, cf, dcell * load(cells, (s, c, 0)) * f * (1.0 - f))
                store(gates, cg, dcell * i * (1.0 - g * g))
                store(gates, co, dh * squashed * o * (1.0 - o))
            for c in range(width):
                dx = load(dstates, (t, c, v)) if backwards else splat(0.0)
                dh = splat(0.0)
                for row in range(4 * width):
                    dgate = load(gates, (s, row, 0))
                    dx, dh = dx + weight[row, c] * dgate, dh + weight[row, width + c] * dgate
                store(dstates, (t, c, v), dx)
                store(carried, (0, c, 0), dh)
        for row in range(4 * width):
            for j in range(2 * width + 1):
                dweight = load(partial, (row, j, 0))
                for s in range(steps):
                    dweight = dweight + load(gates, (s, row, 0)) * load(inputs, (s, j, 0))
                store(partial, (row, j, 0), dweight)
    for row in range(4 * width + 1):
        for j in range(2 * width + 1):
            sums[row, j] = total(load(partial, (row, j, 0)))


@parallel
def _backward(states: Array, weight: Array, attention: Array, grad: Array, dstates: Array, sums: Array) -> None:
    runs, chunks = sums.shape[:2]
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        for d in range(2):
            _rewind(states[r], chunk * CHUNK, d, weight[r, d], attention[r, d], grad[r], dstates[r], sums[r, chunk, d])


def _fused(states: Array, weight: Array, attention: Array) -> tuple[Array, Pullback]:
    runs, steps, width, n = states.shape

    def pullback(grad: Array) -> tuple[Array, Array, Array]:
        dstates, parts = empty(*states.shape), empty(runs, -(-n // CHUNK), 2, 4 * width + 1, 2 * width + 1)
        _backward(states, weight, attention, grad, dstates, parts)
        sums = parts.sum(1)
        return dstates, sums[:, :, :-1].copy(), sums[:, :, -1, :width].copy()

    out = empty(runs, steps, n)
    _forward(states, weight, attention, out)
    return out, pullback


@fused_by(_fused)
def lstm_scores(states: Tensor, weight: Tensor, attention: Tensor) -> Tensor:
    """aᵀ [F_v^t ‖ B_v^t] of Eq. 23, as [R, T, n], for states [R, T, C, n].

    weight [R, 2, 4C, 2C + 1] maps [x, h, 1] to the gates (i, f, g, o) in each direction; attention is [R, 2, C].
    """
    both = torch.stack([states, states.flip(1)], dim=2)  # [R, T, 2, C, n]
    h = cell = torch.zeros_like(both[:, 0])
    scores = []
    for x in both.unbind(1):
        i, f, g, o = (weight[..., :-1] @ torch.cat([x, h], dim=2) + weight[..., -1:]).chunk(4, dim=2)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        h = o.sigmoid() * cell.tanh()
        scores.append(torch.einsum("rdc,rdcn->rdn", attention, h))
    forwards, backwards = torch.stack(scores, dim=1).unbind(2)
    return forwards + backwards.flip(1)
