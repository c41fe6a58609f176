"""How much of a plan is done, and what the rest will cost."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from .. import datasets
from ..locations import REFERENCE
from ..plans import PLANS, Plan
from ..runs import Cell, Job, read_cell


def _work(cell: Cell, record: dict[str, Any]) -> int:
    """Relative cost within a row. A search epoch's fixed part is worth about four layers."""
    settings = cell.settings
    if "train_graphs" in settings:  # these train for all their epochs, unless they stop early, at perhaps 200
        epochs = min(settings["epochs"], 200) if settings["stop_after"] else settings["epochs"]
        return epochs * (settings["train_graphs"] or record["training_graphs"])
    return sum(4 + depth for depth in np.atleast_1d(settings.get("layers", 0)))


def _seconds_a_run(job: Job, plan: Plan, quick: dict[str, Cell]) -> float:
    """From the cell's own records, else the reference's, else scaled from the `quick` profile's. NaN if none."""
    for cell in filter(None, (job.cell, quick.get(job.label))):
        for out in (plan.request.out, REFERENCE):
            if records := read_cell(out, cell):
                return np.mean([r["seconds"] * _work(job.cell, r) / _work(cell, r) for r in records.values()]).item()
    return float("nan")


def describe(plan: Plan) -> str:
    request, rows = plan.request, []
    quick = {entry.label: entry.cell for entry in PLANS[plan.notebook](profile="quick").entries}
    for job in plan.jobs:
        missing = len(job.seeds if request.force else job.missing(request.out))
        seconds = missing and missing * _seconds_a_run(job, plan, quick)
        rows.append((job.cell.dataset, len(job.seeds) - missing, missing, seconds, missing * pd.isna(seconds)))
    table = (
        pd.DataFrame(rows, columns=["data", "done", "missing", "seconds", "untimed"]).groupby("data", sort=False).sum()
    )

    def time_left(part: pd.Series) -> str:
        if part.untimed and part.untimed == part.missing:
            return "unknown"
        return ("over " if part.untimed else "") + str(timedelta(seconds=round(part.seconds)))

    total = table.sum()
    lines = [
        f"{plan.notebook}, profile {request.profile}: {total.done:.0f} runs done, {total.missing:.0f} missing, "
        f"estimated time {time_left(total)}"
    ]
    for name, row in table.iterrows():
        lines.append(f"  {name:<20}{row.done:>5.0f} done{row.missing:>6.0f} missing   {time_left(row)}")
    wanted = table.index if request.datasets else dict.fromkeys(entry.cell.dataset for entry in plan.entries)
    return "\n".join([*lines, *filter(None, map(datasets.missing_files, wanted))])
