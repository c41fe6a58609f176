"""The width at which a model of unknown form has a given number of parameters."""

import contextlib
from collections.abc import Callable

import numpy as np

WIDEST = 1024
PROBES = (48, 96, 144)  # most numbers of heads divide these


def matched_width(parameters_at: Callable[[int], int], budget: int) -> int:
    """The count is taken as quadratic in the width. Widths that the model refuses are passed over."""
    counts, widths = [parameters_at(width) for width in PROBES], np.arange(1, WIDEST + 1)
    gaps = np.abs(np.polynomial.Polynomial.fit(PROBES, counts, 2)(widths) - budget)
    for width in widths[gaps.argsort(kind="stable")].tolist():
        with contextlib.suppress(AssertionError, RuntimeError, ValueError, ZeroDivisionError):
            parameters_at(width)
            break
    return width
