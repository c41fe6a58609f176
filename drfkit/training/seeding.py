"""Stock modules draw from torch's global generator. This lends it to them, seeded, and then puts it back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, epoch: int = 0) -> Iterator[None]:
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        # torch.manual_seed takes a millisecond where there is no GPU. The CPU generator reads only 32 bits.
        (torch.manual_seed if torch.cuda.is_available() else torch.default_generator.manual_seed)(
            seed + epoch * 1_000_003
        )
        yield
