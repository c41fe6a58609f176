"""What one training step of DRew-GCN costs, with dynamic or static rewiring."""

import math
import statistics
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import torch

from ..datasets import GraphSet
from ..training.seeding import seeded
from .model import DRew
from .shells import HopShells


def bytes_kept(forward: Callable[[], torch.Tensor]) -> int:
    """What a forward pass holds for the backward one: the tensors that torch saves, and the fused kernels' arrays."""
    saved = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        if (storage := tensor.untyped_storage()).resizable():  # the others are numpy's, which tracemalloc sees
            saved[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    tracemalloc.start()
    try:
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            _held = forward()
        return tracemalloc.get_traced_memory()[0] + sum(saved.values())
    finally:
        tracemalloc.stop()


def step_cost(
    graphs: GraphSet, layers: int, hidden: int, static: bool, seed: int, device: torch.device
) -> dict[str, float]:
    """Seconds forward and backward on 128 random graphs, and the megabytes kept between the two."""
    batch = HopShells(layers)(graphs.batch(np.random.default_rng(seed).permutation(len(graphs))[:128])).to(device)
    with seeded(seed):
        model, x = (
            DRew("gcn", hidden, layers, math.inf, static=static).to(device),
            torch.randn(batch.num_nodes, hidden, device=device),
        )

    def seconds() -> float:
        start = time.perf_counter()
        model(x, batch)[:, 0].sum().backward()
        next(model.parameters()).sum().item()  # waits for the device
        return time.perf_counter() - start

    kept = bytes_kept(lambda: model(x, batch))  # first, before the model has buffers to reuse
    return {"step_seconds": statistics.median([seconds() for _ in range(4)][1:]), "megabytes": kept / 1e6}
