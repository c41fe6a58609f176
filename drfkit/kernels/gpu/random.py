"""Random numbers made on the device, a stream for each run."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from .launch import TILE, launch


@triton.jit
def _uniform(out, keys, size, ROWS: tl.constexpr):
    run, i = tl.program_id(1).to(tl.int64), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    tl.store(out + run * size + i, tl.rand(tl.load(keys + run), i), i < size)


def uniform(keys: Tensor, *shape: int) -> Tensor:
    """[R, *shape] in [0, 1), from Philox with the int64 keys [R]. They advance in place, so a replay draws afresh."""
    out = torch.empty(len(keys), *shape, device=keys.device)
    launch(_uniform, math.prod(shape), len(keys), out, keys.add_(1), math.prod(shape), ROWS=TILE)
    return out
