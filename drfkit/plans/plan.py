"""A notebook's grid: the cells that its tables show, and the runs that were asked for."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .. import datasets
from ..runs import Cell, Job, Tally, execute
from .request import Request, choose

PAPER_GRAPHS = ("actor", "cornell", "texas", "wisconsin", "citeseer", "pubmed", "dblp", "cs")
REAL_GRAPHS = (*PAPER_GRAPHS, "cora")
DEMO_GRAPHS = ("demo_homophilic", "demo_heterophilic")


class Entry(NamedTuple):
    """A place in a table. One that is not `selected` still shows the records that it has."""

    model: str  # the row's title
    protocol: str
    cell: Cell
    seeds: tuple[int, ...]
    selected: bool
    column: str
    score: str  # which of a record's scores the table shows

    @property
    def label(self) -> str:
        place = (
            f"{self.protocol} {self.column}" if self.column.isdigit() or self.protocol == "mixing" else self.protocol
        )
        return ", ".join(filter(None, (datasets.title(self.cell.dataset), self.model, place)))


def added_name(name: str, taken: Collection[str]) -> str:
    if name.lower() in taken:
        raise ValueError(f"A registered model cannot be called {name!r}: a built-in row has that name.")
    return name


def graphs_for(request: Request, published: tuple[str, ...] = PAPER_GRAPHS) -> tuple[list[str], list[str]]:
    """The graphs that the tables show, and those to run. Real and generated graphs never share a report."""
    demo = request.profile == "demo"
    if demo and (real := [name for name in request.datasets if name.lower() in REAL_GRAPHS]):
        raise ValueError(f"{real[0]} is real data, and the demo profile uses none. Set profile to quick or paper.")
    usual = DEMO_GRAPHS if demo else published
    selected = choose("data set", request.datasets, DEMO_GRAPHS if demo else REAL_GRAPHS, usual)
    return list(dict.fromkeys([*usual, *selected])), selected


@dataclass(frozen=True)
class Plan:
    notebook: str
    request: Request
    entries: list[Entry]
    budget: str  # in words, for the report

    @property
    def folder(self) -> Path:
        """Where the report goes."""
        name = f"{self.notebook}-{self.request.tag}" if self.request.tag else self.notebook
        return self.request.out / self.request.profile / name

    @property
    def jobs(self) -> list[Job]:
        """Entries that show different scores of the same runs make one job."""
        jobs: dict[str, Job] = {}
        for entry in (entry for entry in self.entries if entry.selected):
            jobs.setdefault(repr(entry.cell), Job(entry.label, entry.cell, entry.seeds))
        return list(jobs.values())

    def run(self) -> Tally:
        """Train what has no record yet."""
        return execute(self.jobs, self.request.out, self.request.device, self.request.force)

    def settings(self) -> pd.DataFrame:
        """The settings that will run, a row a setting and a column a model. One that varies lists its values."""
        values: dict[str, dict[str, dict[str, None]]] = {}
        for entry in (entry for entry in self.entries if entry.selected):
            flat = entry.cell.settings | entry.cell.settings.get("space", {}) | entry.cell.settings.get("model", {})
            for name in flat.keys() - {"space", "model"}:
                text = ", ".join(map(str, flat[name])) if isinstance(flat[name], list) else str(flat[name])
                values.setdefault(entry.model, {}).setdefault(name, {})[text] = None
        table = {model: {name: " / ".join(seen) for name, seen in own.items()} for model, own in values.items()}
        return pd.DataFrame(table).sort_index().fillna("")
