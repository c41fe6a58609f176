"""What a graph lets a network see: who its neighbours are, how fast fields grow, and where it is squashed."""

import html
import io
from base64 import b64encode
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components, shortest_path
from torch_geometric.data import Data

from .. import checks, graphs, metrics
from ..baselines.depth_study import study
from ..baselines.tuning import finite
from ..datasets.scaling import scaled_features
from ..datasets.targets import as_targets, kind_of_labels, labels_of_nodes
from ..mpnndrf.neighbours import NEIGHBOURS, Unlabelled, added_mechanisms, apply_rewiring
from ..training.full_graph import Training
from ..training.task import NodeTask
from . import diagnosis_figure
from .schema import Schema

SOURCES, HOPS, WORST = 64, 10, 5
ALL_PAIRS_UP_TO = 3000
EDGE_VISITS = 2 * 10**6  # bounds the work on betweenness
DRAWN, PATH_END = 300, 50  # nodes
INFLUENCE_SAMPLES = 32
QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")

CAPTIONS = {
    "summary": (
        "The graph",
        "Edges are read as undirected. Here and below, a quantity's four quarters are its classes.",
    ),
    "homophily": (
        "Homophily under each rewiring",
        "The share of neighbours in a node's own class. Far from chance, on either side, they are informative.",
    ),
    "growth": (
        "Growth of the receptive field",
        f"Means over up to {SOURCES} nodes: the nodes within so many hops, and the share of those exactly so far "
        "that are in the node's class.",
    ),
    "pairs": (
        "The most squashed pairs",
        "The pairs with the longest commute time, each node once. A network must be deep or strong to mix them. "
        f"Above {ALL_PAIRS_UP_TO:,} nodes, only pairs that are many hops apart are tried.",
    ),
    "edges": ("Bottleneck edges", "The share of all shortest paths that cross the edge, roughly on a large graph."),
    "depth": (
        "Smoothing and squashing with depth",
        f"One GCN of width 16 at each depth. MAD near 0 is over-smoothed. I_Group, from {INFLUENCE_SAMPLES} "
        "nodes, is the share of a node's influence that comes from its own class.",
    ),
}


@dataclass(frozen=True)
class Diagnosis:
    """Six tables, which `CAPTIONS` explains, and a figure. Without labels, what needs them is empty."""

    summary: pd.DataFrame
    homophily: pd.DataFrame
    growth: pd.DataFrame
    pairs: pd.DataFrame
    edges: pd.DataFrame
    depth: pd.DataFrame
    figure: Figure

    def sections(self) -> list[tuple[str, str, str, pd.DataFrame]]:
        """(name, title, caption, table) of those that have rows, rounded for reading."""
        every = ((f"diagnosis_{name}", *words, getattr(self, name).round(3)) for name, words in CAPTIONS.items())
        return [(*words, table.dropna(axis=1, how="all")) for *words, table in every if len(table)]  # type: ignore[misc]

    def __repr__(self) -> str:
        return "\n\n".join(f"{title}\n{table.to_string(index=False)}" for _, title, _, table in self.sections())

    def _repr_html_(self) -> str:
        self.figure.savefig(image := io.BytesIO(), format="png", dpi=100)
        parts = [f'<img alt="Diagnosis" src="data:image/png;base64,{b64encode(image.getvalue()).decode()}">']
        for _, title, caption, table in self.sections():
            parts.append(
                f"<h4>{title}</h4><p>{html.escape(caption)}</p>{table.to_html(index=False, classes='tex2jax_ignore')}"
            )
        return "\n".join(parts)


