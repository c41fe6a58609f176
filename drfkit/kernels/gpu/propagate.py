"""The Triton form of `propagate`. The choices stay on the device, so one launch serves every run and candidate."""

import functools
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import edges as names
from ..dispatch import Array, first_order_only
from ..edges import Neighbourhoods
from .launch import launch, tile

GATING, LEPE = tl.constexpr(names.SELF_GATING), tl.constexpr(names.REL_LEPE)
MEAN, MAX, MIN = tl.constexpr(names.MEAN), tl.constexpr(names.MAX), tl.constexpr(names.MIN)


class Resident(NamedTuple):
    """`EdgeArrays` on a device. Node u sends the edges by_source[sends[g, u]:sends[g, u + 1]] of graph g."""

    most_edges: int
    start: Tensor
    node: Tensor
    source: Tensor
    receiver: Tensor
    table: Tensor
    sends: Tensor
    by_source: Tensor


_RESIDENT: WeakKeyDictionary[Neighbourhoods, dict[torch.device, Resident]] = WeakKeyDictionary()


def _resident(graphs: Neighbourhoods, device: torch.device) -> Resident:
    if device not in (copies := _RESIDENT.setdefault(graphs, {})):
        (start, node, source, receiver, table), n = graphs.arrays, graphs.num_nodes
        sizes = (start[:, -1] - start[:, 0]).astype(np.int64)
        key = np.repeat(np.arange(len(start)) * (n + 1), sizes) + source
        order = np.argsort(key, kind="stable")
        sends = np.searchsorted(key[order], np.arange(start.size)).reshape(start.shape)
        arrays = (
            own if own is table else own.astype(np.int64)
            for own in (start, node, source, receiver, table, sends, order)
        )
        copies[device] = Resident(int(sizes.max()), *(torch.tensor(own, device=device) for own in arrays))
    return copies[device]


@functools.cache
def _rivals(entries: bytes, device: torch.device) -> Tensor:
    return torch.tensor(np.frombuffer(entries, np.int64).reshape(-1, 2).T, device=device)


@triton.jit
def _rows(start, choice, n, ROWS: tl.constexpr):
    """This program's choice and rows, where their edges start and how many there are, and the graph's first edge."""
    own = choice + 3 * tl.program_id(1)
    graph, row = tl.load(own), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    starts = start + graph * (n + 1)
    first = tl.load(starts + row, row < n, 0)
    degree = tl.load(starts + row + 1, row < n, 0) - first
    return graph, tl.load(own + 1), tl.load(own + 2), row, first, degree, tl.load(starts)


@triton.jit
def _sweep(
    h, score, phi, choice, start, node, source, table, other, extra, n, width, edges, most, passes,
    ROWS: tl.constexpr, CHANNELS: tl.constexpr, WRITE: tl.constexpr,
):  # fmt: skip
    """Write the messages to `other` and the weights to `extra`; or, to `extra`, the messages' product with `other`."""
    graph, kind, how, row, first, degree, offset = _rows(start, choice, n, ROWS)
    run, c = (tl.program_id(1) // passes).to(tl.int64), tl.arange(0, CHANNELS)[None, :]
    v = tl.load(node + graph * n + row, row < n, 0)
    line = phi + 4 * run + 2 * tl.maximum(kind - LEPE, 0)
    slope, shift, at_v = tl.load(line), tl.load(line + 1), tl.load(score + (2 * run + 1) * n + v)
    sign = tl.where(how == MIN, -1.0, 1.0)
    total, top = tl.zeros((ROWS, CHANNELS), tl.float32), tl.full((ROWS, CHANNELS), float("-inf"), tl.float32)
    j, longest = tl.min(degree) * 0, tl.max(degree)
    while j < longest:
        live = j < degree
        u, fixed = tl.load(source + first + j, live, 0), tl.load(table + kind * edges + first + j, live, 0.0)
        gate = 2 * tl.sigmoid(2 * (tl.load(score + 2 * run * n + u) + at_v)) - 1
        weight = tl.where(kind < GATING, fixed, tl.where(kind == GATING, gate, tl.sigmoid(slope * fixed + shift)))
        if WRITE:
            tl.store(extra + run * most + first - offset + j, weight, live)
        term = weight[:, None] * tl.load(h + (run * n + u[:, None]) * width + c, live[:, None] & (c < width), 0.0)
        total += term
        top = tl.where(live[:, None], tl.maximum(top, sign * term), top)
        j += 1
    mean = total / tl.maximum(degree, 1).to(tl.float32)[:, None]
    inside = (row < n)[:, None] & (c < width)
    message = tl.where(inside, tl.where(how >= MAX, sign * top, tl.where(how == MEAN, mean, total)), 0.0)
    place = other + (run * n + v[:, None]) * width + c
    if WRITE:
        tl.store(place, message, inside)
    else:
        product = tl.sum(tl.sum(message * tl.load(place, inside, 0.0), 1), 0)
        tl.store(extra + tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), product)


