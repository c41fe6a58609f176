"""The neighbour mechanisms of Table 3, the three remedies for over-squashing, and the way to add a rewiring."""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import unbatch_edge_index

from .. import checks, encodings, graphs, rewiring
from ..kernels import Neighbourhoods
from ..registry import Registry
from ..storage import cached, cached_tensors, fingerprint

ENCODING_WIDTH = 16
DIFFUSION_NEIGHBOURS = 10
REMEDY_REVISION = 1  # raise it when the edges of a built-in remedy change

_recent: dict[str, Tensor] = {}


def _in_memory(function: Callable[..., Tensor], *args: Any) -> Tensor:
    """`function(*args)`, kept for as long as one model needs, so that calling it again on a graph is quick."""
    key = fingerprint(function.__name__, *args)
    _recent[key] = value = _recent.pop(key) if key in _recent else function(*args)
    if len(_recent) > len(NEIGHBOURS) + len(ENCODINGS):
        del _recent[next(iter(_recent))]
    return value


class Unlabelled:
    """What a neighbour mechanism may read: one graph, or with `batch` several. With `remember`, results go to disk."""

    def __init__(
        self, x: Tensor, edge_index: Tensor, k: int | None = None, batch: Tensor | None = None, remember: bool = True
    ) -> None:
        self.x, self.edge_index, self.batch, self.remember = x, graphs.undirected(edge_index, len(x)), batch, remember
        self.sizes = [len(x)] if batch is None else batch.bincount().tolist()
        counts = [self.edge_index.size(1)]
        if batch is not None:
            counts = batch[self.edge_index[0]].bincount(minlength=len(self.sizes)).tolist()
        self.ks = [k or max(1, round(edges / nodes)) for edges, nodes in zip(counts, self.sizes, strict=True)]

    def derived(self, function: Callable[..., Tensor], *args: Any, batched: bool = True) -> Tensor:
        named = {"batch": self.batch} if batched and self.batch is not None else {}
        if self.remember:
            return cached(function, *args, **named).to(self.x.device)
        return (_in_memory(function, *args) if self.batch is None else function(*args, **named)).to(self.x.device)

    def of_edges(self, function: Callable[..., Tensor], *args: Any, batched: bool = True) -> Tensor:
        return self.derived(function, self.edge_index, len(self.x), *args, batched=batched)

    def nearest(self, features: Tensor) -> Tensor:
        return self.derived(rewiring.knn, features, self.ks[0] if self.batch is None else torch.tensor(self.ks))

    @functools.cached_property
    def rel_lepe(self) -> Tensor:
        return self.of_edges(encodings.laplacian, ENCODING_WIDTH, batched=False)

    @functools.cached_property
    def rel_rwpe(self) -> Tensor:
        return self.of_edges(encodings.random_walk, ENCODING_WIDTH)


class Rewiring(NamedTuple):
    function: Callable[[Any], Tensor]
    adds_nodes: bool


ENCODINGS = ("rel_lepe", "rel_rwpe")
REWIRINGS: Registry[Rewiring] = Registry("rewiring")


def register_rewiring(
    name: str, adds_nodes: bool = False
) -> Callable[[Callable[[Data], Tensor]], Callable[[Data], Tensor]]:
    """Decorate a function from a graph to the edge_index that replaces its own, for rows such as `gcn+name`.

    The graph has `x`, an undirected `edge_index` and the kNN size `k`. It has no labels. With `adds_nodes`, numbers
    from `num_nodes` on are new nodes. Without, it is also a neighbour mechanism, to which the search adds self loops.
    """
    checks.flag("adds_nodes", adds_nodes)
    return REWIRINGS.register(name, lambda function: Rewiring(function, adds_nodes))


# The built-in ones get an `Unlabelled`, and so rewire a whole batch at once.
register_rewiring("first_order")(lambda graph: graph.edge_index)
register_rewiring("high_order")(lambda graph: graph.of_edges(rewiring.two_hop, batched=False))
register_rewiring("attr_rewire")(lambda graph: graph.nearest(graph.x))
register_rewiring("gdc_ppr")(lambda graph: graph.of_edges(rewiring.diffusion, DIFFUSION_NEIGHBOURS, "ppr"))
register_rewiring("gdc_heat")(lambda graph: graph.of_edges(rewiring.diffusion, DIFFUSION_NEIGHBOURS, "heat"))
register_rewiring("lepe_rewire")(lambda graph: graph.nearest(graph.rel_lepe))
register_rewiring("rwse_rewire")(lambda graph: graph.nearest(graph.rel_rwpe))
NEIGHBOURS = REWIRINGS.seal()

