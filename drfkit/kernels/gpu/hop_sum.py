"""The Triton form of `hop_sum`. A DRew layer takes a few launches, however many hops it has.

Rows from `real` on pad the batch: batch norm's statistics leave them out, and they get no gradient.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dispatch import first_order_only
from ..terms import EPS, SHORTEST, Terms
from .hops import Products, Spread
from .launch import launch, tile

_SHORTEST = tl.constexpr(SHORTEST)
STEPS = 8  # blocks of rows that one program sums over

jit = triton.jit(do_not_specialize=["n", "terms"])


@triton.jit
def _columns(matrix, row, c, WIDTH: tl.constexpr):
    return tl.load(matrix + row * WIDTH + c, c < WIDTH, 0.0)


@jit
def _moments(y, real, sums, n, WIDTH: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr, CHANNELS: tl.constexpr):
    """Sums of values and of squares about the first row, so that a large mean does not swamp the variance."""
    term, c, count = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS)[None, :], tl.load(real)
    origin = _columns(y, term * n, c, WIDTH)
    values, squares = tl.zeros((STEP, CHANNELS), tl.float32), tl.zeros((STEP, CHANNELS), tl.float32)
    for top in tl.static_range(0, ROWS, STEP):
        v = (tl.program_id(0) * ROWS + top + tl.arange(0, STEP))[:, None]
        gap = tl.where(v < count, tl.load(y + (term * n + v) * WIDTH + c, (v < count) & (c < WIDTH), 0.0) - origin, 0.0)
        values += gap
        squares += gap * gap
    own = sums + 2 * (term * tl.num_programs(0) + tl.program_id(0)) * WIDTH + c
    tl.store(own, tl.sum(values, 0)[None, :], c < WIDTH)
    tl.store(own + WIDTH, tl.sum(squares, 0)[None, :], c < WIDTH)


@jit
def _norms(
    y,
    real,
    sums,
    scale,
    shift,
    norm,
    statistics,
    eps,
    n,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    """`norm` [T, 4, d] takes the mean, the whole scale, the shift and the inverse deviation."""
    term, c, count = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS), tl.load(real).to(tl.float32)
    gap = _columns(sums, 2 * term, c, WIDTH) / count
    variance = tl.maximum(_columns(sums, 2 * term + 1, c, WIDTH) / count - gap * gap, 0.0)
    mean, inverse = _columns(y, term * n, c, WIDTH) + gap, 1 / tl.sqrt(variance + eps)
    own = norm + 4 * term * WIDTH + c
    tl.store(own, mean, c < WIDTH)
    tl.store(own + WIDTH, inverse * _columns(scale, term, c, WIDTH), c < WIDTH)
    tl.store(own + 2 * WIDTH, _columns(shift, term, c, WIDTH), c < WIDTH)
    tl.store(own + 3 * WIDTH, inverse, c < WIDTH)
    tl.store(statistics + term * WIDTH + c, mean, c < WIDTH)
    unbiased = variance * count / tl.maximum(count - 1, 1.0)
    tl.store(statistics + (tl.num_programs(1) + term) * WIDTH + c, unbiased, c < WIDTH)


@triton.jit
def _term(y, norm, slope, term, v, c, inside, n, WIDTH: tl.constexpr):
    """y less its mean, batch norm's output, and its activation."""
    centred = tl.load(y + (term * n + v) * WIDTH + c, inside, 0.0) - _columns(norm, 4 * term, c, WIDTH)
    z = tl.where(inside, centred * _columns(norm, 4 * term + 1, c, WIDTH) + _columns(norm, 4 * term + 2, c, WIDTH), 0.0)
    return centred, z, tl.where(z > 0, z, tl.load(slope) * z)


@triton.jit
def _unit(value):
    return value / tl.maximum(tl.sqrt(tl.sum(value * value, 1))[:, None], _SHORTEST)


@triton.jit
def _through_unit(value, grad):
    length = tl.sqrt(tl.sum(value * value, 1))[:, None]
    factor = 1 / tl.maximum(length, _SHORTEST)
    return factor * (
        grad - value * tl.where(length > _SHORTEST, tl.sum(grad * value, 1)[:, None] * factor * factor, 0.0)
    )


