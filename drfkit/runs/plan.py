"""A notebook's grid: the cells that its tables show, and the runs that were asked for."""

import functools
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..baselines.registry import MODELS
from ..locations import REFERENCE, is_reference
from ..mpnndrf.neighbours import REWIRINGS
from .errors import Interrupted
from .estimates import seconds_a_run
from .execute import Tally, execute
from .forced import forcing
from .frames import Entry, best_budget
from .procedure import PROCEDURES
from .processes import in_processes
from .records import Cell
from .request import REFERENCE_PROFILE, Request
from .worker import Job, Worker

if TYPE_CHECKING:
    from .experiment import Experiment


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    request: Request
    entries: list[Entry]

    @property
    def of_reference(self) -> bool:
        return self.request.profile == REFERENCE_PROFILE

    @property
    def folder(self) -> Path:
        """Where the report goes."""
        name = "-".join(filter(None, (self.experiment.name, self.request.tag)))
        if self.of_reference and is_reference(self.request.out):
            return self.request.out / name
        return self.request.out / self.request.profile / name

    @property
    def jobs(self) -> list[Job]:
        """Entries that show the same runs make one job."""
        jobs: dict[Any, Job] = {}
        for entry in (entry for entry in self.entries if entry.selected):
            job = jobs.get(entry.cell.key) or Job(entry.label, entry.cell, (), entry.keeps_weights)
            jobs[entry.cell.key] = job._replace(seeds=tuple(dict.fromkeys([*job.seeds, *map(int, entry.seeds)])))
        return list(jobs.values())

    def evidence(self) -> pd.DataFrame:
        """The plan's runs so far or, under the reference profile, those of the project at every budget."""
        if self.of_reference:
            return self.experiment.evidence(REFERENCE)
        request = self.request
        return self.experiment.runs_of(request.profile, self.entries, request.out, bool(request.overrides))

    def runs(self) -> pd.DataFrame:
        """The `evidence`, with each cell at its best budget only."""
        return best_budget(self.evidence())

    def run(self) -> Tally:
        """Train what has no record yet. If some runs fail, the others finish before `RunsFailed` is raised."""
        self._check_current()
        try:
            with forcing(self.request.out, self.jobs) if self.request.force else nullcontext(0) as since:
                return self._run(since)
        except KeyboardInterrupt as interrupt:
            raise Interrupted(self.request.out).with_traceback(interrupt.__traceback__) from None

    def _check_current(self) -> None:
        """In a notebook, code may be edited after the plan is made. It must neither use nor write the old records."""
        for job in self.jobs:
            cell = job.cell
            today = PROCEDURES.get(cell.procedure.kind, cell.procedure).revisions_of(cell.method, cell.settings)
            if today != cell.revisions:
                raise ValueError(f"The code of {job.label} has changed. Run the cell that makes the plan again.")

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
        """For each label, the cells of that model and data at every budget, with those in the same place first."""
        rows: dict[tuple[str, str], list[Entry]] = {}
        for profile in self.experiment.real_profiles:
            for entry in self.experiment.entries(profile):
                rows.setdefault((entry.stands_for or entry.model, entry.cell.dataset), []).append(entry)

        def alike(entry: Entry) -> list[Cell]:
            row = rows.get((entry.stands_for or entry.model, entry.cell.dataset), [])
            same_kind = (other for other in row if other.cell.procedure.kind == entry.cell.procedure.kind)
            return [other.cell for other in sorted(same_kind, key=lambda other: other.place != entry.place)]

        return {entry.label: alike(entry) for entry in self.entries}

    def seconds_a_run(self, job: Job) -> float:
        """An estimate, if need be from runs of that model on that data at another budget. NaN if there are none."""
        return seconds_a_run(job.cell, self.request.out, self._alike[job.label], "cuda" in str(self.request.device))

    def settings(self) -> pd.DataFrame:
        """A row a setting and a column a model: of what will run, or of what the reference ran."""
        if self.of_reference:
            ran = self.runs().query("note == ''").drop_duplicates("entry")
            chosen = list(zip(ran.model, ran.settings, strict=True))
        else:
            chosen = [(entry.model, entry.cell.settings) for entry in self.entries if entry.selected]
        values: dict[str, dict[str, dict[str, None]]] = {}
        for model, settings in chosen:
            for name, value in _flat(settings).items():
                text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
                values.setdefault(model, {}).setdefault(name, {})[text] = None
        table = {model: {name: " / ".join(seen) for name, seen in row.items()} for model, row in values.items()}
        return pd.DataFrame(table).sort_index().fillna("")


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value) if isinstance(value, dict) else {name: value}
    return flat
