"""Any named model, once trained, as a module that scores new data and is saved as the search's models are."""

import contextlib
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj, unbatch_edge_index

from .. import graphs
from ..datasets.scaling import Scaling
from ..datasets.spectrum import spectrum
from ..drew.shells import HopShells
from ..layers.graph_inputs import Inputs
from ..layers.saveable import OnOneGraph, OnSets
from ..training.full_graph import Fit
from ..training.graph_task import GraphTask
from ..training.seeding import seeded
from ..training.task import NodeTask
from .classifiers import SAN, Census, Classifier, Shape
from .extras import on_one_graph
from .prepared import Prepared
from .registry import MODELS


def named_as(name: str, registered: bool) -> contextlib.AbstractContextManager[None]:
    """Within this, `name` means the user's model or the built-in one, even if there are both."""
    if registered and name not in MODELS.added:
        raise ValueError(
            f"The model {name!r} is not drfkit's own. Import the file that registers it, or name it in plugins."
        )
    return contextlib.nullcontext() if registered else MODELS.built_in_only()


class NodeModel(OnOneGraph):
    def __init__(
        self,
        name: str,
        registered: bool,
        features: int,
        classes: int,
        settings: dict[str, Any],
        scaling: Scaling | None,
        target_scaling: Scaling | None,
    ) -> None:
        super().__init__()
        self.architecture = name
        self.arguments = {"name": name, "registered": registered, "features": features, "classes": classes}
        self.arguments |= {"settings": settings, "scaling": scaling, "target_scaling": target_scaling}
        with named_as(name, registered):
            self.module = MODELS[name].build(features, classes, settings)

    @classmethod
    def of(
        cls, name: str, registered: bool, task: NodeTask, seed: int, settings: dict[str, Any], fit: Fit
    ) -> NodeModel:
        with seeded(seed):
            model = cls(name, registered, task.x.size(1), task.classes(seed), settings, **task.scalings(seed))
        model.module.load_state_dict(fit.state)
        return model

    def _of_nodes(self, x: Tensor, edge_index: Tensor) -> Tensor:
        edges = graphs.undirected(edge_index, len(x))
        if isinstance(self.module, Prepared):
            return self.module(x, self.module.prepare(edges, len(x)))
        return on_one_graph(self.module, edges, len(x))(x, edges)


class GraphModel(OnSets):
    def __init__(
        self, name: str, registered: bool, shape: dict[str, Any], scaling: Scaling, census: dict[str, Any]
    ) -> None:
        super().__init__()
        self.architecture = name
        self.arguments = {"name": name, "registered": registered, "shape": shape, "scaling": scaling, "census": census}
        with named_as(name, registered):
            counted = dataclasses.replace(Census(**census), inputs=Inputs(**census["inputs"]))
            self.module = Classifier(name, Shape(**shape), np.float32(scaling), counted)  # type: ignore[arg-type]

    @classmethod
    def of(cls, name: str, registered: bool, task: GraphTask, seed: int, shape: Shape, fit: Fit) -> GraphModel:
        census = dataclasses.asdict(Census.of(task.of_seed(seed)))
        with seeded(seed):
            model = cls(name, registered, shape._asdict(), task.target_scaling(seed).tolist(), census)
        model.module.load_state_dict(fit.state)
        return model

    def _of_batch(self, graphs: Data) -> Tensor:
        batch = self._checked(graphs)
        if isinstance(self.module.body, SAN):
            sizes = batch.ptr.diff().tolist()
            members = zip(unbatch_edge_index(batch.edge_index, batch.batch, len(sizes)), sizes, strict=True)
            matrices = (to_dense_adj(edges, max_num_nodes=n)[0].fill_diagonal_(0) for edges, n in members)
            each = [spectrum(a.double().cpu().numpy(), normalise=True) for a in matrices]
            batch.pe = torch.from_numpy(np.concatenate(each)).to(batch.batch.device)
        batch.num_nodes = len(batch.batch)
        return self.module(HopShells(self.module.hops)(batch) if self.module.hops else batch)
