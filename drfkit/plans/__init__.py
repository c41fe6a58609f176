"""Each notebook's grid as a function: its parameters in, a `Plan` out. No kernel is needed to list the work."""

from .drew_depth import drew_depth
from .lrgb import lrgb
from .mixing import mixing_theory, tour, zinc_mixing
from .node_classification import node_classification
from .plan import Plan
from .qm9 import qm9
from .receptive_fields import receptive_fields
from .request import parameters
from .smoothing_squashing import smoothing_squashing

PLANS = {
    plan.__name__: plan
    for plan in (
        tour,
        receptive_fields,
        node_classification,
        smoothing_squashing,
        mixing_theory,
        zinc_mixing,
        lrgb,
        drew_depth,
        qm9,
    )
}

__all__ = [
    "PLANS",
    "Plan",
    "drew_depth",
    "lrgb",
    "mixing_theory",
    "node_classification",
    "parameters",
    "qm9",
    "receptive_fields",
    "smoothing_squashing",
    "tour",
    "zinc_mixing",
]
