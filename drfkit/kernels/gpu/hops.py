"""The Triton forms of `hop_linear` and `weighted_hops`. One launch takes any number of states through their hops."""

import functools
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..dispatch import first_order_only
from ..shells import Shells
from .launch import launch, tile

Routes = tuple[tuple[int, int, int], ...]  # (input, hop, output)

_RESIDENT: WeakKeyDictionary[Shells, dict[torch.device, tuple[Tensor, ...]]] = WeakKeyDictionary()


def _resident(shells: Shells, device: torch.device) -> tuple[Tensor, ...]:
    """first and sizes [n, K], and the offsets."""
    if device not in (copies := _RESIDENT.setdefault(shells, {})):
        sizes = shells.sizes.to(device).contiguous()
        first = sizes.flatten().cumsum(0).view_as(sizes) - sizes if shells.first is None else shells.first
        offsets = shells.offsets if len(shells.offsets) else shells.offsets.new_zeros(1)
        copies[device] = first, sizes, offsets.to(device)
    return copies[device]


@functools.cache  # for good, since a CUDA graph may point to it
def _table(routes: Routes, outputs: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Output o sums the rows begin[o]:begin[o + 1] of a table of (input, hop, the route's number)."""
    rows = sorted((output, read, hop, j) for j, (read, hop, output) in enumerate(routes))
    begin = [sum(row[0] < output for row in rows) for output in range(outputs + 1)]
    return torch.tensor(begin, device=device), torch.tensor([row[1:] for row in rows], device=device)


@triton.jit(do_not_specialize=["n"])
def _gather(
    x,
    begin,
    table,
    weights,
    first,
    sizes,
    offsets,
    out,
    other,
    dots,
    n,
    WIDTH: tl.constexpr,
    HOPS: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    GCN: tl.constexpr,
    WEIGHTED: tl.constexpr,
    DOTS: tl.constexpr,
):
    """With DOTS, each route's rows are also multiplied with those of `other`, which gives its weight's gradient."""
    output, v = tl.program_id(1).to(tl.int64), tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    c = tl.arange(0, CHANNELS)[None, :]
    place, inside = v[:, None] * WIDTH + c, (v < n)[:, None] & (c < WIDTH)
    total, route, end = tl.zeros((ROWS, CHANNELS), tl.float32), tl.load(begin + output), tl.load(begin + output + 1)
    while route < end:
        state, hop = x + tl.load(table + 3 * route) * n * WIDTH, tl.load(table + 3 * route + 1)
        hopping = v < tl.where(hop > 0, n, 0)  # hop 0 is the identity
        start = tl.load(first + v * HOPS + hop - 1, hopping, 0)
        degree = tl.load(sizes + v * HOPS + hop - 1, hopping, 0)
        if GCN:
            own = 1 / tl.sqrt(1.0 + degree)[:, None]
            summed = own * tl.load(state + place, inside, 0.0)
        else:
            summed = tl.load(state + place, inside & ~hopping[:, None], 0.0)
        longest = tl.max(degree)
        j = longest * 0
        while j < longest:
            live = j < degree
            u = v + tl.load(offsets + start + j, live, 0)
            sent = tl.load(state + u[:, None] * WIDTH + c, live[:, None] & (c < WIDTH), 0.0)
            if GCN:
                sent *= tl.rsqrt(1.0 + tl.load(sizes + u * HOPS + hop - 1, live, 0))[:, None]
            summed += sent
            j += 1
        if GCN:
            summed *= own
        number = tl.load(table + 3 * route + 2)
        if DOTS:
            dot = tl.sum(tl.sum(summed * tl.load(other + output * n * WIDTH + place, inside, 0.0), 1))
            tl.store(dots + number * tl.num_programs(0) + tl.program_id(0), dot)
        if WEIGHTED:
            summed *= tl.load(weights + number)
        total += summed
        route += 1
    tl.store(out + output * n * WIDTH + place, total, inside)


def _gathered(
    x: Tensor, weights: Tensor | None, shells: Shells, routes: Routes, outputs: int, gcn: bool, other: Tensor | None
) -> tuple[Tensor, Tensor]:
    (_, n, width), graph, block = x.shape, _resident(shells, x.device), tile(x.size(2))
    out, dots = x.new_empty(outputs, n, width), x.new_empty(len(routes), triton.cdiv(n, block["ROWS"]))
    block |= {"GCN": gcn, "WEIGHTED": weights is not None, "DOTS": other is not None}
    given = (
        *_table(routes, outputs, x.device),
        x if weights is None else weights,
        *graph,
        out,
        x if other is None else other,
    )
    launch(_gather, n, outputs, x, *given, dots, n, WIDTH=width, HOPS=graph[1].size(1), **block)
    return out, dots


class Spread(torch.autograd.Function):
    """out[o] = Σ_j weights[j] A_k x[i] over the routes j = (i, k, o), for x [I, n, d].

    Each A is symmetric, so the backward pass takes the same routes the other way.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor | None, shells: Shells, routes: Routes, gcn: bool) -> Tensor:
        x, weights = x.contiguous(), None if weights is None else weights.contiguous()
        ctx.how = shells, tuple(route[::-1] for route in routes), len(x), gcn
        ctx.save_for_backward(weights, None if weights is None else x)
        return _gathered(x, weights, shells, routes, 1 + max(route[2] for route in routes), gcn, None)[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first_order_only()
        weights, x = ctx.saved_tensors
        dx, dots = _gathered(grad.contiguous(), weights, *ctx.how, x)  # type: ignore[call-arg]
        return dx, None if weights is None else dots.sum(1), None, None, None


class Products(torch.autograd.Function):
    """x [T, n, I] times weight [T, I, O].

    The weight's gradient is a long sum into a small matrix, which cuBLAS leaves to a few of the GPU's processors.
    So it is taken in parts.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), n = ctx.saved_tensors, grad.size(1)
        parts = 32 if n > 8192 else 16
        size = n // parts
        left, right = (rows[:, : parts * size].unflatten(1, (parts, size)) for rows in (x, grad))
        dweight = (left.mT @ right).sum(1)
        if n % parts:
            dweight = dweight.baddbmm(x[:, parts * size :].mT, grad[:, parts * size :])
        return grad @ weight.mT if ctx.needs_input_grad[0] else None, dweight


def hop_linear(x: Tensor, weight: Tensor, shells: Shells | None, hop: int, normalise: bool) -> Tensor:
    if shells is None or not hop:
        return x @ weight
    return Spread.apply(x.unsqueeze(0), None, shells, ((0, hop, 0),), normalise).squeeze(0) @ weight


def weighted_hops(
    hidden: Tensor, matrix: Tensor, bias: Tensor, alpha: Tensor, shells: Shells, routes: Sequence[tuple[int, int]]
) -> Tensor:
    sent = Products.apply(hidden, matrix) + bias.unsqueeze(1)
    return Spread.apply(sent, alpha, shells, tuple((i, hop, 0) for i, hop in routes), False).squeeze(0)
