"""Every data set by name."""

from collections.abc import Iterable
from typing import Any

from torch_geometric.data import Data

from .. import checks
from . import classification, generated, lrgb, nodes, qm9, zinc
from .graph_set import GraphSet
from .source import ONE_GRAPH, MissingData, Recipe, Source, Tensors

ALIASES = {"d&d": "dd", "imdb-binary": "imdb-b", "imdb-multi": "imdb-m", "ogbg-molhiv": "molhiv"}
RING_SIZES = (*range(10, 21, 2), *range(24, 41, 4), 50, 60, 70)


def _one_graph(**arguments: Any) -> Tensors:
    return generated.generate(**arguments).to_dict()


_EVERY: list[Source | Recipe] = [
    *nodes.SOURCES,
    *classification.SOURCES,
    *lrgb.SOURCES,
    qm9.SOURCE,
    zinc.SOURCE,
    *(Recipe(f"ring-{size}", "class", generated.rings, {"size": size}) for size in RING_SIZES),
    Recipe("demo_homophilic", ONE_GRAPH, _one_graph, {"num_nodes": 300, "homophily": 0.85}),
    Recipe("demo_heterophilic", ONE_GRAPH, _one_graph, {"num_nodes": 300, "homophily": 0.15, "signal": 0.45}),
    Recipe("demo_classes", "class", generated.motifs, {"kind": "rings", "count": 120}),
    Recipe("demo_featureless", "class", generated.motifs, {"kind": "communities", "count": 120}),
    *(
        Recipe(f"demo_{task}", task, generated.chains, {"task": task})
        for task in ("multilabel", "regression", "links", "nodes", "qm9")
    ),
]
CATALOGUE = {source.name: source for source in _EVERY}


def canonical(name: str) -> str:
    """drfkit's name for a data set that its publisher calls otherwise; any other name as it is."""
    return ALIASES.get(str(name).lower().replace("_", "-"), name)


def title(name: str) -> str:
    return CATALOGUE[name].title if name in CATALOGUE else name


def missing_files(name: str) -> str | None:
    """What to put where before `load(name)` can work; None if nothing."""
    return CATALOGUE[name].missing()


def require(names: Iterable[str]) -> None:
    """Download what is missing, or say what to put where. A changed file is refused: its runs would be judged."""
    problems = []
    for name in dict.fromkeys(names):
        try:
            CATALOGUE[name].fetch()
        except MissingData as error:
            problems.append(str(error))
        if changed := CATALOGUE[name].changed():
            problems.append(changed)
    if problems:
        raise MissingData("\n".join(problems))


def load(name: str) -> Data | GraphSet:
    """One graph for a node task, or a PyG data set of many.

    One graph comes with its published masks, if any; several splits are their columns. Its `edge_index` is
    undirected, and `raw_edge_index` has the edges as published.
    """
    source = CATALOGUE[checks.known("data set", canonical(name), CATALOGUE)]
    tensors = source.tensors()
    if source.task == ONE_GRAPH:
        return nodes.as_graph(tensors)
    return GraphSet(source.name, source.task, f"{source.name} {source.fingerprint()}", tensors)
