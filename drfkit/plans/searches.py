"""What the tables of MpnnDRF share: its rows under the user's overrides, and the rows of the user's own parts."""

from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any

from .. import checks
from ..baselines.nodes import MODELS
from ..mpnndrf.neighbours import REWIRINGS
from ..mpnndrf.settings import Search
from ..mpnndrf.space import DIMENSIONS, Space
from ..training.full_graph import Training
from .plan import added_name
from .request import items

PAPER_SEARCH, DEFAULT_SEARCH = "MpnnDRF", "MpnnDRF (shortlist)"

Rows = dict[str, tuple[str, str, dict[str, Any]]]  # each row's name for `models`, with its title, method and settings


class Searches:
    """Settings of one `kind`, under a profile's `budget` and the overrides. A strategy names a row, so it is fixed."""

    def __init__(self, kind: type[Search], overrides: dict[str, Any], budget: dict[str, Any]) -> None:
        own = [field.name for field in fields(kind) if field.name not in ("strategy", "space", "metric")]
        legal = [*own, *(field.name for field in fields(Space))]
        named = {checks.known("setting", name, legal): value for name, value in overrides.items()}
        self.kind, self.budget = kind, budget
        self.changes = {name: value for name, value in named.items() if name in own}
        self.space = {
            name: items(value or "none") if name in DIMENSIONS else value
            for name, value in named.items()
            if name not in own
        }

    def __call__(self, only: dict[str, Any] | None = None, **own: Any) -> dict[str, Any]:
        return self.kind(**self.budget | own | self.changes, space=Space.of(self.space | (only or {}))).as_dict()

    def training(self, shared: type[Training]) -> dict[str, Any]:
        """Those that the baselines have too."""
        settings = self()
        return {field.name: settings[field.name] for field in fields(shared)}

    def rows(self, depths: list[int]) -> Rows:
        """The paper's search at these depths, the default one, and that on each of the user's rewirings."""
        rows = {"mpnndrf_paper": (PAPER_SEARCH, "mpnndrf", self(strategy="paper", layers=depths))}
        rows["mpnndrf"] = DEFAULT_SEARCH, "mpnndrf", self()
        for name in REWIRINGS.added:
            rows[f"mpnndrf+{name}"] = f"MpnnDRF (shortlist on {name})", "mpnndrf", self({"neighbours": name})
        return rows


def with_added(rows: Rows, settings_of: Callable[[str], dict[str, Any]], methods: Collection[str]) -> Rows:
    """A registered model takes the place of a built-in baseline of its name."""
    names = [name.lower() for name in MODELS.added]
    kept = {name: row for name, row in rows.items() if name not in names or row[1] in methods}
    return kept | {added_name(name, [*kept, *methods]): (name, name, settings_of(name)) for name in MODELS.added}
