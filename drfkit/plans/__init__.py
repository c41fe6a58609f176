"""The experiments, a module each, and the names that a new one is made of.

An experiment is called with its notebook's parameters and gives a `Plan`, so no kernel is needed to list the work.
"""

import importlib
import pkgutil

from ..runs import EXPERIMENTS, Cell, Entry, Plan, Request, Run, best_budget, choose, experiment, parameters, procedure

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
globals().update(EXPERIMENTS)

__all__ = ["EXPERIMENTS", "Cell", "Entry", "Plan", "Request", "Run", "best_budget", "choose", "experiment"]
__all__ += ["parameters", "procedure"]
