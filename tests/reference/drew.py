"""DRew as the equations read, with torch's own batch norm. It takes only the weights from a `drfkit.DRew`.

Hops are given as dense matrices for the tests, or as one masked edge list, the usual PyG way, for the benchmark.
"""

import torch
import torch.nn.functional as F
from scipy.sparse.csgraph import shortest_path
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter, to_scipy_sparse_matrix


def distances(edge_index, n):
    return torch.from_numpy(
        shortest_path(to_scipy_sparse_matrix(edge_index, num_nodes=n).tocsr(), directed=False, unweighted=True)
    )


class DenseHops:
    def __init__(self, edge_index, n):
        self.distance = distances(edge_index, n)

    def sum(self, k, x):
        return (self.distance == k).to(x) @ x

    def smooth(self, k, x):
        a = ((self.distance == k) | (self.distance == 0)).to(x)
        return (a / (a.sum(0) * a.sum(1, keepdim=True)).sqrt()) @ x

    def gated(self, k, d, e, b):
        gates = (d[:, None] + e[None]).sigmoid() * (self.distance == k).unsqueeze(2)
        return (gates * b[None]).sum(1) / (gates.sum(1) + 1e-6)


class ListedHops:
    """`pairs` [2, P] lie `distance` [P] apart."""

    def __init__(self, pairs, distance):
        self.pairs, self.distance = pairs, distance

    def sum(self, k, x):
        u, v = self.pairs[:, self.distance == k]
        return scatter(x.index_select(0, u), v, dim_size=len(x))

    def smooth(self, k, x):
        (u, v), weight = gcn_norm(self.pairs[:, self.distance == k], num_nodes=len(x))
        return scatter(weight[:, None] * x.index_select(0, u), v, dim_size=len(x))

    def gated(self, k, d, e, b):
        u, v = self.pairs[:, self.distance == k]
        gates = (d.index_select(0, v) + e.index_select(0, u)).sigmoid()
        return scatter(gates * b.index_select(0, u), v, dim_size=len(d)) / (scatter(gates, v, dim_size=len(d)) + 1e-6)


def block(terms, i, x, act):
    """σ(BN(x W + b)) with the weights of term i."""
    y = x @ terms.weight[i] + (0 if terms.bias is None else terms.bias[i])
    statistics = terms.running_mean[i].clone(), terms.running_var[i].clone()
    out = F.batch_norm(y, *statistics, terms.scale[i], terms.shift[i], terms.training)
    terms.running_mean[i], terms.running_var[i] = statistics
    return act(out)


def drew(model, x, hops, nu, mean=False, act=F.relu, typed=None):
    """`typed` is a dense adjacency matrix for each edge type."""

    def mlp(m, h):
        return m.second(block(m.first, 0, h, act))

    states = [x]
    for t, layer in enumerate(model.layers):
        h, ks, a = states[t], range(1, t + 2), 1 / (t + 1) if mean else 1
        delayed = {k: states[t - int(max(0, k - nu))] for k in ks}
        if model.kind == "gcn":
            terms = sum(F.normalize(block(layer.terms, k - 1, hops.smooth(k, delayed[k]), act)) for k in ks)
            states.append(F.normalize(h + F.relu(a * terms)))
        elif model.kind == "gin":
            terms = sum(block(layer.terms, k - 1, hops.sum(k, delayed[k]), act) for k in ks)
            states.append(block(layer.own, 0, h, act) + a * terms)
        elif model.kind == "gatedgcn":
            d = layer.D(h)
            terms = sum(hops.gated(k, d, layer.E(delayed[k]), layer.B(delayed[k])) for k in ks)
            states.append(h + act(layer.norm(layer.U(h) + a * terms)))
        else:
            alpha = layer.logits.softmax(0)
            if typed is None:
                near = hops.sum(1, mlp(layer.near[0], h))
            else:
                near = sum(adjacency @ mlp(m, h) for adjacency, m in zip(typed, layer.near, strict=True))
            far = sum(alpha[k - 1] * hops.sum(k, mlp(layer.far[k - 2], delayed[k])) for k in ks[1:])
            states.append(mlp(layer.own, h) + alpha[0] * near + far)
    return states[-1]
