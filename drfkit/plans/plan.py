"""A notebook's grid: the cells that its tables show, and the runs that were asked for."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .. import datasets
from ..baselines.nodes import MODELS
from ..mpnndrf.neighbours import REWIRINGS
from ..runs import Cell, Job, Tally, Worker, execute
from ..runs.forced import forcing
from ..runs.processes import in_processes
from .estimates import seconds_a_run
from .request import Request, choose

HETEROPHILIC = ("actor", "cornell", "texas", "wisconsin")
PAPER_GRAPHS = (*HETEROPHILIC, "citeseer", "pubmed", "dblp", "cs")
REAL_GRAPHS = (*PAPER_GRAPHS, "cora")
PAPER_SETS = ("dd", "proteins", "imdb-b", "imdb-m", "cox2", "nci109")
DEMO_SETS = ("demo_classes", "demo_featureless")
DEMO_GRAPHS = ("demo_homophilic", "demo_heterophilic")

# The notebooks whose published runs keep their weights, each with the tables that are neither LRGB nor QM9.
KEEP_WEIGHTS = {"lrgb": (), "qm9": (), "drew_depth": ("ring", "cost")}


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


def graphs_for(
    request: Request,
    published: tuple[str, ...] = PAPER_GRAPHS,
    real: tuple[str, ...] = REAL_GRAPHS,
    generated: tuple[str, ...] = DEMO_GRAPHS,
) -> tuple[list[str], list[str]]:
    """The graphs that the tables show, and those to run. Real and generated graphs never share a report."""
    demo = request.profile == "demo"
    if demo and (named := [name for name in request.datasets if name.lower() in real]):
        raise ValueError(f"{named[0]} is real data, and the demo profile uses none. Set profile to quick or paper.")
    usual = generated if demo else published
    selected = choose("data set", request.datasets, generated if demo else real, usual)
    return list(dict.fromkeys([*usual, *selected])), selected


@functools.cache
def jobs_that_keep_weights(notebook: str) -> dict[str, Job]:
    """A notebook's cells on LRGB and QM9 at their published recipe, by their `repr`."""
    from . import PLANS

    if notebook not in KEEP_WEIGHTS:
        return {}
    with MODELS.built_in_only():
        entries = PLANS[notebook](profile="paper").entries
    return {
        repr(entry.cell): Job(entry.label, entry.cell, entry.seeds, keeps_weights=True)
        for entry in entries
        if entry.protocol not in KEEP_WEIGHTS[notebook]
    }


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
            key = repr(entry.cell)
            jobs.setdefault(
                key, Job(entry.label, entry.cell, entry.seeds, key in jobs_that_keep_weights(self.notebook))
            )
        return list(jobs.values())

    def run(self) -> Tally:
        """Train what has no record yet. If some runs fail, the others finish before `RunsFailed` is raised."""
        if not self.request.force:
            return self._run(since=0)
        with forcing(self.request.out, self.jobs) as since:
            return self._run(since)

    def _run(self, since: float) -> Tally:
        request = self.request
        worker = Worker(request.out, request.device, request.plugins, since, request.gpu)
        if not request.slurm and request.jobs == 1:
            return execute(self.jobs, worker)
        self._check_portable()
        if request.slurm:
            return execute(self.jobs, worker, functools.partial(request.slurm, self.seconds_a_run))
        return execute(self.jobs, worker, functools.partial(in_processes, request.jobs))

    def _check_portable(self) -> None:
        for registry in (MODELS, REWIRINGS):
            for name in registry.added:
                if not self.request.plugins or not Path(registry.files[name]).is_file():
                    raise ValueError(
                        f"Other processes cannot see the {registry.kind} {name!r}. Name its file in plugins."
                    )

    @functools.cached_property
    def _alike(self) -> dict[str, list[Cell]]:
        """For each label, the `quick` profile's cells of the same model and data, with that in the same place first."""
        from . import PLANS

        rows: dict[tuple[str, str], list[Entry]] = {}
        for entry in PLANS[self.notebook](profile="quick").entries:
            rows.setdefault((entry.model, entry.cell.dataset), []).append(entry)

        def alike(entry: Entry) -> list[Cell]:
            row = rows.get((entry.model.removesuffix(" (released)"), entry.cell.dataset), [])
            return [own.cell for own in sorted(row, key=lambda own: own.label != entry.label)]

        return {entry.label: alike(entry) for entry in self.entries}

    def seconds_a_run(self, job: Job) -> float:
        """An estimate, if need be from the `quick` profile's runs of that model on that data. NaN if there are none."""
        return seconds_a_run(job.cell, self.request.out, self._alike[job.label], "cuda" in str(self.request.device))

    def settings(self) -> pd.DataFrame:
        """The settings that will run, a row a setting and a column a model. One that varies lists its values."""
        values: dict[str, dict[str, dict[str, None]]] = {}
        for entry in (entry for entry in self.entries if entry.selected):
            own = entry.cell.settings
            flat = own | own.get("space", {}) | own.get("model", {}) | own.get("tuning", {})
            for name in flat.keys() - {"space", "model", "tuning"}:
                text = ", ".join(map(str, flat[name])) if isinstance(flat[name], list) else str(flat[name])
                values.setdefault(entry.model, {}).setdefault(name, {})[text] = None
        table = {model: {name: " / ".join(seen) for name, seen in own.items()} for model, own in values.items()}
        return pd.DataFrame(table).sort_index().fillna("")
