"""Price the whole `paper` profile on one core: OMP_NUM_THREADS=1 python -m tests.benchmarks.paper_profile

A run costs what `drfkit status` makes of the reference's records. Where those have nothing like it, it is timed here.
The rows as released are left out, since each costs about as much as the paper's version of it.
"""

import math
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch

from drfkit import datasets
from drfkit.plans import EXPERIMENTS
from drfkit.plans.shared.released import RELEASED
from drfkit.plans.shared.setups import SETUPS
from drfkit.runs import Worker
from drfkit.runs.worker import loaded


def from_one_step(cell):
    """Every epoch at the cost of one step, with a validation batch at a third of that."""
    graphs, cpu = loaded(cell.dataset, None), torch.device("cpu")
    trainer = SETUPS[cell.procedure.kind].trainer(cell.method, cell.settings, graphs, 0, cpu)
    settings = trainer.settings
    batch = next(trainer.batches(trainer.splits["train"][torch.randperm(len(trainer.splits["train"]))].numpy()))
    for _ in range(2):  # the first warms up
        start = time.perf_counter()
        trainer.objective.loss(trainer.model.train()(batch), batch).backward()
    seen = len(trainer.splits["train"]) + len(trainer.splits["val"]) / 3 / settings.validate_every
    return (time.perf_counter() - start) * settings.epochs * seen / settings.batch


def from_one_run(job, out):
    start = time.perf_counter()
    assert Worker(out)(job._replace(seeds=(0,))).trained
    return time.perf_counter() - start


def priced(plan):
    """A row a job. One that is neither recorded nor timed by a step costs the mean of the others on its data."""
    jobs = [job for job in plan.jobs if RELEASED not in job.label and not datasets.missing_files(job.cell.dataset)]
    table = pd.DataFrame(
        [(job.cell.dataset, len(job.seeds), plan.seconds_a_run(job)) for job in jobs],
        columns=["data", "runs", "seconds"],
    )
    table["recorded"] = table.seconds.notna()
    for i, job in enumerate(jobs):
        if math.isnan(table.seconds[i]) and job.cell.procedure.kind in SETUPS:
            table.loc[i, "seconds"] = from_one_step(job.cell)
    for data, rows in table.groupby("data"):
        if rows.seconds.isna().all():
            middle = rows.index[len(rows) // 2]
            table.loc[middle, "seconds"] = from_one_run(jobs[middle], plan.request.out)
        table.loc[rows.index, "seconds"] = table.seconds[rows.index].fillna(table.seconds[table.data == data].mean())
    return table.assign(hours=table.runs * table.seconds / 3600)


if __name__ == "__main__":
    print("| Notebook | Runs | Core hours | Priced from records |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as out:
        for name, plan_for in EXPERIMENTS.items():
            if (plan := plan_for(profile="paper", out=Path(out))).jobs:
                table = priced(plan)
                share = table.hours[table.recorded].sum() / table.hours.sum()
                print(f"| `{name}` | {table.runs.sum():,} | {table.hours.sum():,.1f} | {share:.0%} |", flush=True)
