"""How the cells of AutoGEL, PAS and GraphNAS run, and their rows in Tables 4 and 5."""

from typing import Any

from ... import checks
from ...rival_searches import autogel, graphnas, pas
from ...rival_searches.trainings import GraphTrainings, NodeTrainings, Trainings, best_depth, described
from ...runs import Request, Run, procedure
from ...training.full_graph import Training
from ...training.graph_task import GraphTask, GraphTraining
from ...training.task import NodeTask
from . import fields
from .classification import ON_A_SET, ON_ONE_GRAPH, epochs_by_depth
from .searches import Row, Rows, Searches

ON_NODES = {"autogel": "AutoGEL"}
ON_GRAPHS = {"graphnas": "GraphNAS", "pas": "PAS"} | ON_NODES
SEARCHES: dict[str, Any] = {"autogel": autogel.search, "pas": pas.search, "graphnas": graphnas.search}
REVISIONS = {"autogel": 1, "pas": 1, "graphnas": 1}


def _fields(method: str, train: Trainings, depths: list[int]) -> dict[str, Any]:
    architecture, fit = best_depth(SEARCHES[method], train, depths)
    return {"architecture": described(architecture)} | fields.of_fit(fit)


@procedure(
    "node_rival_search", lambda method, settings: ON_ONE_GRAPH | {"method": REVISIONS[method]}, work=epochs_by_depth
)
def node_rival_search(run: Run) -> dict[str, Any]:
    training = dict(run.settings)
    task, depths = NodeTask(run.data, training.pop("split"), run.seed, run.device), training.pop("layers")
    return _fields(run.method, NodeTrainings(task, run.seed, Training(**training)), depths)


@procedure(
    "graph_rival_search", lambda method, settings: ON_A_SET | {"method": REVISIONS[method]}, work=epochs_by_depth
)
def graph_rival_search(run: Run) -> dict[str, Any]:
    training = dict(run.settings)
    task = GraphTask(run.data, training.pop("split"), run.seed, run.device, training["metric"])
    depths = training.pop("layers")
    searched = _fields(run.method, GraphTrainings(task, run.seed, GraphTraining(**training), run.checkpoint), depths)
    return searched | fields.of_inputs(run.data) | {"seconds": round(task.seconds, 3)}


def _settings(searches: Searches, shared: type[Training], depths: list[int]) -> dict[str, Any]:
    """The budget of the paper's search: at each of its depths, one training to search and one to retrain."""
    layers = sorted(checks.wholes("layers", searches.changes.get("layers", depths)))
    return searches.training(shared) | {"layers": layers}


def node_rows(searches: Searches, depths: list[int]) -> Rows:
    settings = _settings(searches, Training, depths)
    return {name: Row(title, node_rival_search, name, settings) for name, title in ON_NODES.items()}


def graph_rows(searches: Searches, depths: list[int]) -> Rows:
    settings = _settings(searches, GraphTraining, depths)
    return {name: Row(title, graph_rival_search, name, settings) for name, title in ON_GRAPHS.items()}


def left_out(name: str, request: Request) -> bool:
    """They are slow, so the quick profile runs only those that `models` names."""
    return name in SEARCHES and request.profile == "quick" and not request.models
