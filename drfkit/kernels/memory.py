"""The arrays that kernels write to."""

import ctypes
import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

import numpy as np
import torch

Array = np.ndarray

WORTH_KEEPING = 2**15  # floats


def address(array: Array) -> int:
    """`array.ctypes.data`, in a quarter of the time. The array must be contiguous and not empty."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data))


def _allocate(size: int, shape: tuple[int, ...]) -> Array:
    """numpy's memory, because it asks for huge pages: faulting in small ones costs more than filling them."""
    buffer = np.empty(size + 16, np.float32)
    return np.ndarray(shape, np.float32, buffer, -address(buffer) % 64)


class Workspace:
    """Lends buffers, and takes each back when its last view is gone. Fresh pages cost as much as a narrow product."""

    def __init__(self) -> None:
        self.free: list[Array] = []
        self.choosing = threading.Lock()  # threads may share a model. A return only appends, so it needs none.

    def _take(self, size: int) -> Array:
        """The fitting buffer that came back last, which is the likeliest to be in cache."""
        fitting = (i for i in reversed(range(len(self.free))) if size <= len(self.free[i]) <= 2 * size)
        if (place := next(fitting, None)) is not None:
            return self.free.pop(place)
        if outgrown := [i for i, other in enumerate(self.free) if size // 2 < len(other) < size]:
            del self.free[outgrown[0]]  # the new one replaces it
        return _allocate(roomy := size + size // 8, (roomy,))  # the next batch may be a little larger

    def lend(self, size: int) -> Array:
        with self.choosing:
            buffer = self._take(size)
        loan = np.frombuffer(buffer.data, np.float32, size)  # unlike a slice, it is the base of its own views
        weakref.finalize(loan, self.free.append, buffer).atexit = False
        return loan


current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)
_OWNED: weakref.WeakKeyDictionary[object, Workspace] = weakref.WeakKeyDictionary()


@contextmanager
def lending(lender: Workspace | None) -> Iterator[None]:
    token = current.set(lender)
    try:
        yield
    finally:
        current.reset(token)


def workspace(owner: object) -> AbstractContextManager[None]:
    """Let the kernels reuse buffers that live as long as `owner`, but are neither copied nor saved with it.

    Within another workspace, that one serves.
    """
    return lending(current.get() or _OWNED.setdefault(owner, Workspace()))


def empty(*shape: int) -> Array:
    """An uninitialised float32 array that starts on a cache line."""
    size = math.prod(shape)
    if size >= WORTH_KEEPING and (lender := current.get()):
        return lender.lend(size).reshape(shape)
    return _allocate(size, shape)


def zeros(*shape: int) -> Array:
    out = empty(*shape)
    if out.size < 8 * WORTH_KEEPING:
        out.fill(0)
    else:
        torch.from_numpy(out).zero_()  # on all threads
    return out


def widened(values: Array, *shape: int) -> Array:
    """An aligned copy, with zeros up to `shape`."""
    out = (empty if shape == values.shape else zeros)(*shape)
    out[tuple(map(slice, values.shape))] = values
    return out
