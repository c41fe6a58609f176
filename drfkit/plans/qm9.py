"""The QM9 table of the DRew slides: a model for each target, or one for all twelve."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..baselines.bodies import BODIES
from ..baselines.qm9 import QM9_NETWORKS
from ..baselines.registry import MODELS
from ..datasets.qm9 import CHEMICAL_ACCURACY, TRAINING_MOLECULES
from ..reporting import judging
from ..reporting.judging import Claim
from ..runs import Entry, Request, best_budget, choose, experiment
from .shared import released
from .shared.networks import DEMO, cell_for, checked, qm9_network, seeds_for
from .shared.overrides import added_name
from .shared.papers import DREW
from .shared.rows import refuse_idle_plugins

ALONE, JOINT = "one model a target", "all twelve targets in one model"
QUICK = {"epochs": 8, "train_graphs": 12_800, "batch": 128, "optimiser": "adam", "lr": 1e-3, "schedule": "cosine"}
QUICK |= {"warmup": 0, "validate_every": 8}
REDUCED: dict[str, dict[str, Any]] = {"demo": DEMO, "quick": QUICK, "ten_epochs": {"epochs": 10}, "paper": {}}
REGISTERED = {"budget": 800_000, "layers": 8, "epochs": 301, "validate_every": 10}  # about as SPN and DRew
TARGETS = {"demo": ["mu", "all"], "quick": ["all"], "ten_epochs": ["all"], "paper": list(CHEMICAL_ACCURACY)}
BUDGETS = {
    "demo": "2 epochs, with 3 layers of width 32.",
    "quick": "800 steps of 128 molecules, which is under one pass over the data, with Adam and a cosine schedule for "
    "every model. The published runs take hundreds of passes.",
    "ten_epochs": "The published settings, but for ten passes over the data where the published runs take hundreds.",
    "paper": "The published settings.",
}


def _entries(request: Request) -> Iterator[Entry]:
    rows, dataset = released.published_rows(__file__), "demo_qm9" if request.profile == "demo" else "qm9"
    choose("table", request.tables, ["qm9"])
    choose("data set", request.datasets, [dataset])
    refuse_idle_plugins(request, MODELS.added, "a model")
    taken = [*BODIES, *QM9_NETWORKS, *(row["name"] for row in rows.values())]
    rows |= {name: REGISTERED | {"name": added_name(name, taken), "method": name} for name in MODELS.added}
    usual = released.usual_models(request, rows)
    if request.profile == "ten_epochs":
        usual = [row["name"] for title, row in rows.items() if title + released.RELEASED not in rows]
    models = choose("model", request.models, [row["name"] for row in rows.values()], usual)
    targets = choose("target", request.targets, [*CHEMICAL_ACCURACY, "all"], TARGETS[request.profile])
    for protocol in (ALONE, JOINT):
        for target in CHEMICAL_ACCURACY:
            trained_on = "all" if protocol == JOINT else target
            for title, row in rows.items():
                settings = {"schedule": "constant", "target": trained_on} | row | REDUCED[request.profile]
                swept = [*row.get("released", ()), *["nu"] * title.startswith("ν1")]
                yield Entry(
                    title,
                    cell_for(request, qm9_network, row["method"], dataset, settings, swept),
                    seeds_for(request, row),
                    {"target": target, "trained_on": trained_on},
                    target,
                    selected=trained_on in targets and row["name"] in models,
                    keeps_weights=request.profile == "paper" and not request.overrides and title not in MODELS.added,
                    stands_for=row.get("stands_for", ""),
                )


def _with_protocol(runs: pd.DataFrame) -> pd.DataFrame:
    """The published models each had one target, so one for all twelve is never at their recipe."""
    joint = runs.trained_on == "all"
    return runs.assign(protocol=joint.map({True: JOINT, False: ALONE}), whole=runs.whole & ~joint)


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    """A model for all twelve targets fills a cell that has no run of its own."""
    best = best_budget(_with_protocol(runs))
    first_that_ran = best.sort_values("note", key=lambda notes: notes != "", kind="stable").drop_duplicates(
        ["model", "target"]
    )
    return released.judged(qm9.published, best[best.entry.isin(first_that_ran.entry)], "target")


def training_file_note(runs: pd.DataFrame) -> str:
    """A sentence if any of these runs used a training file other than the original."""
    sizes = set(runs[runs.dataset == "qm9"].get("training_graphs", pd.Series()).dropna()) - {TRAINING_MOLECULES}
    return " ".join(
        f"Trained on a rebuilt training file, sorted by id, with {size - TRAINING_MOLECULES:.0f} more molecules than "
        f"the original's {TRAINING_MOLECULES:,}."
        for size in sorted(sizes)
    )


def claims(runs: pd.DataFrame) -> list[Claim]:
    rows, runs = numbers(runs), _with_protocol(runs)
    is_drew = rows.model.str.contains("DRew")
    drew, models, rivals = rows[is_drew], list(rows.model[is_drew].unique()), list(rows.model[~is_drew].unique())
    lowest = [
        part
        for target, column in rows.groupby("target", sort=False)
        for part in released.contest(target, column, runs[runs.target == target], models, rivals, 2)
    ]
    reached = judging.claim("DRew reaches its errors on QM9", released.reach_parts(drew, drew.target, 2), len(drew))
    dipole = drew.query("target == 'mu' and model == 'ν1DRew-GIN'").iloc[0]
    return [
        reached.noting(training_file_note(runs)).headline(
            released.in_brief(dipole, 2), f"{dipole.published:.2f} on the dipole moment"
        ),
        judging.claim("DRew has the lowest error on most QM9 targets", lowest, len(CHEMICAL_ACCURACY), most=True),
    ]


@experiment("DRew on QM9", budgets=BUDGETS, paper=DREW, rank=11, claims=claims, numbers=numbers)
def qm9(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
