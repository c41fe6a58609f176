"""Measures of a graph, and of what a model on it can see."""

from .bound import TANH_MIXING, depth_theorem, depth_to_reach, mixing_bound, over_squashing
from .commute import commute_time, effective_resistance
from .hessian import measured_mixing
from .influence import Estimate, group_influence, jacobian_influence
from .similarity import homophily, mad

__all__ = [
    "TANH_MIXING",
    "Estimate",
    "commute_time",
    "depth_theorem",
    "depth_to_reach",
    "effective_resistance",
    "group_influence",
    "homophily",
    "jacobian_influence",
    "mad",
    "measured_mixing",
    "mixing_bound",
    "over_squashing",
]
