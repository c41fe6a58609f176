"""The operations that the models are made of, each in two or three forms.

The plain torch form works on any device and is twice differentiable. The fused numba form takes over for float32
on the CPU. Its sums run in a fixed order, so results repeat; the search's do not depend on the thread count either.
The costliest also have a Triton form, in `gpu`.
"""

from .adam import adam_step
from .denormals import without_denormals
from .dense import asinh, linear, mix, softmax, tanh, weigh
from .dispatch import on_gpu, plain, uses_triton
from .edges import AGGREGATIONS, WEIGHTS, Neighbourhoods
from .features import Features, project
from .gated import gated_means
from .hidden import relu_linear
from .hop_linear import hop_linear
from .hop_sum import hop_sum, plain_hop_sum
from .layer_norm import elu_norm
from .lstm import lstm_scores
from .masking import gelu_residual, masked
from .memory import workspace
from .mlps import row_mlps
from .norm_residual import norm_residual
from .propagate import propagate
from .readout import graph_max, graph_mean, graph_sum
from .residual_stack import residual_stack
from .shells import Shells
from .sparse import Operator
from .terms import Terms
from .weighted_hops import weighted_hops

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
    "elu_norm",
    "gated_means",
    "gelu_residual",
    "graph_max",
    "graph_mean",
    "graph_sum",
    "hop_linear",
    "hop_sum",
    "linear",
    "lstm_scores",
    "masked",
    "mix",
    "norm_residual",
    "on_gpu",
    "plain",
    "plain_hop_sum",
    "project",
    "propagate",
    "relu_linear",
    "residual_stack",
    "row_mlps",
    "softmax",
    "tanh",
    "uses_triton",
    "weigh",
    "weighted_hops",
    "without_denormals",
    "workspace",
]