@triton.jit
def _at_receivers(
    h, message, weights, grad, choice, start, node, source, table, share, inner, sums, n, width, edges, most,
    ROWS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """`share` takes the gradient that each edge that counts is due, and `inner` that of a learned weight's argument.

    `sums` [R, 3, n] takes each receiver's total of `inner` in its row 1, and of that times the distance in row 2.
    """
    graph, kind, how, row, first, degree, offset = _rows(start, choice, n, ROWS)
    run, c = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS)[None, :]
    v, inside = tl.load(node + graph * n + row, row < n, 0), (row < n)[:, None] & (c < width)
    place, slot = (run * n + v[:, None]) * width + c, run * most + first - offset
    result, ties = tl.load(message + place, inside, 0.0), tl.zeros((ROWS, CHANNELS), tl.float32)
    j, longest = tl.min(degree) * 0, tl.max(degree)
    while j < tl.where(how >= MAX, longest, 0):
        live = j < degree
        u = tl.load(source + first + j, live, 0)
        x = tl.load(h + (run * n + u[:, None]) * width + c, live[:, None] & (c < width), 0.0)
        ties += tl.where(live[:, None] & (tl.load(weights + slot + j, live, 0.0)[:, None] * x == result), 1.0, 0.0)
        j += 1
    among = tl.maximum(tl.where(how == MEAN, degree.to(tl.float32)[:, None], ties), 1.0)
    due = tl.load(grad + place, inside, 0.0) / among
    tl.store(share + place, due, inside)
    plain, weighted = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS,), tl.float32)
    j = j * 0
    while j < tl.where(kind >= GATING, longest, 0):
        live = j < degree
        u, weight = tl.load(source + first + j, live, 0), tl.load(weights + slot + j, live, 0.0)
        x = tl.load(h + (run * n + u[:, None]) * width + c, live[:, None] & (c < width), 0.0)
        dweight = tl.sum(tl.where((how < MAX) | (weight[:, None] * x == result), due * x, 0.0), 1)
        through = dweight * tl.where(kind == GATING, 1 - weight * weight, weight * (1 - weight))
        tl.store(inner + slot + j, through, live)
        plain += through
        weighted += through * tl.load(table + kind * edges + first + j, live, 0.0)
        j += 1
    tl.store(sums + (3 * run + 1) * n + v, plain, row < n)
    tl.store(sums + (3 * run + 2) * n + v, weighted, row < n)


