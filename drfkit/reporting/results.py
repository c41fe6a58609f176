"""Summaries of a DataFrame of runs, as `Report.run` gives it."""

from collections.abc import Sequence

import pandas as pd

from ..runs import best_budget

NOT_TIMED = "not timed"


def summary(runs: pd.DataFrame, by: Sequence[str], value: str = "score", scale: float = 1) -> pd.DataFrame:
    """A row a group: the mean, std and number of its `runs`, their budget, and a note if there are none."""
    kept = [name for name in ("note", "whole", "budget", "planned", "stands_for") if name not in by]
    rows = runs.reindex(columns=list(dict.fromkeys([*by, *kept, "entry", "budget", value])))
    cells = rows.drop_duplicates([*by, "entry", "budget"])
    if len(mixed := cells[cells.duplicated(list(by), keep=False)]):
        labels = "; ".join((mixed.entry + ", " + mixed.budget)[:2])
        raise ValueError(f"Unlike runs would be averaged, such as: {labels}. Select one of them, or group by more.")
    values = (scale * rows[value].astype(float)).groupby([rows[name] for name in by], sort=False, dropna=False)
    numbers = {"mean": values.mean().to_numpy(), "std": values.std().to_numpy(), "runs": values.count().to_numpy()}
    return cells[[*by, *kept]].reset_index(drop=True).assign(**numbers)


def learning_curves(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run and epoch that its record kept, with the curve's `val` in place of the final one."""
    rows = runs[runs.curve.notna()].reset_index(drop=True)
    points = [(row, *point) for row, curve in enumerate(rows.curve) for point in zip(curve["epoch"], curve["val"])]  # noqa: B905
    curves = pd.DataFrame(points, columns=["row", "epoch", "val"]).astype({"row": int, "epoch": int, "val": float})
    return curves.join(rows.drop(columns=["curve", "val"], errors="ignore"), on="row").drop(columns="row")


def on_one_hardware(runs: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """Times compare only on one kind of hardware: the runs on that which timed the most entries, and its name.

    An entry that ran only elsewhere, or whose records do not name their hardware, reads `not timed`.
    """
    counts = runs.dropna(subset="hardware").groupby("hardware").entry.nunique()
    hardware = str(counts.idxmax()) if len(counts) else None
    timed = runs.hardware == hardware
    others = runs[~runs.entry.isin(runs.entry[timed])].sort_values("note").drop_duplicates("entry")
    blank = dict.fromkeys(others.columns.intersection(["score", "seconds", "seed"]))
    others = others.assign(note=others.note.replace("", NOT_TIMED), whole=False, **blank).astype(
        runs.dtypes[list(blank)]
    )
    return best_budget(pd.concat([runs[timed], others]).sort_index()), hardware


def under_our_titles(published: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Each published number under the title of the row that it is judged against."""
    stand_ins = runs[runs.stands_for != ""]
    return published.assign(
        model=published.model.replace(dict(zip(stand_ins.stands_for, stand_ins.model, strict=True)))
    )