def _classes(data: Data) -> tuple[np.ndarray, list[str]]:
    """Classes from 0, or -1, and their names. Of several targets it takes the first, and of a quantity quarters."""
    y = np.full(data.num_nodes, -1)
    if data.y is None:
        return y, []
    labels, schema, untested = labels_of_nodes(data), Schema.of(data), np.ones(len(y), bool)
    if "test_mask" in data:
        untested = ~data.test_mask.cpu().numpy().reshape(len(y), -1)[:, 0].astype(bool)
    kind = (schema and schema.kind_of(labels)) or kind_of_labels(labels[untested])
    values = as_targets(labels[untested], kind).reshape(-1, labels.shape[1])[:, 0]
    known = ~np.isnan(values) if kind == "regression" else values >= 0
    if kind == "regression" and known.any():
        values = np.searchsorted(np.quantile(values[known], [0.25, 0.5, 0.75]), values)
    numbers, y[np.flatnonzero(untested)[known]] = np.unique(values[known].astype(int), return_inverse=True)
    words = QUARTERS if kind == "regression" else getattr(data, "class_names", ())
    return y, [words[number] if number < len(words) else str(number) for number in numbers]


def _homophily(graph: Unlabelled, y: np.ndarray) -> pd.DataFrame:
    sizes, rows = np.bincount(y[y >= 0]), []
    chance = (sizes * (sizes - 1)).sum() / (sizes.sum() * (sizes.sum() - 1)) if sizes.sum() > 1 else np.nan
    for name in (*NEIGHBOURS, *added_mechanisms()):
        edges = apply_rewiring(name, graph)
        edges = edges[:, edges[0] != edges[1]]
        rows.append((name, edges.size(1) / len(y), metrics.homophily(edges, torch.from_numpy(y)), chance))
    return pd.DataFrame(rows, columns=["rewiring", "neighbours", "homophily", "chance"])


