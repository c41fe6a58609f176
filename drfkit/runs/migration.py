"""Records of format 1, which did not name their kind. They are upgraded as they are read, and the files stay."""

from typing import Any

KIND_OF_METHOD = {"cost": "step_cost", "bound_check": "bound_check", "depth_study": "depth_study"}
KIND_OF_CLASSIFIER = {"mpnndrf": "search", "majority": "majority", "statistics": "statistics"}
SINGLE_GRAPHS = {"actor", "cornell", "texas", "wisconsin", "cora", "citeseer", "pubmed", "dblp", "cs"}
SINGLE_GRAPHS |= {"demo_homophilic", "demo_heterophilic"}


def _kind(method: str, dataset: str, settings: dict[str, Any]) -> str:
    if dataset in SINGLE_GRAPHS:
        return "depth_study" if method == "depth_study" else f"node_{KIND_OF_CLASSIFIER.get(method, 'baseline')}"
    if "split" in settings or method == "statistics":
        return f"graph_{KIND_OF_CLASSIFIER.get(method, 'baseline')}"
    if method in KIND_OF_METHOD:
        return KIND_OF_METHOD[method]
    if "function" in settings:
        return "zinc"
    return "ring" if dataset.startswith("ring-") else "qm9" if dataset.endswith("qm9") else "lrgb"


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"kind": _kind(record["method"], record["dataset"], record["settings"])}
