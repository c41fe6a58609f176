"""Reports, tables, figures and verdicts, all made from a DataFrame of runs. None knows an experiment by name."""

from .report import Report
from .results import learning_curves, summary
from .tables import Table

__all__ = ["Report", "Table", "learning_curves", "summary"]
