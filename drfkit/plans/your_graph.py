"""The user's own files. Nothing is recorded or reused, since the files may change between runs."""

import contextlib
import dataclasses
import functools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from .. import checks, kernels
from ..baselines.registry import MODELS
from ..datasets import GraphSet, generate
from ..datasets.splits import MOLECULE_SPLITS
from ..mpnndrf.settings import GraphSearch, Search
from ..own.read import read_graph
from ..runs import Entry, Experiment, Plan, Request, experiment
from ..runs.request import items
from ..searching.train import known_model, own_settings
from ..storage import fingerprint
from ..training.full_graph import Training
from ..training.graph_task import GraphTask, GraphTraining
from ..training.scores import METRICS
from ..training.task import NodeTask
from .shared.searches import Searches

MARK = "source.txt"  # in the folder of a report on the user's own files
RUNS = 5
USUAL_METRICS = {"regression": "rmse", "multilabel": "roc_auc"}  # as MoleculeNet reports them


def example_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two generated towns of 60 people, joined by two edges. A fifth of the labels are empty."""
    rng, towns = np.random.default_rng(0), [generate(60, 0.8, classes=3, degree=4, seed=seed) for seed in (0, 1)]
    y, ids = np.concatenate([town.y for town in towns]), np.array([f"{town}{i:02}" for town in "NS" for i in range(60)])
    pairs = np.concatenate([towns[0].edge_index.T, towns[1].edge_index.T + 60, [[3, 64], [17, 81]]])
    nodes = {"id": ids, "age": (25 + 9 * y + 10 * rng.random(120) * 3).round()}
    nodes["transport"] = np.array(["bike", "bus", "car"])[np.where(rng.random(120) < 0.4, y, rng.integers(3, size=120))]
    nodes["label"] = np.where(rng.random(120) < 0.2, "", np.array(["chess", "choir", "rowing"])[y])
    return pd.DataFrame(ids[pairs[pairs[:, 0] < pairs[:, 1]]], columns=["source", "target"]), pd.DataFrame(nodes)


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")[:30]


@dataclasses.dataclass(frozen=True)
class YourPlan(Plan):
    files: dict[str, Any] = dataclasses.field(default_factory=dict)  # the arguments of `read_graph`
    split: str | None = None  # one that is drawn; a column is among the `files`
    metric: str | None = None
    warnings: list[str] = dataclasses.field(default_factory=list)  # of reading and splitting, for the report

    @property
    def folder(self) -> Path:
        """Each input has its own: other files, labels, split or metric never replace a report."""
        if not self.files:
            return super().folder
        paths = [Path(self.files[name]).expanduser().resolve() for name in ("edges", "nodes") if name in self.files]
        labels, split = self.files.get("label", []), self.split or self.files.get("split")
        key = fingerprint(*map(str, paths), labels, split, self.metric)[:6]
        words = [_word(paths[0].name.partition(".")[0]), *map(_word, labels[:1]), key]
        return super().folder.with_name("-".join([super().folder.name, *filter(None, words)]))

    @property
    def source(self) -> list[str]:
        """A line for each file and option."""
        return [
            f"{name}: {', '.join(value) if isinstance(value, list) else value}" for name, value in self.files.items()
        ]

    @functools.cached_property
    def data(self) -> Data | GraphSet:
        return read_graph(**self.files) if self.files else read_graph(*example_tables())

    @property
    def labelled(self) -> bool:
        return bool(self.data.schema.targets)

    @property
    def search(self) -> dict[str, Any]:
        """The arguments of `drfkit.search`."""
        kind, budget = Search if isinstance(self.data, Data) else GraphSearch, {} if self.files else {"epochs": 60}
        return Searches(kind, self.request.overrides, budget)() | {
            "seeds": self.request.seeds or tuple(range(RUNS if self.files else 3)),
            "device": self.request.device,
            "split": "stratified" if self.split == "random" else self.split,
            "metric": self.metric or USUAL_METRICS.get(self.data.schema.kind),
        }

    @property
    def models(self) -> list[str]:
        """Those to train beside the search: the named ones, or else the plugins'."""
        names = self.request.models or (MODELS.added if self.request.plugins else [])
        return list(dict.fromkeys(known_model(name, isinstance(self.data, Data)) for name in names))

    def training(self, model: str) -> dict[str, Any]:
        """The arguments of `drfkit.train`: the search's splits and budget, and any overrides that the model reads."""
        search, of_nodes = self.search, isinstance(self.data, Data)
        changed = self.request.overrides.keys() & {*vars(Training() if of_nodes else GraphTraining())}
        arguments = {name: search[name] for name in ("seeds", "device", "split", "metric", "epochs", *changed)}
        if "layers" in self.request.overrides and "layers" in own_settings(model, of_nodes):
            arguments["layers"] = max(search["layers"])
        return arguments

    def kernels(self) -> contextlib.AbstractContextManager[None]:
        """The reference's example is over in plain torch before the fast kernels would have compiled."""
        return kernels.plain() if self.of_reference else contextlib.nullcontext()

    def check(self) -> None:
        """Read the files, and refuse what the search would refuse, before any time goes into the diagnosis."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            arguments, of_nodes = self.search, isinstance(self.data, Data)
            if self.models or self.labelled or not of_nodes or self.split or self.metric:
                asked = {name: arguments[name] for name in ("split", "seeds", "metric")}
                (NodeTask if of_nodes else GraphTask)(self.data, device="cpu", **asked)
        self.warnings[:] = dict.fromkeys(str(entry.message) for entry in caught if entry.category is UserWarning)


def _columns(value: Any) -> list[str]:
    """A column's name may end in a bracket, as "logS [mol/l]" does."""
    if isinstance(value, list | tuple):
        return list(map(str, value))
    return items(value if str(value).startswith("[") else str(value).split(","))


