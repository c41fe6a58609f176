"""The QM9 table, and its verdicts."""

from pathlib import Path

import pandas as pd

from .. import plans
from ..datasets.qm9 import CHEMICAL_ACCURACY, TRAINING_MOLECULES
from ..plans import Plan
from ..plans.plan import Entry
from ..plans.qm9 import JOINT
from ..runs import read_cell
from . import old_verdicts as verdicts
from . import results, tables


def _entries(plan: Plan, joint: bool) -> list[Entry]:
    return [entry for entry in plan.entries if (entry.protocol == JOINT) == joint]


def error_table(plan: Plan, joint: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers. The published models each had one target, so they stand only beside such runs."""
    theirs = None if joint else results.published("qm9")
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
    alone, joint = (
        results.best_available(lambda profile, joint=joint: _entries(plans.qm9(profile=profile), joint), out)  # type: ignore[misc]
        for joint in (False, True)
    )
    ours = alone.assign(protocol="one model a target").where(
        (alone.runs > 0) | (joint.runs == 0), joint.assign(protocol=JOINT, whole=False)
    )
    return verdicts.judged(results.published("qm9"), ours)


def claims(out: Path) -> list[tuple[str, str, str]]:
    """(claim, verdict, evidence)"""
    rows, found = scoreboard_rows(out), []
    for (target, _, _), own in rows[rows.runs > 0].groupby(["target", "profile", "protocol"], sort=False):
        if len(own) == rows.model.nunique():
            best = own.loc[own.ours.idxmin()]
            found.append(("DRew" in best.model, own.whole.all(), f"{target}: {best.model} ({best.ours:.2f})"))
    won = sum(wins for wins, _, _ in found)
    whole = sum(whole for _, whole, _ in found) == len(CHEMICAL_ACCURACY)
    lowest = f"A DRew model has it on {won} of {len(found)}. {'; '.join(text for _, _, text in found)}."
    made = [(2 * won > len(found), whole, lowest)] * bool(found)
    note = training_file_note([e for profile in ("quick", "paper") for e in plans.qm9(profile=profile).entries], out)
    verdict, evidence = verdicts.of_errors(rows[rows.model.str.contains("DRew")])
    return [
        ("DRew-GIN reaches its published QM9 errors", verdict, f"{evidence} {note}".strip()),
        ("DRew-GIN has the lowest error on most QM9 targets", *verdicts.of_comparisons(made, 1)),
    ]
