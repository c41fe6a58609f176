"""A rewiring and a layer of your own, as rows of drfkit's tables. docs/extending.md walks through this file."""

import torch
from torch import nn
from torch_geometric.nn import SAGEConv, global_mean_pool

import drfkit


@drfkit.register_rewiring("my_rewiring", adds_nodes=True)
def my_rewiring(graph):
    """One more node, joined to every second one."""
    spokes = torch.arange(0, graph.num_nodes, 2, device=graph.x.device)
    hub = torch.full_like(spokes, graph.num_nodes)
    return torch.cat([graph.edge_index, torch.stack([spokes, hub])], dim=1)


@drfkit.register_model("my_layer")
class MyLayer(nn.Module):
    """GraphSAGE, in which each node also hears the mean of its graph."""

    def __init__(self, features, classes, hidden, layers):
        super().__init__()
        self.first, self.last = nn.Linear(features, hidden), nn.Linear(hidden, classes)
        self.near = nn.ModuleList(SAGEConv(hidden, hidden) for _ in range(layers))
        self.far = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(layers))

    def forward(self, x, edge_index, batch):
        h = self.first(x)
        for near, far in zip(self.near, self.far, strict=True):
            h = h + (near(h, edge_index) + far(global_mean_pool(h, batch))[batch]).relu()
        return self.last(h)
