"""Reports, tables, figures and verdicts, all made from a DataFrame of runs. None knows an experiment by name."""

from typing import Any

from .results import learning_curves, summary
from .tables import Table

__all__ = ["Report", "Table", "learning_curves", "summary"]


def __getattr__(name: str) -> Any:
    if name != "Report":
        raise AttributeError(f"module 'drfkit.reporting' has no attribute {name!r}")
    from .report import Report  # on first use, since a bare GPU node has no IPython or matplotlib

    return Report
