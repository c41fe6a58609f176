"""The QM9 table, and its verdicts."""

import functools
from pathlib import Path

import pandas as pd

from .. import plans
from ..datasets.qm9 import CHEMICAL_ACCURACY, TRAINING_MOLECULES
from ..plans import Plan
from ..plans.plan import Entry
from ..plans.qm9 import JOINT
from ..runs import read_cell
from . import judging, released, results, tables
from .judging import REDUCED, Claim


def _entries(plan: Plan, joint: bool) -> list[Entry]:
    return [entry for entry in plan.entries if (entry.protocol == JOINT) == joint]


def error_table(plan: Plan, joint: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers. The published models each had one target, so they stand only beside such runs."""
    theirs = None if joint else released.published("qm9")
    tidy = results.side_by_side(plan, lambda out: results.summary(_entries(plan, joint), out), theirs)
    return tables.comparison(tidy), tidy.rename(columns={"column": "target"})


def training_file_note(entries: list[Entry], out: Path) -> str:
    """A sentence if any of these runs used a training file other than the original."""
    real = (entry.cell for entry in entries if entry.cell.dataset == "qm9")
    sizes = {record["training_graphs"] for cell in real for record in read_cell(out, cell).values()}
    return " ".join(
        f"Trained on a rebuilt training file, sorted by id, with {size - TRAINING_MOLECULES} more molecules than the "
        f"original's {TRAINING_MOLECULES:,}."
        for size in sizes - {TRAINING_MOLECULES}
    )


def scoreboard_rows(out: Path) -> pd.DataFrame:
    """A model for all twelve targets fills a row that has no run of its own, and is never judged."""
    plan_of = functools.cache(lambda profile: plans.qm9(profile=profile))

    def best(joint: bool) -> pd.DataFrame:
        summarise = functools.partial(results.summary, out=out)
        return results.best_available(lambda profile: _entries(plan_of(profile), joint), summarise)

    alone, joint = best(joint=False), best(joint=True)
    ours = alone.assign(protocol="one model a target").where(
        (alone.runs > 0) | (joint.runs == 0), joint.assign(protocol=JOINT, whole=False)
    )
    return released.judged("qm9", ours)


def claims(out: Path) -> list[Claim]:
    rows, (paper, quick) = scoreboard_rows(out), (plans.qm9(profile=profile) for profile in ("paper", "quick"))
    budgets = [
        released.Runs(results.summary(_entries(plan, joint), out), REDUCED if joint or plan is quick else "")
        for plan in (paper, quick)
        for joint in (False, True)
    ]
    is_drew = rows.model.str.contains("DRew")
    drew, models, rivals = rows[is_drew], list(rows.model[is_drew].unique()), list(rows.model[~is_drew].unique())
    lowest = [
        part
        for target, column in rows.groupby("target", sort=False)
        for part in released.contest(target, column, budgets, models, rivals, 2)
    ]
    verdict, evidence = judging.claim(released.reach_parts(drew, drew.target, 2), len(drew))
    note = training_file_note([*paper.entries, *quick.entries], out)
    return [
        ("DRew-GIN reaches its published QM9 errors", verdict, f"{evidence} {note}".strip()),
        (
            "DRew-GIN has the lowest error on most QM9 targets",
            *judging.claim(lowest, len(CHEMICAL_ACCURACY), most=True),
        ),
    ]