@triton.jit
def _at_sources(
    h, message, weights, share, inner, choice, sends, by_source, receiver, dh, sums, n, width, most,
    ROWS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """The gradient of h, and in row 0 of `sums` each source's total of `inner` under self-gating."""
    _, kind, how, u, first, degree, offset = _rows(sends, choice, n, ROWS)
    run, c = tl.program_id(1).to(tl.int64), tl.arange(0, CHANNELS)[None, :]
    place, inside = (run * n + u[:, None]) * width + c, (u < n)[:, None] & (c < width)
    x = tl.load(h + place, inside, 0.0)
    total, gated = tl.zeros((ROWS, CHANNELS), tl.float32), tl.zeros((ROWS,), tl.float32)
    j, longest = tl.min(degree) * 0, tl.max(degree)
    while j < longest:
        live = j < degree
        edge = tl.load(by_source + first + j, live, 0)
        slot, both = run * most + edge - offset, live[:, None] & (c < width)
        there = (run * n + tl.load(receiver + edge, live, 0)[:, None]) * width + c
        weight = tl.load(weights + slot, live, 0.0)[:, None]
        counts = (how < MAX) | (weight * x == tl.load(message + there, both, 0.0))
        total += tl.where(counts, weight * tl.load(share + there, both, 0.0), 0.0)
        gated += tl.where(kind == GATING, tl.load(inner + slot, live, 0.0), 0.0)
        j += 1
    tl.store(dh + place, total, inside)
    tl.store(sums + 3 * run * n + u, gated, u < n)


class _Propagate(torch.autograd.Function):
    """On states [R, n, C]."""

    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        score: Tensor,
        phi: Tensor,
        sample: Tensor | None,
        own: Resident,
        choice: Tensor,
        rivals: Tensor,
    ) -> Tensor:
        (runs, n, width), message, weights = h.shape, torch.empty_like(h), h.new_empty(len(h), own.most_edges)
        graph, sizes = (own.start, own.node, own.source, own.table), (n, width, len(own.source), own.most_edges)
        launch(_sweep, n, runs, h, score, phi, choice, *graph, message, weights, *sizes, 1, WRITE=True, **tile(width))
        ctx.save_for_backward(h, score, phi, sample, choice, rivals, message, weights)
        ctx.own, ctx.graph, ctx.sizes = own, graph, sizes
        return message

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first_order_only()
        (h, score, phi, sample, choice, rivals, message, weights), own = ctx.saved_tensors, ctx.own
        (runs, n, width), grad, block = h.shape, grad.contiguous(), tile(h.size(2))
        share, dh, inner, sums = (
            torch.empty_like(h),
            torch.empty_like(h),
            torch.empty_like(weights),
            h.new_empty(runs, 3, n),
        )
        launch(
            _at_receivers,
            n,
            runs,
            h,
            message,
            weights,
            grad,
            choice,
            *ctx.graph,
            share,
            inner,
            sums,
            *ctx.sizes,
            **block,
        )
        sent = own.sends, own.by_source, own.receiver
        launch(
            _at_sources,
            n,
            runs,
            h,
            message,
            weights,
            share,
            inner,
            choice,
            *sent,
            dh,
            sums,
            n,
            width,
            own.most_edges,
            **block,
        )
        kind = choice[:, 1, None, None]
        encoding = kind == torch.arange(names.REL_LEPE, len(names.WEIGHTS), device=h.device)[:, None]
        dscore, dphi = sums[:, :2] * (kind == names.SELF_GATING), sums[:, None, 1:].sum(3).flip(2) * encoding
        if sample is None:
            return dh, dscore, dphi, None, None, None, None
        option, dimension = rivals
        choices = torch.where(dimension[:, None] == torch.arange(3, device=h.device), option[:, None], choice[:, None])
        products = h.new_empty(runs, len(option), triton.cdiv(n, block["ROWS"]))
        inputs = h, score, phi, choices.contiguous(), *ctx.graph, grad, products, *ctx.sizes, len(option)
        launch(_sweep, n, runs * len(option), *inputs, WRITE=False, **block)
        dsample = sample.new_zeros(runs, sample[0].numel()).index_copy(1, 3 * option + dimension, products.sum(2))
        return dh, dscore, dphi, dsample.view(sample.shape), None, None, None


def propagate(
    h: Tensor, gate: Tensor, phi: Tensor, sample: Tensor | None, graphs: Neighbourhoods, choice: Any, rivals: Array
) -> Tensor:
    if h.size(2) != graphs.num_nodes:
        raise ValueError(f"The states cover {h.size(2)} nodes, but the graph has {graphs.num_nodes}.")
    own, wanted = _resident(graphs, h.device), _rivals(rivals.astype(np.int64).tobytes(), h.device)
    chosen = torch.as_tensor(choice, device=h.device).contiguous()
    return _Propagate.apply(
        h.mT.contiguous(), (gate @ h).contiguous(), phi.contiguous(), sample, own, chosen, wanted
    ).mT
