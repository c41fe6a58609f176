"""Counts denormal numbers, those under 1e-38, as zero. Intel's processors are many times slower on them.

A deep network that fails to learn is full of them, once weight decay has shrunk both its weights and its gradients.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from .compiling import parallel, threads_granted
from .lanes import call
from .memory import Array

ON_X86 = platform.machine().lower() in ("x86_64", "amd64")
FLUSH = 0x8040  # the bits of the register MXCSR that do so for results and for inputs


@intrinsic
def _exchange(_: Any, bits: Any) -> Any:
    """Set this thread's `FLUSH` bits, and give the old ones."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        slot = cgutils.alloca_once(builder, word)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), pointer := builder.bitcast(slot, cgutils.voidptr_t))
        old = builder.load(slot)
        builder.store(builder.or_(builder.and_(old, word(~FLUSH)), args[0]), slot)
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), pointer)
        return builder.and_(old, word(FLUSH))

    return types.int32(types.int32), emit


@parallel
def _exchange_on_each_thread(bits: Array) -> None:
    for thread in prange(len(bits)):
        bits[thread] = _exchange(bits[thread])


@contextmanager
def without_denormals() -> Iterator[None]:
    """On all the kernels' threads, where `torch.set_flush_denormal` reaches only its caller. Each is then as it was."""
    if not ON_X86:
        yield
        return
    _exchange_on_each_thread(bits := np.full(threads_granted(), FLUSH, np.int32))
    try:
        yield
    finally:
        _exchange_on_each_thread(bits)
