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
from matplotlib.lines import Line2D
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


def panels(count: int, columns: int = 4, size: tuple[float, float] = (3, 3)) -> tuple[Figure, Sequence[Axes]]:
    """Blank panels to draw on, each `size` inches wide and high."""
    rows, columns = -(-count // columns), min(count, columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).flatten()
    for axes in grid:
        axes.set_axis_off()
    return figure, list(grid[:count])


def legend(figure: Figure, colours: Mapping[str, str]) -> None:
    """Say beneath the panels what each colour of a node means."""
    dots = [Line2D([], [], color=colour, marker="o", markersize=8, linestyle="") for colour in colours.values()]
    figure.legend(dots, list(colours), loc="outside lower center", ncols=len(colours), handletextpad=0)


def _draw(axes: Axes, edge_index: Tensor, colours: np.ndarray, title: str, mark: int | None) -> None:
    graph = nx.empty_graph(len(colours))
    graph.add_edges_from(edge_index.T.tolist())
    place = np.array(list(nx.kamada_kawai_layout(graph).values()))
    if mark is not None:  # turn the drawing until that node is on the left
        points = place @ [1, 1j]
        points = -points * np.exp(-1j * np.angle(points[mark]))
        place = np.stack([points.real, points.imag], axis=1)
        axes.scatter(place[mark, 0], place[mark, 1], s=200, facecolors="none", edgecolors="black", zorder=3)
    nx.draw_networkx(graph, place, ax=axes, with_labels=False, node_color=colours, node_size=70, edge_color="#b0b0b0")
    axes.set_title(title, fontsize=10)


def draw_graph(axes: Axes, edge_index: Tensor, groups: Tensor, title: str, mark: int | None = None) -> None:
    """Draw a small graph with each node in its group's colour, or grey where the group is negative.

    The node `mark` gets a ring.
    """
    _draw(axes, edge_index, np.array([*COLOURS, GREY])[np.where(groups < 0, -1, groups % len(COLOURS))], title, mark)


def draw_values(
    figure: Figure,
    grid: Sequence[Axes],
    edge_index: Tensor,
    values: Mapping[str, Tensor],
    label: str,
    mark: int | None = None,
) -> None:
    """One small graph in each panel, its nodes coloured on a shared log scale. Zero and infinity are grey."""
    stacked = np.stack([np.asarray(row, float) for row in values.values()])
    shown = np.ma.masked_where(~np.isfinite(stacked) | (stacked <= 0), stacked)
    scale = ScalarMappable(LogNorm(shown.min(), shown.max()), colormaps["viridis"].with_extremes(bad=GREY))
    for axes, title, row in zip(grid, values, shown, strict=True):
        _draw(axes, edge_index, scale.to_rgba(row), title, mark)
    figure.colorbar(scale, ax=grid, label=label, shrink=0.9)
