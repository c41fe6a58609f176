"""The fields of a record that come from a `Fit`, a search or the data."""

from typing import Any

import numpy as np

from ...baselines.tuning import finite
from ...datasets import GraphSet
from ...mpnndrf.result import SearchResult
from ...training.full_graph import CURVE, Fit

CURVE_POINTS = 16


def of_fit(fit: Fit) -> dict[str, Any]:
    length = len(finite(fit).curve)
    rows = np.union1d(np.geomspace(1, length, CURVE_POINTS).round().astype(int) - 1, fit.best)
    curve = {"epoch": (rows + 1).tolist()} | dict(zip(CURVE, fit.curve[rows].T.round(4).tolist(), strict=True))
    scores = {"val": fit["val"], "test": fit["test"], "peak_test": fit.peak_test}
    return {"scores": scores, "best_epoch": fit.best + 1, "epochs_run": length, "curve": curve}


def of_search(result: SearchResult) -> list[dict[str, Any]]:
    """One for each seed."""
    chosen = result.candidates[result.candidates.chosen].itertuples()
    return [{"architecture": run.architecture, "origin": run.origin} | of_fit(result.fit(run.seed)) for run in chosen]


def of_inputs(graphs: GraphSet) -> dict[str, str]:
    return {"inputs": "features" if graphs.tensors["x"].size(1) else "one-hot degree"}
