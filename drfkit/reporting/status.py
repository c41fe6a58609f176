"""How much of a plan is done, and what the rest will cost."""

from datetime import timedelta

import pandas as pd

from .. import datasets
from ..runs import Plan
from ..runs.forced import forced_since
from ..runs.records import reading_once


@reading_once()
def describe(plan: Plan) -> str:
    if plan.of_reference:
        return f"{plan.experiment.name}, profile reference: nothing to train"
    request, rows = plan.request, []
    since = forced_since(request.out, plan.jobs) if request.force else 0
    for job in plan.jobs:
        missing = len(job.missing(request.out, since))
        seconds = missing and missing * plan.seconds_a_run(job)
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
        f"{plan.experiment.name}, profile {request.profile}: {total.done:.0f} runs done, {total.missing:.0f} missing, "
        f"estimated time {time_left(total)}"
    ]
    for name, row in table.iterrows():
        lines.append(f"  {name:<20}{row.done:>5.0f} done{row.missing:>6.0f} missing   {time_left(row)}")
    wanted = table.index if request.datasets else dict.fromkeys(entry.cell.dataset for entry in plan.entries)
    return "\n".join([*lines, *filter(None, map(datasets.missing_files, wanted))])
