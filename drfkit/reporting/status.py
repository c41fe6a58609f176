"""How much of a plan is done, and what the rest will cost."""

from datetime import timedelta

import pandas as pd

from .. import datasets
from ..locations import REFERENCE
from ..plans import PLANS, Plan
from ..runs import Cell, Job, read_cell


def _work(cell: Cell) -> int:
    """Relative cost within a row. An epoch's fixed part is worth about four layers."""
    return sum(4 + depth for depth in cell.settings.get("layers", [0]))


def _seconds_a_run(job: Job, plan: Plan, quick: dict[str, Cell]) -> float:
    """From the cell's own records, else the reference's, else scaled from the `quick` profile's. NaN if none."""
    for cell in filter(None, (job.cell, quick.get(job.label))):
        for out in (plan.request.out, REFERENCE):
            if records := read_cell(out, cell):
                return sum(r["seconds"] for r in records.values()) / len(records) * _work(job.cell) / _work(cell)
    return float("nan")


def describe(plan: Plan) -> str:
    request, rows = plan.request, []
    quick = {job.label: job.cell for job in PLANS[plan.notebook](profile="quick").jobs}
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
        lines.append(f"  {name:<18}{row.done:>5.0f} done{row.missing:>6.0f} missing   {time_left(row)}")
    return "\n".join([*lines, *filter(None, map(datasets.missing_files, table.index))])
