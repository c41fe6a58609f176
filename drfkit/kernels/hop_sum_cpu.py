"""The fused form of `hop_sum`. It keeps only y = A X W of each term, where the plain form keeps half a dozen tensors.

Batch norm needs sums over all nodes, so each direction takes two passes over the rows, each through all the terms.
"""

import numpy as np
import torch
from numba import carray, prange

from . import term_rows
from .compiling import parallel, serial, threads
from .dispatch import Pullback
from .hop_linear import BLOCK, Hops, forward_rows, gather, hops_of, through_product
from .lanes import LANES, aligned, inline, padded, pointer, put, splat
from .memory import Array, address, empty, zeros
from .terms import EPS, Terms
from .weights import pack, unpack

STEP = 48  # rows that go through all the terms together
PIECE = 2 * BLOCK  # rows of whole graphs whose gradient is gathered while it is in cache
LARGEST_PIECE = 2048
Saved = tuple[Array, Array, float, Array]  # y [T, n, P], norm [T, 3, P], the slope, and factor [T + 1, n]
HOP, STATE, GRADIENT, ADDS = range(4)  # the columns of a table of terms; the middle two are addresses


@inline
def _at(place: int, n: int, width: int) -> Array:
    return carray(pointer(place), (n, width))


@inline
def _next(y: Array, i: int, first: int, last: int) -> Array:
    """The rows that follow y[i, first:last], when all terms take their turn on some rows."""
    return y[i + 1, first:last] if i + 1 < len(y) else y[0, last : 2 * last - first]