register_rewiring("virtual_node", adds_nodes=True)(lambda graph: rewiring.virtual_node(graph.edge_index, len(graph.x)))
register_rewiring("fosr")(lambda graph: rewiring.fosr(graph.edge_index, len(graph.x)))
register_rewiring("resistance")(lambda graph: rewiring.resistance(graph.edge_index, len(graph.x)))
REMEDIES = REWIRINGS.set_aside()


def rewire(name: str, x: Tensor, edge_index: Tensor, k: int | None = None) -> Tensor:
    """The edges of one neighbour mechanism. `k` defaults to the rounded mean degree."""
    return apply_rewiring(name, Unlabelled(x, edge_index, k))


def added_mechanisms() -> list[str]:
    """Those of the user's rewirings that keep the nodes."""
    return [name for name in REWIRINGS.added if not REWIRINGS[name].adds_nodes]


def mechanism(name: str) -> str:
    if REWIRINGS[name].adds_nodes:
        raise ValueError(
            f"The rewiring {name!r} adds nodes, but a neighbour mechanism must keep them, since MpnnDRF mixes several "
            f"on the same nodes. Put a fixed backbone on it, as in the row gcn+{name}."
        )
    return name


def apply_rewiring(name: str, graph: Unlabelled) -> Tensor:
    return edges_and_sizes(mechanism(name), graph)[0]


def edges_and_sizes(name: str, graph: Unlabelled) -> tuple[Tensor, list[int]]:
    """Any rewiring's edges, and each graph's number of nodes. Added nodes follow the others of their graph."""
    if name in NEIGHBOURS:
        return REWIRINGS[name].function(graph), graph.sizes
    compute = functools.partial(_graph_by_graph, name, graph)
    kept = graph.remember and REWIRINGS[name] is REWIRINGS.by_name.get(name)
    result = cached_tensors(name, (REMEDY_REVISION, graph.edge_index, graph.sizes), compute) if kept else compute()
    return result["edges"].to(graph.x.device), result["sizes"].tolist()


def _graph_by_graph(name: str, graph: Unlabelled) -> dict[str, Tensor]:
    (function, adds_nodes), alone = REWIRINGS[name], graph.batch is None
    members = [graph.edge_index] if alone else unbatch_edge_index(graph.edge_index, graph.batch, len(graph.sizes))
    results, starts = [], [0]
    for x, edges, k in zip([graph.x] if alone else graph.x.split(graph.sizes), members, graph.ks, strict=True):
        result = function(Data(x=x, edge_index=edges.clone(), k=k))  # a user's function may change it
        most = len(x) + (result.numel() if adds_nodes and isinstance(result, Tensor) else 0)
        try:
            result = checks.edges(result, most, f"The result of the rewiring {name!r}")
        except ValueError as error:
            raise ValueError(
                f"{error}{' To add nodes, register it with adds_nodes=True.' * (not adds_nodes)}"
            ) from None
        results.append(starts[-1] + result)
        starts.append(starts[-1] + max(len(x), int(result.max()) + 1 if result.numel() else 0))
    return {"edges": torch.cat(results, dim=1), "sizes": torch.tensor(starts).diff()}


def neighbourhoods(parts: Iterable[Unlabelled], names: Sequence[str], weights: Collection[str]) -> Neighbourhoods:
    """The named neighbour graphs on all the parts' nodes, with the encodings that `weights` need."""
    edges: dict[str, list[Tensor]] = {name: [] for name in names}
    needed: dict[str, list[Tensor]] = {name: [] for name in ENCODINGS if name in weights}
    sizes: list[int] = []
    for part in parts:
        for name, so_far in edges.items():
            so_far.append((apply_rewiring(name, part) + sum(sizes)).int())
        for name, so_far in needed.items():
            so_far.append(getattr(part, name))
        sizes += part.sizes
    joined = (torch.cat(edges.pop(name), dim=1) for name in names)
    return Neighbourhoods.of(joined, {name: torch.cat(pieces) for name, pieces in needed.items()}, sizes)
