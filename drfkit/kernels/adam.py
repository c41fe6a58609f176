"""One step of Adam with L2 weight decay, as `torch.optim.Adam` takes it."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from .compiling import parallel
from .dispatch import as_array, can_fuse
from .lanes import LANES, absolute, if_greater, load, sqrt, store
from .memory import Array

BETAS, EPS = (0.9, 0.999), 1e-8
HUGE = 1e15  # a gradient beyond this, or NaN, counts as zero: its square would freeze the weight for good
TINY = 1e-15  # decay drives unused weights towards denormal numbers, which are slow


@parallel
def _step(weight: Array, grad: Array, moments: Array, rate: float, correction: float, decay: float) -> None:
    for block in prange(-(-len(weight) // LANES)):
        i = np.int64(block) * LANES
        w, g = load(weight, (i,)), load(grad, (i,))
        g = if_greater(HUGE, absolute(g), g) + decay * w
        mean = BETAS[0] * load(moments, (0, i)) + (1 - BETAS[0]) * g
        square = BETAS[1] * load(moments, (1, i)) + (1 - BETAS[1]) * g * g
        w = w - rate * mean / (sqrt(square) * correction + EPS)
        store(moments, (0, i), if_greater(absolute(mean), TINY, mean))
        store(moments, (1, i), square)
        store(weight, (i,), if_greater(absolute(w), TINY, w))


@torch.no_grad()
def adam_step(weight: Tensor, grad: Tensor, moments: Tensor, step: int | Tensor, lr: float, decay: float) -> None:
    """Update a weight, contiguous or the transpose of that, and its moments [2, *shape]. `step` counts from 1."""
    rate, correction = lr / (1 - BETAS[0] ** step), (1 - BETAS[1] ** step) ** -0.5
    if can_fuse(weight):
        weight, grad = (weight, grad) if weight.is_contiguous() else (weight.T, grad.T)
        flat = weight.detach().view(-1).numpy(), as_array(grad).reshape(-1), moments.view(2, -1).numpy()
        _step(*flat, rate, correction, float(decay))
        return
    grad = grad.where(grad.abs() < HUGE, 0) + decay * weight
    mean, square = moments[0].lerp_(grad, 1 - BETAS[0]), moments[1].lerp_(grad * grad, 1 - BETAS[1])
    weight.addcdiv_(mean * rate, square.sqrt() * correction + EPS, value=-1)
