"""The Triton forms of `hop_linear` and `hop_sum`. A DRew layer takes a few launches, however many hops it has."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dispatch import first_order_only
from ..hop_sum import EPS, SHORTEST, Terms
from ..shells import Shells
from .launch import launch, tile

_RESIDENT: WeakKeyDictionary[Shells, dict[torch.device, tuple[Tensor, ...]]] = WeakKeyDictionary()
_SHORTEST = tl.constexpr(SHORTEST)


def _resident(shells: Shells, device: torch.device) -> tuple[Tensor, ...]:
    if device not in (copies := _RESIDENT.setdefault(shells, {})):
        arrays = shells.start.astype(np.int64), np.append(shells.source, 0).astype(np.int32), shells.scale
        copies[device] = tuple(torch.tensor(own, device=device) for own in arrays)
    return copies[device]


@triton.jit
def _gather(x, start, source, scale, out, n, width, ROWS: tl.constexpr, CHANNELS: tl.constexpr, GCN: tl.constexpr):
    term, v = tl.program_id(1).to(tl.int64), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.arange(0, CHANNELS)[None, :]
    place, inside = (term * n + v[:, None]) * width + c, (v < n)[:, None] & (c < width)
    first = tl.load(start + term * (n + 1) + v, v < n, 0)
    degree = tl.load(start + term * (n + 1) + v + 1, v < n, 0) - first
    total, j, longest = tl.zeros((ROWS, CHANNELS), tl.float32), tl.min(degree) * 0, tl.max(degree)
    while j < longest:
        live = j < degree
        u = tl.load(source + first + j, live, 0)
        sent = tl.load(x + (term * n + u[:, None]) * width + c, live[:, None] & (c < width), 0.0)
        if GCN:
            sent *= tl.load(scale + term * n + u)[:, None]
        total += sent
        j += 1
    if GCN:
        own = tl.load(scale + term * n + v, v < n, 0.0)[:, None]
        total = own * (total + own * tl.load(x + place, inside, 0.0))
    tl.store(out + place, total, inside)


class _Spread(torch.autograd.Function):
    """x [T, n, d] through the hops from `first` on. Each is symmetric, and so its own backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, shells: Shells, first: int, gcn: bool) -> Tensor:
        (start, source, scale), x, ctx.how = _resident(shells, x.device), x.contiguous(), (shells, first, gcn)
        (terms, n, width), out = x.shape, torch.empty_like(x)
        launch(
            _gather, n, terms, x, start[first - 1 :], source, scale[first - 1 :], out, n, width, GCN=gcn, **tile(width)
        )
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _Spread.apply(grad, *ctx.how), None, None, None


@triton.jit
def _term(y, norm, slope, term, v, c, n, width):
    """y less its mean, batch norm's output, its activation, and that's length. `norm` is [T, 3, d]."""
    inside, own = (v < n)[:, None] & (c < width), norm + 3 * term * width + c
    centred = tl.load(y + (term * n + v[:, None]) * width + c, inside, 0.0) - tl.load(own, c < width, 0.0)
    z = tl.where(inside, centred * tl.load(own + width, c < width, 0.0) + tl.load(own + 2 * width, c < width, 0.0), 0.0)
    value = tl.where(z > 0, z, tl.load(slope) * z)
    return centred, z, value, tl.sqrt(tl.sum(value * value, 1))[:, None]


@triton.jit
def _accumulate(y, norm, slope, out, terms, n, width, ROWS: tl.constexpr, CHANNELS: tl.constexpr, UNIT: tl.constexpr):
    v, c = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, CHANNELS)[None, :]
    total, term = tl.zeros((ROWS, CHANNELS), tl.float32), tl.program_id(1).to(tl.int64)
    while term < terms:
        _, _, value, length = _term(y, norm, slope, term, v, c, n, width)
        if UNIT:
            value /= tl.maximum(length, _SHORTEST)
        total += value
        term += 1
    tl.store(out + v[:, None].to(tl.int64) * width + c, total, (v < n)[:, None] & (c < width))


