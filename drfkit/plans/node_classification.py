"""MpnnDRF's Table 4, under the protocol that is sound and the one that was released."""

from dataclasses import fields
from typing import Any, NamedTuple

from .. import checks
from ..models.baselines import BASELINES, MODELS
from ..models.neighbours import REWIRINGS
from ..models.space import DIMENSIONS, Space
from ..nas.settings import Search
from ..runs import Cell
from ..runs.node_methods import METHODS
from ..training.full_graph import Training
from .plan import Entry, Plan, added_name, graphs_for
from .request import Request, choose, items


class Protocol(NamedTuple):
    split: str
    score: str


PROTOCOLS = {"sound": Protocol("stratified", "test"), "released": Protocol("quota", "peak_test")}
PAPER_SEARCH, DEFAULT_SEARCH = "MpnnDRF", "MpnnDRF (shortlist)"
TITLES = {"gbk": "GBK-GNN", "chebnet": "ChebNet"}
PUBLISHED_RUNS = 30
SMALL = ("cornell", "texas", "wisconsin")

# What each profile changes for every model, and for the paper's search alone.
TRAINING: dict[str, dict[str, Any]] = {"demo": {"epochs": 60, "patience": 30}, "quick": {}, "paper": {}}
DEPTHS = {"demo": [2], "quick": [2, 4], "paper": list(range(2, 11))}
BUDGETS = {
    "demo": "3 runs of at most 60 epochs; the paper's search at depth 2.",
    "quick": "30 runs on Cornell, Texas and Wisconsin and 3 elsewhere, where the paper has 30 throughout. The paper's "
    "search chooses between depths 2 and 4, where the paper sweeps 2 to 10.",
    "paper": "30 runs; the paper's search chooses among depths 2 to 10.",
}


def _runs(profile: str, dataset: str) -> int:
    return PUBLISHED_RUNS if profile == "paper" or (profile == "quick" and dataset in SMALL) else 3


def _checked(overrides: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Overrides of the search's own settings, and of its space. The strategy names a row, so it cannot change."""
    own = [field.name for field in fields(Search) if field.name not in ("strategy", "space")]
    legal = [*own, *(field.name for field in fields(Space))]
    named = {checks.known("setting", name, legal): value for name, value in overrides.items()}
    space = {
        name: items(value or "none") if name in DIMENSIONS else value
        for name, value in named.items()
        if name not in own
    }
    return {name: value for name, value in named.items() if name in own}, space


def _rows(request: Request) -> dict[str, tuple[str, str, dict[str, Any]]]:
    """Each row's name for `models`, with its title, method and settings."""
    changes, space = _checked(request.overrides)

    def search(only: dict[str, Any] | None = None, **own: Any) -> dict[str, Any]:
        return Search(**TRAINING[request.profile] | own | changes, space=Space.of(space | (only or {}))).as_dict()

    def tuned(name: str) -> dict[str, Any]:
        """A setting that the user fixed is not tuned."""
        grid = {key: values for key, values in MODELS[name].tuning.items() if key not in changes}
        return {key: value for key, value in search().items() if key in vars(Training()).keys() - grid.keys()} | {
            "tuning": grid
        }

    rows: dict[str, tuple[str, str, dict[str, Any]]] = {"majority": ("Majority class", "majority", {})}
    own = [name.lower() for name in MODELS.added]  # these take the place of a built-in baseline of that name
    rows |= {name: (TITLES.get(name, name.upper()), name, tuned(name)) for name in BASELINES if name not in own}
    rows["mpnndrf_paper"] = PAPER_SEARCH, "mpnndrf", search(strategy="paper", layers=DEPTHS[request.profile])
    rows["mpnndrf"] = DEFAULT_SEARCH, "mpnndrf", search()
    for name in REWIRINGS.added:
        rows[f"mpnndrf+{name}"] = f"MpnnDRF (shortlist on {name})", "mpnndrf", search({"neighbours": name})
    for name in MODELS.added:
        rows[added_name(name, [*rows, *METHODS])] = name, name, tuned(name)
    return rows


def node_classification(**parameters: Any) -> Plan:
    request = Request.parse(**parameters)
    tables = choose("table", request.tables, ("4", *PROTOCOLS))
    protocols = [name for name in PROTOCOLS if "4" in tables or name in tables]
    (shown, graphs), rows = graphs_for(request), _rows(request)
    models = choose("model", request.models, rows)
    entries = [
        Entry(
            title,
            protocol,
            Cell(method, dataset, {"split": split, **settings}),
            request.seeds or tuple(range(_runs(request.profile, dataset))),
            dataset in graphs and model in models and protocol in protocols,
            dataset,
            score,
        )
        for dataset in shown
        for protocol, (split, score) in PROTOCOLS.items()
        for model, (title, method, settings) in rows.items()
    ]
    return Plan("node_classification", request, entries, BUDGETS[request.profile])
