"""Stock modules draw from torch's global generators. This lends them, seeded, and then puts them back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, epoch: int = 0) -> Iterator[None]:
    """A GPU's generator counts only once CUDA has started, so a run on the CPU never touches it."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed + epoch * 1_000_003)  # the CPU's reads only 32 bits
        yield