@jit
def _accumulate(
    y,
    norm,
    slope,
    x,
    summed,
    out,
    times,
    terms,
    n,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNIT: tl.constexpr,
    RESIDUAL: tl.constexpr,
):
    """Each program sums so many `terms`: all, or one if they stay stacked."""
    v, c = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None], tl.arange(0, CHANNELS)[None, :]
    inside, output = (v < n) & (c < WIDTH), tl.program_id(1).to(tl.int64)
    total, term = tl.zeros((ROWS, CHANNELS), tl.float32), output
    while term < output + terms:
        _, _, value = _term(y, norm, slope, term, v, c, inside, n, WIDTH)
        if UNIT:
            value = _unit(value)
        total += value
        term += 1
    tl.store(summed + (output * n + v) * WIDTH + c, total, inside)
    if RESIDUAL:
        joined = tl.load(x + v * WIDTH + c, inside, 0.0) + times * tl.maximum(total, 0.0)
        tl.store(out + v * WIDTH + c, _unit(joined), inside)


@jit
def _through_residual(
    x, summed, grad, dx, dsum, times, n, WIDTH: tl.constexpr, ROWS: tl.constexpr, CHANNELS: tl.constexpr
):
    v, c = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None], tl.arange(0, CHANNELS)[None, :]
    place, inside = v * WIDTH + c, (v < n) & (c < WIDTH)
    total = tl.load(summed + place, inside, 0.0)
    joined = tl.load(x + place, inside, 0.0) + times * tl.maximum(total, 0.0)
    d = _through_unit(joined, tl.load(grad + place, inside, 0.0))
    tl.store(dx + place, d, inside)
    tl.store(dsum + place, tl.where(total > 0, times * d, 0.0), inside)


@triton.jit
def _through_activation(y, norm, slope, grad, term, v, c, inside, n, WIDTH: tl.constexpr, UNIT: tl.constexpr):
    """y less its mean, and the gradients of batch norm's output and of the slope."""
    centred, z, value = _term(y, norm, slope, term, v, c, inside, n, WIDTH)
    dvalue = tl.load(grad + v * WIDTH + c, inside, 0.0)
    if UNIT:
        dvalue = _through_unit(value, dvalue)
    return centred, tl.where(z > 0, dvalue, tl.load(slope) * dvalue), dvalue * tl.minimum(z, 0.0)


@jit
def _sum_gradients(
    y,
    norm,
    slope,
    grad,
    real,
    sums,
    n,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    STEP: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNIT: tl.constexpr,
    STACKED: tl.constexpr,
):
    """Each program's share of the gradients of the shift, the scale and the slope."""
    term, c, count = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS)[None, :], tl.load(real)
    if STACKED:
        grad += term * n * WIDTH
    plain = tl.zeros((STEP, CHANNELS), tl.float32)
    scaled, leaked = tl.zeros_like(plain), tl.zeros_like(plain)
    for top in range(0, ROWS, STEP):
        v = (tl.program_id(0).to(tl.int64) * ROWS + top + tl.arange(0, STEP))[:, None]
        inside = (v < count) & (c < WIDTH)
        centred, dz, dslope = _through_activation(y, norm, slope, grad, term, v, c, inside, n, WIDTH, UNIT)
        plain += dz
        scaled += dz * centred
        leaked += dslope
    own = sums + (term * tl.num_programs(0) + tl.program_id(0)) * WIDTH + c
    apart = tl.num_programs(1) * tl.num_programs(0) * WIDTH
    tl.store(own, tl.sum(plain, 0)[None, :], c < WIDTH)
    tl.store(own + apart, tl.sum(scaled, 0)[None, :] * _columns(norm, 4 * term + 3, c, WIDTH), c < WIDTH)
    tl.store(own + 2 * apart, tl.sum(leaked, 0)[None, :], c < WIDTH)


