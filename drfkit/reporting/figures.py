"""Figures. Each returns a matplotlib `Figure` and leaves pyplot's global state alone."""

from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from .. import datasets

COLOURS = ("#0173b2", "#de8f05", "#029e73", "#cc78bc", "#d55e00", "#56b4e9")  # safe for colour-blind readers
GREY = "#d9d9d9"


def ours_against_theirs(rows: pd.DataFrame) -> Figure:
    """A panel a model, from scoreboard rows: each graph's published accuracy, joined to ours."""
    models, graphs = rows.model.unique(), list(rows.dataset.unique())
    figure = Figure(figsize=(1.5 + 3 * max(len(models), 2), 1.5 + 0.32 * len(graphs)), layout="constrained")
    panels = figure.subplots(1, len(models), sharey=True, sharex=True, squeeze=False)[0]
    for axes, model in zip(panels, models, strict=True):
        own = rows[rows.model == model]
        y = own.dataset.map(graphs.index)
        axes.hlines(y, own.ours, own.published, color="grey", linewidth=1)
        axes.plot(own.published, y, "D", color=COLOURS[1], label="published")
        axes.plot(own.ours, y, "o", color=COLOURS[0], markersize=5, label="ours, under the released protocol")
        axes.set(title=model, xlabel="Peak test accuracy (%)", ylim=(len(graphs) - 0.5, -0.5))
        axes.set_yticks(range(len(graphs)), [datasets.title(name) for name in graphs])
        axes.grid(color=GREY, linewidth=0.5)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def shares(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """A heat map for each [row, column] table of shares, side by side, in percent."""
    import seaborn as sns

    widths, rows = [table.shape[1] for table in tables.values()], len(next(iter(tables.values())))
    figure = Figure(figsize=(1.6 + 0.38 * sum(widths), 1.6 + 0.34 * rows), layout="constrained")
    panels = figure.subplots(1, len(tables), sharey=True, width_ratios=widths)
    for axes, (title, table) in zip(panels, tables.items(), strict=True):
        labels = table.map(lambda share: f"{100 * share:.0f}" if share else "")
        style = {"cmap": "Blues", "cbar": False, "linewidths": 0.5, "annot_kws": {"size": 8}, "xticklabels": True}
        sns.heatmap(table, vmin=0, vmax=1, annot=labels, fmt="", yticklabels=True, ax=axes, **style)
        axes.set(title=title, xlabel="", ylabel="")
        axes.tick_params(length=0)
        axes.tick_params("x", labelrotation=90)
        axes.tick_params("y", labelrotation=0)
    return figure


def panels(count: int, columns: int = 4) -> tuple[Figure, Sequence[Axes]]:
    """Blank square panels for `draw_graph`."""
    rows, columns = -(-count // columns), min(count, columns)
    figure = Figure(figsize=(3 * columns, 3 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).flatten()
    for axes in grid:
        axes.set_axis_off()
    return figure, list(grid[:count])


def draw_graph(axes: Axes, edge_index: Tensor, groups: Tensor, title: str) -> None:
    """Draw a small graph with each node in its group's colour, or grey where the group is negative."""
    graph = nx.empty_graph(len(groups))
    graph.add_edges_from(edge_index.T.tolist())
    colours = np.array([*COLOURS, GREY])[np.where(groups < 0, -1, groups % len(COLOURS))]
    place = nx.kamada_kawai_layout(graph)
    nx.draw_networkx(graph, place, ax=axes, with_labels=False, node_color=colours, node_size=70, edge_color="#b0b0b0")
    axes.set_title(title, fontsize=10)