@parallel
def _project(hops: Hops, table: Array, weight: Array, width: int, y: Array, sums: Array, measure: bool) -> None:
    n, inputs, tasks = y.shape[1], weight.shape[1], len(sums)
    for task in prange(tasks):
        tile, part, end = aligned(BLOCK, inputs), aligned(2, width), (task + 1) * n // tasks
        for i in range(len(y)):
            x = _at(table[i, STATE], n, inputs)
            for top in range(task * n // tasks, end, BLOCK):
                last = min(top + BLOCK, end)
                for v in range(top, last):  # the product may stop short of the padding's end
                    put(y, (i, v, y.shape[2] - LANES), splat(0.0))
                forward_rows(hops, table[i, HOP], x, top, last, tile, weight[i], width, y[i])
                if measure:
                    term_rows.measure(y[i, top:last], part, sums[task, i])


@serial
def _norms(sums: Array, n: int, scale: Array, shift: Array, measured: bool, norm: Array) -> tuple[Array, Array]:
    """Fill `norm`. Returns the statistics [2, T, O] and the inverse deviations [T, O]."""
    count, width = scale.shape
    statistics, inverse = np.zeros((2, count, width), np.float32), np.ones((count, width), np.float32)
    for i in range(count):
        for c in range(width):
            if measured:
                mean = square = 0.0
                for task in range(len(sums)):
                    mean, square = mean + sums[task, i, 0, c] / n, square + sums[task, i, 1, c] / n
                variance = max(square - mean * mean, 0.0)
                statistics[0, i, c], statistics[1, i, c] = mean, variance * n / max(n - 1, 1)
                inverse[i, c] = 1 / np.sqrt(variance + EPS)
            norm[i, 0, c], norm[i, 1, c], norm[i, 2, c] = statistics[0, i, c], scale[i, c] * inverse[i, c], shift[i, c]
    return statistics, inverse


@parallel
def _finish(saved: Saved, unit: bool, x: Array, times: float, summed: Array, out: Array, tasks: int) -> None:
    """The terms go to `summed` [1 or T, n, ·], and with a residual from there to `out`."""
    y, norm, slope, factor = saved
    n = y.shape[1]
    for task in prange(tasks):
        end = (task + 1) * n // tasks
        for a in range(task * n // tasks, end, STEP):
            b = min(a + STEP, end)
            for i in range(len(y)):
                if unit:
                    term_rows.find_factors(y[i, a:b], norm[i], slope, factor[i, a:b])
                to = summed[min(i, len(summed) - 1), a:b]
                term_rows.add_term(y[i, a:b], norm[i], slope, factor[i, a:b], to, i >= len(summed), _next(y, i, a, b))
            if times:
                term_rows.add_residual(x[a:b], summed[0, a:b], times, factor[len(y), a:b], out[a:b])


@parallel
def _sum_gradients(
    saved: Saved,
    unit: bool,
    x: Array,
    times: float,
    summed: Array,
    grad: Array,
    dx: Array,
    dterms: Array,
    radial: Array,
    sums: Array,
) -> None:
    """dterms [1 or T, n, ·] is the gradient of `summed`. With a residual it is found here, from `grad`."""
    y, norm, slope, factor = saved
    n, tasks = y.shape[1], len(sums)
    for task in prange(tasks):
        end = (task + 1) * n // tasks
        for a in range(task * n // tasks, end, STEP):
            b = min(a + STEP, end)
            if times:
                last = factor[len(y), a:b]
                term_rows.through_residual(x[a:b], summed[0, a:b], times, last, grad[a:b], dx[a:b], dterms[0, a:b])
            for i in range(len(y)):
                rows, g = y[i, a:b], dterms[min(i, len(dterms) - 1), a:b]
                if unit:
                    term_rows.find_radials(rows, norm[i], slope, factor[i, a:b], g, radial[i, a:b])
                term_rows.sum_gradients(
                    rows, norm[i], slope, factor[i, a:b], radial[i, a:b], g, sums[task, i], _next(y, i, a, b)
                )


@serial
def _norm_gradients(sums: Array, inverse: Array, share: float) -> tuple[Array, Array, Array, Array]:
    """Those of the scale, the shift and the slope; and `through_norm`'s means, in which each row has this `share`."""
    dscale, dshift, dslope = np.zeros_like(inverse), np.zeros_like(inverse), np.zeros(1, np.float32)
    means = np.zeros_like(sums[0])
    for i in range(len(inverse)):
        for c in range(inverse.shape[1]):
            for task in range(len(sums)):
                dshift[i, c] += sums[task, i, 0, c]
                dscale[i, c] += sums[task, i, 1, c] * inverse[i, c]
                dslope[0] += sums[task, i, 2, c]
            means[i, 0, c], means[i, 1, c] = share * dshift[i, c], share * dscale[i, c] * inverse[i, c]
    return dscale, dshift, dslope, means


@parallel
def _backward(
    hops: Hops,
    table: Array,
    saved: Saved,
    radial: Array,
    dterms: Array,
    means: Array,
    turned: Array,
    cuts: Array,
    dy: Array,
    work: tuple[int, int, bool, bool],
    parts: Array,
) -> None:
    """For the terms from work[0] to work[1]: find dy if work[2], and take it through A X W if work[3].

    With both, no pair may cross `cuts`, and dy has room for one piece of each task. Otherwise it is whole, [1, n, P].
    """
    (y, norm, slope, factor), (first_term, last_term, find, take) = saved, work
    n, (tasks, _, inputs, _), pieces = y.shape[1], parts.shape, len(cuts) - 1
    for task in prange(tasks):
        tile, own = aligned(BLOCK, y.shape[2]), dy[np.int64(task) % len(dy)]
        for piece in range(task * pieces // tasks, (task + 1) * pieces // tasks):
            a, b = cuts[piece], cuts[piece + 1]
            base = a if find and take else 0
            for i in range(first_term, last_term):
                if find:
                    g, to = dterms[min(i, len(dterms) - 1), a:b], own[a - base : b - base]
                    term_rows.through_norm(y[i, a:b], norm[i], slope, factor[i, a:b], radial[i, a:b], g, means[i], to)
                x, dx = _at(table[i, STATE], n, inputs), _at(table[i, GRADIENT], n, inputs)
                j, on = (i + 1, 0) if i + 1 < last_term else (first_term, b - a)
                next_x, next_dx = _at(table[j, STATE], n, inputs)[on:], _at(table[j, GRADIENT], n, inputs)[on:]
                for top in range(a, b if take else a, BLOCK):
                    last = min(top + BLOCK, b)
                    rows = tile[: last - top] if table[i, HOP] else own[top - base : last - base]
                    if table[i, HOP]:
                        gather(hops, table[i, HOP], own, base, top, rows)
                    soon, add = (next_x[top:last], next_dx[top:last], y[j, top + on : last + on]), table[i, ADDS] > 0
                    through_product(x[top:last], turned[i], rows, dx[top:last], add, parts[task, i], soon)


def _addresses(arrays: tuple[Array, ...] | list[Array], terms: Terms) -> Array:
    return np.array([address(array) for array in arrays]).take(terms.reads)


def fused_hop_sum(
    weight: Array, scale: Array, shift: Array, slope: Array, terms: Terms, *states: Array
) -> tuple[Array, Pullback]:
    (count, inputs, width), n, tasks = weight.shape, len(states[0]), threads()
    if any(state.shape != (n, inputs) or state.dtype != np.float32 for state in states):
        raise ValueError(f"Every state must be float32 of shape [{n}, {inputs}].")
    hops, wide, times = hops_of(terms.shells, terms.gcn), padded(width), np.float32(terms.residual)
    table = np.zeros((count, 4), np.int64)
    table[:, HOP], table[:, STATE] = terms.hops, _addresses(states, terms)

    y, norm, factor = empty(count, n, wide), zeros(count, 3, wide), empty(count + 1, n)
    if not terms.gcn:
        factor.fill(1)
    moments, saved = np.zeros((tasks, count, 2, wide)), (y, norm, np.float32(slope.item()), factor)
    _project(hops, table, pack(weight), width, y, moments, terms.batch_statistics)
    statistics, inverse = _norms(moments, n, scale, shift, terms.batch_statistics, norm)
    terms.statistics = torch.from_numpy(statistics)
    out = empty(count if terms.stacked else 1, n, width)
    summed = empty(1, n, wide) if times else out
    _finish(saved, terms.gcn, states[0], times, summed, out[0], tasks)
    kept = summed if times else y[:0]

    def pullback(grad: Array) -> tuple[Array | None, ...]:
        dstates, grad = [empty(n, inputs) for _ in states], grad.reshape(-1, n, width)
        dterms, radial = empty(1, n, wide) if times else grad, (empty if terms.gcn else zeros)(count, n)
        sums, parts = zeros(tasks, count, 3, wide), zeros(tasks, count, inputs, wide)
        _sum_gradients(saved, terms.gcn, states[0], times, kept, grad[0], dstates[0], dterms, radial, sums)
        dscale, dshift, dslope, means = _norm_gradients(sums, inverse, terms.batch_statistics / n)

        written = [0] * bool(times) + list(terms.reads)
        table[:, GRADIENT] = _addresses(dstates, terms)
        table[:, ADDS] = [written.index(read) < i + bool(times) for i, read in enumerate(terms.reads)]
        given, pieces = (hops, table, saved, radial, dterms, means, pack(weight.mT)), tasks * -(-n // (tasks * PIECE))
        even = np.arange(pieces + 1) * n // pieces
        cuts = terms.shells.cuts(pieces) if terms.shells and any(terms.hops) else even
        if (largest := int((cuts[1:] - cuts[:-1]).max())) <= LARGEST_PIECE:
            _backward(*given, cuts, empty(tasks, largest, wide), (0, count, True, True), parts)
        else:
            dy = empty(1, n, wide)
            for i in range(count):
                _backward(*given, even, dy, (i, i + 1, True, False), parts)
                _backward(*given, even, dy, (i, i + 1, False, True), parts)
        return unpack(parts, width), dscale, dshift, dslope.reshape(slope.shape), None, *dstates

    return out if terms.stacked else out[0], pullback
