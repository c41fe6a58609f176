"""Whether the Triton forms are right on this device, and how much faster than plain torch."""

import copy
import functools
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import kernels
from .baselines.bodies import DRewBody
from .baselines.networks import Network
from .datasets import GraphSet, generate, generated, load
from .drew.model import DRew
from .drew.shells import HopShells
from .mpnndrf.neighbours import Unlabelled, neighbourhoods
from .mpnndrf.space import Architecture, Space
from .mpnndrf.supernet import node_classifier
from .training.full_graph import Training, fit
from .training.lockstep import Streams
from .training.mini_batch import Trainer
from .training.objectives import Regression
from .training.seeding import seeded
from .training.settings import BatchTraining
from .training.task import NodeTask

TOLERANCE = 5e-3  # of the largest entry; ReLU's kinks let a few gradients differ by more than rounding
FIXED = "first_order/self_gating/mean/concat, attr_rewire/rel_lepe/sum/sum -> gpr"


def _gradients(model: nn.Module, *inputs: Any) -> list[Tensor]:
    out = (twin := copy.deepcopy(model))(*inputs)
    grads = torch.autograd.grad(out, list(twin.parameters()), out.detach().cos(), materialize_grads=True)
    return [out.detach(), torch.cat([grad.flatten() for grad in grads])]


def _error(compute: Callable[[], list[Tensor]]) -> float:
    with kernels.on_gpu(triton=True):
        ours = compute()
    with kernels.plain():
        gaps = [(a - b).abs().max() / b.abs().max() for a, b in zip(ours, compute(), strict=True)]
    return max(gap.nan_to_num(torch.inf).item() for gap in gaps)


def _seconds(step: Callable[[], Any], triton: bool, device: torch.device) -> float:
    """Of the second call, since the first compiles."""
    with kernels.on_gpu(triton) if triton else kernels.plain():
        for _ in range(2):
            start = time.perf_counter()
            step()
            torch.zeros(1, device=device).item()
    return time.perf_counter() - start


def check(device: str, nodes: int = 250, seeds: int = 30, epochs: int = 200, layers: int = 23) -> dict[str, Any]:
    """For a search and for DRew-GCN, on generated graphs: the relative error, and the seconds in each form."""
    where, space = torch.device(device), Space(aggregations=("sum", "mean"))
    task = NodeTask(generate(nodes, 0.7, degree=3), None, range(seeds), where)
    inputs = (
        task.x,
        neighbourhoods([Unlabelled(task.x, task.edge_index, remember=False)], space.neighbours, space.weights),
    )

    def classifier(runs: int, fixed: str = "") -> Any:
        members = [Architecture.parse(fixed)] * runs if fixed else None
        streams, dropout = Streams(range(runs)), 0 if fixed else 0.5
        return node_classifier(streams, task.x.size(1), 4, 2, space, members, dropout=dropout).to(where)

    def curve() -> list[Tensor]:  # long enough to be replayed
        return [
            torch.from_numpy(fit(classifier(1, FIXED), inputs, task, [0], Training(min(8, epochs)))[0].curve[:, :2])
        ]

    def losses() -> list[Tensor]:  # the batches are alike, so their steps are replayed
        build = functools.partial(Network, functools.partial(DRewBody, "gcn", layers=2), hidden=16)
        settings = BatchTraining(batch=2, train_graphs=2, lr=3e-3)
        trainer = Trainer(build, load("demo_regression"), Regression(), settings, 0, where)
        return [torch.tensor([trainer._train_epoch(1) for _ in range(min(8, epochs))])]

    def search(length: int) -> Callable[[], Any]:
        return lambda: fit(classifier(seeds), inputs, task, range(seeds), Training(length, None), save="controller")

    rings = GraphSet("", "class", "", generated.rings(nodes // 2, count=4 * seeds))
    batch = HopShells(layers)(rings.batch(range(4 * seeds)))
    with seeded(0):
        deep, shallow = (DRew("gcn", 42, depth).to(where) for depth in (layers, min(3, layers)))
        x = torch.randn(batch.num_nodes, 42).to(where)
    searching = max(_error(lambda: _gradients(classifier(2), *inputs)), _error(curve))
    short = max(1, epochs // 40)  # plain torch takes each run and candidate in turn
    results: dict[str, Any] = {
        "search": {
            "error": searching,
            "torch": _seconds(search(short), False, where) / short,
            "triton": _seconds(search(epochs), True, where) / epochs,
        },
        "drew": {"error": max(_error(lambda: _gradients(shallow, x, batch)), _error(losses))}
        | {
            form: _seconds(lambda: deep(x, batch)[:, 0].sum().backward(), form == "triton", where)
            for form in ("torch", "triton")
        },
    }
    return results | {"use": all(job["error"] < TOLERANCE and job["triton"] < job["torch"] for job in results.values())}
