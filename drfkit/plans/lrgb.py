"""The two LRGB tables of the DRew slides, with the tuned baselines of Tönshoff et al."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from .. import datasets
from ..baselines.bodies import BODIES
from ..baselines.registry import MODELS
from ..reporting import judging
from ..reporting.judging import Claim
from ..runs import Entry, Request, choose, experiment
from .shared import released
from .shared.networks import DEMO, cell_for, checked, lrgb_network, seeds_for
from .shared.overrides import added_name
from .shared.papers import DREW
from .shared.rows import rows_for

REAL = {"func": "peptides-func", "struct": "peptides-struct", "contact": "pcqm-contact", "voc": "pascalvoc-sp"}
GENERATED = {"func": "demo_multilabel", "struct": "demo_regression", "contact": "demo_links", "voc": "demo_nodes"}
VOC_KNN = "pascalvoc-sp-knn"
SCORES = {"func": "ap", "struct": "mae", "contact": "mrr_raw", "voc": "f1"}

PAIRS = {"DRew-GCN": "GCN", "DRew-GIN": "GINE", "DRew-GatedGCN": "GatedGCN"}
WITH_PE = [f"{model}+LapPE" for model in PAIRS]
TRANSFORMERS = ["Transformer+LapPE", "SAN+LapPE", "GPS+LapPE"]
TUNED = [f"{model} (tuned)" for model in PAIRS.values()]

# A plateau never comes in so few epochs, so every model gets the same cosine schedule.
REDUCED: dict[str, dict[str, Any]] = {
    "demo": DEMO,
    "quick": {"epochs": 10, "schedule": "cosine", "warmup": 1},
    "paper": {},
}
REGISTERED = {"budget": 500_000, "layers": 5, "voc": {"layers": 8}}  # the benchmark's budget, and the GCN's depths
QUICK_MODELS = ("gcn", "gcn_tuned", "drew_gcn_lappe")
BUDGETS = {
    "demo": "2 epochs, with 3 layers of width 32.",
    "quick": "10 epochs under a cosine schedule, where the published runs have 80 to 1,000.",
    "paper": "The published settings.",
}


def tables_of(model: str) -> list[str]:
    first = model in (*PAIRS, *PAIRS.values())
    return ["lrgb1"] * first + ["lrgb2"] * (not first or model == "DRew-GCN")


def _settings(row: dict[str, Any], task: str, profile: str) -> dict[str, Any]:
    published = released.published_settings(__file__)
    tuned = published["tuned_datasets"]["all"] | published["tuned_datasets"][task] if row.get("tuned") else {}
    return published["datasets"][task] | tuned | row | row.get(task, {}) | REDUCED[profile]


def _entries(request: Request) -> Iterator[Entry]:
    tables, rows = choose("table", request.tables, ("lrgb1", "lrgb2")), released.published_rows(__file__)
    taken = [*BODIES, *(row["name"] for row in rows.values())]
    rows |= {name: {"name": added_name(name, taken), "method": name} | REGISTERED for name in MODELS.added}
    titles = {row["name"]: title for title, row in rows.items()}
    names = rows_for(
        request, titles, QUICK_MODELS if request.profile == "quick" else released.usual_models(request, rows)
    )

    real = request.profile != "demo"
    legal = [*REAL.values(), VOC_KNN] if real else list(GENERATED.values())
    present = [name for name in legal if not datasets.missing_files(name)]  # with none, running names them all
    wanted = choose("data set", request.datasets, legal, present[:1] if request.trimmed else present)
    wanted += [VOC_KNN] * bool(request.datasets and REAL["voc"] in wanted)
    for task, benchmark in (REAL if real else GENERATED).items():
        for name, chosen in names.items():
            row, title = rows[titles[name.backbone]], name.title(titles[name.backbone])
            published = not name.rewiring and name.backbone not in MODELS.added
            settings = _settings(row, task, request.profile)
            dataset = VOC_KNN if real and settings.get("knn") else benchmark
            cell = cell_for(request, lrgb_network, settings["method"], dataset, settings, row.get("released", ()))
            graph = {"graph": "kNN" if dataset == VOC_KNN else "boundary"} if benchmark == REAL["voc"] else {}
            yield Entry(
                title,
                name.cell(cell),
                seeds_for(request, row),
                {"dataset": benchmark} | graph,
                SCORES[task],
                selected=dataset in wanted and chosen and not {*tables}.isdisjoint(tables_of(title)),
                keeps_weights=request.profile == "paper" and not request.overrides and published,
                stands_for=row.get("stands_for", "") * published,
            )


def numbers(runs: pd.DataFrame) -> pd.DataFrame:
    protocols = "chosen on validation" + (", " + runs.graph + " graph").fillna("")
    return released.judged(lrgb.published, runs.assign(protocol=protocols), "dataset")


def claims(runs: pd.DataFrame) -> list[Claim]:
    rows, every = numbers(runs).drop_duplicates(["model", "dataset"]), [*PAIRS, *WITH_PE]
    runs, peptides = runs.assign(protocol=""), rows[rows.dataset == REAL["func"]].set_index("model")

    def contest(statement: str, *sides: tuple[list[str], list[str]]) -> Claim:
        parts = [
            part
            for dataset, column in rows.groupby("dataset", sort=False)
            for models, rivals in sides
            for part in released.contest(
                datasets.title(dataset), column, runs[runs.dataset == dataset], models, rivals, 4
            )
        ]
        return judging.claim(statement, parts, len(REAL) * len(sides))

    def on_peptides(*models: str) -> tuple[str, str]:
        scores = [released.in_brief(peptides.loc[model], 3) for model in models]
        in_full = [released.best_score(peptides.loc[model])[1] for model in models]
        if any(in_full):  # a shortened run says nothing beside a whole one
            scores = [score if whole else "no full run" for score, whole in zip(scores, in_full, strict=True)]
        ours = " against ".join(scores)
        return ours, " against ".join(f"{peptides.published[model]:.3f}" for model in models) + " AP on Peptides-func"

    drew, best = rows[rows.model.isin(every)], "DRew-GCN+LapPE"
    reached = released.reach_parts(drew, drew.dataset.map(datasets.title), 4)
    extended = [([model, f"{model}+LapPE"], [plain]) for model, plain in PAIRS.items()]
    return [
        judging.claim("DRew reaches its scores on the Long Range Graph Benchmark", reached, len(drew)).headline(
            *on_peptides(best)
        ),
        contest("DRew improves each network that it extends", *extended).headline(*on_peptides(best, "GCN")),
        contest("DRew beats the graph Transformers", (every, TRANSFORMERS)).headline(*on_peptides(best, "GPS+LapPE")),
        contest("DRew beats tuned message passing (a later question)", (every, TUNED)).headline(
            *on_peptides(best, "GCN (tuned)")
        ),
    ]


@experiment(
    "DRew on the Long Range Graph Benchmark", budgets=BUDGETS, paper=DREW, rank=9, claims=claims, numbers=numbers
)
def lrgb(request: Request) -> list[Entry]:
    return checked(request, _entries(request))
