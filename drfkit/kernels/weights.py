"""Weights on their way into a kernel, and their gradients on the way out. On a small batch, both take real time."""

import math

import numpy as np
from numba import prange

from .compiling import parallel
from .lanes import LANES, get, padded, put, splat, store
from .memory import Array, empty


@parallel
def _pack(weight: Array, out: Array) -> None:
    count, inputs, outputs = weight.shape
    for row in prange(count * inputs):
        t, i = divmod(np.int64(row), inputs)
        put(out, (t, i, out.shape[2] - LANES), splat(0.0))
        for o in range(outputs):
            out[t, i, o] = weight[t, i, o]


def pack(weight: Array) -> Array:
    """[..., O] with its rows aligned, and padded with zeros to whole vectors."""
    stack = weight.reshape(math.prod(weight.shape[:-2]), *weight.shape[-2:])
    out = empty(*stack.shape[:2], padded(stack.shape[2]))
    _pack(stack, out)
    return out.reshape(*weight.shape[:-1], out.shape[2])


@parallel
def _add_parts(parts: Array, out: Array) -> None:
    for row in prange(len(out)):
        for h in range(0, out.shape[1], LANES):
            summed = get(parts, (0, row, h))
            for task in range(1, len(parts)):
                summed = summed + get(parts, (task, row, h))
            store(out, (row, h), summed)


def unpack(parts: Array, width: int) -> Array:
    """The sum of each task's share [tasks, ..., P] of a packed weight's gradient, as [..., width]."""
    out, rows = empty(*parts.shape[1:-1], width), math.prod(parts.shape[1:-1])
    _add_parts(parts.reshape(len(parts), rows, parts.shape[-1]), out.reshape(rows, width))
    return out
