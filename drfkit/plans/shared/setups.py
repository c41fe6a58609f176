"""For LRGB, RingTransfer, QM9 and synthetic ZINC: which settings a run reads, and how its parts are made."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from ... import metrics
from ...baselines.bodies import BODIES, DREW_BODIES, Bodies, body_named
from ...baselines.networks import Network, RingNetwork
from ...baselines.qm9 import QM9_NETWORKS
from ...baselines.rewired import rewired_set
from ...baselines.width import matched_width
from ...baselines.zinc import MIXING_BODIES, MixingNetwork
from ...datasets import GraphSet
from ...datasets.added_nodes import as_given
from ...datasets.prepare import prepare, with_marked_pair
from ...drew.shells import HopShells
from ...settings import configured, declared, settings_of
from ...training import objectives
from ...training.mini_batch import Trainer
from ...training.objectives import Objective
from ...training.settings import BatchTraining

Values = Mapping[str, Any]

MAD_GRAPHS = 256


class Setup:
    """A `network` around one of `bodies`, or around a registered model."""

    network: Callable[..., nn.Module]
    bodies: Bodies = BODIES

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        """Of the model and its data: those among `values` that it reads, with defaults for the rest."""
        return settings_of(body_named(method, self.bodies), values) | settings_of(self.network, values)

    def prepared(self, method: str, settings: Values, graphs: GraphSet) -> GraphSet:
        return configured(prepare, settings)(graphs)

    def model(self, method: str, settings: Values, graphs: GraphSet) -> nn.Module:
        return configured(self.network, settings)(configured(body_named(method, self.bodies), settings), graphs)

    def sized_model(self, method: str, settings: Values, graphs: GraphSet) -> nn.Module:
        """With a `budget` among the settings, at the width that comes nearest to so many parameters."""
        if "budget" not in settings:
            return self.model(method, settings, graphs)

        @torch.no_grad()
        def parameters_at(width: int) -> int:
            model: Any = self.model(method, {**settings, "hidden": width}, graphs).eval()
            model(HopShells(model.hops or 1)(graphs.batch([0])))  # gives lazy layers their weights
            return sum(weight.numel() for weight in model.parameters())

        width = matched_width(parameters_at, settings["budget"])
        sized: Any = self.model(method, {**settings, "hidden": width}, graphs)
        sized.matched_width = width
        return sized

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        raise NotImplementedError

    def further_scores(self, trainer: Trainer) -> dict[str, float]:
        return {}

    def trainer(self, method: str, settings: Values, graphs: GraphSet, seed: int, device: torch.device) -> Trainer:
        build, loop = functools.partial(self.sized_model, method, settings), configured(BatchTraining, settings)()
        prepared = rewired_set(self.prepared(method, settings, graphs), settings.get("rewiring"))
        return Trainer(build, prepared, self.objective(settings, graphs), loop, seed, device)


class LRGB(Setup):
    network = Network

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        around = settings_of(Network, values) | settings_of(prepare, values)
        laplacian, rewires = around["pe"].startswith("lappe"), method in DREW_BODIES or around["diffusion_degree"]
        only_if = {"laplacian": laplacian, "pe_graph": laplacian and rewires, "dropout": around["tuned"]}
        read = {name: value for name, value in around.items() if only_if.get(name, True)}
        return settings_of(body_named(method), values) | read

    def prepared(self, method: str, settings: Values, graphs: GraphSet) -> GraphSet:
        hops = min(settings["layers"], settings["max_hops"] or settings["layers"]) if method in DREW_BODIES else 1
        return configured(prepare, settings)(graphs, hops)

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        return objectives.BY_TASK[graphs.task]()

    @torch.no_grad()
    def further_scores(self, trainer: Trainer) -> dict[str, float]:
        """MAD of the last node states within a graph, averaged over the first validation graphs."""
        values: list[float] = []
        for batch in trainer.batches(trainer.splits["val"].numpy()[:MAD_GRAPHS]):
            values += map(metrics.mad, trainer.model.represent(batch).split(as_given(batch).ptr.diff().tolist()))
        return {"mad": float(np.mean(values))}


class Ring(Setup):
    network = RingNetwork

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        return super().settings(method, values) | {"diffusion_degree": settings_of(prepare, values)["diffusion_degree"]}

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        return objectives.RingClasses()


class QM9(Setup):
    """Its rivals are whole networks, and a registered model stands in LRGB's. `target` is a property, or "all"."""

    bodies = QM9_NETWORKS  # type: ignore[assignment]

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        read = settings_of(QM9_NETWORKS.get(method) or body_named(method), values)
        return {"hidden": settings_of(Network, values)["hidden"]} | read | {"target": values["target"]}

    def prepared(self, method: str, settings: Values, graphs: GraphSet) -> GraphSet:
        if method in QM9_NETWORKS:
            return graphs
        return graphs.with_tensors("bond types", edge_attr=graphs.tensors["edge_type"].unsqueeze(1))

    def model(self, method: str, settings: Values, graphs: GraphSet) -> nn.Module:
        outputs = len(objectives.Chemistry(settings["target"]).names)
        if method not in QM9_NETWORKS:
            return Network(configured(body_named(method), settings), graphs, outputs, hidden=settings["hidden"])
        return configured(QM9_NETWORKS[method], settings)(graphs.tensors["x"].size(1), outputs)

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        return objectives.Chemistry(settings["target"])


class ZINC(Setup):
    """The target is a `function` of two nodes, which sit at this `quantile` of commute time."""

    network, bodies = MixingNetwork, MIXING_BODIES

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        return super().settings(method, values) | {"function": values["function"], "quantile": values["quantile"]}

    def prepared(self, method: str, settings: Values, graphs: GraphSet) -> GraphSet:
        marked = with_marked_pair(graphs, settings["function"], settings["quantile"])
        return super().prepared(method, settings, marked)

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        return objectives.RelativeRegression()


SETUPS: dict[str, Setup] = {"lrgb": LRGB(), "ring": Ring(), "qm9": QM9(), "zinc": ZINC()}  # by the kind of run

_PARTS: list[Any] = [*BODIES.values(), *QM9_NETWORKS.values(), Network, prepare, BatchTraining]
SETTINGS = list(dict.fromkeys(name for part in _PARTS for name in declared(part)))  # what an override may name
