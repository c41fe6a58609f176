"""A notebook's parameters, as its kernel and `drfkit run` find them."""

import ast
import contextlib
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from .. import checks
from .errors import shorten_refusals
from .request import Request

INJECTED = "# Parameters\n"  # as papermill heads the cell that it adds


def assignments(source: str) -> dict[str, Any]:
    """The names that a cell assigns at its top level, each with its value if that is a literal, and else with `...`."""
    values: dict[str, Any] = {}
    for line in (line for line in ast.parse(source).body if isinstance(line, ast.Assign | ast.AnnAssign)):
        value = ...
        with contextlib.suppress(ValueError, TypeError):
            value = ast.literal_eval(line.value or "...")
        for target in line.targets if isinstance(line, ast.Assign) else [line.target]:
            names = (part for part in ast.walk(target) if isinstance(part, ast.Name))
            values |= {name.id: value if name is target else ... for name in names if isinstance(name.ctx, ast.Store)}
    return values


def accepted_by(plan: Callable[..., Any]) -> list[str]:
    """The parameters that all plans share, and those of this one."""
    every = inspect.signature(Request.parse).parameters | inspect.signature(plan).parameters
    return [name for name, parameter in every.items() if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]


def parameters(namespace: dict[str, Any], plan: Callable[..., Any] = Request.parse) -> dict[str, Any]:
    """Those of a notebook's `globals()` that a plan takes. Name the `plan` if it has parameters of its own.

    It refuses a mistyped parameter, which plain papermill only warns of. From here on, the notebook shows drfkit's
    refusals without their traceback.
    """
    if "get_ipython" in namespace:
        shorten_refusals(namespace["get_ipython"]())
    accepted, cells = accepted_by(plan), namespace.get("In", ())
    for declaring, injected in itertools.pairwise(cells):
        if declaring and injected.startswith(INJECTED):
            legal = [*accepted, *(name for name in assignments(declaring) if name not in accepted)]
            for name in (name for name in assignments(injected) if name not in legal):
                raise ValueError(
                    f"Unknown parameter {name!r}. Did you mean {checks.known('parameter', name, legal)!r}?"
                )
    return {name: namespace[name] for name in accepted if name in namespace}
