"""The rows of MpnnDRF's tables under the user's overrides, with those of the user's own parts."""

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields
from typing import Any, NamedTuple

from ... import checks
from ...baselines.registry import MODELS
from ...mpnndrf.neighbours import added_mechanisms, mechanism
from ...mpnndrf.settings import Search
from ...mpnndrf.space import DIMENSIONS, Space
from ...runs import Cell, Entry, Procedure, Request
from ...runs.request import items
from ...training.full_graph import Training
from .classification import graph_baseline, graph_search, node_baseline, node_search
from .overrides import added_name, refuse_unread
from .rows import RowName, rows_for

PAPER_SEARCH, DEFAULT_SEARCH = "MpnnDRF", "drfkit's default search"


class Row(NamedTuple):
    title: str
    procedure: Procedure
    method: str
    settings: dict[str, Any]

    def cell(self, dataset: str, split: str) -> Cell:
        return Cell(self.procedure, self.method, dataset, {"split": split, **self.settings})

    def on(self, name: RowName) -> Row:
        """On the rewiring in `name`, if any. MpnnDRF has it as its only neighbour mechanism."""
        if name.rewiring is None:
            return self
        if self.procedure in (node_baseline, graph_baseline):
            return self._replace(title=name.title(self.title), settings=self.settings | {"rewiring": name.rewiring})
        if self.procedure not in (node_search, graph_search):
            raise ValueError(f"{name.backbone} takes no rewiring. Put a baseline, your model or mpnndrf before the +.")
        space = self.settings["space"] | {"neighbours": [mechanism(name.rewiring)]}
        return self._replace(title=f"{self.title} on {name.rewiring}", settings=self.settings | {"space": space})


Rows = dict[str, Row]  # by the name that `models` knows it by


class Searches:
    """Settings of one `kind`, under a profile's `budget` and the overrides. A strategy names a row, so it is fixed."""

    def __init__(self, kind: type[Search], overrides: dict[str, Any], budget: dict[str, Any]) -> None:
        free = [field.name for field in fields(kind) if field.name not in ("strategy", "space", "metric")]
        legal = [*free, *(field.name for field in fields(Space))]
        named = {checks.known("setting", name, legal): value for name, value in overrides.items()}
        self.kind, self.budget = kind, budget
        self.changes = {name: value for name, value in named.items() if name in free}
        self.space = {
            name: items(value or "none") if name in DIMENSIONS else value
            for name, value in named.items()
            if name not in free
        }

    def __call__(self, only: dict[str, Any] | None = None, **fixed: Any) -> dict[str, Any]:
        return self.kind(**self.budget | fixed | self.changes, space=Space.of(self.space | (only or {}))).as_dict()

    def training(self, shared: type[Training]) -> dict[str, Any]:
        """Those that the baselines have too."""
        settings = self()
        return {field.name: settings[field.name] for field in fields(shared)}

    def rows(self, procedure: Procedure, depths: list[int]) -> Rows:
        """The paper's search at these depths, and the default one."""
        rows = {"mpnndrf_paper": Row(PAPER_SEARCH, procedure, "mpnndrf", self(strategy="paper", layers=depths))}
        rows["mpnndrf"] = Row(DEFAULT_SEARCH, procedure, "mpnndrf", self())
        return rows


def with_added(rows: Rows, baseline: Procedure, settings_of: Callable[[str], dict[str, Any]]) -> Rows:
    """A registered model takes the place of a built-in baseline of its name."""
    names = [name.lower() for name in MODELS.added]
    kept = {name: row for name, row in rows.items() if name not in names or row.procedure is not baseline}
    return kept | {added_name(name, kept): Row(name, baseline, name, settings_of(name)) for name in MODELS.added}


def names_for(request: Request, backbones: Collection[str]) -> dict[RowName, bool]:
    """`rows_for`, with the default search on each of the user's neighbour mechanisms."""
    return rows_for(request, backbones, more=[RowName("mpnndrf", name) for name in added_mechanisms()])


def _read_by(cell: Cell, neighbours_asked: Collection[str]) -> set[str]:
    """Of a cell's settings, those that an override can change its result by."""
    settings, names = cell.settings, set(cell.settings)
    if cell.procedure in (node_search, graph_search):
        if settings["architecture"]:
            return names - {"layers"}
        first, *others = settings["space"]["neighbours"]
        set_by_row = not others and first not in neighbours_asked
        return names | (settings["space"].keys() - ({"neighbours"} if set_by_row else set()))
    if cell.procedure is node_baseline:
        return names - ({"hidden", "dropout"} - inspect.signature(MODELS[cell.method].factory).parameters.keys())
    return names - {"layers"} if cell.method in MODELS.added and not MODELS[cell.method].shares("layers") else names


def checked(request: Request, entries: Iterable[Entry]) -> list[Entry]:
    """Refuse an override that no selected entry reads."""
    asked = items({name.lower(): value for name, value in request.overrides.items()}.get("neighbours"))
    return refuse_unread(request, list(entries), lambda cell: _read_by(cell, asked))
