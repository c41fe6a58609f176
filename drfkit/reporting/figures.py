"""The style of every figure, and drawings of small graphs."""

from collections.abc import Mapping, Sequence

import matplotlib
import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from torch import Tensor

# Safe for colour-blind readers.
COLOURS = ("#0173b2", "#de8f05", "#029e73", "#cc78bc", "#d55e00", "#56b4e9", "#ca9161", "#949494")
GREY = "#d9d9d9"


def use_style() -> None:
    """For matplotlib and seaborn alike."""
    style = {"axes.prop_cycle": cycler(color=COLOURS), "axes.grid": True, "axes.axisbelow": True}
    style |= {"grid.color": GREY, "grid.linewidth": 0.5, "axes.spines.top": False, "axes.spines.right": False}
    matplotlib.rcParams.update(style | {"legend.frameon": False, "axes.titlesize": 10})  # type: ignore[arg-type]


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


def draw_values(
    figure: Figure, grid: Sequence[Axes], edge_index: Tensor, values: Mapping[str, Tensor], label: str
) -> None:
    """One small graph in each panel, its nodes coloured on a shared log scale. Zero and infinity are grey."""
    stacked = np.stack([np.asarray(row, float) for row in values.values()])
    shown = np.ma.masked_where(~np.isfinite(stacked) | (stacked <= 0), stacked)
    scale = ScalarMappable(LogNorm(shown.min(), shown.max()), colormaps["viridis"].with_extremes(bad=GREY))
    for axes, title, row in zip(grid, values, shown, strict=True):
        _draw(axes, edge_index, scale.to_rgba(row), title)
    figure.colorbar(scale, ax=grid, label=label, shrink=0.8)
