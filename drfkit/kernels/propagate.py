"""The message of Eq. 8, and the exact shortcut through its mixture.

A search mixes all I·J·K propagations (neighbours, weight, aggregation) with a product of three one-hot samples.
Only the sampled (i, j, k) reaches the output or the weights' gradients. The gradient of sample entry i' is
⟨∂L/∂M, M(i', j, k)⟩, and likewise for j' and k'. So I + J + K − 2 forward passes and one backward pass give exactly
what the whole mixture would.
"""

import torch
from torch import Tensor

from .dispatch import fused_by
from .edges import MAX, MEAN, MIN, REL_LEPE, SELF_GATING, Neighbourhoods
from .memory import Array
from .propagate_cpu import fused_propagate


def _message(h: Tensor, gate: Tensor, phi: Tensor, graphs: Neighbourhoods, choice: Array) -> Tensor:
    """One run's message [C, n] under one (neighbours, weight, aggregation)."""
    graph, kind, aggregation = map(int, choice)
    u, v, table = graphs.tensors(graph, h.device)
    weight = table[kind].to(h.dtype)
    if kind == SELF_GATING:
        score = gate @ h
        weight = (score[0, u] + score[1, v]).tanh()
    elif kind >= REL_LEPE:
        slope, shift = phi[kind - REL_LEPE]
        weight = (slope * weight + shift).sigmoid()
    messages = weight * h.index_select(1, u)
    if aggregation in (MAX, MIN):
        # An infinite start, because torch gives a start that ties with the result a share of the gradient.
        start, reduce = (-torch.inf, "amax") if aggregation == MAX else (torch.inf, "amin")
        return torch.full_like(h, start).scatter_reduce(1, v.expand_as(messages), messages, reduce)
    summed = torch.zeros_like(h).index_add(1, v, messages)
    return summed / torch.zeros_like(h[0]).index_add(0, v, torch.ones_like(weight)) if aggregation == MEAN else summed


@fused_by(fused_propagate, triton="propagate")
def propagate(
    h: Tensor, gate: Tensor, phi: Tensor, sample: Tensor | None, graphs: Neighbourhoods, choice: Array, rivals: Array
) -> Tensor:
    """M_v = agg(e_uv H_u | u in N̄(v)) for each run, as [R, C, n]. Ties under max and min share the gradient.

    h:       [R, C, n]
    gate:    [R, 2, C], g of Eq. 19, split into the source's half and the receiver's
    phi:     [R, 2, 2], slope and shift of φ(d) = sigmoid(slope · d + shift), for each encoding
    sample:  [R, J, 3], the straight-through one-hot samples, which receive gradients; None outside a search
    choice:  [R, 3], each run's graph, edge weight and aggregation
    rivals:  [P, 2], the (option, dimension) entries of `sample` whose gradients are wanted
    """
    out = []
    for r, chosen in enumerate(choice):
        message = _message(h[r], gate[r], phi[r], graphs, chosen)
        if sample is not None:
            zero = sample[r] - sample[r].detach()
            for option, dimension in rivals:
                rival = chosen.copy()
                rival[dimension] = option
                with torch.no_grad():
                    other = _message(h[r], gate[r], phi[r], graphs, rival)
                message = message + zero[option, dimension] * other
        out.append(message)
    return torch.stack(out)
