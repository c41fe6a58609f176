"""Which version of the code a record stands for."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..datasets import CATALOGUE
from ..models.baselines import MODELS
from ..models.neighbours import REWIRINGS
from ..nas.settings import BY_MERIT
from ..storage import PREPROCESSING_REVISION, fingerprint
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


def _methods(dataset: str) -> Any:
    return node_methods if CATALOGUE[dataset].task == "graph" else graph_methods


def _shared(methods: Any, settings: dict[str, Any]) -> dict[str, int | str]:
    strategy = {"shortlist": methods.SHORTLIST_REVISION} if settings.get("strategy") in BY_MERIT else {}
    return {"preprocessing": PREPROCESSING_REVISION, "training": methods.TRAINING_REVISION} | strategy


def revisions(method: str, dataset: str, settings: dict[str, Any]) -> dict[str, int | str]:
    """Everything in the code that a method's results depend on."""
    found = _shared(methods := _methods(dataset), settings)
    added = method in MODELS.added
    found["method"] = _source_hash(MODELS[method].factory, MODELS.files[method]) if added else methods.REVISIONS[method]
    for name in settings.get("space", {}).get("neighbours", ()):
        if name not in REWIRINGS.built_in:
            found[f"rewiring {name}"] = _source_hash(REWIRINGS[name], REWIRINGS.files[name])
    return found


def is_current(record: dict[str, Any]) -> bool:
    """Whether today's code made it. The hash of a plugin that is not loaded is taken on trust."""
    methods = _methods(record["dataset"]) if record["dataset"] in CATALOGUE else node_methods
    today: dict[str, Any] = _shared(methods, record["settings"]) | {"method": methods.REVISIONS.get(record["method"])}
    own = record["revisions"]
    if record["method"] in MODELS.added:
        today["method"] = _source_hash(MODELS[record["method"]].factory, MODELS.files[record["method"]])
    elif isinstance(own["method"], str):
        del today["method"]
    return all(own.get(name) == value for name, value in today.items())
