"""The places in an experiment's tables, and their records as one DataFrame."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .. import datasets
from ..locations import REFERENCE
from .hardware import hardware_of
from .records import Cell, Record, read_cell

ROW = ["dataset", "model"]
LEADING = ["seed", "score", "budget", "whole", "note"]
ALWAYS = ["seconds", "hardware", "settings", "curve", "planned", "stands_for", "dataset_title", "entry"]
LEFT_OUT = {"format", "scores", "data", "revisions", "versions", "format_1_settings", "format_1_revisions"}


@dataclass(frozen=True)
class Entry:
    """A place in a table. One that is not `selected` is not trained, but shows the records that it has."""

    model: str  # the row's title
    cell: Cell
    seeds: Sequence[int]
    place: dict[str, Any] = field(default_factory=dict)  # what tells it from the model's other entries on that data
    score: str = "test"  # which of a record's scores the table shows
    selected: bool = True
    keeps_weights: bool = False
    stands_for: str = ""  # the title under which its published number is printed, if that is not `model`

    @functools.cached_property
    def label(self) -> str:
        """The same at every budget."""
        where = {"dataset": self.cell.dataset} | self.place
        parts = datasets.title(where.pop("dataset")), self.model, *(f"{name} {value}" for name, value in where.items())
        return ", ".join(filter(None, parts))


def _why_absent(dataset: str, out: Path) -> str:
    """The reference's answer must not depend on the reader's machine."""
    if out is REFERENCE:
        generated = not isinstance(datasets.CATALOGUE[dataset], datasets.Source)
        return "not run" if generated or (out / "runs" / dataset).is_dir() else "no data"
    return "no data" if datasets.missing_files(dataset) else "not run"


def runs_frame(
    entries: Iterable[Entry], out: Path, budget: str, whole: Callable[[Entry, list[Record]], bool]
) -> pd.DataFrame:
    """A row for each run of each entry, and one without a seed, whose `note` says why, for an entry that has none."""
    places: dict[str, Any] = {}
    rows, absent = [], functools.cache(lambda dataset: _why_absent(dataset, out))
    for entry in entries:
        records, places = list(read_cell(out, entry.cell).values()), places | entry.place
        where = {"dataset": entry.cell.dataset, "model": entry.model} | entry.place
        where |= {"dataset_title": datasets.title(where["dataset"]), "entry": entry.label, "budget": budget}
        where |= {"planned": len(entry.seeds), "stands_for": entry.stands_for}
        where |= {"whole": whole(entry, records), "note": ""} if records else {"whole": False}
        for record in records:
            if entry.score not in record["scores"]:
                raise ValueError(f"{entry.label} has no score {entry.score!r}, only: {', '.join(record['scores'])}.")
            fields = {name: value for name, value in record.items() if name not in LEFT_OUT}
            shown = {"score": record["scores"][entry.score], "hardware": hardware_of(record)}
            rows.append(fields | record["scores"] | shown | where)
        if not records:
            rows.append(where | {"note": absent(entry.cell.dataset), "settings": entry.cell.settings})
    frame = pd.DataFrame(rows)
    columns = dict.fromkeys([*ROW, *places, *LEADING, *(name for name in frame if name not in ALWAYS), *ALWAYS])
    return frame.reindex(columns=list(columns)).astype(
        {"seed": "Int64", "score": float, "seconds": float, "whole": bool}
    )


def best_budget(runs: pd.DataFrame) -> pd.DataFrame:
    """For each entry, the rows of one budget: the published recipe if it ran, then the most runs, then the largest."""
    counts = runs.assign(whole_runs=runs.whole, ran=runs.note == "").groupby(["entry", "budget"], sort=False)
    counts = counts.agg(whole_runs=("whole_runs", "sum"), ran=("ran", "sum")).reset_index()
    best = counts.sort_values(["whole_runs", "ran"], ascending=False, kind="stable").drop_duplicates("entry")
    order = counts[["entry"]].drop_duplicates().merge(best[["entry", "budget"]])  # as the entries first appear
    return order.merge(runs)[runs.columns]
