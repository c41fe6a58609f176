"""The models of synthetic ZINC from stock PyG layers, given the weights of ours."""

import torch
from torch import nn
from torch_geometric.nn import GCNConv, GINConv, MessagePassing, SAGEConv, global_max_pool


class GatedMean(MessagePassing):
    """PyG's `ResGatedGraphConv`, but with the gates normalised as in GatedGCN."""

    def __init__(self, d):
        super().__init__()
        self.U, self.D, self.E, self.B = (nn.Linear(d, d, bias=bias) for bias in (True, True, False, False))

    def forward(self, h, edge_index):
        values, gates = self.propagate(edge_index, d=self.D(h), e=self.E(h), b=self.B(h)).chunk(2, dim=1)
        return self.U(h) + values / (gates + 1e-6)

    def message(self, d_i, e_j, b_j):
        gate = (d_i + e_j).sigmoid()
        return torch.cat([gate * b_j, gate], dim=1)


def stock_layer(kind, weights, our_biases):
    d = weights.size(1)
    if kind == "gcn":
        layer = GCNConv(d, d)
        linears, biases = [layer.lin], [layer.bias]
    elif kind == "gin":
        layer = GINConv(nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d)))
        linears, biases = layer.nn[::2], [layer.nn[2].bias, layer.nn[0].bias]
    elif kind == "sage":
        layer = SAGEConv(d, d)
        linears, biases = [layer.lin_l, layer.lin_r], [layer.lin_l.bias]
    else:
        layer = GatedMean(d)
        linears, biases = [layer.D, layer.U, layer.E, layer.B], [layer.U.bias, layer.D.bias]
    for linear, weight in zip(linears, weights, strict=True):
        linear.weight.data = weight.detach().T.contiguous()
    for bias, each in zip(biases, our_biases, strict=True):
        bias.data = each.detach().clone()
    return layer


class StockNetwork(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.encoder, self.head = ours.encoder, ours.head
        body = ours.body
        self.layers = nn.ModuleList(stock_layer(body.kind, *each) for each in zip(body.weight, body.bias, strict=True))

    def forward(self, batch):
        h = self.encoder(batch.x)
        for layer in self.layers:
            h = h + layer(h, batch.edge_index).relu()
        return self.head(global_max_pool(h, batch.batch))
