"""Which version of the code a record stands for."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..datasets import CATALOGUE
from ..models.baselines import MODELS
from ..models.neighbours import REWIRINGS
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


def revisions(method: str, dataset: str, settings: dict[str, Any]) -> dict[str, int | str]:
    """Everything in the code that a method's results depend on."""
    methods = node_methods if CATALOGUE[dataset].task == "graph" else graph_methods
    found: dict[str, int | str] = {"preprocessing": PREPROCESSING_REVISION, "training": methods.TRAINING_REVISION}
    added = method in MODELS.added
    found["method"] = _source_hash(MODELS[method].factory, MODELS.files[method]) if added else methods.REVISIONS[method]
    for name in settings.get("space", {}).get("neighbours", ()):
        if name not in REWIRINGS.built_in:
            found[f"rewiring {name}"] = _source_hash(REWIRINGS[name], REWIRINGS.files[name])
    return found
