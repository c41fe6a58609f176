"""What every trained model can do: score new data, make a table of predictions, and be saved."""

import dataclasses
import importlib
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
from ..datasets.scaling import scaled
from ..own.predictions import Answers
from ..own.schema import Schema
from ..storage import atomic

FORMAT = 2
GRAPHS_AT_ONCE = 512
HOMES = {  # of each kind that a file may name
    "MpnnDRF": "mpnndrf.model",
    "GraphMpnnDRF": "mpnndrf.model",
    "NodeModel": "baselines.trained",
    "GraphModel": "baselines.trained",
    "Ensemble": "searching.ensemble",
}


def untrained(kind: str, arguments: dict[str, Any]) -> Saveable:
    home = importlib.import_module(f"..{HOMES[checks.known('kind of model', kind, HOMES)]}", __package__)
    with torch.random.fork_rng(devices=[]):
        return getattr(home, kind)(**arguments)


class Saveable(nn.Module):
    """Saved with the weights: `answers`, what its scores mean; `names`, which may list the `classes` and `features` in
    words; and the `schema` of the tables that it was trained on, if any.
    """

    architecture: Any  # what it is, in a line of text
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
    def load(path: str | Path) -> Saveable:
        """Read what `save` wrote, of any kind, on the CPU and in evaluation mode."""
        with Path(path).open("rb") as file:
            try:
                saved = torch.load(file, map_location="cpu", weights_only=True)
                version, arguments, weights = saved["format"], saved["arguments"], saved["weights"]
            except Exception as error:
                raise ValueError(f"{path} is damaged, or was not written by MpnnDRF.save.") from error
        if version > FORMAT:
            raise ValueError(f"{path} has model format {version}, but this drfkit reads up to {FORMAT}. Upgrade it.")
        model = untrained(saved.get("kind", "MpnnDRF"), arguments)
        model.load_state_dict(weights)
        model.names = saved.get("names", {})
        if version == 1:
            model._migrate()
        else:
            model.answers = saved["answers"] and Answers(**saved["answers"])
            model.schema = saved["schema"] and Schema.from_dict(saved["schema"])
        return model.eval()


class OnOneGraph(Saveable):
    """`model(data)` or `model(x, edge_index)` gives [n, classes] or [n, targets], on any graph with the same features.

    Among its `arguments`, `scaling` is the [centre, spread] that it takes from each feature, and `target_scaling` those
    that a regression gives back to each target.
    """

    def _about(self, data: Data) -> tuple[list[str] | None, Tensor | None]:
        return getattr(data, "node_ids", None), data.y

    def _of_nodes(self, x: Tensor, edge_index: Tensor) -> Tensor:
        raise NotImplementedError

    def scores(self, x: Tensor | Data, edge_index: Tensor | None = None) -> Tensor:
        if isinstance(x, Data):
            self._check_schema(x)
            x, edge_index = x.x, x.edge_index
        x = checks.features(x, next(self.parameters()).dtype)
        if x.size(1) != self.arguments["features"]:
            raise ValueError(f"x has {x.size(1)} features, but the model takes {self.arguments['features']}.")
        if scaling := self.arguments.get("scaling"):
            x = checks.features(scaled(x, scaling), x.dtype)
        scores = self._of_nodes(x, checks.edges(edge_index, len(x)))
        if target_scaling := self.arguments.get("target_scaling"):
            centre, spread = scores.new_tensor(target_scaling)
            return scores * spread + centre
        return scores


class OnSets(Saveable):
    """For a graph, a batch or a data set, it gives [graphs, outputs]."""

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

    def _checked(self, graphs: Data) -> Data:
        """As training has its batches, on the model's device."""
        fields = {name: torch.from_numpy(values) for name, values in fields_of(graphs).items()}
        ptr = torch.from_numpy(checks.boundaries(graphs.batch, len(fields["x"])))
        fields |= {"edge_index": fields["edge_index"].T, "ptr": ptr, "batch": torch.repeat_interleave(ptr.diff())}
        return Data(**fields).to(next(self.parameters()).device)

    def _of_batch(self, graphs: Data) -> Tensor:
        raise NotImplementedError

    def scores(self, graphs: Any) -> Tensor:
        return (
            self._of_batch(graphs)
            if isinstance(graphs, Data)
            else torch.cat([*map(self._of_batch, self._batches(graphs))])
        )
