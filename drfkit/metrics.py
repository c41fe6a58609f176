"""Measures of a graph."""

from torch import Tensor

from . import checks


def homophily(edge_index: Tensor, y: Tensor) -> float:
    """The share of edges whose ends have the same label. Edges at unlabelled nodes are left out; NaN if all are."""
    source, receiver = y[checks.edges(edge_index, len(y))]
    return (source == receiver)[(source >= 0) & (receiver >= 0)].double().mean().item()
