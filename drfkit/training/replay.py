"""A step as a CUDA graph, so that its many small launches cost as much as one."""

import itertools
from collections.abc import Callable

import torch

WARM_UP = 3  # ordinary calls, which compile the kernels and fill the caches


class Recorder:
    """Its steps share their memory, so none may leave a new tensor for another."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        if device.type == "cuda":
            self.side, self.pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def replayed(self, step: Callable[[], None]) -> Callable[[], None]:
        """`step` must keep its state on the device, change it only in place, and never wait for it."""
        if self.device.type != "cuda":
            return step
        calls, graph = itertools.count(), torch.cuda.CUDAGraph()

        def advance() -> None:
            with torch.cuda.device(self.device):
                if (call := next(calls)) < WARM_UP:
                    self.side.wait_stream(torch.cuda.current_stream())
                    with torch.cuda.stream(self.side):
                        step()
                    torch.cuda.current_stream().wait_stream(self.side)
                    return
                if call == WARM_UP:
                    with torch.cuda.graph(graph, self.pool, self.side):  # records the step without taking it
                        step()
                graph.replay()

        return advance


def replayed(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    return Recorder(device).replayed(step)
