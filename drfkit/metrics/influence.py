"""Jacobian influence, and MpnnDRF's I_Group, for any differentiable model.

Plainly, every output entry takes a backward pass down to the dense input. Two things save most of that. The first
linear layer is held back, and applied only to the rows that a pass reaches. And nodes whose receptive fields do not
meet share a pass.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import checks

Model = Callable[[Tensor], Tensor]

EXACT_UP_TO, EXACT_IF_LOCAL_UP_TO = 1000, 5000  # labelled nodes
TARGET_ERROR = 0.01
AT_ONCE = 1024  # nodes
GROUP, ROUNDS = 8, 3  # of the tests that find receptive fields; this took the fewest passes on citation graphs


class Estimate(float):
    """A mean over `nodes` nodes. Its `standard_error` is 0 if those are all of them."""

    standard_error: float
    nodes: int


class _Tapped(Tensor):
    """An input whose products with a matrix become leaves, each noted in `taps` with that matrix as [H, F]."""

    taps: list[tuple[Tensor, Tensor]]

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            out = func(*args, **(kwargs or {}))
            product = func in (F.linear, torch.matmul, torch.mm, Tensor.matmul, Tensor.__matmul__)
            if not product or len(args) < 2 or not isinstance(args[0], cls) or not _constant_matrix(args, out):
                return out
            matrix, leaf = args[1].detach().flatten(0, -2), out.detach().requires_grad_()
            args[0].taps.append((leaf, matrix if func is F.linear else matrix.T))
            return leaf.clone()  # which the model may change in place


def _constant_matrix(args: Any, out: Tensor) -> bool:
    """Whether x is multiplied by one dense matrix, with it and any bias independent of x."""
    if args[1].dim() < 2 or args[1].layout != torch.strided or out.numel() != len(args[0]) * out.size(-1):
        return False
    derived = [arg.sum() for arg in args[1:] if isinstance(arg, Tensor) and arg.requires_grad]
    inputs = [args[0], *(leaf for leaf, _ in args[0].taps)]
    grads = torch.autograd.grad(derived, inputs, retain_graph=True, allow_unused=True) if derived else ()
    return all(grad is None for grad in grads)


class _Jacobian:
    def __init__(self, f: Model, x: Tensor) -> None:
        self.x = checks.differentiable(x).as_subclass(_Tapped)
        self.taps: list[tuple[Tensor, Tensor]] = []
        self.x.taps = self.taps
        with torch.enable_grad():
            out = f(self.x)
            if not isinstance(out, Tensor) or out.shape[:1] != x.shape[:1] or not out.requires_grad:
                raise ValueError(f"f must give differentiable rows for {len(x)} nodes, not {checks.describe(out)}.")
            self.out = out.reshape(len(x), -1)
        self.n, self.rng = len(x), np.random.default_rng(0)

    def _pull(self, nodes: np.ndarray, cotangent: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        """One backward pass: the gradient at each tap with its matrix, and any that reaches x by other ways."""
        seed = torch.zeros_like(self.out)
        seed[nodes] = cotangent.to(seed)
        inputs = [*self.taps, (self.x, None)]
        grads = torch.autograd.grad(self.out, [leaf for leaf, _ in inputs], seed, retain_graph=True, allow_unused=True)
        return [(grad.reshape(self.n, -1), w) for grad, (_, w) in zip(grads, inputs, strict=True) if grad is not None]

    def _reached(self, grads: list[tuple[Tensor, Tensor | None]]) -> np.ndarray:
        return np.any([np.zeros(self.n), *(grad.abs().sum(1).cpu().numpy() for grad, _ in grads)], axis=0)

    def field(self, nodes: np.ndarray) -> np.ndarray:
        """A mask of the nodes that influence any of these."""
        return self._reached(self._pull(nodes, torch.from_numpy(self.rng.normal(size=(len(nodes), self.out.size(1))))))

    def is_local(self) -> bool:
        """Whether receptive fields are small enough for nodes to share passes."""
        return bool(self.field(self.rng.permutation(self.n)[:GROUP]).mean() < 0.15)

    def _passes(self, nodes: np.ndarray) -> Iterator[tuple[list[int], np.ndarray]]:
        """Groups of places in `nodes`, each with masks that hold its members' fields and do not overlap."""
        if len(nodes) < 4 * GROUP or not self.is_local():
            yield from (([i], np.ones((1, self.n), bool)) for i in range(len(nodes)))
            return
        # A node's field lies within that of every random group that it is in, so their intersection bounds it.
        fields = np.ones((len(nodes), self.n), bool)
        for _ in range(ROUNDS):
            for group in np.array_split(self.rng.permutation(len(nodes)), -(-len(nodes) // GROUP)):
                fields[group] &= self.field(nodes[group])
        taken, members = np.zeros_like(fields), dict[int, list[int]]()
        for i in np.argsort(-fields.sum(1)):
            rows = np.flatnonzero(fields[i])
            free = int(taken[: len(members) + 1, rows].any(1).argmin())
            taken[free, rows] = True
            members.setdefault(free, []).append(i)
        yield from ((group, fields[group]) for group in members.values())

    def influence(self, nodes: np.ndarray) -> np.ndarray:
        """[len(nodes), n]"""
        out = np.zeros((len(nodes), self.n), np.float64 if self.out.dtype == torch.float64 else np.float32)
        for group, fields in self._passes(nodes):
            total = np.zeros(self.n)
            for channel in torch.eye(self.out.size(1)):
                grads = self._pull(nodes[group], channel)
                if len(rows := np.flatnonzero(self._reached(grads))):
                    block = sum(grad[rows] if w is None else grad[rows] @ w for grad, w in grads)
                    total[rows] += torch.as_tensor(block).abs_().sum(1).cpu().numpy()
            out[group] = total * fields
        return out


def jacobian_influence(f: Model, x: Tensor, nodes: Tensor | None = None) -> Tensor:
    """I(v, u), the sum of the absolute entries of ∂H_v / ∂x_u for H = f(x): a row for each of `nodes`, or for all."""
    checks.all_pairs_fit(len(x), nodes, "nodes")
    chosen = (
        torch.arange(len(x))
        if nodes is None
        else checks.edges(torch.as_tensor(nodes).expand(2, -1), len(x), "nodes")[0]
    )
    jacobian = _Jacobian(f, x)
    return torch.cat([torch.from_numpy(jacobian.influence(part.cpu().numpy())) for part in chosen.split(AT_ONCE)]).to(
        x.device
    )


def group_influence(f: Model, x: Tensor, y: Tensor, samples: int | None = None, seed: int = 0) -> Estimate:
    """I_Group of MpnnDRF's Eq. 6: the share of a node's influence that comes from its own class, itself included.

    f maps x to node representations, and should be in evaluation mode. Unlabelled nodes, and nodes that nothing
    influences, are left out. The result is a float with a `standard_error`. It is exact up to 1,000 nodes, or 5,000
    if receptive fields are small; beyond that, nodes are drawn until the error is under 0.01. `samples` fixes how many.
    """
    if not isinstance(y, Tensor) or y.numel() != len(x) or not (y >= 0).any():
        raise ValueError(
            f"y must give a class for each of {len(x)} nodes, not all negative; it is {checks.describe(y)}."
        )
    jacobian, labels = _Jacobian(f, x), y.flatten().cpu().numpy()
    order = np.random.default_rng(seed).permutation(np.flatnonzero(labels >= 0))
    exact = len(order) <= EXACT_UP_TO or (len(order) <= EXACT_IF_LOCAL_UP_TO and jacobian.is_local())
    wanted = checks.whole("samples", samples, least=2) if samples is not None else len(order) if exact else 384
    shares, done, error = np.empty(0), 0, 0.0
    while len(nodes := order[done : min(wanted, done + AT_ONCE)]):
        influence = jacobian.influence(nodes)
        alike, whole = (influence * (labels[nodes, None] == labels)).sum(1), (influence * (labels >= 0)).sum(1)
        shares, done = np.append(shares, alike[whole != 0] / whole[whole != 0]), done + len(nodes)
        if len(shares) > 1:  # drawn without replacement
            error = shares.std(ddof=1) * np.sqrt((1 - done / len(order)) / len(shares))
        if samples is None and done == wanted and error >= TARGET_ERROR:
            wanted = 1 + int(1.05 * done * (error / TARGET_ERROR) ** 2)
    estimate = Estimate(shares.mean() if len(shares) else np.nan)
    estimate.standard_error, estimate.nodes = float(error), len(shares)
    return estimate
