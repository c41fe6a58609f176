"""Records of format 1, which did not name their kind, and gave each network on a set of graphs every model's settings.

They are upgraded as they are read, and the files stay. The tables here describe that format, and never change.
"""

from typing import Any

KIND_OF_METHOD = {"cost": "step_cost", "bound_check": "bound_check", "depth_study": "depth_study"}
KIND_OF_CLASSIFIER = {"mpnndrf": "search", "majority": "majority", "statistics": "statistics"}
SINGLE_GRAPHS = {"actor", "cornell", "texas", "wisconsin", "cora", "citeseer", "pubmed", "dblp", "cs"}
SINGLE_GRAPHS |= {"demo_homophilic", "demo_heterophilic"}

READ_BY_ALL = {"hidden", "batch", "accumulate", "optimiser", "lr", "weight_decay", "clip", "schedule", "epochs"}
READ_BY_ALL |= {"validate_every", "stop_after", "train_graphs"}
READ_BY_SCHEDULE = {"plateau": {"patience"}, "cosine": {"warmup"}}
READ_BY_KIND = {
    "lrgb": {"pe", "head_layers", "tuned", "diffusion_degree"},
    "ring": {"diffusion_degree"},
    "qm9": {"layers", "bond_types", "target"},
    "zinc": {"layers", "function", "quantile"},
}
DREW = ("drew_gcn", "drew_gin", "drew_gatedgcn")
READ_BY_BODY = {
    "gcn": {"layers", "residual"},
    "mixhop": {"layers", "powers"},
    "san": {"layers", "heads", "gamma", "dropout"},
    **{method: {"layers", "dropout"} for method in ("tuned_gcn", "gine", "gatedgcn")},
    **{method: {"layers", "heads", "attention_dropout", "dropout"} for method in ("transformer", "gps")},
    **{method: {"layers", "nu", "max_hops", "hop_weights"} for method in DREW},
}
RENAMED = {"patience": "plateau"}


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


def _read(kind: str, method: str, settings: dict[str, Any]) -> set[str]:
    names = READ_BY_ALL | READ_BY_KIND[kind] | READ_BY_SCHEDULE.get(str(settings.get("schedule")), set())
    if kind == "qm9":
        return names | ({"nu", "max_hops"} if method in ("spn", "drew_gin") else {"dropout"})
    if kind == "zinc":
        return names | ({"nu"} if method == "drew_gcn" else set())
    names |= READ_BY_BODY.get(method, {"dropout"})  # any other is a registered model
    if kind == "ring":
        return names
    laplacian, rewires = str(settings.get("pe")).startswith("lappe"), method in DREW or settings.get("diffusion_degree")
    only_if = {"laplacian": laplacian, "pe_graph": laplacian and rewires, "dropout": settings.get("tuned")}
    return names | {name for name, read in only_if.items() if read}


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """What is trimmed stays whole under `format_1_settings` and `format_1_revisions`."""
    method, settings, revisions = record["method"], record["settings"], record["revisions"]
    changes: dict[str, Any] = {"kind": (kind := _kind(method, record["dataset"], settings))}
    if kind in READ_BY_KIND:
        read = _read(kind, method, settings)
        changes["settings"] = {RENAMED.get(name, name): value for name, value in settings.items() if name in read}
        changes["format_1_settings"] = settings
        reads_spectrum = str(changes["settings"].get("pe")).startswith("lappe")
        if "spectrum" in revisions and not reads_spectrum:  # rings under pe=lappe, or SAN under another encoding
            changes["revisions"] = {name: value for name, value in revisions.items() if name != "spectrum"}
            changes["format_1_revisions"] = revisions
    return record | changes