@jit
def _through_norm(
    y,
    norm,
    slope,
    grad,
    real,
    sums,
    dy,
    n,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    UNIT: tl.constexpr,
    STACKED: tl.constexpr,
    MEASURED: tl.constexpr,
):
    term, c, count = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS)[None, :], tl.load(real)
    v = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    if STACKED:
        grad += term * n * WIDTH
    centred, dz, _ = _through_activation(y, norm, slope, grad, term, v, c, (v < count) & (c < WIDTH), n, WIDTH, UNIT)
    if MEASURED:
        to_variance = _columns(sums, tl.num_programs(1) + term, c, WIDTH) * _columns(norm, 4 * term + 3, c, WIDTH)
        dz -= (_columns(sums, term, c, WIDTH) + centred * to_variance) / count.to(tl.float32)
    d = tl.where(v < count, dz * _columns(norm, 4 * term + 1, c, WIDTH), 0.0)
    tl.store(dy + (term * n + v) * WIDTH + c, d, (v < n) & (c < WIDTH))


def _summing(width: int) -> dict[str, int]:
    block = tile(width)
    return {"WIDTH": width, "CHANNELS": block["CHANNELS"], "STEP": block["ROWS"], "ROWS": STEPS * block["ROWS"]}


class _NormaliseAndSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, x: Tensor, terms: Terms) -> Tensor:
        (count, n, width), x, times = y.shape, x.contiguous(), float(terms.residual)
        block, summing = tile(width) | {"WIDTH": width}, _summing(width)
        real = terms.shells.real_rows if terms.shells else None
        real = y.new_full((), n, dtype=torch.long) if real is None else real
        if terms.batch_statistics:
            sums = y.new_empty(count, triton.cdiv(n, summing["ROWS"]), 2, width)
            norm, terms.statistics = y.new_empty(count, 4, width), y.new_empty(2, count, width)
            launch(_moments, n, count, y, real, sums, n, **summing)
            given = sums.sum(1), scale.contiguous(), shift.contiguous(), norm, terms.statistics, EPS
            launch(_norms, 1, count, y, real, *given, n, **block)
        else:
            norm = torch.stack([torch.zeros_like(scale), scale, shift, torch.ones_like(scale)], dim=1)
        out = y.new_empty(y.shape if terms.stacked else (n, width))
        summed, (outputs, each) = torch.empty_like(out) if times else out, (count, 1) if terms.stacked else (1, count)
        options = {"UNIT": terms.gcn, "RESIDUAL": bool(times)}
        launch(_accumulate, n, outputs, y, norm, slope, x, summed, out, times, each, n, **options, **block)
        ctx.save_for_backward(y, norm, slope, real, *(x, summed) * bool(times))
        ctx.how = times, terms.batch_statistics, {"UNIT": terms.gcn, "STACKED": terms.stacked}
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first_order_only()
        (y, norm, slope, real, *residual), (times, measured, options) = ctx.saved_tensors, ctx.how
        (count, n, width), grad, dx, dy = y.shape, grad.contiguous(), None, torch.empty_like(y)
        block, summing = tile(width) | {"WIDTH": width}, _summing(width)
        if times:
            dx, dsum = torch.empty_like(grad), torch.empty_like(grad)
            launch(_through_residual, n, 1, *residual, grad, dx, dsum, times, n, **block)
            grad = dsum
        parts = y.new_empty(3, count, triton.cdiv(n, summing["ROWS"]), width)
        launch(_sum_gradients, n, count, y, norm, slope, grad, real, parts, n, **options, **summing)
        sums = parts.sum(2)
        launch(_through_norm, n, count, y, norm, slope, grad, real, sums, dy, n, MEASURED=measured, **options, **block)
        return dy, sums[1], sums[0], sums[2].sum().view_as(slope) if ctx.needs_input_grad[3] else None, dx, None


def hop_sum(weight: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, terms: Terms, *states: Tensor) -> Tensor:
    if terms.shells and any(terms.hops):
        routes = tuple(zip(terms.reads, terms.hops, range(len(weight)), strict=True))
        x = Spread.apply(torch.stack(states) if states[1:] else states[0][None], None, terms.shells, routes, terms.gcn)
    else:
        x = torch.stack([states[read] for read in terms.reads])
    return _NormaliseAndSum.apply(Products.apply(x, weight), scale, shift, slope, states[0], terms)
