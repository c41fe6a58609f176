"""The picture of a diagnosis."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..reporting.figures import COLOURS, GREY


def _bottlenecks(
    axes: Axes, graph: nx.Graph, y: np.ndarray, ids: Sequence[Any], names: Sequence[str], edges: list, paths: list
) -> None:
    hops = dict(nx.all_pairs_shortest_path_length(graph))
    apart = dict.fromkeys(graph, 1 + max(max(row.values()) for row in hops.values()))  # between components
    place = nx.kamada_kawai_layout(graph, {node: apart | row for node, row in hops.items()})
    nx.draw_networkx_edges(graph, place, ax=axes, edge_color="#c8c8c8", width=0.6)
    for label in np.unique(y[list(graph)]):
        spots = np.array([place[node] for node in graph if y[node] == label])
        colour = colormaps["tab20"](2 * label % 20 + label // 10 % 2) if y.max() > 3 else COLOURS[label]
        name = " unlabelled" if label < 0 else f" {names[label][:20]}" if y.max() < 12 else None
        axes.scatter(spots[:, 0], spots[:, 1], s=22, color=GREY if label < 0 else colour, label=name, zorder=3)
    for lines, colour, style, name in (
        (edges, "#d00000", "-", "bottleneck edges"),
        (paths, "black", ":", "most squashed pair"),
    ):
        for i, line in enumerate(lines):
            axes.plot(
                *np.array([place[node] for node in line]).T, style, color=colour, lw=2.2, label=None if i else name
            )
    for node in {line[end] for line in (*edges[:2], *paths) for end in (0, -1)}:
        box = {"fc": "white", "ec": "none", "alpha": 0.75, "pad": 0.5}
        axes.annotate(
            str(ids[node])[:20], place[node], (4, 4), textcoords="offset points", size=8, bbox=box, parse_math=False
        )
    for text in axes.legend(
        fontsize=8, ncols=4, frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0)
    ).get_texts():
        text.set_parse_math(False)
    axes.set_title("The graph" if len(graph) == len(y) else f"The {len(graph)} nodes nearest to the bottlenecks")
    axes.set_axis_off()


def draw(
    graph: nx.Graph,
    y: np.ndarray,
    ids: Sequence[Any],
    names: Sequence[str],
    edges: list,
    paths: list,
    growth: pd.DataFrame,
    depth: pd.DataFrame,
) -> Figure:
    """The graph with its bottlenecks, beside a panel for each table that has rows: shares against its first column."""
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    grid = figure.add_gridspec(2, 2, width_ratios=(3, 2))
    _bottlenecks(figure.add_subplot(grid[:, 0]), graph, y, ids, names, edges, paths)
    for row, (title, table) in enumerate({"Receptive field": growth.drop(columns="nodes"), "GCN": depth}.items()):
        if len(table := table.dropna(axis=1, how="all")):
            axes, (x, *shown) = figure.add_subplot(grid[row, 1]), table.columns
            for name, colour, marker in zip(shown, COLOURS, "osD", strict=False):
                axes.plot(table[x], table[name], marker=marker, color=colour, mfc="none", label=name)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend(fontsize=8, frameon=False)
            axes.grid(color=GREY, linewidth=0.5)
            axes.spines[["top", "right"]].set_visible(False)
            axes.set(title=title, xlabel=x, ylim=(-0.03, 1.03))
    return figure
