"""A step as a CUDA graph, so that its many small launches cost as much as one."""

import itertools
from collections.abc import Callable

import torch

WARM_UP = 3  # ordinary calls, which compile the kernels and fill the caches


def replayed(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`step` must keep its state on the device, change it only in place, and never wait for it."""
    if device.type != "cuda":
        return step
    calls, graph, side = itertools.count(), torch.cuda.CUDAGraph(), torch.cuda.Stream(device)

    def advance() -> None:
        with torch.cuda.device(device):
            if (call := next(calls)) < WARM_UP:
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    step()
                torch.cuda.current_stream().wait_stream(side)
                return
            if call == WARM_UP:
                with torch.cuda.graph(graph, stream=side):  # records the step without taking it
                    step()
            graph.replay()

    return advance
