"""The fused form of `propagate`.

States are turned to [blocks, n, 16] on the way in, so that an edge costs one vector load for 16 channels.
"""

import numpy as np
from numba import prange

from .compiling import parallel, serial
from .dense import fused_linear
from .dispatch import Pullback
from .edges import MAX, MEAN, MIN, REL_LEPE, SELF_GATING, EdgeArrays, Neighbourhoods
from .lanes import LANES, Vector, if_equal, inline, load, maximum, minimum, row, sigmoid, splat, store, tanh, total
from .memory import Array, empty

CHUNK = 512  # nodes in one task


@parallel
def _turn(channels: Array, nodes: Array, to_nodes: bool) -> None:
    """Copy between [R, C, n] and [R, blocks, n, 16], in either direction."""
    runs, width, n = channels.shape
    chunks = -(-n // CHUNK)
    for task in prange(runs * chunks):
        r, chunk = divmod(np.int64(task), chunks)
        first, last = np.uint64(chunk * CHUNK), np.uint64(min(n, (chunk + 1) * CHUNK))
        if to_nodes:
            for v in range(first, last):
                store(nodes, (r, nodes.shape[1] - 1, v, 0), splat(0.0))
        for c in range(width):
            block, lane = np.uint64(c // LANES), np.uint64(c % LANES)
            if to_nodes:
                for v in range(first, last):
                    nodes[r, block, v, lane] = channels[r, c, v]
            else:
                for v in range(first, last):
                    channels[r, c, v] = nodes[r, block, v, lane]


@serial
def _weights(edges: EdgeArrays, first: int, last: int, kind: int, score: Array, phi: Array) -> Array:
    """e_uv of the edges from first to last."""
    fixed = edges.table[kind, first:last]
    if kind < SELF_GATING:
        return fixed
    weight = np.empty_like(fixed)
    if kind == SELF_GATING:
        source, receiver = edges.source[first:last], edges.receiver[first:last]
        for e in range(len(weight)):
            weight[e] = score[0, source[e]] + score[1, receiver[e]]
        for e in range(0, len(weight), LANES):
            store(weight, (e,), tanh(load(weight, (e,))))
    else:
        slope, shift = phi[kind - REL_LEPE, 0], phi[kind - REL_LEPE, 1]
        for e in range(0, len(weight), LANES):
            store(weight, (e,), sigmoid(slope * load(fixed, (e,)) + shift))
    return weight


@inline
def _aggregate(h: Array, source: Array, weight: Array, first: int, last: int, aggregation: int) -> Vector:
    if aggregation == MAX:
        out = splat(-np.inf)
        for e in range(first, last):
            out = maximum(out, weight[e] * row(h, source[e]))
    elif aggregation == MIN:
        out = splat(np.inf)
        for e in range(first, last):
            out = minimum(out, weight[e] * row(h, source[e]))
    else:
        out = splat(0.0)
        for e in range(first, last):
            out = out + weight[e] * row(h, source[e])
        if aggregation == MEAN:
            out = out * (np.float32(1) / np.float32(last - first))
    return out


@serial
def _sweep(
    edges: EdgeArrays, top: int, choice: Array, h: Array, score: Array, phi: Array, other: Array, write: bool
) -> float:
    """Messages of one chunk of rows. Writes them to `other`, or else returns their inner product with it."""
    graph, kind, aggregation = choice[0], choice[1], choice[2]
    start, node = edges.start[graph, top : top + CHUNK + 1], edges.node[graph, top : top + CHUNK]
    offset = start[0]
    weight, source = _weights(edges, offset, start[-1], kind, score, phi), edges.source[offset : start[-1]]
    product = splat(0.0)
    for block in range(len(h)):
        states, others = h[block], other[block]
        for i in range(len(node)):
            message = _aggregate(states, source, weight, start[i] - offset, start[i + 1] - offset, aggregation)
            if write:
                store(others, (node[i], 0), message)
            else:
                product = product + message * row(others, node[i])
    return total(product)


@parallel
def _sweep_all(
    edges: EdgeArrays, run: Array, choice: Array, h: Array, score: Array, phi: Array, other: Array, write: bool
) -> Array:
    """`_sweep` over all rows, for each pair of a run and a choice. Returns the products [passes, chunks]."""
    passes, chunks = len(run), -(-h.shape[2] // CHUNK)
    products = np.empty((passes, chunks), np.float32)
    for task in prange(passes * chunks):
        p, turn = divmod(np.int64(task), chunks)
        # Rows are sorted by degree, so dealing chunks from alternate ends evens out the threads.
        r, chunk = run[p], chunks - 1 - turn // 2 if turn % 2 else turn // 2
        products[p, chunk] = _sweep(edges, chunk * CHUNK, choice[p], h[r], score[r], phi[r], other[r], write)
    return products


@serial
def _scatter(
    edges: EdgeArrays, choice: Array, h: Array, score: Array, phi: Array, m: Array, grad: Array, dh: Array
) -> tuple[Array, Array]:
    """One run's backward pass: adds to dh, and returns the gradients of score and phi."""
    graph, kind, aggregation = choice[0], choice[1], choice[2]
    start, node = edges.start[graph], edges.node[graph]
    offset, end = start[0], start[-1]
    weight, source = _weights(edges, offset, end, kind, score, phi), edges.source[offset:end]
    learned, selects = kind >= SELF_GATING, aggregation in (MAX, MIN)
    dweight = np.zeros(len(weight) if learned else 0, np.float32)
    for block in range(len(h)):
        states, dstates, messages, grads = h[block], dh[block], m[block], grad[block]
        for i in range(len(node)):
            first, last = start[i] - offset, start[i + 1] - offset
            g, message = row(grads, node[i]), row(messages, node[i])
            if selects:
                ties = splat(0.0)
                for e in range(first, last):
                    ties = ties + if_equal(weight[e] * row(states, source[e]), message, 1.0)
                g = g / ties
            elif aggregation == MEAN:
                g = g * (np.float32(1) / np.float32(last - first))
            for e in range(first, last):
                u = source[e]
                share = if_equal(weight[e] * row(states, u), message, g) if selects else g
                store(dstates, (u, 0), row(dstates, u) + weight[e] * share)
                if learned:
                    dweight[e] += total(share * row(states, u))
    dscore, dphi = np.zeros_like(score), np.zeros_like(phi)
    if kind == SELF_GATING:
        receiver = edges.receiver[offset:end]
        for e in range(len(weight)):
            inner = dweight[e] * (np.float32(1) - weight[e] * weight[e])
            dscore[0, source[e]] += inner
            dscore[1, receiver[e]] += inner
    elif learned:
        distance, dslope, dshift = edges.table[kind, offset:end], splat(0.0), splat(0.0)
        for e in range(0, len(weight), LANES):
            w = load(weight, (e,))
            inners = load(dweight, (e,)) * w * (1.0 - w)
            dslope, dshift = dslope + inners * load(distance, (e,)), dshift + inners
        dphi[kind - REL_LEPE, 0], dphi[kind - REL_LEPE, 1] = total(dslope), total(dshift)
    return dscore, dphi


@parallel
def _scatter_all(
    edges: EdgeArrays, choice: Array, h: Array, score: Array, phi: Array, m: Array, grad: Array, dh: Array
) -> tuple[Array, Array]:
    dscore, dphi = np.empty_like(score), np.empty_like(phi)
    for r in prange(len(h)):
        dh[r].fill(0)
        dscore[r], dphi[r] = _scatter(edges, choice[r], h[r], score[r], phi[r], m[r], grad[r], dh[r])
    return dscore, dphi


def _by_node(x: Array) -> Array:
    turned = empty(len(x), -(-x.shape[1] // LANES), x.shape[2], LANES)
    _turn(x, turned, True)
    return turned


def _by_channel(x: Array, width: int) -> Array:
    turned = empty(len(x), width, x.shape[2])
    _turn(turned, x, False)
    return turned


def fused_propagate(
    h: Array, gate: Array, phi: Array, sample: Array | None, graphs: Neighbourhoods, choice: Array, rivals: Array
) -> tuple[Array, Pullback]:
    edges, (runs, width, n) = graphs.arrays, h.shape
    if n != graphs.num_nodes:
        raise ValueError(f"The states cover {n} nodes, but the graph has {graphs.num_nodes}.")
    choice = np.ascontiguousarray(choice)
    gated = (choice[:, 1] == SELF_GATING).any()
    score, score_pullback = fused_linear(h, gate) if gated or sample is not None else (empty(runs, 2, 0), None)
    states = _by_node(h)
    message = empty(*states.shape)
    _sweep_all(edges, np.arange(runs), choice, states, score, phi, message, True)

    def sample_gradient(grads: Array) -> Array | None:
        if sample is None:
            return None
        option, dimension = rivals.T
        choices = np.repeat(choice[:, None], len(rivals), axis=1)  # [R, P, 3]
        choices[:, np.arange(len(rivals)), dimension] = option
        differs = choice[:, dimension] != option
        run = np.concatenate([np.arange(runs), differs.nonzero()[0]])
        passes = np.concatenate([choice, choices[differs]])
        order = np.argsort(run, kind="stable")  # a run's passes follow each other while its states are in cache
        products = np.empty(len(run), np.float32)
        products[order] = _sweep_all(edges, run[order], passes[order], states, score, phi, grads, False).sum(1)
        wanted = np.repeat(products[:runs, None], len(rivals), axis=1)
        wanted[differs] = products[runs:]
        dsample = np.zeros_like(sample)
        dsample[:, option, dimension] = wanted
        return dsample

    def pullback(grad: Array) -> tuple[Array | None, ...]:
        grads, dstates = _by_node(grad), empty(*states.shape)
        dscore, dphi = _scatter_all(edges, choice, states, score, phi, message, grads, dstates)
        dh, dgate = _by_channel(dstates, width), np.zeros_like(gate)
        if gated and score_pullback:
            through_score, dgate = score_pullback(dscore)  # type: ignore[assignment]
            dh += through_score
        return dh, dgate, dphi, sample_gradient(grads)

    return _by_channel(message, width), pullback
