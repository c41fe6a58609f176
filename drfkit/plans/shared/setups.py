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
from ...baselines.zinc import MIXING_BODIES, MixingNetwork
from ...datasets import GraphSet
from ...datasets.prepare import prepare, with_marked_pair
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

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        raise NotImplementedError

    def further_scores(self, trainer: Trainer) -> dict[str, float]:
        return {}

    def trainer(self, method: str, settings: Values, graphs: GraphSet, seed: int, device: torch.device) -> Trainer:
        build, loop = functools.partial(self.model, method, settings), configured(BatchTraining, settings)()
        prepared = self.prepared(method, settings, graphs)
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
            values += map(metrics.mad, trainer.model.represent(batch).split(batch.ptr.diff().tolist()))
        return {"mad": float(np.mean(values))}


class Ring(Setup):
    network = RingNetwork

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        return super().settings(method, values) | {"diffusion_degree": settings_of(prepare, values)["diffusion_degree"]}

    def objective(self, settings: Values, graphs: GraphSet) -> Objective:
        return objectives.RingClasses()


class QM9(Setup):
    """Its rivals are whole networks. `target` is a property, or "all"."""

    bodies = QM9_NETWORKS  # type: ignore[assignment]

    def settings(self, method: str, values: Values) -> dict[str, Any]:
        return settings_of(QM9_NETWORKS[method], values) | {"target": values["target"]}

    def model(self, method: str, settings: Values, graphs: GraphSet) -> nn.Module:
        outputs = len(objectives.Chemistry(settings["target"]).names)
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
