"""A DRew layer's sum over hops: Σ_k N(σ(BN_k(A_k X_k W_k))).

The plain form keeps half a dozen tensors for each term. The fused one keeps only A_k X_k W_k.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from .dispatch import Array, Pullback, empty, fused_by, parallel, serial
from .hop_linear import Hop, backward, forward_rows, hop_linear, hop_of, pack, padded, stripes
from .lanes import LANES, Vector, aligned, if_greater, inline, load, maximum, minimum, splat, store, total
from .shells import Shells

EPS = 1e-5  # of batch norm
SHORTEST = 1e-12  # N leaves a shorter vector short, as `F.normalize` does
BLOCK = 128  # rows whose statistics are taken while they are in cache


@dataclass
class Terms:
    """Term i reads states[reads[i]] through hop hops[i]."""

    shells: Shells | None
    hops: Sequence[int]
    reads: Sequence[int]
    gcn: bool  # normalise the adjacency, and each term's rows to unit length
    batch_statistics: bool  # standardise each term over the nodes, before its scale and shift
    spare: list[Array] | None = None  # buffers of earlier calls; None if there will be no backward pass
    statistics: Tensor | None = None  # set by the operation: that mean and variance, [2, T, d]


@parallel
def _project(hop: Hop, x: Array, weight: Array, y: Array, tasks: int, measure: bool) -> Array:
    """y = A x W, and if `measure` its columns' sums of values and of squares, [tasks, 2, P]."""
    sums = np.zeros((tasks, 2, y.shape[1]))
    for task in prange(tasks):
        end, part = (task + 1) * len(x) // tasks, aligned(2, y.shape[1])
        for first in range(task * len(x) // tasks, end, BLOCK):
            last = min(first + BLOCK, end)
            forward_rows(hop, x, weight, y, first, last)
            if measure:
                _measure(y[first:last], part, sums[task])
    return sums


@serial
def _measure(y: Array, part: Array, sums: Array) -> None:
    """Sums about the first row, moved to zero in float64, so that a large mean does not swamp the variance."""
    for h in range(0, y.shape[1], LANES):
        origin, values, squares = load(y, (0, h)), splat(0.0), splat(0.0)
        for v in range(len(y)):
            gap = load(y, (v, h)) - origin
            values, squares = values + gap, squares + gap * gap
        store(part, (0, h), values)
        store(part, (1, h), squares)
    for c in range(y.shape[1]):
        centre = np.float64(y[0, c])
        sums[0, c] += part[0, c] + len(y) * centre
        sums[1, c] += part[1, c] + centre * (2.0 * part[0, c] + len(y) * centre)


@inline
def _affine(y: Array, norm: Array, v: int, h: int) -> Vector:
    """Batch norm, from the rows of `norm`: mean, scale and shift. Their padding is zero, so the result's is too."""
    return (load(y, (v, h)) - load(norm, (0, h))) * load(norm, (1, h)) + load(norm, (2, h))


@inline
def _activate(z: Vector, slope: float) -> Vector:
    return maximum(0.0, z) + slope * minimum(0.0, z)


@parallel
def _accumulate(y: Array, norm: Array, slope: float, unit: bool, out: Array, add: bool, length: Array) -> None:
    for v in prange(len(y)):
        factor = np.float32(1)
        if unit:
            squares = splat(0.0)
            for h in range(0, y.shape[1], LANES):
                value = _activate(_affine(y, norm, v, h), slope)
                squares = squares + value * value
            length[v] = np.sqrt(total(squares))
            factor = np.float32(1) / max(length[v], np.float32(SHORTEST))
        for h in range(0, y.shape[1], LANES):
            value = factor * _activate(_affine(y, norm, v, h), slope)
            store(out, (v, h), value + load(out, (v, h)) if add else value)


@parallel
def _through_activation(
    y: Array, norm: Array, slope: float, unit: bool, length: Array, grad: Array, dz: Array, sums: Array
) -> None:
    """The gradient dz at batch norm's output. Each task also sums dz, dz (y − mean) and the slope's gradient."""
    tasks, width = len(sums), y.shape[1]
    for task in prange(tasks):
        own = sums[task]
        own.fill(0)
        for v in range(task * len(y) // tasks, (task + 1) * len(y) // tasks):
            factor, radial = np.float32(1), np.float32(0)
            if unit:
                dot = splat(0.0)
                for h in range(0, width, LANES):
                    dot = dot + load(grad, (v, h)) * _activate(_affine(y, norm, v, h), slope)
                factor = np.float32(1) / max(length[v], np.float32(SHORTEST))
                radial = total(dot) * factor * factor if length[v] > SHORTEST else np.float32(0)
            for h in range(0, width, LANES):
                z = _affine(y, norm, v, h)
                dvalue = factor * (load(grad, (v, h)) - radial * _activate(z, slope))
                above = if_greater(z, 0.0, dvalue)
                d = above + slope * (dvalue - above)
                store(dz, (v, h), d)
                store(own, (0, h), load(own, (0, h)) + d)
                store(own, (1, h), load(own, (1, h)) + d * (load(y, (v, h)) - load(norm, (0, h))))
                store(own, (2, h), load(own, (2, h)) + dvalue * minimum(0.0, z))


@parallel
def _through_norm(y: Array, norm: Array, means: Array, dz: Array) -> None:
    for v in prange(len(y)):
        for h in range(0, y.shape[1], LANES):
            through_statistics = load(means, (0, h)) + load(means, (1, h)) * (load(y, (v, h)) - load(norm, (0, h)))
            store(dz, (v, h), load(norm, (1, h)) * (load(dz, (v, h)) - through_statistics))


def _fused(
    weight: Array, scale: Array, shift: Array, slope: Array, terms: Terms, *states: Array
) -> tuple[Array, Pullback]:
    (count, _, width), n = weight.shape, len(states[0])
    hops, leak = [hop_of(terms.shells, hop, terms.gcn) for hop in terms.hops], np.float32(slope.item())
    out, lengths, size = empty(n, width), empty(count, n), n * padded(width)
    if terms.spare is None:
        buffer, ys = empty(0), [empty(n, padded(width))] * count
    else:  # fresh pages cost as much as a narrow product. The tenth extra lets the next batch be a little larger.
        buffer = terms.spare.pop() if terms.spare else empty(0)
        buffer = buffer if len(buffer) >= count * size else empty(count * size * 11 // 10)
        ys = list(buffer[: count * size].reshape(count, n, -1))
    mean, variance, inverse = np.zeros((count, width)), np.zeros((count, width)), np.ones((count, width))
    norms = []
    for i, read in enumerate(terms.reads):
        sums = _project(hops[i], states[read], pack(weight[i]), ys[i], stripes(n), terms.batch_statistics)
        if terms.batch_statistics:
            mean[i], square = sums.sum(0)[:, :width] / n
            variance[i] = np.maximum(square - mean[i] ** 2, 0)
            inverse[i] = (variance[i] + EPS) ** -0.5
        norms.append(pack(np.stack([mean[i], scale[i] * inverse[i], shift[i]])))
        _accumulate(ys[i], norms[i], leak, terms.gcn, out, i > 0, lengths[i])
    terms.statistics = torch.tensor(np.stack([mean, variance]), dtype=torch.float32)

    def pullback(grad: Array) -> tuple[Array | None, ...]:
        dweight, dscale, dshift, dslope = map(np.zeros_like, (weight, scale, shift, slope))
        dstates, dz, parts = (
            [empty(*x.shape) for x in states],
            empty(*ys[0].shape),
            empty(stripes(n), 3, padded(width)),
        )
        for i, read in enumerate(terms.reads):
            _through_activation(ys[i], norms[i], leak, terms.gcn, lengths[i], grad, dz, parts)
            dshift[i], centred, leaked = parts.sum(0)[:, :width]
            dscale[i], dslope = centred * inverse[i], dslope + leaked.sum()
            means = np.stack([dshift[i], dscale[i] * inverse[i]]) * (terms.batch_statistics / n)
            _through_norm(ys[i], norms[i], pack(means), dz)
            dweight[i] = backward(hops[i], states[read], weight[i], dz, dstates[read], read in terms.reads[:i])
        return dweight, dscale, dshift, np.asarray(dslope), None, *dstates

    if terms.spare is not None:
        weakref.finalize(pullback, terms.spare.append, buffer)
    return out, pullback


def plain_hop_sum(
    weight: Tensor, scale: Tensor, shift: Tensor, activation: Callable[[Tensor], Tensor], terms: Terms, *states: Tensor
) -> Tensor:
    """`hop_sum` with any activation."""
    out, statistics = torch.zeros(()), []
    for w, gamma, beta, hop, read in zip(weight, scale, shift, terms.hops, terms.reads, strict=True):
        y = hop_linear(states[read], w, terms.shells, hop, terms.gcn)
        if terms.batch_statistics:
            variance, mean = torch.var_mean(y, dim=0, correction=0)
            y = (y - mean) * (variance + EPS).rsqrt()
            statistics.append(torch.stack([mean, variance]).detach())
        y = activation(y * gamma + beta)
        out = out + (F.normalize(y, eps=SHORTEST) if terms.gcn else y)
    terms.statistics = torch.stack(statistics, dim=1) if statistics else None
    return out


@fused_by(_fused, triton="hops")
def hop_sum(weight: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, terms: Terms, *states: Tensor) -> Tensor:
    """The sum [n, O], for weight [T, I, O], scale and shift [T, O], and states [n, I], each read by some term.

    σ(z) is z above zero and slope · z below, so a slope of 0 is ReLU.
    """
    return plain_hop_sum(weight, scale, shift, lambda z: torch.where(z > 0, z, slope * z), terms, *states)
