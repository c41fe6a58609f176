"""The registry of experiments. Each is a grid of entries at several budgets, and may judge a paper's claims."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import checks
from ..baselines.registry import MODELS
from ..locations import REFERENCE, is_reference
from ..mpnndrf.neighbours import REWIRINGS
from .frames import Entry, runs_frame
from .plan import Plan
from .records import Record, reading_once
from .request import PROFILES, REFERENCE_PROFILE, Request

Grid = Callable[[Request], Iterable[Entry]]


@dataclass(frozen=True, eq=False)
class Experiment:
    """Called with a notebook's parameters, it gives the `Plan`.

    budgets:      each profile's recipe in words, from the smallest to the published one
    paper, rank:  whose claims it judges, and its place on the scoreboard
    claims:       the verdicts, from the `evidence`
    numbers:      the published numbers with ours and their verdicts, likewise
    also_whole:   whether an entry's runs at a smaller budget amount to the published recipe
    """

    name: str
    grid: Grid
    title: str
    budgets: dict[str, str] = field(default_factory=lambda: dict.fromkeys(PROFILES, ""))
    paper: str = ""
    rank: int = 0
    claims: Callable[[pd.DataFrame], Sequence[Any]] | None = None
    numbers: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    also_whole: Callable[[Entry, list[Record]], bool] = lambda entry, records: False

    def __call__(self, **parameters: Any) -> Plan:
        request = Request.parse(self.budgets, **parameters)
        if request.profile == REFERENCE_PROFILE and self.grid.__module__ == "__main__":
            profiles = ", ".join(self.budgets)
            raise ValueError(f"drfkit has no results of {self.name} to show. Set profile to one of: {profiles}.")
        entries = [] if request.profile == REFERENCE_PROFILE else list(self.grid(request))
        if twice := [label for label, count in Counter(entry.label for entry in entries).items() if count > 1]:
            raise ValueError(f"Several entries are {twice[0]!r}. Give each a model or a place of its own.")
        for entry in entries:
            _ = entry.cell.stem  # fixed now, since a plugin may yet be edited or take a built-in model's name
        return Plan(self, request, entries)

    @property
    def real_profiles(self) -> list[str]:
        """From the published recipe down."""
        return [profile for profile in reversed(self.budgets) if profile != "demo"]

    @functools.cache  # noqa: B019, as experiments are few and live as long as the process
    def entries(self, profile: str) -> list[Entry]:
        """Under unchanged settings, and with no plugin."""
        with MODELS.built_in_only(), REWIRINGS.built_in_only():
            return self(profile=profile, out=REFERENCE).entries

    @reading_once()
    def runs_of(self, profile: str, entries: list[Entry], out: Path, overridden: bool = False) -> pd.DataFrame:
        """A run is `whole` if it follows the published recipe, whichever profile asked for it."""
        if profile == "demo" or overridden:
            return runs_frame(entries, out, profile, lambda entry, records: False)
        if profile == self.real_profiles[0]:
            return runs_frame(entries, out, profile, lambda entry, records: True)
        full = {entry.cell.key for entry in self.entries(self.real_profiles[0])}
        return runs_frame(
            entries, out, profile, lambda entry, records: entry.cell.key in full or self.also_whole(entry, records)
        )

    @reading_once()
    def evidence(self, out: Path) -> pd.DataFrame:
        """The runs in `out` on real data under unchanged settings. One appears for each budget that asks for it."""
        out = REFERENCE if is_reference(out) else out
        frames = [self.runs_of(profile, self.entries(profile), out) for profile in self.real_profiles]
        runs = pd.concat(frames or [self.runs_of("demo", [], out)], ignore_index=True)
        return runs.assign(planned=runs.groupby("entry").planned.transform("first"))

    @functools.cached_property
    def _published(self) -> pd.DataFrame:
        file = Path(inspect.getfile(self.grid)).with_suffix(".csv")
        return pd.read_csv(file, dtype={"table": str})

    @property
    def published(self) -> pd.DataFrame:
        """The paper's numbers, from the CSV beside the module: table, dataset, model, published, published_std..."""
        return self._published.copy()


EXPERIMENTS: dict[str, Experiment] = {}


def experiment(title: str, kind: type[Experiment] = Experiment, **details: Any) -> Callable[[Grid], Experiment]:
    """Decorate a function that yields the entries of a `Request`. Its name is that of the report's folder."""
    if callable(title):
        raise ValueError('An experiment needs a title for its report, as in @experiment("Does depth help?").')

    def register(grid: Grid) -> Experiment:
        name = checks.name("experiment", grid.__name__)
        if name in EXPERIMENTS and EXPERIMENTS[name].grid.__module__ != grid.__module__:
            raise ValueError(f"There is already an experiment named {name!r}. Choose another name.")
        EXPERIMENTS[name] = kind(name, grid, title, **details)
        return EXPERIMENTS[name]

    return register
