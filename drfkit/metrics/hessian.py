"""The mixing that a model really has, from its second derivatives."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from .. import checks, kernels


def _gradient(value: Tensor, x: Tensor, again: bool = False) -> Tensor:
    if not value.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(value, x, retain_graph=True, create_graph=again, materialize_grads=True)[0]


@torch.enable_grad()
def measured_mixing(f: Callable[[Tensor], Tensor], x: Tensor, pairs: Tensor | None = None) -> Tensor:
    """max over features α, β of |∂²f / ∂x_v^α ∂x_u^β| at x [n, d]: [n, n], or [P] for `pairs` [2, P].

    f gives one number, and should be in evaluation mode. drfkit's models switch to their plain form by themselves.
    The mixing of the theory is the largest such value over all x, so this is a lower estimate of it.

    A piecewise-linear f, such as a ReLU network, mixes only at its kinks, which autograd cannot see. If no two nodes
    mix by autograd but some do by finite differences of the gradient, this warns and returns those instead.
    """
    x = checks.differentiable(x)
    n, d = x.shape
    checks.all_pairs_fit(n, pairs)
    ends = None if pairs is None else checks.edges(pairs, n, "pairs").to(x.device)
    nodes, row = (torch.arange(n, device=x.device), None) if ends is None else ends[0].unique(return_inverse=True)
    apart = nodes[:, None] != torch.arange(n, device=x.device)

    def slope(at: Tensor, again: bool = False) -> Tensor:
        value = f(at)
        if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
            raise ValueError(
                f"f must give one differentiable number, not {checks.describe(value)} or one without a gradient."
            )
        return _gradient(value.sum(), at, again)

    def table(column: Callable[[int, int], Tensor]) -> Tensor:
        return torch.stack([torch.stack([column(v, a) for a in range(d)]).abs().amax((0, 2)) for v in nodes.tolist()])

    def difference(v: int, a: int, step: float) -> Tensor:
        nudge = torch.zeros_like(x)
        nudge[v, a] = step
        return (slope(x + nudge) - slope(x - nudge)) / (2 * step)

    with kernels.plain():
        first = slope(x, again=True)
        mixing = table(lambda v, a: _gradient(first[v, a], x))
        scale = x.detach().abs().max().item() or 1.0
        for step in (scale, 10 * scale) if not mixing[apart].any() else ():
            coarse = table(lambda v, a, step=step: difference(v, a, step))  # type: ignore[misc]
            if (coarse[apart] * step > 1e-5 * first.abs().max()).any():
                warnings.warn(
                    "f has no curvature between nodes at x, yet it mixes them further off, as a piecewise-linear "
                    f"network does. These are finite differences over ±{step:.3g}, not Hessians.",
                    stacklevel=3,
                )
                mixing = coarse
                break
    return mixing if ends is None else mixing[row, ends[1]]
