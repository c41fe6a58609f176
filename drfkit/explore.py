"""Run records as a DataFrame, and the paired comparison of two sets of runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from . import datasets, plans  # noqa: F401, since importing the plans registers each kind of run
from .locations import is_reference
from .reporting.verdicts import paired_difference
from .runs.procedure import is_current
from .runs.records import Record, read_record, record_files
from .searching.result import SearchResult

LEADING = ["dataset", "method", "seed"]


def _stale(record: Record, local_data: bool) -> bool:
    source = datasets.CATALOGUE.get(record["dataset"])
    other_data = local_data and source is not None and source.fingerprint() not in (None, record["data"])
    return other_data or not is_current(record)


def _current(records: list[Record], local_data: bool) -> list[Record]:
    """`records` come oldest first. Of a plugin that is not loaded, the version that ran last counts."""

    def cell(record: Record) -> str:
        registered = isinstance(record["revisions"].get("method"), str)  # it may have the name of a built-in model
        return json.dumps(
            [*(record[name] for name in ("kind", "dataset", "method", "settings")), registered], sort_keys=True
        )

    current = [record for record in records if not _stale(record, local_data)]
    latest = {cell(record): record["revisions"] for record in current}
    return [record for record in current if record["revisions"] == latest[cell(record)]]


def load_runs(out: str | Path = "reports", stale: bool = False) -> pd.DataFrame:
    """A row for each record under `out`: its fields, and a column for each score and each setting.

    `curve` is a dict of lists, so `pd.DataFrame(row.curve)` is a learning curve. Records of older code or other data
    are left out unless `stale`.
    """
    folder = Path(out).expanduser()
    if not (folder / "runs").is_dir():
        raise ValueError(f"{folder} holds no records: it has no folder named runs.")
    files = (method / name for method in folder.glob("runs/*/*") for name in record_files(method).values())
    paths = sorted(files, key=lambda path: (path.stat().st_mtime_ns, path))
    records = list(filter(None, map(read_record, paths)))
    if not stale:
        records = _current(records, local_data=not is_reference(folder))
    records.sort(key=lambda record: json.dumps(record["settings"]))  # the order must not depend on the files' times
    rows = [record["settings"] | record | record["scores"] for record in records]
    table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*LEADING, "settings", "scores"])
    scores = list(dict.fromkeys(name for run in table.scores for name in run))
    return table[list(dict.fromkeys([*LEADING, *scores, *table]))].sort_values(LEADING, ignore_index=True)


@dataclass(frozen=True)
class Comparison:
    """`settings` lists what differs. `differences` has a − b over the paired seeds, and its 95% t interval."""

    settings: pd.DataFrame
    differences: pd.DataFrame

    def __repr__(self) -> str:
        return "\n\n".join(table.to_string(index=False, float_format="{:.4f}".format) for table in self._tables())

    def _repr_html_(self) -> str:
        return "".join(table.to_html(index=False, float_format="{:.4f}".format) for table in self._tables())

    def _tables(self) -> list[pd.DataFrame]:
        return [table for table in (self.settings, self.differences) if len(table)]


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return flat


def _sides(runs: Any, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What identifies each run, as text, and its scores."""
    if isinstance(runs, SearchResult):
        same = {"dataset": "", "method": runs.method, "settings": runs.settings.as_dict()}
        each = runs.runs.set_index("seed")[["val", "test", "peak_test"]].to_dict("index")
        runs = pd.DataFrame([same | {"seed": seed, "scores": scores} for seed, scores in each.items()])
    runs = load_runs(runs) if isinstance(runs, str | Path) else runs
    if not isinstance(runs, pd.DataFrame) or not {*LEADING, "settings", "scores"} <= set(runs) or runs.empty:
        raise ValueError(f"{name} must be a reports folder, one or more rows of load_runs, or the result of a search.")
    records = runs.to_dict("records")
    rows = [{key: run[key] for key in LEADING} | _flat(run["settings"]) for run in records]
    identity = pd.DataFrame(rows).fillna("–")
    if "revisions" in runs and identity.duplicated().any():
        identity["revisions"] = [json.dumps([run["revisions"], run["data"]]) for run in records]
    return identity, pd.DataFrame([run["scores"] for run in records], dtype=float)


def compare(a: Any, b: Any) -> Comparison:
    """Pair runs by data set and seed, and by the method and any setting that varies on both sides.

    Each side is a reports folder, rows of `load_runs`, or the result of a search.
    """
    (ours, our_scores), (theirs, their_scores) = _sides(a, "a"), _sides(b, "b")
    every = [name for name in dict.fromkeys([*ours, *theirs]) if name not in ("dataset", "seed")]
    ours, theirs = (side.reindex(columns=["dataset", "seed", *every], fill_value="–") for side in (ours, theirs))
    values = {name: [sorted(set(side[name])) for side in (ours, theirs)] for name in every}
    keys = ["dataset", *(name for name, (x, y) in values.items() if min(len(x), len(y)) > 1 and set(x) & set(y))]
    for name, side in (("a", ours), ("b", theirs)):
        if len(twins := side[side.duplicated([*keys, "seed"], keep=False)]):
            varying = ", ".join(column for column in every if column not in keys and twins[column].nunique() > 1)
            raise ValueError(f"{name} has several runs for one data set and seed. Select one of each of: {varying}.")
    our_scores.index, their_scores.index = (pd.MultiIndex.from_frame(side[[*keys, "seed"]]) for side in (ours, theirs))
    first, second = our_scores.align(their_scores, join="inner")
    rows = []
    for place, group in first.groupby([first.index.get_level_values(key) for key in keys]):
        for score in group:
            if len(both := pd.concat([group[score], second.loc[group.index, score]], axis=1, keys=["a", "b"]).dropna()):
                rows.append((*place, score, *both.mean(), *paired_difference(both.a, both.b)))
    if not rows:
        raise ValueError("a and b have no data set, seed and score in common, so nothing can be paired.")
    differing = [(name, " / ".join(x), " / ".join(y)) for name, (x, y) in values.items() if x != y]
    return Comparison(
        pd.DataFrame(differing, columns=["setting", "a", "b"]),
        pd.DataFrame(rows, columns=[*keys, "score", "a", "b", "difference", "interval", "runs"]),
    )
