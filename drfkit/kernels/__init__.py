"""The operations that the models are made of, each in two or three forms.

The plain torch form works on any device and is twice differentiable. The fused numba form takes over for float32
on the CPU; its sums run in a fixed order, so a run's result depends neither on its batch nor on the thread count.
The costliest also have a Triton form, in `gpu`, which runs only on request.
"""

from .adam import adam_step
from .dense import asinh, linear, mix, softmax, tanh, weigh
from .dispatch import on_gpu, plain, uses_triton
from .edges import AGGREGATIONS, WEIGHTS, Neighbourhoods
from .features import Features, project
from .gated import gated_means
from .hidden import relu_linear
from .hop_linear import hop_linear
from .hop_sum import Terms, hop_sum, plain_hop_sum
from .lstm import lstm_scores
from .masking import masked
from .propagate import propagate
from .readout import graph_max
from .residual import unit_residual
from .residual_stack import residual_stack
from .shells import Shells
from .sparse import Operator

__all__ = [
    "AGGREGATIONS",
    "WEIGHTS",
    "Features",
    "Neighbourhoods",
    "Operator",
    "Shells",
    "Terms",
    "adam_step",
    "asinh",
    "gated_means",
    "graph_max",
    "hop_linear",
    "hop_sum",
    "linear",
    "lstm_scores",
    "masked",
    "mix",
    "on_gpu",
    "plain",
    "plain_hop_sum",
    "project",
    "propagate",
    "relu_linear",
    "residual_stack",
    "softmax",
    "tanh",
    "unit_residual",
    "uses_triton",
    "weigh",
]
