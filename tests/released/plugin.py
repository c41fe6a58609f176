"""A model and a rewiring of your own, as rows of Table 4:

drfkit run node_classification -p plugins examples/plugin.py
"""

from torch_geometric.nn import GraphSAGE

import drfkit


@drfkit.register_model("my_sage")
def my_sage(features, classes, hidden, dropout):
    return GraphSAGE(features, hidden, num_layers=2, out_channels=classes, dropout=dropout)


@drfkit.register_rewiring("full_two_hop")
def full_two_hop(graph):
    return drfkit.rewiring.two_hop(graph.edge_index, graph.num_nodes, pruned=False)
