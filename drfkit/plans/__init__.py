"""Each notebook's grid as a function: its parameters in, a `Plan` out. No kernel is needed to list the work."""

from .ablations import ablations
from .drew_depth import drew_depth
from .graph_classification import graph_classification
from .lrgb import lrgb
from .mixing import mixing_theory, tour, zinc_mixing
from .node_classification import node_classification
from .plan import Plan
from .qm9 import qm9
from .receptive_fields import receptive_fields
from .request import parameters
from .smoothing_squashing import smoothing_squashing
from .your_graph import your_graph

PLANS = {
    plan.__name__: plan
    for plan in (
        tour,
        receptive_fields,
        node_classification,
        ablations,
        smoothing_squashing,
        graph_classification,
        mixing_theory,
        zinc_mixing,
        lrgb,
        drew_depth,
        qm9,
        your_graph,
    )
}

__all__ = [
    "PLANS",
    "Plan",
    "ablations",
    "drew_depth",
    "graph_classification",
    "lrgb",
    "mixing_theory",
    "node_classification",
    "parameters",
    "qm9",
    "receptive_fields",
    "smoothing_squashing",
    "tour",
    "your_graph",
    "zinc_mixing",
]
