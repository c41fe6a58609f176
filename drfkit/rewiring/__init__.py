"""Other edges for the same nodes: MpnnDRF's neighbour mechanisms, and three remedies for over-squashing."""

from .neighbours import diffusion, knn, two_hop
from .remedies import fosr, resistance, virtual_node

__all__ = ["diffusion", "fosr", "knn", "resistance", "two_hop", "virtual_node"]