class YourGraph(Experiment):
    def __call__(
        self,
        edges: Any = None,
        nodes: Any = None,
        label: Any = None,
        id: Any = None,
        ends: Any = None,
        features: Any = None,
        categorical: Any = None,
        decimal: Any = None,
        encoding: Any = None,
        split: Any = None,
        metric: Any = None,
        ignore: Any = None,
        numeric: Any = None,
        header: Any = True,
        **parameters: Any,
    ) -> YourPlan:
        drawn = str(split).lower() if str(split).lower() in MOLECULE_SPLITS else None
        changed = (
            edges is not None
            or split
            or metric
            or any(parameters.get(name) is not None for name in ("models", "seeds", "overrides", "tag", "plugins"))
        )
        if changed and str(parameters.get("profile")).lower() == "reference":  # that folder is for drfkit's own results
            parameters["profile"] = "demo"
        request = Request.parse(self.budgets, **parameters)
        texts = {"edges": edges, "nodes": nodes, "id": id, "decimal": decimal, "encoding": encoding}
        texts |= {} if drawn else {"split": split}
        lists = {"label": label, "ends": ends, "features": features, "ignore": ignore}
        lists |= {"categorical": categorical, "numeric": numeric}
        files: dict[str, Any] = {name: str(value) for name, value in texts.items() if value is not None}
        files |= {name: _columns(value) for name, value in lists.items() if value is not None}
        if checks.known("value for header", header, ("true", "false")) == "false":
            files["header"] = False
        if files and edges is None:
            raise ValueError(f"{next(iter(files))} needs edges, the path of the edge table.")
        metric = metric and checks.known("metric", metric, METRICS)
        plan = YourPlan(self, request, [], files, drawn, metric)
        if not files and (plan.folder / MARK).exists():  # the example never replaces someone's predictions
            plan = dataclasses.replace(plan, request=dataclasses.replace(request, tag=f"{request.tag}example"))
        plan.check()
        return plan


@experiment("Your graph", kind=YourGraph)
def your_graph(request: Request) -> list[Entry]:
    return []
