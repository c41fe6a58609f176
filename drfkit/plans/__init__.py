"""Each notebook's grid as a function: its parameters in, a `Plan` out. No kernel is needed to list the work."""

from .node_classification import node_classification
from .plan import Plan
from .receptive_fields import receptive_fields
from .request import parameters

PLANS = {plan.__name__: plan for plan in (receptive_fields, node_classification)}

__all__ = ["PLANS", "Plan", "node_classification", "parameters", "receptive_fields"]
