"""The neighbour mechanisms of Table 3, and the way to add one."""

from collections.abc import Callable, Collection, Sequence

from torch import Tensor
from torch_geometric.data import Data

from .. import checks, encodings, graphs, rewiring
from ..kernels import Neighbourhoods
from ..storage import cached
from .registry import Registry

ENCODING_WIDTH = 16
DIFFUSION_NEIGHBOURS = 10

Rewiring = Callable[[Data], Tensor]
REWIRINGS: Registry[Rewiring] = Registry("rewiring")


def register_rewiring(name: str) -> Callable[[Rewiring], Rewiring]:
    """Decorate a function from a graph to an edge_index, to offer it as a neighbour mechanism.

    The graph has `x`, an undirected `edge_index` and the kNN size `k`. It has no labels. Self loops are added for you.
    """
    return REWIRINGS.register(name)


def _laplacian(graph: Data) -> Tensor:
    return cached(encodings.laplacian, graph.edge_index, graph.num_nodes, ENCODING_WIDTH)


def _random_walk(graph: Data) -> Tensor:
    return cached(encodings.random_walk, graph.edge_index, graph.num_nodes, ENCODING_WIDTH)


def _diffusion(kernel: str) -> Rewiring:
    return lambda graph: cached(rewiring.diffusion, graph.edge_index, graph.num_nodes, DIFFUSION_NEIGHBOURS, kernel)


register_rewiring("first_order")(lambda graph: graph.edge_index)
register_rewiring("high_order")(lambda graph: cached(rewiring.two_hop, graph.edge_index, graph.num_nodes))
register_rewiring("attr_rewire")(lambda graph: cached(rewiring.knn, graph.x, graph.k))
register_rewiring("gdc_ppr")(_diffusion("ppr"))
register_rewiring("gdc_heat")(_diffusion("heat"))
register_rewiring("lepe_rewire")(lambda graph: cached(rewiring.knn, _laplacian(graph), graph.k))
register_rewiring("rwse_rewire")(lambda graph: cached(rewiring.knn, _random_walk(graph), graph.k))
NEIGHBOURS = REWIRINGS.seal()

ENCODINGS = {"rel_lepe": _laplacian, "rel_rwpe": _random_walk}


def rewire(name: str, x: Tensor, edge_index: Tensor, k: int | None = None) -> Tensor:
    """The edges of one neighbour mechanism. `k` defaults to the rounded mean degree."""
    return _apply(name, _unlabelled(x, edge_index, k))


def _unlabelled(x: Tensor, edge_index: Tensor, k: int | None) -> Data:
    edge_index = graphs.undirected(edge_index, len(x))
    return Data(x=x, edge_index=edge_index, k=k or max(1, round(edge_index.size(1) / len(x))))


def _apply(name: str, graph: Data) -> Tensor:
    copy = Data(x=graph.x, edge_index=graph.edge_index.clone(), k=graph.k)  # a user's function may change it
    return checks.edges(REWIRINGS[name](copy), len(graph.x), f"The result of the rewiring {name!r}")


def neighbourhoods(
    x: Tensor, edge_index: Tensor, names: Sequence[str], weights: Collection[str], k: int | None = None
) -> Neighbourhoods:
    """The named neighbour graphs, with the encodings that `weights` need."""
    graph = _unlabelled(x, edge_index, k)
    needed = {name: encode(graph) for name, encode in ENCODINGS.items() if name in weights}
    return Neighbourhoods([_apply(name, graph) for name in names], needed, len(x))
