"""The members of the default search that lie outside MpnnDRF's space: wide, deep, structural and delayed."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..baselines.registry import MODELS
from ..mpnndrf.settings import GraphSearch, Search
from ..mpnndrf.shortlist import Origin
from ..training.full_graph import Training
from ..training.graph_task import GraphTask, GraphTraining
from ..training.task import NodeTask
from .members import Member, on_graphs, on_nodes


def _four_times_the_deepest(depths: tuple[int, ...]) -> int:
    return 4 * max(depths)


class Network(NamedTuple):
    """The numbers multiply the search's settings of those names."""

    model: str
    depth: Callable[[tuple[int, ...]], int]
    suggests: str
    hidden: float = 1
    dropout: float = 1
    lr: float = 1
    epochs: float = 1
    patience: float = 0.4  # with batch norm, they peak early

    @property
    def delayed(self) -> bool:
        return self.model.startswith("drew")


FROM_AFAR = "Nodes several hops away may matter."
RESIDUAL = Network("residual", max, "The label is a nonlinear function of the neighbourhood.")
ON_NODES = (
    Network("structure_only", min, "Degrees and triangles tell the label, without the features.", 0.5, 0.6),
    RESIDUAL,
    Network("drew_gcn", max, FROM_AFAR),
    Network("drew_gin", max, "Counts of what lies at each distance tell the label.", hidden=0.5),
)
DEEP = Network("recurrent", _four_times_the_deepest, "The label takes many steps of inference.", 0.5, 0.2, 3, 2, 1.5)

SHORTER = 0.3  # of the epochs, on a set of graphs
ON_GRAPHS = (
    Network("bonds", max, "It matters which edges join which nodes.", hidden=1.5, epochs=SHORTER),
    Network("residual", max, "The label is a nonlinear function of small neighbourhoods.", hidden=1.5, epochs=SHORTER),
    Network("drew_gcn", max, FROM_AFAR, epochs=SHORTER),
)


def train_network(
    network: Network, task: NodeTask | GraphTask, seed: int, settings: Search, reach: int, checkpoints: Path | None
) -> Member:
    """DRew hears at most `reach` hops."""
    kind = GraphTraining if isinstance(settings, GraphSearch) else Training
    values: dict[str, Any] = {field.name: getattr(settings, field.name) for field in dataclasses.fields(kind)}
    for name in ("hidden", "epochs", "patience"):
        values[name] = values[name] and max(1, round(values[name] * getattr(network, name)))
    values.update(dropout=settings.dropout * network.dropout, lr=settings.lr * network.lr)
    training: Any = kind(**values)
    layers = network.depth(settings.layers)
    own = {"layers": layers} | ({"nu": 1, "max_hops": min(layers, reach)} if network.delayed else {})
    with MODELS.built_in_only():
        if isinstance(task, GraphTask):
            member = on_graphs(network.model, task, seed, training, own, checkpoints, annealed=True, with_brier=True)
        else:
            member = on_nodes(network.model, task, seed, training, own, with_brier=True)
    hops = f", {own['max_hops']} hops" if network.delayed else ""
    architecture = f"{network.model} x{layers}, width {training.hidden}{hops}"
    return member._replace(architecture=architecture, origin=Origin.NETWORK, suggests=network.suggests)
