"""A trained architecture as an ordinary torch module, for the nodes of one graph or for whole graphs."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from .. import checks
from ..datasets import GraphSet
from ..datasets.collect import fields_of
from ..datasets.molecules import ATOM_VALUES, BOND_VALUES
from ..datasets.scaling import Scaling, scaled
from ..layers.graph_inputs import Inputs, Norm, Readout
from ..own import migration
from ..own.predictions import Answers
from ..own.schema import Schema
from ..storage import atomic
from ..training.lockstep import Streams
from .neighbours import Unlabelled, neighbourhoods
from .space import Architecture, Space
from .supernet import Encoder, Supernet, node_classifier

FORMAT = 2
GRAPHS_AT_ONCE = 512


class Saveable(nn.Module):
    """Saved with the weights: `answers`, what its scores mean; `names`, which may list the `classes` and `features` in
    words; and the `schema` of the tables that it was trained on, if any.
    """

    architecture: Architecture | None
    arguments: dict[str, Any]

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, list[str]] = {}
        self.answers: Answers | None = None
        self.schema: Schema | None = None

    def scores(self, *inputs: Any) -> Tensor:
        """[rows, outputs]: one for each class or target of `answers`."""
        raise NotImplementedError

    def forward(self, *inputs: Any, **named: Any) -> Tensor:
        scores = self.scores(*inputs, **named)
        return self.answers.by_class_number(scores) if self.answers else scores

    def _check_schema(self, data: Any) -> None:
        schema, names = Schema.of(data), getattr(data, "feature_names", None)
        if schema and self.schema:
            alike = schema.reads_like(self.schema)
        else:
            alike = names is None or self.names.get("features", names) == names
        if not alike:
            raise ValueError("The graph's features are not those of training. Read it with read_graph(like=model).")

    def _about(self, data: Any) -> tuple[list[str] | None, Tensor | None]:
        """The rows' ids and labels, as `read_graph` left them."""
        raise NotImplementedError

    def predictions(self, data: Any) -> pd.DataFrame:
        """A row for each node or graph: its id, the prediction, and each probability. `drfkit predict` writes this.

        A table that was read with `like=model`, and has labels, also gets them as a column.
        """
        if not self.answers:
            raise ValueError("This model does not say what kind of task it learned. Call model(data) for its scores.")
        training = self.training
        try:
            with torch.no_grad():
                scores = self.eval().scores(data).float().cpu()
        finally:
            self.train(training)
        (ids, y), schema, names = self._about(data), Schema.of(data), self.names.get("classes")
        labels = None
        if y is not None and schema and self.schema and schema.targets == self.schema.targets:
            known = y >= 0 if self.answers.kind == "class" else ~y.isnan()
            labels, names = y.cpu().numpy() if known.any() else None, data.class_names
        return self.answers.table(scores, ids, names, self.schema, labels)

    def _migrate(self) -> None:
        """Work out `answers` and `schema`, which format 1 lacks."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        return str(self.architecture)

    def save(self, path: str | Path) -> None:
        """Write the architecture and weights. The file holds no code."""
        about = {"format": FORMAT, "kind": type(self).__name__, "arguments": self.arguments, "names": self.names}
        about["answers"] = self.answers and dataclasses.asdict(self.answers)
        about["schema"] = self.schema and self.schema.as_dict()
        with atomic(Path(path)) as temporary:
            torch.save(about | {"weights": self.state_dict()}, temporary)

    @staticmethod
    def load(path: str | Path) -> "MpnnDRF | GraphMpnnDRF":
        """Read what `save` wrote, of either kind, on the CPU and in evaluation mode."""
        with Path(path).open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                version, arguments, weights = saved["format"], saved["arguments"], saved["weights"]
            except Exception as error:
                raise ValueError(f"{path} is damaged, or was not written by MpnnDRF.save.") from error
        if version > FORMAT:
            raise ValueError(f"{path} has model format {version}, but this drfkit reads up to {FORMAT}. Upgrade it.")
        with torch.random.fork_rng(devices=[]):
            model = (GraphMpnnDRF if saved.get("kind") == "GraphMpnnDRF" else MpnnDRF)(**arguments)
        model.load_state_dict(weights)
        model.names = saved.get("names", {})
        if version == 1:
            model._migrate()
        else:
            model.answers = saved["answers"] and Answers(**saved["answers"])
            model.schema = saved["schema"] and Schema.from_dict(saved["schema"])
        return model.eval()


class MpnnDRF(Saveable):
    """One fixed member of the space. `model(data)` or `model(x, edge_index)` gives [n, classes] or [n, targets].

    It rewires whichever graph it is given, so it applies to any graph with the same features. `scaling` is the
    [centre, spread] that it takes from each, and `target_scaling` those that a regression gives back to each target.
    """

    def __init__(
        self,
        architecture: Architecture | str,
        features: int,
        classes: int,
        *,
        hidden: int = 64,
        width: int | None = None,
        dropout: float = 0.5,
        k: int | None = None,
        seed: int = 0,
        scaling: Scaling | None = None,
        target_scaling: Scaling | None = None,
    ) -> None:
        super().__init__()
        self.architecture, self.k = Architecture.parse(architecture), k
        self.space = Space.around([self.architecture])
        shape: dict[str, Any] = {"hidden": hidden, "width": width, "dropout": dropout}
        self.arguments = {"architecture": str(architecture), "features": features, "classes": classes, "k": k, **shape}
        self.arguments |= {"scaling": scaling} if scaling else {}
        self.arguments |= {"target_scaling": target_scaling} if target_scaling else {}
        self.answers, layers = Answers("class", tuple(range(classes))), len(self.architecture.layers)
        self.net = node_classifier(Streams([seed]), features, classes, layers, self.space, [self.architecture], **shape)

    def _migrate(self) -> None:
        if features := self.names.get("features"):
            classes, scaling = self.names.get("classes", []), self.arguments.get("scaling")
            self.schema = migration.schema_of_nodes(features, classes, scaling)

    def _about(self, data: Data) -> tuple[list[str] | None, Tensor | None]:
        return getattr(data, "node_ids", None), data.y

    def scores(self, x: Tensor | Data, edge_index: Tensor | None = None) -> Tensor:
        if isinstance(x, Data):
            self._check_schema(x)
            x, edge_index = x.x, x.edge_index
        x = checks.features(x, self.net.gate.dtype)
        if (scaling := self.arguments.get("scaling")) and x.size(1) == len(scaling[0]):
            x = checks.features(scaled(x, scaling), x.dtype)
        graph = Unlabelled(x, checks.edges(edge_index, len(x)), self.k, remember=False)
        scores = self.net(x, neighbourhoods([graph], self.space.neighbours, self.space.weights))[0].T
        if target_scaling := self.arguments.get("target_scaling"):
            centre, spread = scores.new_tensor(target_scaling)
            return scores * spread + centre
        return scores


class GraphMpnnDRF(Saveable):
    """The same space between `Inputs` and `Readout`. For a graph, batch or data set, it gives [graphs, outputs].

    It is a supernet of `space` at depth `layers` if it has no architecture. Training hands it each batch's
    `neighbourhoods`; any other batch is rewired here, graph by graph.
    """

    hops = 0

    def __init__(
        self,
        architecture: Architecture | str | None,
        inputs: dict[str, Any],
        outputs: int,
        *,
        hidden: int,
        width: int,
        dropout: float,
        k: int | None = None,
        seed: int = 0,
        space: Space | None = None,
        layers: int = 0,
        tau: float = 0.5,
    ) -> None:
        super().__init__()
        self.architecture = fixed = None if architecture is None else Architecture.parse(architecture)
        self.inputs, self.k, self.space = Inputs(**inputs), k, space or Space.around([fixed] if fixed else [])
        shape = {"hidden": hidden, "width": width, "dropout": dropout, "k": k}
        self.arguments = {"architecture": str(architecture), "inputs": inputs, "outputs": outputs, **shape}
        encoder = Encoder(Streams([seed]), self.inputs.width, hidden, width, dropout=0)
        depth, members = (len(fixed.layers), [fixed]) if fixed else (layers, None)
        self.net = Supernet(encoder, nn.Identity(), width, depth, self.space, members, tau)
        self.readout = Readout(width, outputs, hidden, dropout)
        for norm in (module for module in self.readout.modules() if isinstance(module, Norm)):
            norm.by_batch = not fixed
        self.centre, self.spread = nn.Buffer(torch.zeros(outputs)), nn.Buffer(torch.ones(outputs))  # of a regression

    def _rewired(self, graphs: Data) -> Data:
        fields = {name: torch.from_numpy(values) for name, values in fields_of(graphs).items()}
        ptr = torch.from_numpy(checks.boundaries(graphs.batch, len(fields["x"])))
        fields |= {"edge_index": fields["edge_index"].T, "ptr": ptr, "batch": torch.repeat_interleave(ptr.diff())}
        batch = Data(**fields).to(self.centre.device)
        part = Unlabelled(self.inputs(batch), batch.edge_index, self.k, batch.batch, remember=False)
        batch.neighbourhoods = neighbourhoods([part], self.space.neighbours, self.space.weights)
        return batch

    def _migrate(self) -> None:
        outputs, classes = len(self.centre), self.names.get("classes", [])
        if classes:
            self.answers = Answers("class", tuple(range(outputs)))
        elif outputs == 1 or self.centre.any() or (self.spread != 1).any():
            self.answers = Answers("regression", targets=tuple(map(str, range(outputs))))
        widths = [len(columns) for columns in (self.inputs.nodes, self.inputs.edges) if isinstance(columns, list)]
        if widths == [len(ATOM_VALUES), len(BOND_VALUES)]:
            self.schema = migration.schema_of_molecules(classes, outputs)

    def _about(self, data: Any) -> tuple[list[str] | None, Tensor | None]:
        if not isinstance(data, GraphSet) or not data.ids:
            return None, None
        return [data.ids[number] for number in data.indices()], data.tensors["y"][list(data.indices())]

    def _batches(self, graphs: Any) -> Iterator[Data]:
        if not hasattr(graphs, "__getitem__") or isinstance(graphs, str | dict | Tensor) or not len(graphs):
            raise ValueError(f"The model takes a PyG Data object, or a data set or list of them, not {graphs!r:.60}.")
        for first in range(0, len(graphs), GRAPHS_AT_ONCE):
            members = np.arange(first, min(first + GRAPHS_AT_ONCE, len(graphs)))
            if isinstance(graphs, GraphSet):
                yield graphs.batch(np.asarray(graphs.indices())[members])
            else:
                yield Batch.from_data_list([graphs[number] for number in members.tolist()], exclude_keys=["y"])

    def scores(self, graphs: Any) -> Tensor:
        if not isinstance(graphs, Data):
            return torch.cat([self.scores(batch) for batch in self._batches(graphs)])
        batch = graphs if "neighbourhoods" in graphs else self._rewired(graphs)
        if self.training and not self.architecture:  # from torch's generator, which each epoch seeds
            self.net.streams.generators = Streams([int(torch.randint(2**62, ()))]).generators
        h = self.net(self.inputs(batch).to(self.centre.dtype), batch.neighbourhoods)[0].T
        return self.readout(h, batch) * self.spread + self.centre
