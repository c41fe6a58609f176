"""The neighbour mechanisms of Table 3, and the way to add one."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import unbatch_edge_index

from .. import checks, encodings, graphs, rewiring
from ..kernels import Neighbourhoods
from ..registry import Registry
from ..storage import cached, fingerprint

ENCODING_WIDTH = 16
DIFFUSION_NEIGHBOURS = 10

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


ENCODINGS = ("rel_lepe", "rel_rwpe")
REWIRINGS: Registry[Callable[[Any], Tensor]] = Registry("rewiring")


def register_rewiring(name: str) -> Callable[[Callable[[Data], Tensor]], Callable[[Data], Tensor]]:
    """Decorate a function from a graph to an edge_index, to offer it as a neighbour mechanism.

    The graph has `x`, an undirected `edge_index` and the kNN size `k`. It has no labels. Self loops are added for you.
    """
    return REWIRINGS.register(name)


# The built-in ones get an `Unlabelled`, and so rewire a whole batch at once.
register_rewiring("first_order")(lambda graph: graph.edge_index)
register_rewiring("high_order")(lambda graph: graph.of_edges(rewiring.two_hop, batched=False))
register_rewiring("attr_rewire")(lambda graph: graph.nearest(graph.x))
register_rewiring("gdc_ppr")(lambda graph: graph.of_edges(rewiring.diffusion, DIFFUSION_NEIGHBOURS, "ppr"))
register_rewiring("gdc_heat")(lambda graph: graph.of_edges(rewiring.diffusion, DIFFUSION_NEIGHBOURS, "heat"))
register_rewiring("lepe_rewire")(lambda graph: graph.nearest(graph.rel_lepe))
register_rewiring("rwse_rewire")(lambda graph: graph.nearest(graph.rel_rwpe))
NEIGHBOURS = REWIRINGS.seal()


def rewire(name: str, x: Tensor, edge_index: Tensor, k: int | None = None) -> Tensor:
    """The edges of one neighbour mechanism. `k` defaults to the rounded mean degree."""
    return apply_rewiring(name, Unlabelled(x, edge_index, k))


def apply_rewiring(name: str, graph: Unlabelled) -> Tensor:
    if name in NEIGHBOURS:
        return REWIRINGS[name](graph)
    alone, firsts = graph.batch is None, itertools.accumulate(graph.sizes, initial=0)
    members = [graph.edge_index] if alone else unbatch_edge_index(graph.edge_index, graph.batch, len(graph.sizes))
    results = []
    for x, edges, k, first in zip([graph.x] if alone else graph.x.split(graph.sizes), members, graph.ks, firsts):  # noqa: B905
        result = REWIRINGS[name](Data(x=x, edge_index=edges.clone(), k=k))  # a user's function may change it
        results.append(first + checks.edges(result, len(x), f"The result of the rewiring {name!r}"))
    return torch.cat(results, dim=1)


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