@triton.jit
def _through_activation(
    y, norm, slope, grad, dz, sums, n, width, ROWS: tl.constexpr, CHANNELS: tl.constexpr, UNIT: tl.constexpr
):
    """The gradient dz at batch norm's output. Each program also sums dz, dz (y − mean) and the slope's gradient."""
    term, v = tl.program_id(1).to(tl.int64), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    c = tl.arange(0, CHANNELS)[None, :]
    inside = (v < n)[:, None] & (c < width)
    centred, z, value, length = _term(y, norm, slope, term, v, c, n, width)
    dvalue = tl.load(grad + v[:, None].to(tl.int64) * width + c, inside, 0.0)
    if UNIT:
        factor = 1 / tl.maximum(length, _SHORTEST)
        radial = tl.where(length > _SHORTEST, tl.sum(dvalue * value, 1)[:, None] * factor * factor, 0.0)
        dvalue = factor * (dvalue - radial * value)
    d = tl.where(z > 0, dvalue, tl.load(slope) * dvalue)
    tl.store(dz + (term * n + v[:, None]) * width + c, d, inside)
    own = sums + 3 * (term * tl.num_programs(0) + tl.program_id(0)) * width + c
    tl.store(own, tl.sum(d, 0)[None, :], c < width)
    tl.store(own + width, tl.sum(d * centred, 0)[None, :], c < width)
    tl.store(own + 2 * width, tl.sum(dvalue * tl.minimum(z, 0.0), 0)[None, :], c < width)


class _NormaliseAndSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, terms: Terms) -> Tensor:
        (count, n, width), mean, inverse = y.shape, torch.zeros_like(scale), torch.ones_like(scale)
        if terms.batch_statistics:
            variance, mean = torch.var_mean(y, dim=1, correction=0)
            terms.statistics, inverse = torch.stack([mean, variance]), (variance + EPS).rsqrt()
        norm, out = torch.stack([mean, scale * inverse, shift], dim=1), y.new_empty(n, width)
        launch(_accumulate, n, 1, y, norm, slope, out, count, n, width, UNIT=terms.gcn, **tile(width))
        ctx.save_for_backward(y, norm, inverse, slope)
        ctx.unit, ctx.measured = terms.gcn, terms.batch_statistics
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first_order_only()
        y, norm, inverse, slope = ctx.saved_tensors
        (count, n, width), block, dz = y.shape, tile(y.size(2)), torch.empty_like(y)
        sums = y.new_empty(count, triton.cdiv(n, block["ROWS"]), 3, width)
        launch(
            _through_activation, n, count, y, norm, slope, grad.contiguous(), dz, sums, n, width, UNIT=ctx.unit, **block
        )
        dshift, centred, leaked = sums.sum(1).unbind(1)
        if ctx.measured:
            dz.sub_(dshift[:, None], alpha=1 / n).addcmul_(
                y - norm[:, :1], (centred * inverse**2)[:, None], value=-1 / n
            )
        return dz.mul_(norm[:, 1:2]), centred * inverse, dshift, leaked.sum().view_as(slope), None


def hop_linear(x: Tensor, weight: Tensor, shells: Shells | None, hop: int, normalise: bool) -> Tensor:
    return (_Spread.apply(x[None], shells, hop, normalise)[0] if shells is not None and hop else x) @ weight


def hop_sum(weight: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, terms: Terms, *states: Tensor) -> Tensor:
    x, first = [states[read] for read in terms.reads], terms.hops[0]
    if first and terms.shells is not None and list(terms.hops) == list(range(first, first + len(x))):
        y = _Spread.apply(torch.stack(x), terms.shells, first, terms.gcn) @ weight
    else:
        each = zip(x, weight, terms.hops, strict=True)
        y = torch.stack([hop_linear(state, w, terms.shells, hop, terms.gcn) for state, w, hop in each])
    return _NormaliseAndSum.apply(y.contiguous(), scale, shift, slope, terms)