def _growth(hops: np.ndarray, sources: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    known, alike, rows = (y[sources, None] >= 0) & (y >= 0), y[sources, None] == y, []
    for k in range(1, 1 + int(min(HOPS, hops[np.isfinite(hops)].max()))):
        reached, ring = (hops <= k).sum(1).mean(), (hops == k) & known
        rows.append((k, reached, reached / len(y), alike[ring].mean() if ring.any() else np.nan))
    return pd.DataFrame(rows, columns=["hops", "nodes", "share of the graph", "same class"])


def _worst_pairs(a: sp.csr_array, edge_index: torch.Tensor, hops: np.ndarray) -> list[tuple[int, int, float]]:
    n = a.shape[0]
    if n <= ALL_PAIRS_UP_TO:
        every = metrics.commute_time(edge_index, n).nan_to_num(posinf=0).triu().numpy()
        (u, v), times = every.nonzero(), every[every != 0]
    else:  # twice to the farthest node
        u = np.unique(np.nan_to_num(hops, posinf=-1).argmax(1))[: 2 * WORST]
        far = np.nan_to_num(shortest_path(a, unweighted=True, indices=u), posinf=-1)
        u, v = u.repeat(2), np.argsort(-far, axis=1, kind="stable")[:, :2].ravel()
        times = metrics.commute_time(edge_index, n, torch.from_numpy(np.stack([u, v]))).nan_to_num(posinf=0).numpy()
    worst: list[tuple[int, int, float]] = []
    times = times.round(6)
    while len(worst) < WORST and times.any():
        best = times.argmax()
        worst.append((int(u[best]), int(v[best]), float(times[best])))
        times[np.isin(u, worst[-1][:2]) | np.isin(v, worst[-1][:2])] = 0
    return worst


def _busiest(graph: nx.Graph) -> dict[tuple[int, int], float]:
    """A sample of sources overrates the edges beside them, so an edge gets the lesser of two samples' estimates."""
    sources = max(4, EDGE_VISITS // max(1, 4 * graph.number_of_edges()))
    samples = [(None, 0)] if 2 * sources >= len(graph) else [(sources, 0), (sources, 1)]
    loads = [nx.edge_betweenness_centrality(graph, count, seed=seed) for count, seed in samples]
    least = {edge: min(load[edge] for load in loads) for edge in loads[0]}
    return {edge: least[edge] for edge in sorted(least, key=lambda edge: -round(least[edge], 12))[:WORST]}


def _around(graph: nx.Graph, seeds: list[int]) -> nx.Graph:
    """The nodes nearest to the seeds, which in a small, connected graph are all."""
    nearest = (node for layer in nx.bfs_layers(graph, seeds or [0]) for node in layer)
    return graph.subgraph(node for node, _ in zip(nearest, range(DRAWN), strict=False))


def _depths(data: Data, depths: tuple[int, ...], epochs: int) -> pd.DataFrame:
    rows = []
    for depth in depths:  # none if the graph has too few labels for a task
        task, training = NodeTask(data, "stratified", [0], "cpu"), Training(epochs=epochs, patience=30, hidden=16)
        fit, measures = study(task, 0, training, INFLUENCE_SAMPLES, "first_order", kind="gcn", layers=depth)
        rows.append((depth, float(finite(fit)["val"]), float(measures["mad"]), float(measures["i_group"])))
    return pd.DataFrame(rows, columns=["layers", "validation accuracy", "MAD", "I_Group"])


def diagnose(data: Data, depths: tuple[int, ...] = (1, 2, 4, 8), epochs: int = 100) -> Diagnosis:
    """Measure one graph. It trains a GCN at each of `depths`. Labels under a `test_mask` are never read."""
    if not isinstance(data, Data):
        raise ValueError(f"diagnose takes one PyG Data object, not {type(data).__name__}.")
    n = checks.whole("The number of nodes", data.num_nodes)
    x, edge_index = torch.ones(n, 1) if data.x is None else scaled_features(data)[0].cpu(), data.edge_index
    graph = Unlabelled(checks.features(x), checks.edges(edge_index, n).cpu())
    y, names = _classes(data)
    ids, a = data.node_ids if "node_ids" in data else range(n), graphs.adjacency(graph.edge_index, n)

    sources = np.random.default_rng(0).permutation(n)[:SOURCES]
    hops = shortest_path(a, unweighted=True, indices=sources)
    network = nx.from_scipy_sparse_array(a)
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    load, pairs = _busiest(network), _worst_pairs(a, graph.edge_index, hops)
    edges = list(load)
    paths = [nx.shortest_path(network, u, v) for u, v, _ in pairs]

    sizes = np.bincount(y[y >= 0])
    counts = {"nodes": n, "edges": network.number_of_edges(), "components": connected_components(a, directed=False)[0]}
    counts |= {"isolated": nx.number_of_isolates(network), "features": data.num_features}
    counts |= {"labelled": sizes.sum(), "classes": (sizes > 0).sum()}
    trainable = (sizes > 0).sum() > 1 and sizes.max() >= 4 and depths
    hidden = Data(x=x, edge_index=graph.edge_index, y=torch.from_numpy(y))
    growth = _growth(hops, sources, y)
    depth = _depths(hidden, checks.wholes("depths", depths) if trainable else (), epochs)
    # Laying out is quadratic in the nodes, so of a long path only both ends are drawn.
    drawn = [path if len(path) <= 2 * PATH_END else path[:PATH_END] + path[-PATH_END:] for path in paths[:1]]
    shown = _around(network, [node for nodes in (*edges, *drawn) for node in nodes])
    return Diagnosis(
        pd.DataFrame([counts]),
        _homophily(graph, y),
        growth,
        pd.DataFrame(
            [(ids[u], ids[v], len(path) - 1, time) for (u, v, time), path in zip(pairs, paths, strict=True)],
            columns=["node", "other", "hops", "commute time"],
        ),
        pd.DataFrame([(ids[u], ids[v], load[u, v]) for u, v in edges], columns=["node", "other", "betweenness"]),
        depth,
        diagnosis_figure.draw(shown, y, ids, names, edges, drawn, growth, depth),
    )
