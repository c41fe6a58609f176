"""The supernet as the paper writes it: every candidate is computed, and the one-hot samples mix them (Eq. 25).

It reads one run's weights from a `Supernet` and shares with it only the rewirings, and the layers of a readout.
"""

import torch
from torch import nn
from torch.func import functional_call
from torch_geometric.data import Data
from torch_geometric.utils import add_remaining_self_loops, coalesce, degree, scatter

from drfkit.mpnndrf.neighbours import Unlabelled, apply_rewiring

WEIGHTS = ("non_norm", "sys_norm", "rw_norm", "self_gating", "rel_lepe", "rel_rwpe")
AGGREGATIONS = ("sum", "mean", "amax", "amin")


def affine(x, weight):
    return x @ weight[:, :-1].T + weight[:, -1]


def with_loops(edge_index, n):
    return coalesce(add_remaining_self_loops(edge_index, num_nodes=n)[0], num_nodes=n)


def edge_weight(name, h, u, v, gate, phi, encodings):
    d = degree(v, len(h), dtype=h.dtype)
    if name == "non_norm":
        return torch.ones_like(d[u])
    if name == "sys_norm":
        return (d[u] * d[v]).rsqrt()
    if name == "rw_norm":
        return 1 / d[u]
    if name == "self_gating":
        return (torch.cat([h[u], h[v]], dim=1) @ gate.flatten()).tanh()
    first, second = (layer[int(name == "rel_rwpe")] for layer in phi)
    distance = (encodings[name][u] - encodings[name][v]).norm(dim=1, keepdim=True).to(h.dtype)
    return affine(affine(distance, first), second).sigmoid()[:, 0]


def aggregate(messages, v, n, how):
    # include_self=False still lets the start value tie for the gradient, so NaN stands in: it equals nothing.
    start = messages.new_full((n, messages.size(1)), torch.nan)
    return start.scatter_reduce(0, v[:, None].expand_as(messages), messages, how, include_self=False)


def lstm_attention(states, weight, attention):
    width = states.size(2)
    state = {}
    for suffix, w in zip(("l0", "l0_reverse"), weight, strict=True):
        state |= {f"weight_ih_{suffix}": w[:, :width].contiguous(), f"weight_hh_{suffix}": w[:, width:-1].contiguous()}
        state |= {f"bias_ih_{suffix}": w[:, -1].contiguous(), f"bias_hh_{suffix}": torch.zeros_like(w[:, -1])}
    both, _ = functional_call(nn.LSTM(width, width, bidirectional=True), state, states)
    return ((both @ attention.flatten()).softmax(0).unsqueeze(2) * states).sum(0)


def fusions(states, weights):
    """All eight, in the order of `FUSIONS`, for states [K + 1, n, C]."""
    (concat,), _, _, _, (gamma,), lstm, (c,), _ = weights
    decay = torch.tensor([0.1 * 0.9**k for k in range(len(states))], dtype=states.dtype)
    decay[-1] = 1 - decay[:-1].sum()
    return [
        affine(torch.cat(list(states), dim=1), concat),
        states[-1],
        states.mean(0),
        torch.tensordot(decay, states, 1),
        torch.tensordot(gamma, states, 1),
        lstm_attention(states, *lstm),
        ((states @ c).tanh().unsqueeze(2) * states).sum(0),
        states[0],
    ]


def gumbel_sample(log_alpha, noise, allowed, tau):
    """Eq. 26, straight-through: [J, decisions]."""
    soft = ((log_alpha + noise).masked_fill(~allowed, -torch.inf) / tau).softmax(0)
    return torch.zeros_like(soft).scatter(0, soft.argmax(0, keepdim=True), 1) + (soft - soft.detach())


def full_mixture(model, run, x, graphs, encodings, sample, keep=1):
    """Class scores [n, classes]. `graphs` already have their self loops; `keep` is dropout's scaled mask."""
    encoder = model.encoder
    states = [affine((x @ encoder.first[run] + encoder.bias[run]).relu() * keep, encoder.second[run])]
    phi = model.phi_in[run], model.phi_out[run]
    for k in range(model.layers):
        h, messages = states[-1], []
        for u, v in graphs:
            for name in WEIGHTS:
                weighted = edge_weight(name, h, u, v, model.gate[run, k], phi, encodings)[:, None] * h[u]
                messages += [aggregate(weighted, v, len(h), how) for how in AGGREGATIONS]
        neighbours, weight, aggregation, comb = sample[:, 4 * k : 4 * k + 4].T
        share = torch.einsum("i,j,k->ijk", neighbours[: len(graphs)], weight[:6], aggregation[:4])
        m = torch.tensordot(share.flatten(), torch.stack(messages), 1)
        h = comb[0] * (h + m) + comb[1] * affine(torch.cat([h, m], dim=1), model.merge[run, k]) + comb[2] * m
        states.append(h if model.update is None else affine(h, model.update[run, k]).relu())
    fused = fusions(torch.stack(states), [[w[run] for w in weights] for weights in model.fusion_weights.values()])
    out = torch.tensordot(sample[:8, -1], torch.stack(fused), 1)
    return affine(out, model.head.weight[run]) if hasattr(model.head, "weight") else out


def rewired_alone(graphs, names):
    """Each graph with its neighbour graphs and encodings, made one graph at a time."""
    out = []
    for graph in graphs:
        unlabelled, n = Unlabelled(graph.x, graph.edge_index, remember=False), graph.num_nodes
        fields = {f"index_{i}": with_loops(apply_rewiring(name, unlabelled), n) for i, name in enumerate(names)}
        out.append(Data(x=graph.x, y=graph.y, rel_lepe=unlabelled.rel_lepe, rel_rwpe=unlabelled.rel_rwpe, **fields))
    return out


def graph_mixture(model, batch, sample):
    """The scores of a `GraphMpnnDRF` for a batch from `rewired_alone`."""
    graphs = [batch[f"index_{i}"] for i in range(len(model.space.neighbours))]
    z = model.readout.nodes(full_mixture(model.net, 0, batch.x, graphs, batch, sample).asinh()).relu()
    mean, top, total = (scatter(z, batch.batch, reduce=how) for how in ("mean", "max", "sum"))
    return model.readout.scores(torch.cat([mean, top, total.log1p()], dim=1))
