"""What the notebooks on sets of graphs share: DRew's published settings, and how overrides change a cell."""

import functools
import tomllib
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from .. import checks, datasets
from ..locations import PUBLISHED
from ..runs import Cell
from ..training.settings import GraphSettings, settings_from
from .overrides import read_by_network, refuse_unread, swept_error
from .plan import Entry
from .request import Request, choose

PUBLISHED_RUNS = 3  # unless a model's settings say otherwise
RELEASED = " (released)"
SETTINGS = [field.name for field in fields(GraphSettings) if field.name != "target"]
DEMO: dict[str, Any] = {
    "layers": 3,
    "hidden": 32,
    "heads": 4,
    "powers": 2,
    "batch": 20,
    "accumulate": 1,
    "lr": 5e-3,
    "epochs": 2,
}
DEMO |= {"validate_every": 1, "schedule": "constant"}


@functools.cache
def published_settings() -> dict[str, Any]:
    return tomllib.loads((PUBLISHED / "drew_settings.toml").read_text(encoding="utf-8"))


def published_rows(notebook: str) -> dict[str, dict[str, Any]]:
    """Each row by its title. Where the released program departs from the paper, a row as released follows it."""
    rows = {}
    for title, row in published_settings()[notebook].items():
        rows[title] = {key: value for key, value in row.items() if key != "released"}
        if "released" in row:
            rows[title + RELEASED] = row | row["released"] | {"name": f"{row['name']}_released"}
    return rows


def usual_models(request: Request, rows: dict[str, dict[str, Any]]) -> list[str]:
    """The rows as released are there to be judged, so only `paper` runs them unasked."""
    return [row["name"] for row in rows.values() if request.profile == "paper" or "released" not in row]


def _changes(request: Request) -> dict[str, Any]:
    return {checks.known("setting", name, SETTINGS): value for name, value in request.overrides.items()}


def cell_for(
    request: Request, method: str, dataset: str, settings: dict[str, Any], swept: Collection[str] = ()
) -> Cell:
    """Keys of `settings` that are no setting, such as a row's name, are dropped.

    The user's overrides come last, but never change the `swept` settings, which the cell's row or column states.
    """
    usual = {name: value for name, value in settings.items() if name in (*SETTINGS, "target", "function", "quantile")}
    changes = {name: value for name, value in _changes(request).items() if name not in swept}
    return Cell(method, dataset, settings_from(usual | changes).as_dict())


def check_overrides(request: Request, entries: list[Entry]) -> None:
    """Refuse an override that a selected cell from `cell_for` had to ignore, or that none of them reads."""
    changes = _changes(request)
    for entry in (entry for entry in entries if changes and entry.selected and entry.cell.method != "cost"):
        asked = settings_from(entry.cell.settings | changes).as_dict()
        for name in changes:
            if asked[name] != entry.cell.settings[name]:
                raise swept_error(name, f'the table for "{entry.label}"')
    refuse_unread(request, entries, read_by_network)


def seeds_for(request: Request, row: dict[str, Any]) -> tuple[int, ...]:
    return request.seeds or tuple(range(row.get("runs", PUBLISHED_RUNS) if request.profile == "paper" else 1))


def present(request: Request, legal: Collection[str]) -> list[str]:
    """The data sets asked for; by default, those whose files are there. With none there, running names them all."""
    return choose("data set", request.datasets, legal, [name for name in legal if not datasets.missing_files(name)])
