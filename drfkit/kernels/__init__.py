"""Operations on a batch of independent runs, each in two forms.

The plain torch form works on any device and is twice differentiable. The fused numba form takes over for float32
on the CPU; its sums run in a fixed order, so a run's result depends neither on its batch nor on the thread count.
"""

from .adam import adam_step
from .dense import linear, mix, softmax, tanh, weigh
from .dispatch import plain
from .edges import AGGREGATIONS, WEIGHTS, Neighbourhoods
from .features import Features, project
from .hidden import relu_linear
from .lstm import lstm_scores
from .propagate import propagate

__all__ = [
    "AGGREGATIONS",
    "WEIGHTS",
    "Features",
    "Neighbourhoods",
    "adam_step",
    "linear",
    "lstm_scores",
    "mix",
    "plain",
    "project",
    "propagate",
    "relu_linear",
    "softmax",
    "tanh",
    "weigh",
]
