"""Figures. Each returns a matplotlib `Figure` and leaves pyplot's global state alone."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from .. import datasets

COLOURS = ("#0173b2", "#de8f05", "#029e73", "#cc78bc", "#d55e00", "#56b4e9")  # safe for colour-blind readers
GREY = "#d9d9d9"
METRICS = {"accuracy": "Accuracy (%)", "ap": "AP", "mae": "MAE", "mrr_raw": "Raw MRR", "f1": "Macro F1"}
METRICS["roc_auc"] = "ROC-AUC (%)"
METRICS["relative_mae"] = "Relative MAE\n(lower is better)"
METRICS["mae_over_chemical_accuracy"] = "MAE over chemical accuracy\n(lower is better)"


def _tidy(axes: Axes, **labels: Any) -> None:
    axes.set(**labels)
    axes.grid(color=GREY, linewidth=0.5)
    axes.spines[["top", "right"]].set_visible(False)


def ours_against_theirs(rows: pd.DataFrame) -> Figure:
    """From scoreboard rows, each published score joined to ours. A panel holds one data set of one notebook."""
    where = rows.dataset.map(datasets.title) + (" " + rows.target.astype("string")).fillna("")
    rows = rows.assign(panel=where + rows.notebook.map({"ablations": ", ablations"}).fillna(""))
    groups, columns = list(rows.groupby("panel", sort=False)), 4
    heights = [4 + max(len(own) for _, own in groups[i : i + columns]) for i in range(0, len(groups), columns)]
    figure = Figure(figsize=(15, 0.4 + 0.2 * sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), columns, height_ratios=[height - 3 for height in heights])
    for i, (title, own) in enumerate(groups):
        axes, y, reduced = figure.add_subplot(grid[i]), np.arange(len(own)), own.verdict == "reduced budget"
        axes.hlines(y, own.ours, own.published, color="grey", linewidth=1)
        axes.plot(own.published, y, "D", color=COLOURS[1], label="published")
        axes.plot(own.ours.mask(reduced), y, "o", color=COLOURS[0], label="ours, full budget")
        axes.plot(own.ours.where(reduced), y, "o", color=COLOURS[0], mfc="white", label="ours, reduced budget")
        for budget, fill in (("full", COLOURS[2]), ("reduced", "white")):
            described = own.paper_version.where(own.paper_version_budget == budget)
            label = f"ours as described, not as released: {budget} budget"
            axes.plot(described, y, "s", color=COLOURS[2], mfc=fill, ms=5, label=label)
        axes.set_yticks(y, own.model)
        _tidy(
            axes,
            title=title,
            xlabel=METRICS[own.metric.iloc[0]] + ", peak test" * ("peak" in own.protocol.iloc[0]),
            ylim=(len(own) - 0.5, -0.5),
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _line_style(index: int) -> dict[str, Any]:
    colour = "black" if index == 12 else COLOURS[index % 6]  # a third blue line would be lost
    return {"color": colour, "linestyle": ("-", "--", ":", "-.")[index // 6 % 4]}


def _grid(count: int, legend_inches: float = 1.7) -> tuple[Figure, list[Axes]]:
    """Three panels to a row, with room for a legend on the right."""
    rows, columns = -(-count // 3), min(count, 3)
    figure = Figure(figsize=(legend_inches + 3.8 * columns, max(3.4, 3 * rows)), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _say_empty(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", color="grey")
    axes.tick_params(which="both", labelbottom=False, labelleft=False)


def _legend(figure: Figure, order: Sequence[str], title: str | None = None) -> None:
    """Of the lines in any panel."""
    handles = {name: line for axes in figure.axes for line, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    if names := [name for name in dict.fromkeys(order) if name in handles]:
        figure.legend([handles[name] for name in names], names, loc="outside right center", frameon=False, title=title)


def curves(
    tables: Mapping[str, pd.DataFrame], x: str, log: bool = False, line: tuple[str, float] | None = None
) -> Figure:
    """A panel for each `results.summary` whose columns are numbers, with a line a model. Keys label the y axes.

    A line joins the places that ran. `line` names a level to mark.
    """
    figure, grid = _grid(len(tables))
    for axes, (label, table) in zip(grid, tables.items(), strict=True):
        for j, (model, rows) in enumerate(table.groupby("model", sort=False)):
            if len(ran := rows.dropna(subset="mean")):
                style: Any = _line_style(j) | {"marker": "osD^vP"[j % 6], "mfc": "none", "ms": 5}
                axes.errorbar(ran.column.astype(int), ran["mean"], ran["std"].fillna(0), label=model, **style)
        if table["mean"].isna().all():
            _say_empty(axes, ", ".join(dict.fromkeys(table.get("note", ["no values"]))))
        elif line:
            axes.axhline(line[1], color="black", linestyle=":", label=line[0])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        _tidy(axes, xlabel=x, ylabel=label, yscale="log" if log and table["mean"].gt(0).any() else "linear")
    _legend(figure, [model for table in tables.values() for model in table.model] + ([line[0]] if line else []))
    return figure


def learning_curves(points: pd.DataFrame, panel: str, line: str, y: str, scale: str | None = None) -> Figure:
    """From `results.learning_curves`: a panel for each value of the column `panel`, and a line for each of `line`.

    `scale` names what the lines are places on, if they are numbers. They then run from dark to light, on log axes.
    """
    names = sorted(points[line].unique(), key=float) if scale else list(points[line].unique())
    figure, grid = _grid(max(1, points[panel].nunique()), 1 if scale else 3.6)
    for axes, (title, rows) in zip(grid, points.groupby(panel, sort=False), strict=False):
        for name, curve in rows.groupby(line, sort=False):
            j = names.index(name)
            style = {"color": colormaps["viridis"](0.9 * j / max(1, len(names) - 1))} if scale else _line_style(j)
            axes.plot(curve.epoch, curve.val, marker=".", ms=3, label=name, **style)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        _tidy(axes, title=datasets.title(title), xlabel="Epoch", ylabel=y, yscale="log" if scale else "linear")
        if scale and axes is not grid[0]:
            axes.sharey(grid[0])
            axes.autoscale()
    if points.empty:
        _say_empty(grid[0], "not run")
    _legend(figure, names, scale)
    return figure


def draw_values(
    figure: Figure, grid: Sequence[Axes], edge_index: Tensor, values: Mapping[str, Tensor], label: str
) -> None:
    """One small graph in each panel, its nodes coloured on a shared log scale. Zero and infinity are grey."""
    stacked = np.stack([np.asarray(own, float) for own in values.values()])
    shown = np.ma.masked_where(~np.isfinite(stacked) | (stacked <= 0), stacked)
    scale = ScalarMappable(LogNorm(shown.min(), shown.max()), colormaps["viridis"].with_extremes(bad=GREY))
    for axes, title, own in zip(grid, values, shown, strict=True):
        _draw(axes, edge_index, scale.to_rgba(own), title)
    figure.colorbar(scale, ax=grid, label=label, shrink=0.8)


def draw_layers(axes: Axes, title: str, reads: Callable[[int, int], int | None], layers: int = 3) -> None:
    """The messages to the first node of a path. `reads(t, k)` is the state that hop k of layer t reads, if any."""
    for t in range(layers + 1):
        axes.plot(range(layers + 1), [t] * (layers + 1), "o-", color=GREY, markersize=11, zorder=1)
        axes.plot(0, t, "o", color="#555555", markersize=11)
        axes.text(-0.3, t, f"$H^{t}$", ha="right", va="center")
    for t, k in itertools.product(range(layers), range(1, layers + 1)):
        if (state := reads(t, k)) is not None:
            arrow = {"arrowstyle": "-|>", "color": COLOURS[k - 1], "shrinkA": 6, "shrinkB": 6, "linewidth": 1.5}
            axes.annotate(
                "", (0, t + 1), (k, state), arrowprops=arrow | {"connectionstyle": f"arc3,rad={0.05 * (k - 1)}"}
            )
    axes.set(title=title, xlim=(-0.7, layers + 0.3), ylim=(-0.3, layers + 0.3))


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
    """Blank square panels to draw on."""
    rows, columns = -(-count // columns), min(count, columns)
    figure = Figure(figsize=(3 * columns, 3 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).flatten()
    for axes in grid:
        axes.set_axis_off()
    return figure, list(grid[:count])


def _draw(axes: Axes, edge_index: Tensor, colours: np.ndarray, title: str) -> None:
    graph = nx.empty_graph(len(colours))
    graph.add_edges_from(edge_index.T.tolist())
    place = nx.kamada_kawai_layout(graph)
    nx.draw_networkx(graph, place, ax=axes, with_labels=False, node_color=colours, node_size=70, edge_color="#b0b0b0")
    axes.set_title(title, fontsize=10)


def draw_graph(axes: Axes, edge_index: Tensor, groups: Tensor, title: str) -> None:
    """Draw a small graph with each node in its group's colour, or grey where the group is negative."""
    _draw(axes, edge_index, np.array([*COLOURS, GREY])[np.where(groups < 0, -1, groups % len(COLOURS))], title)


def _bottlenecks(
    axes: Axes, graph: nx.Graph, y: np.ndarray, ids: Sequence[Any], names: Sequence[str], edges: list, paths: list
) -> None:
    hops = dict(nx.all_pairs_shortest_path_length(graph))
    apart = dict.fromkeys(graph, 1 + max(max(own.values()) for own in hops.values()))  # between components
    place = nx.kamada_kawai_layout(graph, {node: apart | own for node, own in hops.items()})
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


def diagnosis(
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
            _tidy(axes, title=title, xlabel=x, ylim=(-0.03, 1.03))
    return figure
