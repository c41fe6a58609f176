"""The user's own files. Nothing is recorded or reused, since the files may change between runs."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from ..datasets import GraphSet, generate
from ..datasets.own import read_graph
from ..nas.settings import GraphSearch, Search
from .plan import Plan
from .request import Request, items
from .searches import Searches

MARK = "source.txt"  # in the folder of a report on the user's own files
RUNS = 5


def example_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two generated towns of 60 people, joined by two edges. A fifth of the labels are empty."""
    rng, towns = np.random.default_rng(0), [generate(60, 0.8, classes=3, degree=4, seed=seed) for seed in (0, 1)]
    y, ids = np.concatenate([town.y for town in towns]), np.array([f"{town}{i:02}" for town in "NS" for i in range(60)])
    pairs = np.concatenate([towns[0].edge_index.T, towns[1].edge_index.T + 60, [[3, 64], [17, 81]]])
    nodes = {"id": ids, "age": (25 + 9 * y + 10 * rng.random(120) * 3).round()}
    nodes["transport"] = np.array(["bike", "bus", "car"])[np.where(rng.random(120) < 0.4, y, rng.integers(3, size=120))]
    nodes["label"] = np.where(rng.random(120) < 0.2, "", np.array(["chess", "choir", "rowing"])[y])
    return pd.DataFrame(ids[pairs[pairs[:, 0] < pairs[:, 1]]], columns=["source", "target"]), pd.DataFrame(nodes)


@dataclasses.dataclass(frozen=True)
class OwnPlan(Plan):
    files: dict[str, Any] = dataclasses.field(default_factory=dict)  # the arguments of `read_graph`

    @functools.cached_property
    def data(self) -> Data | GraphSet:
        return read_graph(**self.files) if self.files else read_graph(*example_tables())

    @property
    def search(self) -> dict[str, Any]:
        """The arguments of `drfkit.search`."""
        kind, budget = Search if isinstance(self.data, Data) else GraphSearch, {} if self.files else {"epochs": 60}
        seeds = self.request.seeds or tuple(range(RUNS if self.files else 3))
        return Searches(kind, self.request.overrides, budget)() | {"seeds": seeds, "device": self.request.device}


def your_graph(
    edges: Any = None,
    nodes: Any = None,
    label: Any = None,
    id: Any = None,
    ends: Any = None,
    features: Any = None,
    categorical: Any = None,
    decimal: Any = None,
    encoding: Any = None,
    **parameters: Any,
) -> OwnPlan:
    request = Request.parse(**parameters)
    texts = {"edges": edges, "nodes": nodes, "label": label, "id": id, "decimal": decimal, "encoding": encoding}
    lists = {"ends": ends, "features": features, "categorical": categorical}
    files: dict[str, Any] = {name: str(value) for name, value in texts.items() if value is not None}
    files |= {name: items(value) for name, value in lists.items() if value is not None}
    if files and edges is None:
        raise ValueError(f"{next(iter(files))} needs edges, the path of the edge table.")
    plan = OwnPlan("your_graph", request, [], "Your files." if files else "A generated example.", files)
    if not files and (plan.folder / MARK).exists():  # the example never overwrites someone's predictions
        plan = dataclasses.replace(plan, request=dataclasses.replace(request, tag=f"{request.tag}example"))
    plan.search  # noqa: B018  (reads the files and checks the overrides, before any kernel starts)
    return plan
