"""A notebook's grid: the cells that its tables show, and the runs that were asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .. import datasets
from ..runs import Cell, Job, Tally, execute
from .request import Request, choose

PAPER_GRAPHS = ("actor", "cornell", "texas", "wisconsin", "citeseer", "pubmed", "dblp", "cs")


class Entry(NamedTuple):
    """A place in a table. One that is not `selected` still shows the records that it has."""

    model: str  # the row's title
    protocol: str
    cell: Cell
    seeds: tuple[int, ...]
    selected: bool


def graphs_for(request: Request) -> tuple[list[str], list[str]]:
    """The graphs that the tables show, and those to run. Real and generated graphs never share a report."""
    demo = request.profile == "demo"
    if demo and (real := [name for name in request.datasets if name.lower() in datasets.REAL]):
        raise ValueError(f"{real[0]} is real data, and the demo profile uses none. Set profile to quick or paper.")
    usual = tuple(datasets.DEMO) if demo else PAPER_GRAPHS
    selected = choose("data set", request.datasets, datasets.DEMO if demo else datasets.REAL, usual)
    return list(dict.fromkeys([*usual, *selected])), selected


@dataclass(frozen=True)
class Plan:
    notebook: str
    request: Request
    entries: list[Entry]
    tables: list[str]
    budget: str  # in words, for the report

    @property
    def folder(self) -> Path:
        """Where the report goes."""
        name = f"{self.notebook}-{self.request.tag}" if self.request.tag else self.notebook
        return self.request.out / self.request.profile / name

    @property
    def jobs(self) -> list[Job]:
        return [
            Job(", ".join(filter(None, (datasets.title(cell.dataset), model, protocol))), cell, seeds)
            for model, protocol, cell, seeds, selected in self.entries
            if selected
        ]

    def run(self) -> Tally:
        """Train what has no record yet."""
        return execute(self.jobs, self.request.out, self.request.device, self.request.force)

    def settings(self) -> pd.DataFrame:
        """The settings that will run, a column a model. The split belongs to the protocol, and is left out."""
        columns = {}
        for entry in self.entries:
            flat = entry.cell.settings | entry.cell.settings.get("space", {})
            columns[entry.model] = {
                name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
                for name, value in flat.items()
                if name not in ("split", "space")
            }
        return pd.DataFrame({model: column for model, column in columns.items() if column}).fillna("")
