"""The fields of a record that come from a `Fit`, a search or the data."""

from typing import Any

import numpy as np

from ...baselines.tuning import finite
from ...datasets import GraphSet
from ...searching.result import SearchResult
from ...training.full_graph import CURVE, Fit

CURVE_POINTS = 16


def of_fit(fit: Fit) -> dict[str, Any]:
    length = len(finite(fit).curve)
    rows = np.union1d(np.geomspace(1, length, CURVE_POINTS).round().astype(int) - 1, fit.best)
    curve = {"epoch": (rows + 1).tolist()} | dict(zip(CURVE, fit.curve[rows].T.round(4).tolist(), strict=True))
    scores = {"val": fit["val"], "test": fit["test"], "peak_test": fit.peak_test}
    return {"scores": scores, "best_epoch": fit.best + 1, "epochs_run": length, "curve": curve}


def of_search(result: SearchResult) -> list[dict[str, Any]]:
    """One for each seed. An ensemble has its own scores, and the curve of its heaviest member."""
    each = []
    for run, (_, members) in zip(result.runs.itertuples(), result.candidates.groupby("seed", sort=False), strict=True):
        fields = {"architecture": run.architecture, "origin": members.origin[members.chosen].item()}
        fields |= of_fit(result.fit(run.seed))
        fields["scores"] |= {"val": run.val, "test": run.test, "peak_test": run.peak_test}
        shares = members[members.weight.between(0, 1, "neither")].set_index("architecture").weight.round(3).to_dict()
        each.append(fields | ({"members": shares} if shares else {}))
    return each


def of_inputs(graphs: GraphSet) -> dict[str, str]:
    return {"inputs": "features" if graphs.tensors["x"].size(1) else "one-hot degree"}
