"""Chooses between the plain torch form of an operation, its fused CPU form and its Triton form."""

import functools
import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from . import memory
from .memory import Array

Pullback = Callable[[Array], tuple[Array | None, ...]]
Rule = Callable[..., tuple[Array, Pullback]]

_plain, _triton = ContextVar("plain", default=False), ContextVar("triton", default=False)


@contextmanager
def plain() -> Iterator[None]:
    """Run every operation in its plain torch form, which is slower but twice differentiable."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


@contextmanager
def on_gpu(triton: bool = False, deterministic: bool = False) -> Iterator[None]:
    """How to compute on a GPU: with the Triton forms in place of plain torch, and with sums that repeat exactly."""
    token, before = _triton.set(triton), torch.are_deterministic_algorithms_enabled()
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # read when cuBLAS starts
        torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        _triton.reset(token)
        if deterministic:
            torch.use_deterministic_algorithms(before)


def uses_triton(tensor: Tensor) -> bool:
    """On the CPU, Triton runs only in its interpreter, which is for tests."""
    wanted = _triton.get() and not _plain.get() and tensor.dtype == torch.float32
    return wanted and (not tensor.is_cpu or os.environ.get("TRITON_INTERPRET") == "1")


def first_order_only() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError("A fused kernel has no second derivative. Run the model in `drfkit.kernels.plain()`.")


def can_fuse(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and not _plain.get() and not uses_triton(tensor)


def as_array(value: Any) -> Any:
    """Only where no gradient is being recorded."""
    return value.contiguous().numpy() if isinstance(value, Tensor) else value


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rule: Rule, reads_output: bool, *args: Any) -> Tensor:
        values, ctx.pullback = rule(*map(as_array, args))
        out, ctx.workspace = torch.from_numpy(values), memory.current.get()
        ctx.save_for_backward(*(arg for arg in args if isinstance(arg, Tensor)), *[out] * reads_output)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first_order_only()
        _ = ctx.saved_tensors  # raises if one was changed in place since the forward pass
        with memory.lending(ctx.workspace):
            grads = ctx.pullback(as_array(grad))
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            del ctx.pullback, ctx.workspace  # as torch frees what it saved, though the loss may be kept for long
        wanted = ctx.needs_input_grad[2:]
        return None, None, *(torch.from_numpy(grads[i]) if want else None for i, want in enumerate(wanted))


def fused_by(
    rule: Rule, triton: str = "", reads_output: bool = False
) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Give the decorated plain operation a fused form, used when its first argument is float32 on the CPU.

    `rule` takes the same positional arguments, tensors as arrays. It returns the output and a function from the
    output's gradient to the gradients of the leading arguments. `triton` names the module of `gpu` that has a
    function of the operation's name. If the pullback `reads_output`, changing that in place is an error, as it is for
    torch's own tanh.
    """

    def decorate(plain_form: Callable[..., Tensor]) -> Callable[..., Tensor]:
        @functools.wraps(plain_form)
        def operation(*args: Any) -> Tensor:
            if triton and uses_triton(args[0]):
                return getattr(importlib.import_module(f".gpu.{triton}", __package__), plain_form.__name__)(*args)
            if not can_fuse(args[0]):
                return plain_form(*args)
            if torch.is_grad_enabled():
                return _Fused.apply(rule, reads_output, *args)
            return torch.from_numpy(rule(*map(as_array, args))[0])

        return operation

    return decorate
