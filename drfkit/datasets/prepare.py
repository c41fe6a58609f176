"""What a model needs added to each graph of a set: positional encodings, DIGL's edges or a marked pair. Cached."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from .. import encodings, metrics
from ..settings import CountOrOff
from ..storage import cached_tensors
from . import spectrum
from .graph_set import GraphSet
from .source import Tensors
from .zinc import FUNCTIONS

TELEPORT = 0.2  # of DIGL's PageRank
WALK_STEPS = 20  # of RWSE

Encoding = Literal["none", "lappe", "lappe_transformer", "rwse"]

_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")  # the matrices are small, and rounding must not vary


def _edge_lists(graphs: GraphSet) -> Iterator[tuple[np.ndarray, int]]:
    edges = np.split(graphs.tensors["edge_index"].numpy(), graphs.tensors["edges"].numpy()[1:-1])
    return zip(edges, graphs.tensors["nodes"].diff().tolist(), strict=True)


def _dense(graphs: GraphSet) -> Iterator[np.ndarray]:
    """Each graph's symmetric adjacency matrix, without self loops."""
    for edges, n in _edge_lists(graphs):
        a = np.zeros((n, n))
        a[edges[:, 0], edges[:, 1]] = a[edges[:, 1], edges[:, 0]] = 1
        np.fill_diagonal(a, 0)
        yield a


def diffused(a: np.ndarray, degree: int) -> np.ndarray:
    """DIGL's edges [E, 2]: the `degree` · n largest entries of exact personalised PageRank, the diagonal included."""
    identity = np.eye(len(a))
    scores = np.linalg.inv(identity - (1 - TELEPORT) * spectrum.normalised(a + identity))
    scores = (scores + scores.T).round(12)  # exactly symmetric, so that both directions are kept or neither
    threshold = np.sort(scores, axis=None)[-min(degree * len(a), scores.size)]
    return np.argwhere((scores >= threshold) & (scores > 0)).astype(np.int32)


def _with_diffused_edges(graphs: GraphSet, degree: int) -> GraphSet:
    def compute() -> Tensors:
        edges = [diffused(a, degree) for a in _dense(graphs)]
        return {
            "edge_index": torch.from_numpy(np.concatenate(edges)),
            "edges": torch.tensor([0, *map(len, edges)]).cumsum(0),
        }

    rewired = graphs.with_tensors(f"digl {degree}", **cached_tensors("digl", (graphs.version, degree), compute))
    rewired.tensors.pop("edge_attr", None)
    return rewired


def _encoding(graphs: GraphSet, kind: str, hops: int) -> Tensors:
    """`kind` is "rwse" or a Laplacian. It is taken on the graph that joins all pairs within `hops`."""

    def compute() -> Tensors:
        if kind == "rwse":
            each = [encodings.random_walk(torch.from_numpy(edges.T), n, WALK_STEPS) for edges, n in _edge_lists(graphs)]
            return {"pe": torch.cat(each)}
        matrices = (a if hops == 1 else spectrum.within(a, hops) for a in _dense(graphs))
        return {"pe": torch.from_numpy(np.concatenate([spectrum.spectrum(a, kind == "sym") for a in matrices]))}

    revision = () if kind == "rwse" else (spectrum.REVISION,)
    return cached_tensors("pe", (graphs.version, kind, hops, *revision), compute)


@_one_thread
def marked_pairs(graphs: GraphSet, quantile: float) -> torch.Tensor:
    """[graphs, 2]: at the nearest-rank quantile of each graph's commute times over u < v, at random among ties."""

    def compute() -> Tensors:
        rng, pairs = np.random.default_rng(0), []
        for edges, n in _edge_lists(graphs):
            ends = np.stack(np.triu_indices(n, 1))
            times = metrics.commute_time(torch.from_numpy(edges.T), n).numpy()[ends[0], ends[1]]
            wanted = np.quantile(times, quantile, method="nearest")
            pairs.append(ends[:, rng.choice(np.flatnonzero(np.isclose(times, wanted, rtol=1e-9)))])
        return {"pairs": torch.from_numpy(np.stack(pairs))}

    return cached_tensors("marked", (graphs.version, quantile), compute)["pairs"]


def with_marked_pair(graphs: GraphSet, function: str, quantile: float) -> GraphSet:
    """Synthetic ZINC: x is zero but at two nodes, which get uniform values, and y is a function of their sum.

    Every model and seed gets the same pairs and values. Edges have no features.
    """
    pairs = marked_pairs(graphs, quantile)
    target, high = FUNCTIONS[function]
    values = high * np.random.default_rng(1).random(tuple(pairs.shape), np.float32)
    x = torch.zeros(len(graphs.tensors["x"]), 1)
    x[pairs + graphs.tensors["nodes"][:-1, None], 0] = torch.from_numpy(values)
    y = torch.from_numpy(target(values.sum(1, keepdims=True)))
    marked = graphs.with_tensors(f"{function} {quantile}", x=x, y=y)
    marked.tensors.pop("edge_attr", None)
    return marked


@_one_thread
def prepare(
    graphs: GraphSet,
    hops: int = 1,
    *,
    diffusion_degree: CountOrOff = 0,
    pe: Encoding = "none",
    laplacian: Literal["sym", "unnormalised"] = "sym",
    pe_graph: Literal["input", "rewired"] = "input",
) -> GraphSet:
    """The graphs with DIGL's edges, if `diffusion_degree` is set, and with a positional encoding.

    pe_graph="rewired" restores the released program's LapPE, which is of the rewired graph with all pairs within `hops`
    joined.
    """
    rewired = _with_diffused_edges(graphs, diffusion_degree) if diffusion_degree else graphs
    if pe == "none":
        return rewired
    if pe == "rwse":
        return rewired.with_tensors("rwse", **_encoding(graphs, "rwse", 1))
    source = (rewired, laplacian, hops) if pe_graph == "rewired" else (graphs, laplacian, 1)
    return rewired.with_tensors("lappe", **_encoding(*source))
