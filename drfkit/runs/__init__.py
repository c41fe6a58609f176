"""One way to plan a run, carry it out and record it. Nothing here knows an experiment by name."""

from .execute import RunsFailed, Tally, execute
from .experiment import EXPERIMENTS, Experiment, experiment
from .frames import Entry, best_budget
from .notebook import parameters
from .plan import Plan
from .procedure import Procedure, Run, procedure
from .records import Cell, read_cell
from .request import Request, choose
from .worker import Job, Worker

__all__ = [
    "EXPERIMENTS",
    "Cell",
    "Entry",
    "Experiment",
    "Job",
    "Plan",
    "Procedure",
    "Request",
    "Run",
    "RunsFailed",
    "Tally",
    "Worker",
    "best_budget",
    "choose",
    "execute",
    "experiment",
    "parameters",
    "procedure",
    "read_cell",
]
