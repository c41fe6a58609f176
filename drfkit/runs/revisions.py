"""Which version of the code a record stands for."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..baselines.nodes import MODELS
from ..datasets import CATALOGUE
from ..mpnndrf.neighbours import REWIRINGS
from ..mpnndrf.settings import BY_MERIT
from ..storage import PREPROCESSING_REVISION, fingerprint
from ..training import spectrum
from . import graph_methods, node_methods


def _source_hash(entry: Callable[..., Any], registered_in: str) -> str:
    """Of the whole file that registered it, which may hold its helpers; in a notebook, of the definition alone."""
    if Path(registered_in).is_file():
        return fingerprint(Path(registered_in).read_bytes())
    try:
        return fingerprint(inspect.getsource(entry))
    except (OSError, TypeError) as error:
        raise ValueError(
            f"A record needs the source of {entry!r}. Put it in a file and name that in plugins."
        ) from error


def revisions(method: str, dataset: str, settings: dict[str, Any]) -> dict[str, int | str]:
    """Everything in the code that a method's results depend on, but for plugins that are not loaded."""
    on_sets = dataset in CATALOGUE and CATALOGUE[dataset].task != "graph"
    methods: Any = graph_methods if on_sets else node_methods
    parts = {"preprocessing": PREPROCESSING_REVISION, "training": methods.TRAINING_REVISION}
    if settings.get("strategy") in BY_MERIT:
        parts["shortlist"] = methods.SHORTLIST_REVISION
    if settings.get("pe", "").startswith("lappe") or (on_sets and method == "san"):
        parts["spectrum"] = spectrum.REVISION
    if method in MODELS.added:
        parts["method"] = _source_hash(MODELS[method].factory, MODELS.files[method])
    elif method in methods.REVISIONS:
        parts["method"] = methods.REVISIONS[method]
    for name in settings.get("space", {}).get("neighbours", ()):
        if name in REWIRINGS.added:
            parts[f"rewiring {name}"] = _source_hash(REWIRINGS[name], REWIRINGS.files[name])
    return parts


def is_current(record: dict[str, Any]) -> bool:
    """Whether it has today's `revisions`. The hash of a plugin that is not loaded is taken on trust."""
    recorded, today = record["revisions"], revisions(record["method"], record["dataset"], record["settings"])
    hashes = {name: value for name, value in recorded.items() if isinstance(value, str)}
    return recorded == today | {name: value for name, value in hashes.items() if not isinstance(today.get(name), str)}
